use serde::{Deserialize, Serialize};

use super::{ApprovalId, ToolCall};

/// Tool calls that wait for a person. Answer with [`Turn::approve`](crate::Turn::approve) or
/// [`Turn::deny`](crate::Turn::deny).
///
/// Without `ask`, the question is made of the first sentence of the tool's description, and its arguments: "Pay money
/// back (cents: 7900). Shall I go ahead?"
///
/// A plain yes that was sent before the question approves nothing, and gets the question again. Nor does one count
/// after the customer has been told something else. If your gateway knows when a message was sent, pass that to
/// `Turn::sent_at`.
///
/// If a signal moves the session to another step, the approval is cancelled, and the transcript says so. If it takes a
/// detour, the question is asked again on the return.
///
/// If several calls of one response need approval, each is asked about in its own turn, and a message denies all that
/// are left. A group handler's calls are asked about together.
///
/// Nothing that the model writes can approve a call. An approval is saved as spent before the tool runs, so after a
/// crash the tool has run at most once.
///
/// If the tool fails or the process dies in it, repeating the turn does not run it again. The model is told that the
/// call failed or may have taken effect, and a new call needs a new approval. So wrap a payment in an effect: the
/// second call then has the first one's idempotency key, and the money moves once.
///
/// A child or parallel branch cannot wait. There the turn fails with `APPROVAL_UNAVAILABLE`, and the tool does not run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Approval {
    id: ApprovalId,
    calls: Vec<ToolCall>,
}

impl Approval {
    pub(crate) fn new(calls: Vec<ToolCall>) -> Self {
        Self {
            id: ApprovalId::random(),
            calls,
        }
    }

    /// What an answer must quote, so that it cannot approve anything but what was shown.
    pub fn id(&self) -> ApprovalId {
        self.id
    }

    /// What will run: one call, or all the calls that a group handler takes together.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }
}
