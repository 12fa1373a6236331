//! The top of a stored session: what is never rolled back, around the state of its flow.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{
    Bookmark, Effects, Funnel, JobFailure, Keyed, List, Outgoing, Place, Question, Receipt,
    SharedFlow, StoredStep, Visitor, flow_state,
};
use crate::data::{Diagnostic, SessionId, Status, Timestamp, Usage, is_default};
use crate::error::BoxError;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Document {
    /// As it was stored.
    #[serde(skip_serializing)]
    pub(super) format: u32,
    /// As it was stored: it has ended, and staff can still decide.
    #[serde(default, skip_serializing)]
    pub(super) approvals_stand: bool,
    pub id: SessionId,
    /// The number of saves so far.
    pub revision: u64,
    pub status: Status,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tenant: Option<String>,
    /// As [`Cx::identify`](crate::Cx::identify) named them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub customer: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fork: Option<Box<Fork>>,
    /// Of the flow's variants, if that had any when it began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<Cow<'static, str>>,
    /// Set from the start, if it is in the reports.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub funnel: Option<Arc<Funnel>>,
    /// The code that a child last failed with. Its parent may have carried on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub child_failure: Option<String>,
    /// In place of a key, for a session that no key finds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<String>,
    /// As [`Turn::via`](crate::Turn::via) last named it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
    /// When its last turn was, if its flow ends idle sessions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub active_at: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub question: Option<Box<Question>>,
    #[serde(default, skip_serializing_if = "Usage::is_zero")]
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Usage::is_zero")]
    pub decision_usage: Usage,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub warnings: List<Diagnostic>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub errors: List<Diagnostic>,
    #[serde(rename = "requests", default, skip_serializing_if = "<[_]>::is_empty")]
    pub receipts: List<Receipt>,
    #[serde(default, skip_serializing_if = "Effects::is_empty")]
    pub effects: Effects,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub journal: Option<Box<Bookmark>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keyed: Option<Box<Keyed>>,
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    pub outbox: List<Outgoing>,
    /// Until then a worker is delivering a reply with no lease, and no other may.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sending_until: Option<Timestamp>,
    #[serde(rename = "setbacks", default, skip_serializing_if = "Vec::is_empty")]
    pub failures: Vec<JobFailure>,
    /// Its client has ended it. It is deleted once its work is done, and until then looks absent.
    #[serde(rename = "discarded", default, skip_serializing_if = "is_default")]
    pub is_discarded: bool,
    /// Only in the head of a split document, whose lists lack their older items.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parts: Option<Manifest>,
    /// Those of its parts that the sender of a signal needs, if their keys set them apart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub senders_parts: Option<Manifest>,
    /// A running turn holds it apart, and hands it to [`Self::encode`].
    #[serde(skip_serializing)]
    pub flow: SharedFlow,
}

/// What a fork has in place of its origin's key and its customer's states.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Fork {
    /// Only so that an erasure by that key finds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// A copy, from its first turn on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub states: Option<Vec<StoredStep>>,
}

/// Which parts belong to a head. Its size does not depend on their number.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub count: usize,
    /// The sum of their checksums.
    pub sum: u32,
}

impl Manifest {
    pub fn of(checksums: impl Iterator<Item = u32>) -> Self {
        checksums.fold(Self::default(), |manifest, checksum| Self {
            count: manifest.count + 1,
            sum: manifest.sum.wrapping_add(checksum),
        })
    }
}

/// What each save moves on.
pub(crate) struct SaveCount {
    funnel: Option<Arc<Funnel>>,
    revision: u64,
    journal: Option<Box<Bookmark>>,
    failures: Vec<JobFailure>,
    sending_until: Option<Timestamp>,
}

impl Document {
    pub fn new(id: SessionId, now: Timestamp, flow: impl Into<SharedFlow>) -> Self {
        Self {
            format: 1,
            approvals_stand: false,
            id,
            revision: 0,
            status: Status::Running,
            created_at: now,
            updated_at: now,
            owner: None,
            tenant: None,
            customer: None,
            fork: None,
            variant: None,
            funnel: None,
            child_failure: None,
            address: None,
            via: None,
            active_at: None,
            question: None,
            usage: Usage::default(),
            decision_usage: Usage::default(),
            warnings: List::default(),
            errors: List::default(),
            receipts: List::default(),
            effects: Effects::default(),
            journal: None,
            keyed: None,
            outbox: List::default(),
            sending_until: None,
            failures: Vec::new(),
            is_discarded: false,
            parts: None,
            senders_parts: None,
            flow: flow.into(),
        }
    }

    pub fn save_count(&self) -> SaveCount {
        SaveCount {
            funnel: self.funnel.clone(),
            revision: self.revision,
            journal: self.journal.clone(),
            failures: self.failures.clone(),
            sending_until: self.sending_until,
        }
    }

    pub fn set_save_count(&mut self, count: SaveCount) {
        self.funnel = count.funnel;
        self.revision = count.revision;
        self.journal = count.journal;
        self.failures = count.failures;
        self.sending_until = count.sending_until;
    }

    /// Makes it the session of whoever has `other`.
    pub fn for_customer_of(mut self, other: &Self) -> Self {
        self.tenant.clone_from(&other.tenant);
        self.owner.clone_from(&other.owner);
        self.customer.clone_from(&other.customer);
        self.variant.clone_from(&other.variant);
        self
    }

    /// A session looks absent outside its tenant and, if it has an owner, to everyone else.
    pub fn is_visible_to(&self, tenant: Option<&str>, owner: Option<&str>) -> bool {
        let is_owners = self.owner.is_none() || self.owner.as_deref() == owner;
        !self.is_discarded && self.tenant.as_deref() == tenant && is_owners
    }

    pub fn customer_or_owner(&self) -> Option<&str> {
        self.customer.as_deref().or(self.owner.as_deref())
    }

    /// The application's. A client's own is not kept.
    pub fn key(&self) -> Option<&str> {
        let key = self.keyed.as_ref().and_then(|keyed| keyed.key.as_deref());
        key.or(self.address.as_deref())
    }

    /// One that release 0.1 made shows it only in its journal.
    pub fn is_fork(&self) -> bool {
        self.fork.is_some() || self.journal.as_ref().is_some_and(|it| it.forked.is_some())
    }

    /// Starts a new request. One that did not finish never will now.
    pub fn abandon_open_receipt(&mut self) {
        if let Some(unfinished) = self.open_receipt() {
            unfinished.abandoned = true;
        }
    }

    pub fn open_receipt(&mut self) -> Option<&mut Receipt> {
        self.receipts.last().filter(|last| last.is_open())?;
        self.receipts.edit_last(|_| true)
    }

    /// Replaces each name of a step for which `present` gives another.
    pub fn rename_steps(&mut self, present: impl Fn(&str) -> Option<&'static str>) {
        self.flow.rename_steps(&present);
        for diagnostics in [&mut self.warnings, &mut self.errors] {
            flow_state::rename_in(diagnostics, |it| &it.step, |it| &mut it.step, &present);
        }
    }

    pub fn visit_lists(&mut self, visitor: &mut impl Visitor) -> Result<(), BoxError> {
        visitor.visit(Place::WARNINGS, &mut self.warnings)?;
        visitor.visit(Place::ERRORS, &mut self.errors)?;
        visitor.visit(Place::REQUESTS, &mut self.receipts)?;
        visitor.visit(Place::EFFECTS, &mut self.effects.0)?;
        visitor.visit(Place::OUTBOX, &mut self.outbox)?;
        self.flow.visit_lists(visitor)
    }
}
