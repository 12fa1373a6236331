//! Runs the calls that a customer or staff have approved.

use std::sync::Arc;

use super::approval::Approved;
use super::course::Outcome;
use super::reviews::{listed, tell};
use super::tools::{Clearance, Round};
use super::{calls, owed};
use crate::data::{ApprovalId, CallResult, Message, ToolCall};
use crate::document::{Barrier, Ruling};
use crate::error::{Error, ErrorCode};
use crate::flow::cx::Cx;
use crate::journaling::{Consent, Fact};

pub(super) async fn run(cx: &mut Cx, approved: Approved) -> Outcome {
    let answer = spend(cx, approved, Clearance::Customer).await?;
    if answer.is_some() {
        // A call that ends the turn ends its response.
        cx.session.flow.drop_next_approvals();
    }
    Ok(answer)
}

/// Saves the approval as spent, and then runs its calls: neither a race nor a crash can use it twice.
async fn spend(cx: &mut Cx, approved: Approved, clearance: Clearance) -> Outcome {
    let Approved {
        mut calls,
        may_group,
    } = approved;
    calls
        .iter()
        .for_each(|call| cx.history().set_result(&call.id, CallResult::UNFINISHED));
    cx.session.checkpoint().await?;

    let arguments = calls.iter_mut().map(calls::parse).collect();
    let plan = Arc::clone(&cx.turn.plan);
    let step = &plan.steps[cx.frame.step];
    let round = Round {
        step,
        offered: &step.tools.specs,
        calls: &calls,
        may_group,
        clearance,
    };
    round.dispatch(cx, arguments).await
}

/// Fails if what staff approved has no tool here. Another replica may have it.
pub(super) fn check_tools(cx: &Cx, id: ApprovalId) -> Result<(), Error> {
    let approved = cx
        .visit()
        .reviews
        .iter()
        .filter(|it| it.id == id && it.is_approved());
    let tools = &cx.step().tools.specs;
    let is_missing = |call: &&ToolCall| tools.iter().all(|tool| tool.name() != call.name());
    match approved.flat_map(|it| &it.calls).find(is_missing) {
        Some(call) => {
            let (tool, step) = (call.name(), cx.step_id());
            let message =
                format!("Staff approved a call of '{tool}', and step '{step}' has no such tool");
            Err(Error::new(ErrorCode::ApprovalUnavailable, message))
        }
        None => Ok(()),
    }
}

/// Acts on the decision of staff, or on the lack of one, and leaves it to the model to tell.
pub(super) async fn conclude(cx: &mut Cx, id: ApprovalId) -> Outcome {
    check_tools(cx, id)?;
    let Some(review) = cx.session.flow.take_review(id) else {
        return Ok(Some(Default::default()));
    };
    owed::promise(cx, id.into());
    cx.session
        .flow
        .answer_waiting(&review.calls, CallResult::PUT_TO_STAFF);
    cx.session.prevent_rewind(Barrier::Approval);
    let asked = listed(&review.calls);
    let outcome = match review.decision.map(|it| (it.by, it.ruling)) {
        Some((by, Ruling::Approved(calls))) => {
            return run_for_staff(cx, by, calls, review.is_group).await;
        }
        Some((_, Ruling::Refused(reason))) => match reason.trim() {
            "" => format!("Staff refused {asked}, so it was not run."),
            reason => format!("Staff refused {asked}, so it was not run. Their reason: {reason}"),
        },
        None => {
            cx.session
                .note(Fact::reviewed(id, review.calls, Consent::Expired, None));
            format!("Staff did not decide on {asked} in time, so it was not run.")
        }
    };
    tell(cx, &outcome);
    cx.session.checkpoint().await.map(|()| None)
}

/// As a new exchange, since the conversation has gone on past the one that asked.
async fn run_for_staff(
    cx: &mut Cx,
    approver: String,
    calls: Vec<ToolCall>,
    may_group: bool,
) -> Outcome {
    tell(cx, "Staff have approved the call that follows.");
    let mut message = Message::assistant("");
    message.calls = calls;
    message.calls.iter_mut().for_each(|call| call.id.clear());
    let (calls, _) = calls::record(cx, message);
    cx.frame.approver = Some(approver);
    let approved = Approved { calls, may_group };
    let outcome = Box::pin(spend(cx, approved, Clearance::Staff)).await;
    cx.frame.approver = None;
    outcome
}
