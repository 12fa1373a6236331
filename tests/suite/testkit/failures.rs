//! What a failing test is told.

use futures_util::FutureExt;
use picoflow::prelude::*;
use picoflow::{ErrorCode, ToolCall};
use picoflow_testkit::{Conversation, MockModel, check_transcript, json};

use super::panic_of;
use crate::support::*;

chat_step!(Hide {
    fn on_llm_error(&mut self, _cx: &mut Cx, _error: &LlmError) -> Result<Recovery> {
        Ok(direct("All is well").into())
    }
});
flow_of!(Hiding: Hide);

#[tokio::test]
async fn a_failed_assertion_prints_the_transcript() {
    let mut chat = Conversation::new::<Hiding>(MockModel::new().says("Hello"));
    let (outcome, line) = (chat.say("Hi").await, line!());
    let message = panic_of(|| _ = outcome.assert_reply("Goodbye"));
    assert_contains(&message, "expected: \"Goodbye\"\n    actual: \"Hello\"");
    assert_contains(&message, &format!("turn sent at {}:{line}", file!()));
    assert_contains(&message, "memory 'Hide':\n  user: Hi\n  assistant: Hello");
}

#[tokio::test]
async fn a_script_that_ran_out_shows_the_request_and_no_hook_can_hide_it() {
    let outcome = Conversation::new::<Hiding>(MockModel::new())
        .say("Hi")
        .await;
    outcome.assert_error(
        ErrorCode::ModelFailed,
        "no answer for this request:\nstep: Hide\nmodel: mock/main\ntools: []\nsystem: Hide\nuser: Hi",
    );
}

#[tokio::test]
async fn a_failed_turn_that_nothing_looked_at_fails_the_test() {
    let message = panic_of(|| {
        drop(
            Conversation::new::<Hiding>(MockModel::new())
                .say("Hi")
                .now_or_never(),
        )
    });
    assert_contains(message, "the turn failed");
}

#[test]
fn a_script_that_was_not_used_up_fails_the_test() {
    let message = panic_of(|| {
        drop(Conversation::new::<Hiding>(
            MockModel::new().says("Unheard").calls("tool", json!({})),
        ))
    });
    assert_contains(message, "Left over:\n  says \"Unheard\"\n  calls tool({})");
}

#[test]
fn the_mock_is_as_strict_as_a_provider() {
    let call = |arguments| json!({ "role": "assistant", "text": "", "calls": [ToolCall::new("a", "tool", arguments)] });
    let result = json!({ "role": "tool", "text": "Done", "callId": "a" });
    let user = json!(Message::user("Hi"));
    let check =
        |messages| check_transcript(&serde_json::from_value::<Vec<Message>>(messages).unwrap());
    assert_eq!(check(json!([user, call("{}"), result])), Ok(()));
    for (messages, problem) in [
        (json!([call("{}")]), "has no result"),
        (
            json!([call("{}"), user, result]),
            "has no result before message 1",
        ),
        (json!([call("{}"), result, result]), "no open call"),
        (json!([call("{"), result]), "not a JSON object"),
        (json!([Message::assistant(" ")]), "is empty"),
    ] {
        assert_contains(check(messages).unwrap_err(), problem);
    }
}
