//! Which session a turn gets, and what it carries from one turn to the next.

use picoflow::prelude::*;
use picoflow::store::{Filter, Page, Store};
use picoflow::{Error, ErrorCode, Limits, SessionId, Status, Usage};
use picoflow_testkit::{Conversation, MockModel};
use serde_json::{Value, json};

use crate::support::*;

#[step]
struct Count {
    turns: u32,
    ratio: f64,
    #[serde(skip)]
    doubled: u32,
}

#[step]
impl LogicStep for Count {
    fn on_restore(&mut self, _cx: &mut Cx) -> Result<()> {
        self.doubled += 2 * self.turns;
        Ok(())
    }

    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        self.turns += 1;
        Ok(match cx.user_message().map_or("", Message::text) {
            "finish" => finish("Bye"),
            "abort" => return Err("fatal".into()),
            "nan" => {
                self.ratio = f64::NAN;
                direct("Unstorable")
            }
            "context" => direct(cx.context::<Value>()?.to_string()),
            "service" => direct(cx.service::<u8>()?.to_string()),
            "own state" => direct(cx.state::<Self>()?.turns.to_string()),
            "write" => {
                cx.state_mut::<Other>()?.mark = true;
                direct("Written")
            }
            _ => direct(format!("{} {}", self.turns, self.doubled)),
        })
    }
}

#[step]
struct Other {
    mark: bool,
}

#[step]
impl Step for Other {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Other"
    }
}

flow_of!(Counter: Count, Other {
    fn initial_step(&self, cx: &Cx) -> Result<InitialStep> {
        Ok(if cx.context::<Value>()?["other"] == true { start_at::<Other>() } else { InitialStep::default() })
    }

    fn restore(&self, session: &mut StoredSession) -> Result<Restore> {
        Ok(if session.context::<Value>()?["expired"] == true { Restore::Reject } else { Restore::Resume })
    }

    fn on_turn_error(&self, _cx: &Cx, error: &Error) -> AfterError {
        if error.to_string().contains("fatal") { AfterError::Abort } else { AfterError::Resume }
    }
});

flow_of!(Stranger: Other {
    fn restore(&self, _session: &mut StoredSession) -> Result<Restore> {
        Err("the restore hook ran".into())
    }
});

fn engine() -> Engine {
    builder::<Counter>(&MockModel::new())
        .flow::<Stranger>()
        .service(7u8)
        .build()
        .unwrap()
}

fn turn(message: &str) -> Turn {
    Turn::new("Counter").message(message)
}

fn chat() -> Conversation {
    Conversation::new::<Counter>(MockModel::new()).restart_each_turn()
}

#[tokio::test]
async fn state_lasts_and_a_skipped_field_is_rebuilt_each_turn() {
    let mut chat = chat();
    for expected in ["1 0", "2 2", "3 4"] {
        chat.open().await.assert_reply(expected);
    }
}

#[tokio::test]
async fn a_missing_completed_aborted_or_rejected_id_starts_a_new_session() {
    let engine = engine();
    let missing: SessionId = "00000000-0000-4000-8000-000000000000".parse().unwrap();
    let completed = engine.run(turn("finish")).await.unwrap().session();
    let aborted = engine
        .run(turn("abort"))
        .await
        .unwrap_err()
        .session()
        .unwrap();
    let rejected = engine
        .run(turn("").context(&json!({ "expired": true })))
        .await
        .unwrap()
        .session();
    assert_eq!(stored(&engine, aborted).await.status(), Status::Aborted);

    for old in [missing, completed, aborted, rejected] {
        let before = engine.store().load(old).await.unwrap();
        let reply = engine.run(turn("").session(old)).await.unwrap();
        assert_ne!(reply.session(), old);
        assert_eq!(reply.text(), "1 0");
        assert_eq!(engine.store().load(old).await.unwrap(), before);
    }
}

#[tokio::test]
async fn another_flows_id_is_refused_before_the_restore_hook() {
    let engine = engine();
    let id = engine.run(turn("")).await.unwrap().session();
    let error = engine
        .run(Turn::new("Stranger").session(id))
        .await
        .unwrap_err();
    assert_eq!(error.code().as_str(), "SESSION_FLOW_MISMATCH");
    assert_eq!(stored(&engine, id).await.revision(), 2);
}

#[tokio::test]
async fn an_unknown_flow_is_named_with_the_known_ones() {
    let error = engine().run(Turn::new("counter")).await.unwrap_err();
    assert_eq!(
        error.to_string(),
        "There is no flow 'counter'. The flows are: Counter, Stranger"
    );
}

#[tokio::test]
async fn the_first_turn_sets_the_context_for_good() {
    let mut chat = chat().context(&json!({ "plan": "gold" }));
    chat.open().await;
    chat.send(|turn| turn.message("context").context(&json!({ "plan": "free" })))
        .await
        .assert_reply(r#"{"plan":"gold"}"#);
}

#[tokio::test]
async fn the_context_can_choose_the_initial_step() {
    let mut chat = Conversation::new::<Counter>(MockModel::new().says("Hi"))
        .context(&json!({ "other": true }));
    let outcome = chat.open().await;
    assert_eq!(sequence(outcome.session()), [(1, "Other")]);
    assert_eq!(outcome.session().usage(), Usage::new(1, 1));
}

#[tokio::test]
async fn services_are_found_by_type() {
    assert_eq!(engine().run(turn("service")).await.unwrap().text(), "7");
    chat()
        .say("service")
        .await
        .assert_error(ErrorCode::ServiceMissing, "no service `u8`");
}

#[tokio::test]
async fn a_step_changes_anothers_state_and_reaches_its_own_through_self() {
    assert!(chat().say("write").await.state::<Other>().mark);
    chat()
        .say("own state")
        .await
        .assert_error(ErrorCode::StateInUse, "use `self`");
}

#[tokio::test]
async fn state_that_could_not_be_read_back_is_never_stored() {
    let mut chat = chat();
    chat.open().await;
    chat.say("nan")
        .await
        .assert_error(ErrorCode::InvalidData, "ratio");
    chat.open().await.assert_reply("2 2");
}

#[tokio::test]
async fn a_session_with_an_owner_looks_absent_to_anyone_else() {
    let engine = engine();
    let id = engine.run(turn("").owner("ada")).await.unwrap().session();
    for intruder in [turn("").owner("bob"), turn("")] {
        assert_ne!(
            engine.run(intruder.session(id)).await.unwrap().session(),
            id
        );
    }
    let error = engine
        .run(Turn::new("Stranger").owner("bob").session(id))
        .await
        .unwrap_err();
    assert_ne!(
        error.code(),
        ErrorCode::SessionFlowMismatch,
        "a mismatch would show that the session exists"
    );
    assert_eq!(
        engine
            .run(turn("").owner("ada").session(id))
            .await
            .unwrap()
            .text(),
        "2 2"
    );
}

#[tokio::test]
async fn input_past_a_limit_is_refused_and_nothing_is_stored() {
    let limits = Limits::default().message_bytes(10);
    let engine = builder::<Counter>(&MockModel::new())
        .limits(limits)
        .build()
        .unwrap();
    for turn in [
        turn("eleven byte"),
        turn("").context(&json!({ "key": "value" })),
    ] {
        assert_eq!(
            engine.run(turn).await.unwrap_err().code(),
            ErrorCode::InputTooLarge
        );
    }
    assert_eq!(
        engine
            .store()
            .list(&Filter::all(), &Page::first(1))
            .await
            .unwrap(),
        []
    );
}

#[tokio::test]
async fn a_turn_that_outgrows_the_document_limit_leaves_the_session_usable() {
    let mut chat = chat().engine(|builder| builder.limits(Limits::default().document_bytes(2000)));
    chat.open().await;
    chat.say("x".repeat(2000))
        .await
        .assert_error(ErrorCode::LimitExceeded, "document_bytes");
    chat.open().await.assert_reply("2 2");
}

#[tokio::test]
async fn diagnostics_keep_their_newest_entries() {
    let mut chat = chat().engine(|builder| builder.limits(Limits::default().kept_diagnostics(1)));
    chat.say("service")
        .await
        .assert_error(ErrorCode::ServiceMissing, "");
    let outcome = chat.say("own state").await;
    let errors = outcome
        .assert_error(ErrorCode::StateInUse, "")
        .session()
        .errors();
    assert_eq!(
        errors.iter().map(|error| error.code()).collect::<Vec<_>>(),
        [Some("STATE_IN_USE")]
    );
}
