//! The calls that wait for a person: the customer's approval, and those of staff.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::{Asked, FlowState, Review, Suspended, Visit};
use crate::data::{Approval, ApprovalId, CallResult, Message, MessageKind, ToolCall};

const WITHDRAWN: CallResult<'_> =
    CallResult::not_run("Not run: the request for approval was withdrawn.");
const CANCELLED: CallResult<'_> =
    CallResult::not_run("Not run: the conversation moved on before this was approved.");

/// An approval whose step was left.
pub(crate) struct Cancelled {
    pub id: ApprovalId,
    pub calls: Vec<ToolCall>,
    pub is_for_staff: bool,
}

impl FlowState {
    pub fn approval(&self) -> Option<&Approval> {
        self.approval.as_ref()
    }

    pub fn ask_approval(&mut self, calls: Vec<ToolCall>) -> &Approval {
        self.approval.insert(Approval::new(calls))
    }

    /// Marks the pending approval as one of a response that matched no group.
    pub fn queue_approvals(&mut self, later: Vec<ToolCall>) {
        self.next_approvals = Some(later);
    }

    /// The pending approval, and whether a group's handler may take its calls.
    pub fn take_approval(&mut self) -> Option<(Approval, bool)> {
        let approval = self.approval.take()?;
        let may_group = self.next_approvals.is_none();
        self.next_approvals.take_if(|later| later.is_empty());
        Some((approval, may_group))
    }

    pub fn take_next_approval(&mut self) -> Option<ToolCall> {
        self.next_approvals
            .as_mut()
            .filter(|later| !later.is_empty())
            .map(|later| later.remove(0))
    }

    pub fn drop_next_approvals(&mut self) {
        self.next_approvals = None;
    }

    /// Each with its step, which is current or suspended.
    pub fn reviews(&self) -> impl Iterator<Item = (&str, &Review)> {
        (self.visits()).flat_map(|(step, visit)| visit.reviews.iter().map(move |it| (step, it)))
    }

    pub fn review_mut(&mut self, id: ApprovalId) -> Option<&mut Review> {
        (self.visits_mut().flat_map(|visit| &mut visit.reviews)).find(|review| review.id == id)
    }

    pub fn take_review(&mut self, id: ApprovalId) -> Option<Review> {
        let is_wanted = |review: &mut Review| review.id == id;
        (self.visits_mut()).find_map(|visit| visit.reviews.extract_if(.., is_wanted).next())
    }

    /// Takes back every approval, outside any turn.
    pub fn withdraw_approvals(&mut self) {
        let mut calls = Vec::new();
        let current = self.take_asked();
        let suspended = self.suspended.iter_mut().filter_map(|it| it.asked.take());
        for asked in suspended.chain(current) {
            calls.extend_from_slice(asked.approval.calls());
        }
        for visit in self.visits_mut() {
            calls.extend(visit.reviews.drain(..).flat_map(|review| review.calls));
        }
        self.answer_waiting(&calls, WITHDRAWN);
    }

    /// For a rewind past a barrier: any of them may have been spent, so each must be given anew.
    pub fn renew_approvals(&mut self) {
        let suspended = self.suspended.iter_mut().filter_map(|it| it.asked.as_mut());
        let asked = suspended.map(|asked| &mut asked.approval);
        for approval in asked.chain(&mut self.approval) {
            *approval = Approval::new(approval.calls().to_vec());
        }
        for review in self.visits_mut().flat_map(|visit| &mut visit.reviews) {
            review.id = ApprovalId::random();
            review.decision = None;
        }
    }

    pub(super) fn take_asked(&mut self) -> Option<Box<Asked>> {
        let later = self.next_approvals.take();
        let approval = self.approval.take()?;
        Some(Box::new(Asked { approval, later }))
    }

    pub(super) fn put_asked(&mut self, asked: Option<Box<Asked>>) {
        if let Some(asked) = asked {
            self.approval = Some(asked.approval);
            self.next_approvals = asked.later;
        }
    }

    /// An approval holds only for the input that it was asked under.
    pub fn replace_input(&mut self, input: Arc<RawValue>) {
        if self
            .visit
            .input
            .as_ref()
            .is_some_and(|old| old.get() != input.get())
        {
            let mut visit = Visit::with_input(self.visit.input.take());
            visit.reviews = std::mem::take(&mut self.visit.reviews);
            let (step, asked) = (self.cursor().into(), self.take_asked());
            self.note_left(Suspended { step, visit, asked });
        }
        self.visit.input = Some(input);
    }

    pub(super) fn note_left(&mut self, step: Suspended) {
        if step.asked.is_some() || !step.visit.reviews.is_empty() {
            self.left.push(step);
        }
    }

    /// Cancels what the steps that were left still waited for. If the session `has_ended`, staff can
    /// still decide, and so their steps stay as suspended ones.
    pub fn cancel_left(&mut self, has_ended: bool) -> Vec<Cancelled> {
        let mut cancelled = Vec::new();
        for mut step in std::mem::take(&mut self.left) {
            cancelled.extend(step.asked.take().map(|asked| Cancelled {
                id: asked.approval.id(),
                calls: asked.approval.calls().to_vec(),
                is_for_staff: false,
            }));
            if has_ended && !step.visit.reviews.is_empty() {
                self.suspended.insert(0, step);
                continue;
            }
            for approved in step.visit.reviews.iter().filter(|it| it.is_approved()) {
                self.mailbox_mut().stranded.push(approved.clone());
            }
            cancelled.extend(step.visit.reviews.into_iter().map(|review| Cancelled {
                id: review.id,
                calls: review.calls,
                is_for_staff: true,
            }));
        }
        for approval in &cancelled {
            self.answer_waiting(&approval.calls, CANCELLED);
        }
        cancelled
    }

    /// In a session that has ended, makes the step that asked for this approval current. No hook runs.
    pub fn return_to_review(&mut self, id: ApprovalId) {
        let has_asked = |step: &Suspended| step.visit.reviews.iter().any(|it| it.id == id);
        if let Some(depth) = self.suspended.iter().position(has_asked) {
            self.suspended[depth..].rotate_left(1);
            self.swap_with_suspended();
            self.arrive();
        }
    }

    /// Gives `result` to each of these calls that still says that it waits.
    pub fn answer_waiting(&mut self, calls: &[ToolCall], result: CallResult<'_>) {
        for history in self.histories_mut() {
            for call in calls {
                let kind = history.result_of(&call.id).and_then(Message::kind);
                if matches!(
                    kind,
                    Some(MessageKind::AwaitsCustomer | MessageKind::AwaitsStaff)
                ) {
                    history.set_result(&call.id, result);
                }
            }
        }
    }
}
