//! The failure boundary: however a turn ends, the session is saved and can go on.

use std::panic::{AssertUnwindSafe, catch_unwind};

use futures_util::FutureExt;

use crate::data::{Diagnostic, Reply};
use crate::error::{Error, ErrorCode};
use crate::flow::cx::{Cx, Site};
use crate::flow::definition::AfterError;
use crate::runner::lifecycle::{self, Input};

/// Nothing is stored if this fails: a session with the wrong first step would be worse than none.
pub(super) fn choose_initial_step(cx: &mut Cx) -> Result<(), Error> {
    let chosen = catch_unwind(AssertUnwindSafe(|| lifecycle::choose_initial_step(cx)));
    chosen.unwrap_or_else(|panic| Err(Error::panicked("`initial_step`", &*panic)))
}

pub(super) async fn run(cx: &mut Cx, input: Input) -> Result<Reply, Error> {
    let outcome = AssertUnwindSafe(lifecycle::run_turn(cx, input))
        .catch_unwind()
        .await;
    let error = match outcome {
        Ok(Ok(answer)) => match cx.session.end_with_reply(&answer).await {
            Ok(()) => return Ok(Reply::new(cx.session_id(), answer)),
            Err(unsaved) => unsaved,
        },
        Ok(Err(error)) => error,
        Err(panic) => Error::panicked(Site::Step(cx.step_id()), &*panic),
    };
    Err(Box::pin(fail(cx, error)).await.in_session(cx.session_id()))
}

async fn fail(cx: &mut Cx, error: Error) -> Error {
    // Users' code may have wrapped or replaced a failed save, which is the cause that matters.
    if let Some(failure) = cx.session.ledger().failed_save().await {
        return failure;
    }
    cx.states.roll_back();
    cx.states.running.clear();
    let choice = catch_unwind(AssertUnwindSafe(|| {
        cx.turn.plan.def.hooks.on_turn_error(cx, &error)
    }));
    let diagnostic = Diagnostic::new(cx.step_id(), Some(error.code()), error.to_string());
    match cx
        .session
        .end_with_error(diagnostic, matches!(choice, Ok(AfterError::Abort)))
        .await
    {
        // The turn's own error might invite a retry, which would start a new session.
        Err(gone) if gone.code() == ErrorCode::SessionGone => return gone,
        Err(unsaved) => {
            tracing::warn!(code = %unsaved.code(), "a failed turn could not be recorded")
        }
        Ok(()) => {}
    }
    error
}
