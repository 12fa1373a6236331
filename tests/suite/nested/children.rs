//! `run_step`.

use std::time::Duration;

use picoflow::prelude::*;
use picoflow::{CancelToken, ErrorCode, Limits};
use picoflow_testkit::{Conversation, MockModel, json};

use crate::support::*;

#[step]
struct Parent {
    topic: String,
}

#[step]
impl LogicStep for Parent {
    async fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        self.topic = cx.user_message().map_or("", Message::text).into();
        Ok(direct(match &*self.topic {
            "typed" => self
                .run_step::<Measure>(cx, "How big?")
                .await?
                .width
                .to_string(),
            "catch" => self
                .run_step::<Child>(cx, "Task")
                .await
                .unwrap_or_else(|error| error.code().to_string()),
            "hurry" => match tokio::time::timeout(
                Duration::from_secs(1),
                self.run_step::<Child>(cx, "Task"),
            )
            .await
            {
                Ok(answer) => answer?,
                Err(_) => format!("{} gave up", cx.step_id()),
            },
            _ => self.run_step::<Child>(cx, "Task").await?,
        }))
    }
}

#[step]
struct Child {
    notes: u32,
}

#[step]
impl Step for Child {
    fn prompt(&self, cx: &Cx) -> Result<String> {
        Ok(format!("About {}", cx.state::<Parent>()?.topic))
    }

    fn on_exit(&mut self, cx: &mut Cx) -> Result<()> {
        log(cx, "on_exit");
        Ok(())
    }

    /// Does what the test names.
    #[tool]
    async fn act(&mut self, cx: &mut Cx, what: &str) -> Result<Route> {
        self.notes += 1;
        Ok(match what {
            "stay" => stay("Noted."),
            "direct" => direct("Straight back"),
            "go" => go::<Measure>(),
            "finish" => finish("Bye"),
            "deeper" => stay(self.run_step::<Grandchild>(cx, "Subtask").await?),
            "itself" => stay(self.run_step::<Self>(cx, "Again").await?),
            "write parent" => cx.state_mut::<Parent>().map(|_| stay(""))?,
            _ => panic!("a bad tool"),
        })
    }
}

chat_step!(Grandchild {
    fn on_exit(&mut self, cx: &mut Cx) -> Result<()> {
        log(cx, format_args!("on_exit({})", cx.state::<Child>()?.notes));
        Ok(())
    }
});

#[data]
struct Size {
    width: u32,
}

chat_step!(Measure { type Output = Size; });
flow_of!(Family: Parent, Child, Grandchild, Measure);

fn acting(what: &str) -> MockModel {
    MockModel::new().calls("act", json!({ "what": what }))
}

fn family(model: MockModel) -> (Conversation, Log) {
    let log = Log::default();
    (Conversation::new::<Family>(model).engine(log.adder()), log)
}

#[tokio::test]
async fn a_child_reads_its_caller_has_the_tool_loop_and_keeps_its_state() {
    let outcome = family(acting("stay").says("Result")).0.say("otters").await;
    outcome
        .assert_reply("Result")
        .assert_prompt_contains("About otters")
        .assert_at::<Parent>();
    assert_eq!(outcome.state::<Child>().notes, 1);
    assert_eq!(outcome.session().messages_in("Child").len(), 4);
}

#[tokio::test]
async fn a_child_returns_a_direct_reply_or_its_typed_output() {
    family(acting("direct"))
        .0
        .say("otters")
        .await
        .assert_reply("Straight back");
    family(MockModel::new().outputs(Size { width: 12 }))
        .0
        .say("typed")
        .await
        .assert_reply("12");
}

#[tokio::test]
async fn children_nest_with_their_levels_in_the_sequence() {
    let (mut chat, log) = family(acting("deeper").says("Inner").says("Outer"));
    let outcome = chat.say("otters").await;
    assert_eq!(
        sequence(outcome.assert_reply("Outer").session()),
        [(1, "Parent"), (2, "Child"), (3, "Grandchild")]
    );
    assert_eq!(log.take(), ["Grandchild.on_exit(1)", "Child.on_exit"]);
}

#[tokio::test]
async fn a_child_that_fails_still_exits() {
    let cannot_go = "Cannot goto 'Measure' from a child execution frame. Return a result to the owning step instead.";
    for (model, code, message) in [
        (acting("go"), ErrorCode::InvalidRoute, cannot_go),
        (
            acting("finish"),
            ErrorCode::InvalidRoute,
            "Cannot finish the session from a child",
        ),
        (
            acting("itself"),
            ErrorCode::StateInUse,
            "Step 'Child' is running",
        ),
        (
            acting("write parent"),
            ErrorCode::StateInUse,
            "Step 'Parent' is running",
        ),
        (acting("panic"), ErrorCode::Panicked, "a bad tool"),
        (
            MockModel::new().fails(bad_key()),
            ErrorCode::ModelFailed,
            "wrong key",
        ),
    ] {
        let (mut chat, log) = family(model.says("Recovered"));
        chat.say("otters")
            .await
            .assert_error(code, message)
            .assert_at::<Parent>();
        assert_eq!(log.take(), ["Child.on_exit"]);
        chat.say("again").await.assert_reply("Recovered");
    }
}

#[tokio::test]
async fn the_caller_can_handle_its_childs_error() {
    family(MockModel::new().fails(bad_key()))
        .0
        .say("catch")
        .await
        .assert_reply("MODEL_FAILED");
}

#[tokio::test(start_paused = true)]
async fn cancelling_the_turn_exits_every_child_innermost_first() {
    let (mut chat, log) = family(
        acting("deeper")
            .waits(Duration::from_secs(60))
            .says("Too late"),
    );
    let token = CancelToken::new();
    let cancel = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        token.cancel();
    };
    let (outcome, ()) = tokio::join!(chat.send(|turn| turn.cancel_on(token.clone())), cancel);
    outcome
        .assert_error(ErrorCode::Cancelled, "cancelled")
        .assert_at::<Parent>();
    assert_eq!(log.take(), ["Grandchild.on_exit(1)", "Child.on_exit"]);
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_drops_its_child_gets_its_frame_back() {
    let mut chat = family(
        MockModel::new()
            .waits(Duration::from_secs(60))
            .says("Too late")
            .says("In time"),
    )
    .0;
    chat.say("hurry").await.assert_reply("Parent gave up");
    chat.say("hurry").await.assert_reply("In time");
}

#[tokio::test]
async fn nesting_has_a_limit() {
    let mut chat = family(acting("deeper"))
        .0
        .engine(|builder| builder.limits(Limits::default().nesting_depth(1)));
    chat.say("otters")
        .await
        .assert_error(ErrorCode::LimitExceeded, "nesting_depth");
}
