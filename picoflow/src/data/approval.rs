use serde::{Deserialize, Serialize};

use super::{ApprovalId, ToolCall};

/// Tool calls that wait for a person. Answer with [`Turn::approve`](crate::Turn::approve) or
/// [`Turn::deny`](crate::Turn::deny).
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
