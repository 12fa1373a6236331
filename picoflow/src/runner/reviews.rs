//! Calls that wait for staff, while the conversation goes on.

use std::time::Duration;

use super::{approval, calls};
use crate::data::{ApprovalId, CallResult, ToolCall};
use crate::document::Review;
use crate::error::Error;
use crate::flow::cx::Cx;
use crate::flow::plan::StepPlan;
use crate::journaling::{Consent, Fact};
use crate::json;

const TOO_MANY: CallResult<'_> =
    CallResult::not_run("Not run: too many calls already wait for staff.");

pub(super) fn request(
    cx: &mut Cx,
    step: &StepPlan,
    batch: &[ToolCall],
    is_group: bool,
    expires: Option<Duration>,
) -> Result<(), Error> {
    approval::check_may_wait(cx, step, batch)?;
    let asked_at = cx.session.ledger().now();
    let limit = cx.limits().waiting_signals;
    // So that the session's saves write an agenda.
    cx.session.flow.mailbox_mut();
    let reviews = &mut cx.visit_mut().reviews;
    // A model that is asked again calls again, and staff must not approve one refund twice.
    let is_new = reviews.iter().all(|review| !are_same(&review.calls, batch));
    let is_full = is_new && reviews.len() >= limit;
    if is_new && !is_full {
        reviews.push(Review {
            id: ApprovalId::random(),
            calls: batch.to_vec(),
            is_group,
            asked_at,
            expires_at: expires.map(|wait| asked_at.after(wait)),
            decision: None,
        });
    }
    let result = if is_full {
        TOO_MANY
    } else {
        CallResult::AWAITS_STAFF
    };
    calls::answer(cx, step, batch, result);
    Ok(())
}

fn are_same(one: &[ToolCall], other: &[ToolCall]) -> bool {
    let gist = |call: &ToolCall| (call.name.clone(), json::from_model(&call.arguments).ok());
    one.iter().map(gist).eq(other.iter().map(gist))
}

/// Tells the journal, and the step that is now current, of approvals whose step was left.
pub(super) fn report_cancelled(cx: &mut Cx) {
    let has_ended = cx.is_completed();
    for cancelled in cx.session.flow.cancel_left(has_ended) {
        let asked = listed(&cancelled.calls);
        let names: Vec<_> = cancelled.calls.iter().map(ToolCall::name).collect();
        cx.warn(format!(
            "The approval of {} was cancelled, since its step was left or has a new input",
            names.join(", ")
        ));
        if !cancelled.is_for_staff {
            cx.session.note(Fact::Answered {
                approval: cancelled.id,
                consent: Consent::Cancelled,
                author: None,
            });
            continue;
        }
        cx.session.note(Fact::reviewed(
            cancelled.id,
            cancelled.calls,
            Consent::Cancelled,
            None,
        ));
        // The user's message stays the newest, so that it can still travel to another step.
        let unanswered = cx.history().unanswered().cloned();
        let unanswered = unanswered.filter(|message| cx.history().withdraw(message));
        tell(
            cx,
            &format!(
                "The request that staff approve {asked} was cancelled, since the conversation moved on."
            ),
        );
        unanswered.into_iter().for_each(|it| cx.remember(it));
    }
}

pub(super) fn tell(cx: &mut Cx, outcome: &str) {
    cx.remember(format!("[{outcome} Tell the user the outcome.]"));
}

pub(super) fn listed(calls: &[ToolCall]) -> String {
    let calls: Vec<_> = calls.iter().map(ToolCall::to_string).collect();
    calls.join(", ")
}
