//! What a failed run has cited belongs to no later reply.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use picoflow::prelude::*;
use picoflow::{ErrorCode, Source};
use picoflow_testkit::MockModel;

use crate::support::*;

#[step]
struct Cites;

#[step]
impl LogicStep for Cites {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        cx.cite(Source::new("hours", "Opening hours"));
        Ok(direct("We open at nine.").and_go::<Next>())
    }

    fn on_exit(&mut self, cx: &mut Cx) -> Result<()> {
        cx.service::<AtomicBool>()?.store(true, Relaxed);
        Err("it is down".into())
    }
}

chat_step!(Next);

flow_of!(Help: Cites, Next {
    fn on_message(&self, cx: &mut Cx, _: &Message) -> Result<Option<Route>> {
        let is_down = cx.service::<AtomicBool>()?.load(Relaxed);
        Ok(is_down.then(|| direct("Please call us.")))
    }
});

#[tokio::test]
async fn a_repeat_that_the_flow_answers_itself_has_none_of_the_failed_runs_sources() {
    let engine = builder::<Help>(&MockModel::new()).service(AtomicBool::new(false));
    let engine = engine.build().unwrap();
    let turn = Turn::new("Help").request_id("once").message("When?");
    assert_fails(
        engine.run(turn.clone()).await,
        ErrorCode::HookFailed,
        "it is down",
    );
    let reply = engine.run(turn).await.unwrap();
    assert_eq!(
        (reply.text(), reply.sources()),
        ("Please call us.", &[][..])
    );
}
