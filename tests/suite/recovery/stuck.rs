//! Input that fails one turn must not fail every later one.

use picoflow::prelude::*;
use picoflow::provider::{ModelRequest, Provider, ProviderError, ProviderErrorKind, TextSink};
use picoflow::{ErrorCode, Status};
use picoflow_testkit::{Conversation, MockModel, json};

use super::guarded;
use crate::support::*;

fn overflow() -> ProviderError {
    ProviderError::new(ProviderErrorKind::ContextOverflow, "too long")
}

fn invalid() -> ProviderError {
    ProviderError::new(ProviderErrorKind::InvalidRequest, "not that")
}

#[tokio::test]
async fn a_refused_message_goes_although_a_hook_answers_it() {
    for model in [
        MockModel::new().fails(invalid()),
        MockModel::new().fails(overflow()),
        MockModel::new().refuses("no"),
    ] {
        let model = model.says("Gladly");
        let mut chat = guarded(
            &model,
            json!({ "step error": "reply", "step blocked": "reply" }),
        )
        .0;
        chat.say("Vile").await.assert_reply_contains("step: ");
        chat.say("Nice").await;
        assert_eq!(
            last_request(&model)[0],
            "user: [A message was removed here, since it could not be processed.]"
        );
    }
}

#[tokio::test]
async fn a_tool_result_that_overflows_is_replaced() {
    let model = MockModel::new()
        .calls("work", json!({ "how": "well" }))
        .fails(overflow())
        .says("Sorry");
    let mut chat = guarded(&model, json!({})).0;
    chat.say("Hi")
        .await
        .assert_error(ErrorCode::ContextOverflow, "");
    chat.say("Well?").await;
    assert_contains(
        &last_request(&model)[2],
        "tool: The call ran, but its result was too long",
    );
}

#[step]
struct Desk;

#[step]
impl LogicStep for Desk {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        if cx.user_message().is_some_and(|said| said.text() == "End") {
            cx.complete()?;
            return Err("the farewell broke".into());
        }
        Ok(go::<Read>())
    }
}

chat_step!(Read {
    fn on_crossing(&self, _cx: &Cx, message: Option<Message>, _from: Option<&str>) -> Result<Option<Message>> {
        match message {
            Some(message) if message.text() == "Garbled" => Err("unreadable".into()),
            message => Ok(message.map(|message| format!("Read this: {}", message.text()).into())),
        }
    }

    /// Returns a lot.
    #[tool]
    fn fetch(&self) -> &'static str {
        "BIG"
    }
});

flow_of!(Reading: Desk, Read {
    fn configure(&self, config: &mut FlowConfig) {
        config.compaction("Read", Compaction::window(20));
    }
});

#[tokio::test]
async fn a_repeat_brings_back_a_refused_message_that_was_rewritten() {
    let model = MockModel::new().fails(invalid()).says("Read");
    let mut chat = Conversation::new::<Reading>(model.clone());
    let send = |turn: Turn| turn.message("A letter").request_id("1");
    chat.send(send)
        .await
        .assert_error(ErrorCode::ModelFailed, "not that");
    chat.send(send).await;
    assert_eq!(last_request(&model), ["user: A letter"]);
}

#[tokio::test]
async fn a_new_message_replaces_one_that_on_crossing_fails_on() {
    let model = MockModel::new().says("Read");
    let mut chat = Conversation::new::<Reading>(model.clone());
    chat.say("Garbled")
        .await
        .assert_error(ErrorCode::HookFailed, "unreadable");
    let outcome = chat.say("Clear").await;
    assert_contains(
        texts(outcome.session().warnings())[0],
        "An earlier turn's message was dropped",
    );
    assert_eq!(last_request(&model), ["user: Clear"]);
}

#[tokio::test]
async fn a_hook_that_fails_does_not_complete_the_session() {
    let outcome = Conversation::new::<Reading>(MockModel::new())
        .say("End")
        .await;
    assert_eq!(
        outcome
            .assert_error(ErrorCode::HookFailed, "farewell")
            .session()
            .status(),
        Status::Running
    );
}

/// Has room for the big result only while that is the newest message.
#[derive(Clone)]
struct Cramped(MockModel);

impl Provider for Cramped {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let is_full = request
            .messages()
            .iter()
            .rev()
            .skip(1)
            .any(|message| message.text() == "BIG");
        if is_full {
            Err(overflow())
        } else {
            self.0.complete(request, sink).await
        }
    }
}

#[tokio::test]
async fn an_overflow_cuts_a_window_even_if_the_bulk_is_in_the_last_exchange() {
    let model = MockModel::new()
        .calls("fetch", json!({}))
        .fails(bad_key())
        .says("Two");
    let mut chat = Conversation::new::<Reading>(Cramped(model.clone()));
    chat.say("First")
        .await
        .assert_error(ErrorCode::ModelFailed, "wrong key");
    chat.say("Second").await.assert_reply("Two");
    assert_eq!(last_request(&model), ["user: Second"]);
}
