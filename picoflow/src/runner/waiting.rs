//! Gives a step that has just become current all that waited for it, before its first pass.

use super::course::Outcome;
use super::signals::{self, Heard};
use super::{approved, owed};
use crate::data::{ApprovalId, Diagnostic};
use crate::document::{Job, JobKind};
use crate::error::{Error, ErrorCode};
use crate::flow::cx::Cx;
use crate::session::FailedJob;

/// A job that cannot begin is left to the worker, so that it does not cost the user their turn.
pub(super) async fn run_due(cx: &mut Cx) -> Outcome {
    cx.frame.has_listened = true;
    cx.session.take_in().await?;
    // So is one that these add, or a timer that sets itself for now would never let the turn end.
    for _ in 0..cx.session.jobs(|jobs| jobs.all().count()) {
        let Some(job) = next_due(cx) else { break };
        let answer = match job.kind {
            JobKind::Approval => conclude_approval(cx, job).await?,
            _ => handle_signal(cx, job).await?,
        };
        // After a move, the next step has its own turn at this.
        if answer.is_some() || !cx.frame.has_listened {
            return Ok(answer);
        }
    }
    Ok(None)
}

fn next_due(cx: &Cx) -> Option<Job> {
    let next = cx.session.jobs(|jobs| jobs.due_event());
    next.filter(|job| job.kind != JobKind::Idle && !cx.is_completed())
}

async fn conclude_approval(cx: &mut Cx, job: Job) -> Outcome {
    let id = ApprovalId(job.id.0);
    match approved::check_tools(cx, id) {
        Ok(()) => approved::conclude(cx, id).await,
        Err(error) => {
            leave_to_worker(cx, job, &error);
            Ok(None)
        }
    }
}

async fn handle_signal(cx: &mut Cx, job: Job) -> Outcome {
    let transitions = cx.spent.transitions;
    match signals::handle(cx, job.id).await {
        Ok(Heard::Answered(answer)) => {
            owed::go_last(cx);
            return Ok(Some(answer));
        }
        Ok(Heard::GoesOn) if !cx.frame.has_listened => cx.session.checkpoint().await?,
        // Only a move counts, since any number of signals may have waited.
        Ok(Heard::GoesOn | Heard::Quietly) => cx.spent.transitions = transitions,
        Err(error) if error.code() == ErrorCode::Cancelled => return Err(error),
        Err(error) => leave_to_worker(cx, job, &error),
    }
    Ok(None)
}

fn leave_to_worker(cx: &mut Cx, job: Job, error: &Error) {
    let diagnostic = Diagnostic::new(cx.step_id(), Some(error.code()), error.to_string());
    cx.session
        .ledger()
        .add_failure(FailedJob::new(job.id, error), diagnostic);
    let what = match job.kind {
        JobKind::Approval => "An approved call was not run",
        _ => "A signal was not handled",
    };
    cx.warn(format!("{what}: {error}"));
}
