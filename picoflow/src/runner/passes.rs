//! Runs one pass of a step after another, until the turn has its answer.

use std::sync::Arc;

use tracing::Instrument;

use super::course::{Outcome, Source};
use super::{approval, chat, compaction, decision, hooks, lifecycle, routing, waiting};
use crate::data::Answer;
use crate::error::Error;
use crate::flow::cx::{Cx, Site};
use crate::flow::tables::{Kind, LogicHooks};
use crate::hook::Hook;
use crate::telemetry;

/// Runs passes of the executing step, and of those that it moves to, until one answers.
pub(super) async fn drive(cx: &mut Cx) -> Result<Answer, Error> {
    let turn = Arc::clone(&cx.turn);
    loop {
        cx.interrupts.check(Site::Step(cx.step_id()))?;
        lifecycle::cross_if_owed(cx).await?;
        if let Some(reply) = cx.frame.refusal.take() {
            return refuse(cx, reply);
        }
        let step = &turn.plan.steps[cx.frame.step];
        // After the crossing, so that a handler finds the step entered, and before any question, which it may settle.
        let may_have_jobs = step.has_handlers || !cx.visit().reviews.is_empty();
        if may_have_jobs && !cx.frame.has_listened && !cx.is_child() {
            match Box::pin(waiting::run_due(cx)).await? {
                Some(answer) => return Ok(answer),
                None => continue,
            }
        }
        if let Some(question) = approval::pending(cx)? {
            return Ok(question);
        }
        let span = telemetry::step(cx.step_id(), cx.frame.level);
        let pass = async {
            compaction::compact_if_due(cx).await?;
            match step.def.kind {
                Kind::Chat(hooks) => chat::pass(cx, &turn, hooks).await,
                Kind::Decision(hooks) => Box::pin(decision::pass(cx, hooks)).await,
                Kind::Logic(hooks) => Box::pin(run_logic(cx, hooks)).await,
                Kind::State => unreachable!("a state is never admitted"),
            }
        };
        if let Some(answer) = pass.instrument(span).await? {
            return Ok(answer);
        }
    }
}

async fn run_logic(cx: &mut Cx, logic: &'static dyn LogicHooks) -> Outcome {
    cx.begin_run();
    let route = hooks::call(cx, Hook::Run, |state, cx| logic.run(state, cx)).await?;
    routing::follow(cx, route, Source::Hook).await
}

/// A child's caller would take the refusal for its result.
fn refuse(cx: &mut Cx, text: String) -> Result<Answer, Error> {
    if cx.is_child() {
        return Err(Error::refused(text));
    }
    cx.gather_data(None);
    Ok(Answer {
        text,
        ..Answer::default()
    })
}
