//! Retries, the chain of recovery hooks, and cancellation.

mod jams;
mod stuck;

use std::time::Duration;

use picoflow::prelude::*;
use picoflow::provider::{ProviderError, ProviderErrorKind};
use picoflow::{CancelToken, ErrorCode, LlmErrorKind};
use picoflow_testkit::{Conversation, MockModel};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::support::*;

/// What the test's context tells the `hook` of `owner` to choose.
fn choice(cx: &Cx, owner: &str, hook: &str) -> String {
    cx.service::<Log>().unwrap().push(format!("{owner} {hook}"));
    cx.context::<Value>().unwrap()[format!("{owner} {hook}")]
        .as_str()
        .unwrap_or_default()
        .into()
}

fn retry(cx: &Cx, owner: &str) -> Option<bool> {
    match &*choice(cx, owner, "retry") {
        "again" => Some(true),
        "stop" => Some(false),
        _ => None,
    }
}

fn recovery(cx: &Cx, owner: &str, error: &LlmError) -> Recovery {
    let kind = match error.kind() {
        LlmErrorKind::Provider(cause) => cause.message().into(),
        other => format!("{other:?}"),
    };
    match &*choice(cx, owner, "error") {
        "reply" => direct(format!("{owner}: {kind} after {}", error.attempts())).into(),
        "go" => go::<Review>().into(),
        "alternate" => Recovery::RetryWith(Model::new("mock", "spare")),
        _ => Recovery::Delegate,
    }
}

fn fallback(cx: &Cx, owner: &str, refusal: &Refusal) -> Option<Route> {
    match &*choice(cx, owner, "blocked") {
        "reply" => direct(format!("{owner}: {}", refusal.reason())).into(),
        _ => None,
    }
}

#[step]
struct Talk;

#[step]
impl Step for Talk {
    fn prompt(&self, cx: &Cx) -> Result<&str> {
        if choice(cx, "step", "prompt") == "fail" {
            Err("no prompt".into())
        } else {
            Ok("Talk")
        }
    }

    fn call_policy(&self) -> CallPolicy {
        CallPolicy::new().attempts(3)
    }

    fn check_response(&self, _cx: &Cx, response: &ModelResponse) -> Result<Verdict> {
        match response.text() {
            "rude" => Ok(Verdict::Reject("rude".into())),
            "baffling" => Err("the check broke".into()),
            _ => Ok(Verdict::Accept),
        }
    }

    fn should_retry_llm_error(&self, cx: &Cx, _error: &LlmError) -> Option<bool> {
        retry(cx, "step")
    }

    fn on_llm_error(&mut self, cx: &mut Cx, error: &LlmError) -> Result<Recovery> {
        Ok(recovery(cx, "step", error))
    }

    fn on_llm_blocked(&mut self, cx: &mut Cx, refusal: &Refusal) -> Result<Option<Route>> {
        Ok(fallback(cx, "step", refusal))
    }

    /// Works, fails or hangs.
    #[tool]
    async fn work(&self, how: &str) -> Result<&'static str> {
        match how {
            "well" => Ok("Worked."),
            "forever" => std::future::pending().await,
            _ => Err("the tool broke".into()),
        }
    }
}

chat_step!(Review);

flow_of!(Guarded: Talk, Review {
    fn call_policy(&self) -> CallPolicy {
        let seconds = Duration::from_secs;
        CallPolicy::new().attempts(1).timeout(seconds(30)).backoff(seconds(2)).max_wait(seconds(10))
    }

    fn should_retry_llm_error(&self, cx: &Cx, _error: &LlmError) -> Option<bool> {
        retry(cx, "flow")
    }

    fn on_llm_error(&self, cx: &mut Cx, error: &LlmError) -> Result<Recovery> {
        Ok(recovery(cx, "flow", error))
    }

    fn on_llm_blocked(&self, cx: &mut Cx, refusal: &Refusal) -> Result<Option<Route>> {
        Ok(fallback(cx, "flow", refusal))
    }
});

fn guarded(model: &MockModel, choices: Value) -> (Conversation, Log) {
    let log = Log::default();
    (
        Conversation::new::<Guarded>(model.clone())
            .context(&choices)
            .engine(log.adder()),
        log,
    )
}

fn down(times: usize) -> MockModel {
    (0..times).fold(MockModel::new(), |model, _| model.fails(outage()))
}

#[tokio::test(start_paused = true)]
async fn the_whole_chain_asks_the_step_and_then_the_flow() {
    let (mut chat, log) = guarded(&down(3), json!({}));
    chat.say("Hi")
        .await
        .assert_error(ErrorCode::ModelFailed, "after 3 attempts: down for repairs");
    let attempts = ["step retry", "flow retry"].repeat(3);
    assert_eq!(
        log.take(),
        [
            &["step prompt"][..],
            &attempts,
            &["step error", "flow error"]
        ]
        .concat()
    );
}

#[tokio::test(start_paused = true)]
async fn a_retry_stores_the_users_message_once() {
    let model = down(2).says("At last");
    let outcome = guarded(&model, json!({})).0.say("Hi").await;
    assert_eq!(
        lines(outcome.session().messages_in("Talk")),
        ["user: Hi", "assistant: At last"]
    );
}

#[tokio::test(start_paused = true)]
async fn sending_a_failed_turns_message_again_does_not_double_it() {
    let model = down(3).says("At last");
    let mut chat = guarded(&model, json!({})).0;
    chat.say("Hi")
        .await
        .assert_error(ErrorCode::ModelFailed, "");
    chat.say("Hi").await;
    assert_eq!(last_request(&model), ["user: Hi"]);
}

#[tokio::test(start_paused = true)]
async fn a_retry_hook_decides_within_the_budget() {
    for (error, choices, attempts) in [
        (bad_key(), json!({}), 1),
        (bad_key(), json!({ "flow retry": "again" }), 3),
        (
            bad_key(),
            json!({ "step retry": "stop", "flow retry": "again" }),
            1,
        ),
        (outage(), json!({ "flow retry": "stop" }), 1),
        (
            outage(),
            json!({ "step retry": "again", "flow retry": "stop" }),
            3,
        ),
    ] {
        let model = (0..attempts).fold(MockModel::new(), |model, _| model.fails(error.clone()));
        guarded(&model, choices)
            .0
            .say("Hi")
            .await
            .assert_error(ErrorCode::ModelFailed, error.message());
        assert_eq!(model.requests().len(), attempts);
    }
}

#[tokio::test]
async fn empty_and_rejected_answers_are_retried_without_asking() {
    for (last, reply) in [
        ("", "step: Empty after 3"),
        ("rude", r#"step: Rejected("rude") after 3"#),
    ] {
        let (mut chat, log) = guarded(
            &MockModel::new().says(" \n").says("rude").says(last),
            json!({ "step error": "reply" }),
        );
        assert!(!chat.say("Hi").await.assert_reply(reply).reply().completed());
        assert_eq!(log.take(), ["step prompt", "step error"]);
    }
}

#[tokio::test]
async fn an_empty_answer_after_a_tool_result_is_never_stored() {
    let model = MockModel::new()
        .calls("work", json!({ "how": "well" }))
        .says("")
        .says("Done");
    let outcome = guarded(&model, json!({})).0.say("Hi").await;
    assert_eq!(
        lines(outcome.session().messages_in("Talk"))[2..],
        ["tool: Worked.", "assistant: Done"]
    );
}

#[tokio::test]
async fn recovery_can_reply_or_move_on_with_the_unanswered_message() {
    let model = MockModel::new().fails(bad_key());
    guarded(&model, json!({ "flow error": "reply" }))
        .0
        .say("Hi")
        .await
        .assert_reply("flow: wrong key after 1");

    let model = MockModel::new().fails(bad_key()).says("Reviewed");
    guarded(&model, json!({ "step error": "go" }))
        .0
        .say("Hi")
        .await
        .assert_reply("Reviewed")
        .assert_at::<Review>();
    assert_eq!(last_request(&model), ["user: Hi"]);
}

#[tokio::test]
async fn an_alternate_model_serves_the_rest_of_the_turn_and_no_later_one() {
    let model = MockModel::new()
        .fails(bad_key())
        .calls("work", json!({ "how": "well" }))
        .says("One")
        .says("Two");
    let (mut chat, log) = guarded(&model, json!({ "step error": "alternate" }));
    chat.say("Hi").await.assert_reply("One");
    assert_eq!(
        log.take()
            .iter()
            .filter(|line| *line == "step prompt")
            .count(),
        3,
        "it prepares a new pass"
    );
    chat.say("More").await;
    let used: Vec<_> = model
        .requests()
        .iter()
        .map(|request| request.model().name().to_owned())
        .collect();
    assert_eq!(used, ["main", "spare", "spare", "main"]);
}

#[tokio::test]
async fn an_alternate_gets_one_attempt_and_has_no_alternate() {
    let model = MockModel::new().fails(bad_key()).fails(outage());
    let outcome = guarded(&model, json!({ "step error": "alternate" }))
        .0
        .say("Hi")
        .await;
    outcome.assert_error(
        ErrorCode::ModelFailed,
        "Model mock/spare failed in step 'Talk': down for repairs",
    );
}

#[tokio::test]
async fn a_refusal_takes_its_own_path() {
    for (choices, reply) in [
        (json!({ "step blocked": "reply" }), "step: no"),
        (json!({ "flow blocked": "reply" }), "flow: no"),
    ] {
        guarded(&MockModel::new().refuses("no"), choices)
            .0
            .say("Hi")
            .await
            .assert_reply(reply);
    }
    let model = MockModel::new().refuses("no").says("Gladly");
    let (mut chat, log) = guarded(&model, json!({ "step error": "reply" }));
    chat.say("Something vile")
        .await
        .assert_error(ErrorCode::ModelBlocked, "refused in step 'Talk': no");
    assert_eq!(log.take(), ["step prompt", "step blocked", "flow blocked"]);
    chat.say("Something nice").await;
    assert_eq!(
        last_request(&model),
        ["user: Something nice"],
        "a refused message would block every later turn"
    );
}

#[tokio::test]
async fn errors_of_hooks_and_tools_bypass_recovery() {
    for (model, prompt, code, cause) in [
        (
            MockModel::new(),
            "fail",
            ErrorCode::HookFailed,
            "`prompt` of 'Talk' failed: no prompt",
        ),
        (
            MockModel::new().says("baffling"),
            "",
            ErrorCode::HookFailed,
            "the check broke",
        ),
        (
            MockModel::new().calls("work", json!({ "how": "badly" })),
            "",
            ErrorCode::ToolFailed,
            "the tool broke",
        ),
    ] {
        let (mut chat, log) = guarded(
            &model,
            json!({ "step prompt": prompt, "step error": "reply" }),
        );
        chat.say("Hi").await.assert_error(code, cause);
        assert_eq!(log.take(), ["step prompt"]);
    }
}

async fn seconds_taken(model: MockModel) -> f64 {
    let started = Instant::now();
    guarded(&model, json!({}))
        .0
        .say("Hi")
        .await
        .assert_reply("Ok");
    started.elapsed().as_secs_f64()
}

#[tokio::test(start_paused = true)]
async fn backoff_doubles_with_jitter() {
    fastrand::seed(1);
    let mut waits = Vec::new();
    for _ in 0..20 {
        waits.push(seconds_taken(down(2).says("Ok")).await);
    }
    assert!(
        waits.iter().all(|wait| (3.0..=6.01).contains(wait)),
        "2 s and then 4 s, less up to half: {waits:?}"
    );
    assert!(
        waits.iter().any(|wait| *wait < 4.5) && waits.iter().any(|wait| *wait > 4.5),
        "{waits:?}"
    );
}

#[tokio::test(start_paused = true)]
async fn retry_after_is_obeyed_or_passed_on() {
    let limited = |seconds| {
        let error = ProviderError::new(ProviderErrorKind::RateLimited, "slow down");
        MockModel::new().fails(error.with_retry_after(Duration::from_secs(seconds)))
    };
    assert_eq!(seconds_taken(limited(7).says("Ok")).await, 7.0);

    let started = Instant::now();
    let engine = builder::<Guarded>(&limited(45))
        .service(Log::default())
        .build()
        .unwrap();
    let wait = engine
        .run(Turn::new("Guarded"))
        .await
        .unwrap_err()
        .retry_after();
    assert_eq!(wait, Some(Duration::from_secs(45)));
    assert_eq!(started.elapsed(), Duration::ZERO);
}

#[tokio::test(start_paused = true)]
async fn each_attempt_has_the_flows_timeout() {
    let slow = |model: MockModel| model.waits(Duration::from_secs(31)).says("Late");
    assert!((31.0..=32.01).contains(&seconds_taken(slow(MockModel::new()).says("Ok")).await));
    let outcome = guarded(&slow(slow(slow(MockModel::new()))), json!({}))
        .0
        .say("Hi")
        .await;
    outcome.assert_error(ErrorCode::ModelTimeout, "no answer within 30s");
}

#[tokio::test(start_paused = true)]
async fn a_token_cancels_a_call_a_wait_or_a_tool_and_the_session_goes_on() {
    let in_call = MockModel::new().waits(Duration::from_secs(9)).says("Late");
    for model in [
        in_call,
        down(1),
        MockModel::new().calls("work", json!({ "how": "forever" })),
    ] {
        let (mut chat, log) = guarded(&model.says("Back"), json!({ "step error": "reply" }));
        let token = CancelToken::new();
        let started = Instant::now();
        let cancel = async {
            tokio::time::sleep(Duration::from_millis(100)).await;
            token.cancel();
        };
        let (outcome, ()) = tokio::join!(
            chat.send(|turn| turn.message("Hi").cancel_on(token.clone())),
            cancel
        );
        outcome.assert_error(ErrorCode::Cancelled, "");
        assert_eq!(started.elapsed().as_millis(), 100);
        assert!(!log.take().contains(&"step error".into()));
        chat.say("Hello?").await.assert_reply("Back");
    }
}
