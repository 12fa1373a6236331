//! Replies on their way out, and the record of work that failed. Neither is ever rolled back.

use serde::{Deserialize, Serialize};

use super::Item;
use crate::data::{Answer, ApprovalId, Diagnostic, Timestamp, WorkId, is_default};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Outgoing {
    pub id: WorkId,
    pub at: Timestamp,
    pub reply: Answer,
}

impl Item for Outgoing {}

/// How a job has failed so far.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct JobFailure {
    pub id: WorkId,
    #[serde(rename = "failures")]
    pub count: u32,
    pub error: Diagnostic,
    pub next: Next,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Next {
    RetryAt(Timestamp),
    ParkedSince(Timestamp),
}

/// The question about an approval, for as long as nothing else has been said to the customer.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Question {
    pub approval: ApprovalId,
    /// Its place in the outbox, until it has been delivered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delivery: Option<WorkId>,
    /// When it was made, and later when it was delivered.
    pub at: Timestamp,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_cut_off: bool,
}

impl Question {
    /// Whether all of it has reached the customer.
    pub fn is_shown(&self) -> bool {
        self.delivery.is_none() && !self.is_cut_off
    }
}
