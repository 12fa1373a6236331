use picoflow::RegisteredFlow;
use picoflow_airline::domain::Db;
use picoflow_airline::guarded::{Guarded, Identify, Serve};
use picoflow_airline::plain::{Plain, PolicyText};
use picoflow_testkit::{Conversation, MockModel, json};
use serde_json::Value;

use crate::fixture::*;

fn chat<F: RegisteredFlow>(model: &MockModel) -> Conversation {
    let db = database();
    Conversation::new::<F>(model.clone()).engine(move |builder| {
        builder
            .service(Db::new(db.clone()))
            .service(PolicyText(POLICY.into()))
    })
}

fn identified() -> MockModel {
    MockModel::new().calls("identify_customer", json!({ "user_id": "ida" }))
}

fn last_told(model: &MockModel) -> String {
    let request = model.requests().pop().unwrap();
    request.messages().last().unwrap().text().into()
}

fn cancellation(id: &str) -> Value {
    json!({ "reservation_id": id, "reason": "change_of_plan" })
}

#[tokio::test]
async fn the_plain_flow_has_the_policy_and_14_tools_and_a_transfer_ends_it() {
    let model =
        MockModel::new().calls("transfer_to_human_agents", json!({ "summary": "Lost bag" }));
    chat::<Plain>(&model).say("Help").await.assert_completed();
    let request = &model.requests()[0];
    assert_eq!(request.prompt(), POLICY);
    assert_eq!(request.tools().len(), 14);
}

#[tokio::test]
async fn nothing_is_offered_until_the_customer_is_known() {
    let model = MockModel::new()
        .calls("identify_customer", json!({ "user_id": "nobody" }))
        .says("Who?");
    let asked = chat::<Guarded>(&model).say("I am nobody").await;
    asked.assert_at::<Identify>();
    asked.assert_offers(&["identify_customer", "transfer_to_human_agents"]);
    assert_eq!(last_told(&model), "Error: user not found");
}

#[tokio::test]
async fn a_customer_sees_their_own_records_alone() {
    let model = identified()
        .calls("get_profile", json!({}))
        .says("Hello")
        .calls(
            "get_reservation_details",
            json!({ "reservation_id": "SOLS" }),
        )
        .says("No");
    let mut chat = chat::<Guarded>(&model);
    chat.say("I am ida").await.assert_at::<Serve>();
    assert!(last_told(&model).contains("ida@example.com"));
    chat.say("Show SOLS").await;
    assert!(last_told(&model).contains("only on their own account"));
}

#[tokio::test]
async fn every_write_waits_for_approval() {
    let complaint =
        json!({ "reservation_id": "COVERED", "complaint": "cancelled_flight", "amount": 200 });
    let party = json!({ "reservation_id": "PLAIN", "passengers": passengers(2) });
    let upgrade = flight_change("BASIC", "economy", &["PF1"], "card");
    let writes = [
        ("book_reservation", booking(json!({})), "HATHAT"),
        (
            "cancel_reservation",
            cancellation("BUSINESS"),
            r#""status":"cancelled""#,
        ),
        (
            "update_reservation_flights",
            upgrade,
            r#""cabin":"economy""#,
        ),
        (
            "update_reservation_baggages",
            bag_change("PLAIN", 2, 0, "card"),
            r#""total_baggages":2"#,
        ),
        ("update_reservation_passengers", party, "Pia"),
        ("send_certificate", complaint, "added to user ida"),
    ];
    for (tool, arguments, expected) in writes {
        let model = identified().calls(tool, arguments).says("Done");
        let mut chat = chat::<Guarded>(&model);
        chat.say("I am ida").await.assert_awaits_approval(tool);
        chat.approve().await.assert_reply("Done");
        assert!(
            last_told(&model).contains(expected),
            "{}",
            last_told(&model)
        );
    }
}

#[tokio::test]
async fn a_quote_and_a_denied_write_change_nothing() {
    let change = flight_change("PLAIN", "economy", &["PF5"], "card");
    let model = identified()
        .calls("quote_flight_change", change.clone())
        .says("It is $40")
        .calls("update_reservation_flights", change)
        .calls(
            "get_reservation_details",
            json!({ "reservation_id": "PLAIN" }),
        )
        .says("As before");
    let mut chat = chat::<Guarded>(&model);
    chat.say("I am ida").await;
    assert_eq!(last_told(&model), "40");
    chat.say("Do it").await;
    chat.deny("Too dear").await;
    assert!(last_told(&model).contains("PF1"));
}

#[tokio::test]
async fn a_forbidden_write_is_refused_before_anyone_is_asked() {
    let model = identified()
        .calls("cancel_reservation", cancellation("PLAIN"))
        .says("I cannot");
    chat::<Guarded>(&model)
        .say("I am ida")
        .await
        .assert_reply("I cannot");
    assert!(last_told(&model).contains("against the policy: cancelling needs"));
}

#[tokio::test]
async fn arguments_that_need_mending_do_not_escape_the_rules() {
    let removal = with(
        bag_change("PLAIN", 0, 0, "card"),
        json!({ "total_baggages": "0" }),
    );
    let model = identified()
        .calls("update_reservation_baggages", removal)
        .says("I cannot");
    let mut chat = chat::<Guarded>(&model);
    if chat.say("I am ida").await.reply().approval().is_some() {
        chat.approve().await;
    }
    assert!(last_told(&model).contains("added, but not removed"));
}
