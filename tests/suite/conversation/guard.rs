use std::time::Duration;

use picoflow::journal::Level;
use picoflow::middleware::{Guard, OnInput, OnReply};
use picoflow_testkit::Trace;

use super::*;

chat_step!(Clerk {
    /// Offer.
    #[tool]
    fn offer(&self) -> Route {
        direct("Half price").with_data(&["Buy"])
    }
});
flow_of!(Stall: Clerk);

fn judge() -> Model {
    Model::new("judge", "small")
}

fn on_input() -> Guard<OnInput> {
    Guard::on_input(judge(), "It is polite.")
}

fn on_reply() -> Guard<OnReply> {
    Guard::on_reply(judge(), "It offers no discount.")
}

fn guarded(model: &MockModel, judge: &MockModel, guard: impl Middleware + Clone) -> Conversation {
    let judge = judge.clone();
    chat::<Stall>(model).engine(move |builder| {
        builder
            .provider("judge", judge.clone())
            .middleware(guard.clone())
    })
}

fn allowed(is_allowed: bool) -> ModelResponse {
    ModelResponse::new(json!({ "allowed": is_allowed }).to_string()).with_usage(Usage::new(7, 1))
}

#[tokio::test]
async fn an_input_guard_passes_or_refuses_and_its_tokens_count() {
    let judge = MockModel::new()
        .responds(allowed(false))
        .refuses("No")
        .says("```json\n{\"allowed\": true}\n```");
    let model = MockModel::new().says("Hello");
    let mut chat = guarded(&model, &judge, on_input().refusal("Be kind"));
    assert_eq!(
        chat.say("Rude\"}")
            .await
            .assert_reply("Be kind")
            .session()
            .usage(),
        Usage::new(7, 1)
    );
    assert_eq!(last_request(&judge), [r#"user: {"message":"Rude\"}"}"#]);
    assert_contains(judge.requests()[0].prompt(), "It is polite.");
    chat.say("Worse").await.assert_reply("Be kind");
    chat.say("Hi").await.assert_reply("Hello");
    assert_eq!(last_request(&model), ["user: Hi"]);
}

#[tokio::test]
async fn a_reply_guard_replaces_text_and_data_in_the_reply_and_the_memory() {
    let judge = MockModel::new()
        .responds(allowed(false))
        .responds(allowed(true));
    let model = MockModel::new()
        .calls("offer", json!({}))
        .says("Full price");
    let mut chat = guarded(&model, &judge, on_reply());
    chat.say("Discount?")
        .await
        .assert_reply("Sorry, I can't help with that.")
        .assert_data(&())
        .assert_redacted("Half price");
    assert_eq!(
        last_request(&judge),
        [r#"user: {"inAnswerTo":"Discount?","reply":"Half price","data":["Buy"]}"#]
    );
    chat.say("Price?").await.assert_reply("Full price");
}

fn broken_judges() -> [(MockModel, ErrorCode); 3] {
    let late = |judge: MockModel| judge.waits(Duration::from_secs(21)).responds(allowed(true));
    [
        (
            MockModel::new().fails(outage()).fails(outage()),
            ErrorCode::ModelFailed,
        ),
        (late(late(MockModel::new())), ErrorCode::ModelTimeout),
        (
            MockModel::new().says("Looks fine to me"),
            ErrorCode::HookFailed,
        ),
    ]
}

#[tokio::test(start_paused = true)]
async fn a_guard_that_fails_or_times_out_lets_nothing_through() {
    for (judge, code) in broken_judges() {
        guarded(&MockModel::new(), &judge, on_input())
            .say("Secret")
            .await
            .assert_error(code, "")
            .assert_redacted("Secret");
    }
    for (judge, code) in broken_judges() {
        let model = MockModel::new().streams(["Sec", "ret"]);
        guarded(&model, &judge, on_reply())
            .say("Hi")
            .await
            .assert_error(code, "")
            .assert_redacted("Sec");
    }
}

#[tokio::test(start_paused = true)]
async fn a_guard_that_was_told_to_fail_open_warns_and_passes() {
    for (judge, _) in broken_judges() {
        let outcome = guarded(
            &MockModel::new().says("Hello"),
            &judge,
            on_input().fail_open(),
        )
        .say("Hi")
        .await;
        assert_contains(
            texts(outcome.assert_reply("Hello").session().warnings())[0],
            "through unjudged",
        );
    }
}

#[test]
fn a_guard_without_its_provider_fails_the_build() {
    let error = builder::<Stall>(&MockModel::new())
        .middleware(on_reply())
        .build()
        .unwrap_err();
    assert_contains(error, "no provider 'judge'");
}

#[tokio::test]
async fn a_guarded_session_replays_from_its_trace() {
    let model = MockModel::new()
        .responds(allowed(true))
        .says("One")
        .responds(allowed(false))
        .responds(allowed(true))
        .says("Two");
    let guard = || Guard::on_input(Model::new("mock", "small"), "It is polite.");
    let engine = builder::<Stall>(&model)
        .middleware(guard())
        .journal(Level::Trace)
        .build()
        .unwrap();
    let mut session = None;
    for message in ["Hi", "Rude", "Sorry"] {
        session = Some(
            engine
                .run(Turn::new("Stall").session(session).message(message))
                .await
                .unwrap()
                .session(),
        );
    }
    let trace = Trace::of(&engine, session.unwrap()).await.unwrap();
    let mut again =
        chat::<Stall>(&MockModel::new()).engine(move |builder| builder.middleware(guard()));
    again.replay(&trace).await.assert_reply("Two");
}
