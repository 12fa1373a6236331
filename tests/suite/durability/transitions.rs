//! A transition happens whole or not at all.

use picoflow::prelude::*;
use picoflow::store::backend::SessionRecord;
use picoflow::store::{SessionSummary, Store};
use picoflow::{ErrorCode, Status};
use picoflow_testkit::{Conversation, MockModel};

use crate::support::*;

#[step(memory = "trip")]
struct Router;

#[step]
impl LogicStep for Router {
    fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        log(cx, "enter");
        Ok(())
    }

    fn on_exit(&mut self, cx: &mut Cx) -> Result<()> {
        log(cx, "exit");
        Ok(())
    }

    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        Ok(match cx.user_message().map_or("", Message::text) {
            "stay" => direct(""),
            "bad edit" => {
                go::<Compare>().with_state(|compare: &mut Compare| compare.share = f64::NAN)
            }
            _ => go::<Compare>(),
        })
    }
}

#[step(memory = "trip")]
struct Compare {
    share: f64,
}

#[step]
impl Step for Compare {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Compare."
    }

    fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        self.share = 1.0;
        cx.erase_memory();
        cx.remember(Message::assistant("Welcome"));
        match cx.user_message().map_or("", Message::text) {
            "bad entry" => Err("closed".into()),
            _ => Ok(()),
        }
    }
}

flow_of!(Trip: Router, Compare);

#[tokio::test]
async fn after_a_failed_entry_or_edit_the_origin_is_current_and_is_entered_again() {
    for (fault, code) in [
        ("bad entry", ErrorCode::HookFailed),
        ("bad edit", ErrorCode::InvalidData),
    ] {
        let log = Log::default();
        let mut chat = Conversation::new::<Trip>(MockModel::new())
            .engine(log.adder())
            .restart_each_turn();
        let failed = chat.say(fault).await;
        let session = failed.assert_error(code, "").session();
        assert_eq!(
            (
                session.current_step(),
                session.state::<Compare>().unwrap().share
            ),
            ("Router", 0.0)
        );
        assert_eq!(session.messages_in("trip"), [Message::user(fault)]);
        super::assert_fits_schema(&serde_json::from_str(&session.to_json().unwrap()).unwrap());

        chat.say("stay").await;
        assert_eq!(log.take(), ["Router.enter", "Router.exit", "Router.enter"]);
    }
}

#[tokio::test]
async fn format_2_refuses_a_field_that_it_does_not_know() {
    let engine = builder::<Trip>(&MockModel::new()).build().unwrap();
    let id = engine
        .run(Turn::new("Trip").message("bad entry"))
        .await
        .unwrap_err()
        .session()
        .unwrap();
    let session = stored(&engine, id).await;
    let newer = session
        .to_json()
        .unwrap()
        .replace(r#""arrival""#, r#""wakeAt":5,"arrival""#);
    let summary = SessionSummary::new(
        id,
        "Trip",
        "Router",
        Status::Running,
        std::time::SystemTime::now(),
    );
    engine
        .store()
        .commit(SessionRecord::new(summary, session.revision() + 1, newer))
        .await
        .unwrap();
    let error = engine
        .run(Turn::new("Trip").session(id).message("stay"))
        .await
        .unwrap_err();
    assert_eq!(error.code(), ErrorCode::SessionTooNew);
    assert_contains(error, "flow.wakeAt");
}

#[tokio::test]
async fn the_message_that_crosses_follows_what_on_enter_did_to_the_memory() {
    let model = MockModel::new().says("Here they are");
    Conversation::new::<Trip>(model.clone())
        .say("Compare A and B")
        .await
        .reply();
    assert_eq!(
        model.requests()[0].messages(),
        [
            Message::assistant("Welcome"),
            Message::user("Compare A and B")
        ]
    );
}

#[tokio::test]
async fn a_message_that_repeats_an_acknowledged_one_is_kept() {
    let mut chat = Conversation::new::<Trip>(MockModel::new()).restart_each_turn();
    chat.say("stay").await;
    chat.say("stay").await;
    assert_eq!(
        chat.say("stay").await.session().messages_in("trip").len(),
        3
    );
}
