//! Calls that wait for a person, across turns.

use std::sync::Arc;

use super::tools::Round;
use super::{Outcome, calls};
use crate::data::Answer;
use crate::data::{Approval, ApprovalId, ToolCall};
use crate::error::{Error, ErrorCode};
use crate::flow::cx::Cx;
use crate::flow::plan::StepPlan;

const WAITING: &str = "Not run yet: it waits for a person's approval.";
const DENIED: &str = "Not run: the person denied this call.";
const PASSED_OVER: &str = "Not run: the person did not approve this call, and sent a message instead.";

/// A person's answer to an [`Approval`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Consent {
    pub approval: ApprovalId,
    /// The reason, if it is denied.
    pub denial: Option<String>,
}

pub(super) fn request(cx: &mut Cx, step: &StepPlan, batch: &[ToolCall]) -> Result<Answer, Error> {
    if cx.is_child() || cx.completed {
        calls::answer(cx, step, batch, "Not run: it needs approval, which cannot be asked for here.");
        let (tool, step) = (batch[0].name(), step.def.id());
        let why = if cx.is_child() { "runs as a child, which cannot" } else { "has completed the session, and cannot" };
        let message =
            format!("Tool '{tool}' needs approval, but step '{step}' {why} wait for a person. The tool was not run");
        return Err(Error::new(ErrorCode::ApprovalUnavailable, message));
    }
    batch.iter().for_each(|call| cx.history().set_result(&call.id, WAITING));
    Ok(question(cx.envelope.approval.insert(Approval::new(batch.to_vec()))))
}

/// The answer to a turn that leaves an approval pending.
pub(super) fn ask_again(cx: &Cx) -> Option<Answer> {
    cx.envelope.approval.as_ref().map(question)
}

fn question(approval: &Approval) -> Answer {
    let calls: Vec<_> = approval.calls().iter().map(ToolCall::to_string).collect();
    Answer {
        text: format!("This needs approval: {}", calls.join(", ")),
        approval: Some(approval.clone()),
        ..Answer::default()
    }
}

/// Closes a pending approval that the turn answers, and returns its calls if they may run.
pub(super) fn settle(cx: &mut Cx, consent: Option<Consent>, has_message: bool) -> Option<Vec<ToolCall>> {
    let approval = cx.envelope.approval.take_if(|_| consent.is_some() || has_message)?;
    let result = match consent.map(|consent| consent.denial) {
        Some(None) => return Some(approval.calls().to_vec()),
        Some(Some(reason)) if reason.trim().is_empty() => DENIED.into(),
        Some(Some(reason)) => format!("{DENIED} Their reason: {reason}"),
        None => PASSED_OVER.into(),
    };
    let plan = Arc::clone(&cx.turn.plan);
    calls::answer(cx, &plan.steps[cx.frame.step], approval.calls(), &result);
    None
}

pub(super) async fn run(cx: &mut Cx, mut approved: Vec<ToolCall>) -> Outcome {
    // Saved as spent before the tool runs: neither a race nor a crash can then use it twice.
    approved.iter().for_each(|call| cx.history().set_result(&call.id, calls::UNFINISHED));
    cx.checkpoint().await?;
    let arguments = approved.iter_mut().map(calls::parse).collect();
    let plan = Arc::clone(&cx.turn.plan);
    let step = &plan.steps[cx.frame.step];
    Round { step, offered: &step.tools.specs, calls: &approved, is_approved: true }.dispatch(cx, arguments).await
}
