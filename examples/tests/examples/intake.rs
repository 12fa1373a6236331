use picoflow_examples::intake::*;
use picoflow_testkit::{Conversation, MockModel, StepTest, json};

use crate::version_1;

const UPDATE: &str = "update_patient";

#[tokio::test]
async fn each_value_is_checked_and_the_valid_ones_are_kept() {
    let mut test = StepTest::new(Register::default());
    test.call(UPDATE, json!({ "name": "Ada", "born": "1990-12-10" }))
        .await
        .assert_stayed("a first and a last name")
        .assert_draft::<Register>(json!({ "born": "1990-12-10" }));
    for (values, problem) in [
        (json!({ "born": "1990-13-45" }), "`born`"),
        (json!({ "born": "2990-01-01" }), "nobody alive"),
        (json!({ "address": "Leeds" }), "house number"),
    ] {
        test.call(UPDATE, values)
            .await
            .assert_stayed(problem)
            .assert_draft::<Register>(json!({ "born": "1990-12-10" }));
    }
}

#[tokio::test]
async fn a_patient_whom_the_page_knows_gives_the_rest_and_corrects_it() {
    let model = MockModel::new()
        .calls(UPDATE, json!({ "born": "1990-10-12" }))
        .says("And your address?")
        .calls(
            UPDATE,
            json!({ "born": "1990-12-10", "address": "1 Mill Lane, Leeds" }),
        );
    let mut chat = Conversation::new::<Intake>(model)
        .context(&json!({ "config": { "name": "Ada Lovelace" } }));
    chat.open()
        .await
        .assert_reply_contains("Welcome")
        .assert_at::<Register>();
    chat.say("10/12/1990")
        .await
        .assert_added_context_contains("Missing: address");
    chat.say("1 Mill Lane, Leeds. I meant December")
        .await
        .assert_reply_contains("Ada Lovelace, born 1990-12-10")
        .assert_completed();
}

#[tokio::test]
async fn sessions_of_version_1_carry_on_from_each_step() {
    let rest = ["Ada Lovelace", "10 December 1990", "1 Mill Lane, Leeds"];
    for (name, answered) in [
        ("at_name", 0),
        ("at_date", 1),
        ("known_at_date", 1),
        ("at_address", 2),
    ] {
        let replies = version_1::carry_on(name, &rest[answered..]).await;
        let registered = "Thank you. You are registered as Ada Lovelace, born 1990-12-10, of 1 Mill Lane, Leeds.";
        assert_eq!(replies.last().unwrap(), registered, "{name}");
    }
}
