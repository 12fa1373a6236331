use picoflow_examples::intake::*;
use picoflow_testkit::{Conversation, MockModel, StepTest, json};

#[tokio::test]
async fn a_name_needs_two_words() {
    let mut test = StepTest::new(AskName::default());
    test.call("save_name", json!({ "name": "Ada" }))
        .await
        .assert_stayed("a first and a last name");
    test.call("save_name", json!({ "name": "Ada Lovelace" }))
        .await
        .assert_at::<AskBirthDate>();
}

#[tokio::test]
async fn a_date_must_be_real_and_past() {
    let mut test = StepTest::new(AskBirthDate::default());
    test.call("save_birth_date", json!({ "date": "1990-13-45" }))
        .await
        .assert_stayed("`date`");
    test.call("save_birth_date", json!({ "date": "2990-01-01" }))
        .await
        .assert_stayed("Nobody alive");
}

#[tokio::test]
async fn a_name_and_a_date_together_skip_a_step() {
    let calls = [
        ("save_birth_date", json!({ "date": "1990-12-10" })),
        ("save_name", json!({ "name": "Ada Lovelace" })),
    ];
    let outcome = StepTest::new(AskName::default()).call_together(calls).await;
    assert_eq!(
        outcome
            .assert_at::<AskAddress>()
            .state::<AskBirthDate>()
            .date
            .unwrap()
            .year(),
        1990
    );
}

#[tokio::test]
async fn a_known_patient_starts_at_the_date() {
    let model = MockModel::new().calls("save_birth_date", json!({ "date": "1990-12-10" }));
    let model = model.calls("save_address", json!({ "address": "1 Mill Lane, Leeds" }));
    let mut chat = Conversation::new::<Intake>(model)
        .context(&json!({ "config": { "name": "Ada Lovelace" } }));
    chat.say("10 December 1990").await.assert_at::<AskAddress>();
    chat.say("1 Mill Lane, Leeds")
        .await
        .assert_reply_contains("Ada Lovelace, born 1990-12-10")
        .assert_completed();
}

#[tokio::test]
async fn the_model_is_not_called_before_the_patient_answers() {
    let mut chat = Conversation::new::<Intake>(
        MockModel::new().calls("save_name", json!({ "name": "Ada Lovelace" })),
    );
    chat.open()
        .await
        .assert_reply_contains("your full name?")
        .assert_at::<AskName>();
    chat.say("Ada Lovelace")
        .await
        .assert_reply("What is your date of birth?")
        .assert_at::<AskBirthDate>();

    let mut known = Conversation::new::<Intake>(MockModel::new())
        .context(&json!({ "config": { "name": "Ada King" } }));
    known
        .open()
        .await
        .assert_reply("Welcome, Ada King. What is your date of birth?")
        .assert_at::<AskBirthDate>();
}
