use picoflow::provider::{ModelResponse, ProviderError, ProviderErrorKind};
use picoflow_examples::support::*;
use picoflow_testkit::{Conversation, MockDecider, MockModel, StepTest, json};

fn desk(decider: MockDecider) -> Conversation {
    let model = MockModel::new()
        .in_step::<Resolve>()
        .says("How can I help?");
    let model = model.rule(|request| Some(ModelResponse::new(request.prompt().lines().last()?)));
    Conversation::new::<Support>(model).engine(move |builder| {
        builder
            .decision_provider("openai", decider.clone())
            .service(Billing::default())
    })
}

#[tokio::test]
async fn a_billing_ticket_gathers_evidence_from_every_source() {
    let decider = MockDecider::new()
        .answers(json!({ "topic": "billing", "urgency": 5, "wants_refund": 0.9 }));
    let outcome = desk(decider).say("I was charged twice").await;
    outcome
        .assert_path(&["Triage", "Investigate", "Resolve"])
        .assert_prompt_contains("Payments: Order 1001 was charged twice");
    assert_eq!(
        outcome
            .assert_prompt_contains("urgent")
            .state::<CheckSource>()
            .findings
            .len(),
        3
    );
}

#[tokio::test]
async fn any_other_ticket_needs_no_records() {
    let decider =
        MockDecider::new().answers(json!({ "topic": "other", "urgency": 1, "wants_refund": 0 }));
    desk(decider)
        .say("Hello")
        .await
        .assert_path(&["Triage", "Resolve"]);
}

#[tokio::test(start_paused = true)]
async fn with_the_decider_down_the_ticket_is_investigated() {
    let down = || ProviderError::new(ProviderErrorKind::Unreachable, "down");
    let outcome = desk(MockDecider::new().fails(down()).fails(down()))
        .say("Help")
        .await;
    assert_eq!(
        outcome
            .assert_path(&["Triage", "Investigate", "Resolve"])
            .session()
            .warnings()
            .len(),
        1
    );
}

#[tokio::test]
async fn only_a_large_refund_waits_for_approval_and_none_is_paid_twice() {
    let mut test = StepTest::new(Resolve::default()).service(Billing::default());
    test.call("refund", json!({ "order": 1002, "cents": 1200 }))
        .await
        .assert_stayed("Refunded €12.00");
    test.call("refund", json!({ "order": 1002, "cents": 1200 }))
        .await
        .assert_stayed("Not refunded");
    let asked = test
        .call("refund", json!({ "order": 1001, "cents": 7900 }))
        .await;
    asked.assert_awaits_approval("refund");
    test.approve().await.assert_stayed("Refunded €79.00");
}
