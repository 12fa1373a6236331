//! Whatever a model does, every save is valid and the session goes on.

use std::time::Duration;

use picoflow::prelude::*;
use picoflow::provider::{FinishReason, ProviderError, ProviderErrorKind};
use picoflow::{CancelToken, ErrorCode, Limits, Role, ToolCall};
use picoflow_testkit::{MockModel, check_transcript};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::Value;

use crate::support::*;

struct Tools;

#[tool_set]
impl Tools {
    /// Does one of the things that a tool can.
    #[tool(approval = what == "guarded")]
    async fn act(&self, cx: &mut Cx, what: String) -> Result<Route> {
        tokio::time::sleep(Duration::from_millis(3)).await;
        Ok(match &*what {
            "left" => go::<Left>(),
            "right" => go::<Right>().with_message("Over to you"),
            "direct" => direct("Directly").and_go::<Right>(),
            "child" => stay(self.run_step::<Aide>(cx, "Help").await?),
            "branches" => {
                self.run_steps(
                    cx,
                    Parallel::keep_successes().branches(["a", "b"].map(branch::<Aide>)),
                )
                .await?;
                stay("Joined")
            }
            "effect" => stay(cx.once("key", async |_| Ok("Once".to_owned())).await?),
            "erase" => {
                cx.erase_memory();
                stay("Erased")
            }
            "fail" => return Err("failed".into()),
            _ => stay(""),
        })
    }
}

chat_step!(Left(memory = "shared", include(Tools)));
chat_step!(Right(include(Tools)));
chat_step!(Aide(memory = "shared", include(Tools)));

flow_of!(Chaos: Left, Right, Aide {
    fn configure(&self, config: &mut FlowConfig) {
        config.compaction("shared", Compaction::window(3)).compaction("Right", Compaction::summary(self.model(), 4, 2));
    }
});

fn answer() -> impl Strategy<Value = Result<ModelResponse, ProviderError>> {
    let acts = [
        "left", "right", "direct", "child", "branches", "effect", "erase", "fail", "guarded",
        "stay",
    ];
    let valid = select(acts.to_vec()).prop_map(|what| format!(r#"{{"what":"{what}"}}"#));
    let arguments = prop_oneof![6 => valid, 1 => select(&["", "{", "[]", r#"{"what":1}"#][..]).prop_map(String::from)];
    let call = (
        select(&["", "x", "y"][..]),
        select(&["act", "act", "act", "act", "nope", ""][..]),
        arguments,
    );
    let reason = prop_oneof![8 => Just(FinishReason::Complete), 1 => Just(FinishReason::Length), 1 => Just(FinishReason::Blocked)];
    let response = (
        select(&["", " ", "Words"][..]),
        prop::collection::vec(call, 0..3),
        reason,
    )
        .prop_map(|(text, calls, reason)| {
            let calls = calls
                .into_iter()
                .map(|(id, name, arguments)| ToolCall::new(id, name, arguments));
            Ok(calls.fold(
                ModelResponse::new(text).with_finish_reason(reason),
                ModelResponse::with_call,
            ))
        });
    use ProviderErrorKind::*;
    let error = select(&[Server, Unauthorized, ContextOverflow, InvalidRequest][..])
        .prop_map(|kind| Err(ProviderError::new(kind, "no")));
    prop_oneof![6 => response, 1 => error]
}

#[derive(Clone, Copy, Debug)]
enum Ending {
    Awaited,
    CancelledAfter(u64),
    DroppedAfter(u64),
}

fn ending() -> impl Strategy<Value = Ending> {
    prop_oneof![3 => Just(Ending::Awaited), 1 => (0..20u64).prop_map(Ending::CancelledAfter), 1 => (0..20u64).prop_map(Ending::DroppedAfter)]
}

fn check_save(record: &picoflow::store::backend::SessionRecord) -> Option<Fault> {
    let document: Value = serde_json::from_str(record.document()).unwrap();
    super::assert_fits_schema(&document);
    for history in document["flow"]["memory"].as_object().unwrap().values() {
        check_transcript(
            &serde_json::from_value::<Vec<Message>>(history["messages"].clone()).unwrap(),
        )
        .unwrap();
    }
    None
}

async fn drive(answers: Vec<Result<ModelResponse, ProviderError>>, endings: Vec<Ending>) {
    let model = MockModel::new()
        .says("Hello")
        .latency(Duration::from_millis(2));
    let model = answers
        .into_iter()
        .fold(model, |model, answer| match answer {
            Ok(response) => model.responds(response),
            Err(error) => model.fails(error),
        });
    let model = model.rule(|_| Some(ModelResponse::new("Calm")));
    let engine = builder::<Chaos>(&model)
        .store(spy(check_save))
        .limits(Limits::default().model_calls(12));
    let engine = engine.build().unwrap();
    let id = engine.run(Turn::new("Chaos")).await.unwrap().session();
    let mut revision = 0;
    for (index, ending) in endings.into_iter().enumerate() {
        let token = CancelToken::new();
        let turn = Turn::new("Chaos").session(id).request_id(index.to_string());
        let turn = match stored(&engine, id).await.approval() {
            Some(approval) if index % 2 == 0 => turn.approve(approval.id()),
            _ => turn.message(format!("Turn {index}")),
        };
        let running = engine.run(turn.clone().cancel_on(token.clone()));
        let result = match ending {
            Ending::Awaited => Some(running.await),
            Ending::DroppedAfter(time) => {
                tokio::time::timeout(Duration::from_millis(time), running)
                    .await
                    .ok()
            }
            Ending::CancelledAfter(time) => {
                let cancel = async {
                    tokio::time::sleep(Duration::from_millis(time)).await;
                    token.cancel();
                };
                Some(tokio::join!(running, cancel).0)
            }
        };

        let session = stored(&engine, id).await;
        assert!(
            ["Left", "Right"].contains(&session.current_step()),
            "a child never takes the cursor"
        );
        assert!(
            result.is_none() || session.revision() > revision,
            "a turn that ends is saved"
        );
        revision = session.revision();
        match result {
            Some(Ok(reply)) => {
                let namespace = if session.current_step() == "Left" {
                    "shared"
                } else {
                    "Right"
                };
                let last = session
                    .messages_in(namespace)
                    .last()
                    .map(|last| (last.role(), last.text()));
                assert!(
                    reply.approval().is_some() || last == Some((Role::Assistant, reply.text())),
                    "{last:?}"
                );
                assert_eq!(
                    engine.run(turn).await.unwrap(),
                    reply,
                    "a repeat gets the stored reply"
                );
            }
            Some(Err(error)) => {
                assert!(
                    error.code() != ErrorCode::Panicked
                        && !error.to_string().contains("would refuse"),
                    "{error}"
                );
                assert_eq!(
                    session.errors().last().unwrap().code(),
                    Some(error.code().as_str())
                );
            }
            None => {}
        }
    }
    for request in model.requests() {
        assert_eq!(check_transcript(request.messages()), Ok(()), "{request}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: super::scaled(200) as u32, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Default::default()
    })]

    #[test]
    fn hold_after_every_turn(answers in prop::collection::vec(answer(), 0..30), endings in prop::collection::vec(ending(), 1..8)) {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
        runtime.block_on(drive(answers, endings));
    }
}
