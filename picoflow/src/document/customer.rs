//! What is stored of a customer outside their sessions, and what a turn has of that.

use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use uuid::Uuid;

use super::state::StoredStep;
use crate::data::{ApprovalId, Message, Timestamp, is_default};

/// What the sessions and records of one customer, or of one key, are found by.
///
/// Stores keep these, and a migration writes them in SQL, so their form must never change.
pub(crate) struct Tag;

impl Tag {
    /// It is also the id of their state's record, and an owner's tag.
    pub fn customer(tenant: Option<&str>, customer: &str) -> String {
        serde_json::json!(["customer", tenant, customer]).to_string()
    }

    pub fn label(tenant: Option<&str>, label: &str) -> String {
        serde_json::json!(["label", tenant, label]).to_string()
    }

    pub fn key(tenant: Option<&str>, key: &str) -> String {
        serde_json::json!(["key", tenant, key]).to_string()
    }
}

/// The body of the record that has a customer's states.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct CustomerDocument {
    /// Tells it from one of the same customer that was erased.
    pub instance: Uuid,
    pub states: Vec<StoredStep>,
}

/// The body of a follow-up's record: the step to enter, and all that a new session needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct FollowUp {
    pub name: String,
    pub due: Timestamp,
    pub flow: String,
    pub step: String,
    pub input: Arc<RawValue>,
    pub tenant: Option<String>,
    pub owner: Option<String>,
    /// As [`Cx::identify`](crate::Cx::identify) named them.
    pub customer: Option<String>,
    pub key: Option<String>,
    pub via: Option<String>,
    pub context: Option<Arc<RawValue>>,
    /// The key and the way were named for it. Its owner then only lets an erasure find it.
    #[serde(rename = "addressed", default, skip_serializing_if = "is_default")]
    pub is_addressed: bool,
}

/// The body of the record of a turn that was enqueued, and has not ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct QueuedTurn {
    /// Its place among those of its key. Clocks could not tell that.
    pub number: u64,
    pub queued_at: Timestamp,
    pub sent_at: Timestamp,
    pub flow: String,
    pub key: String,
    pub request: String,
    pub tenant: Option<String>,
    pub owner: Option<String>,
    pub author: Option<String>,
    pub via: Option<String>,
    pub context: Option<Arc<RawValue>>,
    pub message: Option<Message>,
    /// With the reason, if it is denied.
    pub consent: Option<(ApprovalId, Option<String>)>,
    pub apology: String,
}

impl QueuedTurn {
    /// What its record's id begins with, and what that has in place of a flow.
    pub const KIND: &str = "picoflow.Turn";

    pub fn has_id(id: &str) -> bool {
        id.starts_with(Self::KIND)
    }
}

/// What a turn has done about customers. It is undone with the flow state, and saved beside it.
#[derive(Clone, Debug, Default)]
pub(crate) struct CustomerWork {
    pub identified: Option<String>,
    /// The tags of the labels that it has given the session.
    pub labels: Vec<String>,
    /// The last is the session's customer. One before that is its owner.
    pub opened: Vec<OpenCustomer>,
    /// Oldest first, each under its record's id. `None` cancels one.
    pub follow_ups: Vec<(String, Option<Arc<FollowUp>>)>,
}

/// A customer's states, as a turn sees them.
#[derive(Clone, Debug)]
pub(crate) struct OpenCustomer {
    /// That of the record.
    pub id: String,
    pub states: Vec<StoredStep>,
    /// No savepoint takes this back.
    pub stored: Arc<Mutex<StoredCustomer>>,
}

/// What a turn last knew of a customer's record.
#[derive(Clone, Debug)]
pub(crate) struct StoredCustomer {
    pub version: u64,
    /// It may have other sessions' changes, which the turn does not see.
    pub document: CustomerDocument,
    /// The turn's states, as far as the record has them.
    pub saved: Vec<StoredStep>,
}

impl OpenCustomer {
    pub fn new(id: String, version: u64, document: CustomerDocument) -> Self {
        let states = document.states.clone();
        let stored = StoredCustomer {
            version,
            saved: states.clone(),
            document,
        };
        Self {
            id,
            states,
            stored: Arc::new(stored.into()),
        }
    }
}
