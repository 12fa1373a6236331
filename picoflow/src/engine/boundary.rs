//! The failure boundary: however a turn ends, the session is saved and can go on.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::FutureExt;

use crate::data::Answer;
use crate::data::{Diagnostic, Reply, Status, keep_newest};
use crate::error::Error;
use crate::flow::cx::{Cx, Site};
use crate::flow::definition::AfterError;
use crate::runner::lifecycle::{self, Input};

/// Nothing is stored if this fails: a session with the wrong first step would be worse than none.
pub(super) fn choose_initial_step(cx: &mut Cx) -> Result<(), Error> {
    let chosen = catch_unwind(AssertUnwindSafe(|| lifecycle::choose_initial_step(cx)));
    chosen.unwrap_or_else(|panic| Err(Error::panicked("`initial_step`", &*panic)))
}

pub(super) async fn run(cx: &mut Cx, input: Input) -> Result<Reply, Error> {
    let outcome = AssertUnwindSafe(lifecycle::run_turn(cx, input)).catch_unwind().await;
    let error = match outcome {
        Ok(Ok(answer)) => return succeed(cx, answer).await.map_err(|error| error.in_session(cx.session_id())),
        Ok(Err(error)) => error,
        Err(panic) => Error::panicked(Site::Step(cx.step_id()), &*panic),
    };
    Err(Box::pin(fail(cx, error)).await.in_session(cx.session_id()))
}

async fn succeed(cx: &mut Cx, answer: Answer) -> Result<Reply, Error> {
    if let Some(own) = cx.turn.ledger.document().requests.last_mut().filter(|receipt| receipt.is_open()) {
        own.reply = Some(answer.clone());
    }
    cx.checkpoint().await?;
    Ok(Reply::new(cx.session_id(), answer))
}

async fn fail(cx: &mut Cx, error: Error) -> Error {
    // Users' code may have wrapped or replaced a failed save, which is the cause that matters.
    if let Some(failure) = cx.turn.ledger.failure().await {
        return failure;
    }
    cx.states.roll_back();
    cx.states.running.clear();
    let choice = catch_unwind(AssertUnwindSafe(|| cx.turn.plan.def.hooks.on_turn_error(cx, &error)));
    {
        let mut document = cx.turn.ledger.document();
        document.errors.push(Diagnostic::new(cx.step_id(), Some(error.code()), error.to_string()));
        keep_newest(&mut document.errors, cx.limits().kept_diagnostics);
        if matches!(choice, Ok(AfterError::Abort)) {
            document.status = Status::Aborted;
        }
    }
    if let Err(unsaved) = cx.checkpoint().await {
        tracing::warn!(code = %unsaved.code(), "a failed turn could not be recorded");
    }
    error
}
