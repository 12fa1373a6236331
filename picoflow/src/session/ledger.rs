//! The part of a session that all of a turn's branches share, and that is never rolled back:
//! receipts, effects, usage, diagnostics and the journal.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::writer::Writer;
use super::{HeldLease, QueuedRecord, Runtime, Saved};
use crate::data::{Answer, Diagnostic, SessionId, Status, Usage};
use crate::document::{Document, EffectRecord, EffectUse, Handlers, List, Receipt};
use crate::error::ErrorCode;
use crate::journaling::{Opening, Recorder};
use crate::store::Predecessor;

pub(crate) struct Ledger {
    pub id: SessionId,
    pub owner: Option<String>,
    pub tenant: Option<String>,
    /// As the turn found the session.
    pub customer: Option<String>,
    pub(super) document: Mutex<Box<Document>>,
    /// Locked after the document.
    pub(super) recorder: Option<Box<Mutex<Recorder>>>,
    pub traces: bool,
    pub(super) runtime: Arc<Runtime>,
    pub(super) handlers: Option<Arc<dyn Handlers>>,
    pub keeps_lease: KeepLease,
    /// If it is set, a last save keeps other workers from the delivery that is due for so long.
    pub reserves_delivery_for: Option<Duration>,
    /// A worker has claimed the session, which is thus due again within one lease.
    pub is_claimed: bool,
    pub activity: Activity,
    /// Held for a whole save, so that revisions reach the store in order.
    pub(super) writer: tokio::sync::Mutex<Writer>,
    /// The effects whose results the running hook or tool, or a child of it, has been given.
    pub used_effects: Mutex<Vec<EffectUse>>,
    /// Locked after the document.
    pub(super) spending: Mutex<Spending>,
    effect_gates: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

/// Whether a turn's last save keeps the lease.
#[derive(Clone, Copy)]
pub(crate) enum KeepLease {
    No,
    /// If another job is due.
    WhileDue,
    Always,
}

/// What a save means for the times that a session ends and is deleted by.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Activity {
    /// The session is not idle.
    Turn,
    Other,
    /// It does not even put off its deletion.
    Housekeeping,
}

pub(crate) enum EffectStatus {
    New,
    /// An attempt began in this session, or in one that it was forked from, and left no result.
    Started(SessionId),
    Finished(Box<RawValue>),
}

/// A session counts these two apart.
#[derive(Clone, Copy)]
pub(crate) enum Spender {
    Chat,
    Decision,
}

/// What a turn's model calls have cost since its last save.
#[derive(Clone, Copy, Default)]
pub(super) struct Spending {
    pub nanodollars: u64,
    pub unpriced_calls: u32,
}

impl Ledger {
    pub fn new(
        Saved {
            mut document,
            layout,
            ..
        }: Saved,
        recorder: Option<Recorder>,
        runtime: Arc<Runtime>,
        handlers: Option<Arc<dyn Handlers>>,
        lease: Option<HeldLease>,
    ) -> Self {
        if let Some(journal) = document.journal.as_mut().filter(|_| recorder.is_none()) {
            journal.lapsed = true;
        }
        let writer = Writer {
            layout,
            lease,
            taken: document.flow.taken(),
            has_customers_tag: document.revision > 0 && document.customer.is_some(),
            ..Writer::default()
        };
        Self {
            id: document.id,
            owner: document.owner.clone(),
            tenant: document.tenant.clone(),
            customer: document.customer.clone(),
            activity: Activity::Other,
            document: Mutex::new(document),
            traces: recorder.as_ref().is_some_and(Recorder::traces),
            recorder: recorder.map(Mutex::new).map(Box::new),
            runtime,
            handlers,
            keeps_lease: KeepLease::No,
            reserves_delivery_for: None,
            is_claimed: false,
            writer: writer.into(),
            used_effects: Mutex::default(),
            spending: Mutex::default(),
            effect_gates: Mutex::default(),
        }
    }

    /// What finds a new session, and the session that this found until now. For a stored one, the origin that it must still have.
    pub fn with_origin(mut self, origin: Option<String>, predecessor: Option<Predecessor>) -> Self {
        let writer = self.writer.get_mut();
        writer.origin = origin;
        writer.predecessor = predecessor;
        self
    }

    /// The next save deletes this record. It fails if the record has another version by then.
    pub fn taking_record(mut self, id: String, version: u64) -> Self {
        self.writer.get_mut().takes_record = Some((id, version).into());
        self
    }

    /// The next save fails if the record is gone, and deletes it if that save has the reply or the apology.
    pub fn settling(mut self, record: Option<Box<QueuedRecord>>) -> Self {
        self.writer.get_mut().queued = record;
        self
    }

    /// For a session that has been given its customer outside any turn.
    pub fn tagging_customer(mut self) -> Self {
        self.writer.get_mut().has_customers_tag = false;
        self
    }

    pub fn set_via(&mut self, way: &str) {
        self.document.get_mut().via = Some(way.into());
    }

    /// Looks at what is never rolled back.
    pub fn document<T>(&self, look: impl FnOnce(&Document) -> T) -> T {
        look(&self.document.lock())
    }

    /// Runs `write` if the session has a journal.
    pub fn journal<T>(&self, write: impl FnOnce(&mut Recorder) -> T) -> Option<T> {
        self.recorder
            .as_ref()
            .map(|recorder| write(&mut recorder.lock()))
    }

    pub fn begin_turn<'a>(&self, opening: impl FnOnce() -> Opening<'a>) {
        let document = self.document.lock();
        self.journal(|recorder| recorder.begin_turn(opening(), document.journal.as_deref()));
    }

    pub fn usage(&self) -> Usage {
        let document = self.document.lock();
        let mut usage = document.usage;
        usage += document.decision_usage;
        usage
    }

    pub fn add_usage(&self, spender: Spender, usage: Usage) {
        let mut document = self.document.lock();
        let mut spending = self.spending.lock();
        spending.nanodollars = spending.nanodollars.saturating_add(usage.nanodollars());
        spending.unpriced_calls += u32::from(self.runtime.providers.dollars_of(usage).is_none());
        match spender {
            Spender::Chat => document.usage += usage,
            Spender::Decision => document.decision_usage += usage,
        }
    }

    /// Starts a new request.
    pub fn open_receipt(&self, receipt: Option<Receipt>) {
        let mut document = self.document.lock();
        document.abandon_open_receipt();
        document.receipts.extend(receipt);
        document
            .receipts
            .keep_newest(self.runtime.limits.kept_requests);
    }

    pub fn has_open_receipt(&self) -> bool {
        (self.document.lock().receipts.last()).is_some_and(Receipt::is_open)
    }

    /// For a request whose input was taken back, so that a repeat adds it again. A chat client keeps
    /// sending that message with later ones, so its receipt stays to show that it is not new.
    pub fn drop_open_receipt(&self) {
        let mut document = self.document.lock();
        let count = document.receipts.len();
        match document.receipts.last().filter(|last| last.is_open()) {
            Some(Receipt { run: Some(_), .. }) => document.abandon_open_receipt(),
            Some(_) => document.receipts.remove(count - 1),
            None => {}
        }
    }

    /// Says whether the request had a receipt.
    pub(super) fn close_receipt(&self, reply: &Answer) -> bool {
        let mut document = self.document.lock();
        let open = document.open_receipt();
        open.map(|receipt| receipt.reply = Some(reply.clone()))
            .is_some()
    }

    pub(super) fn reopen_receipt(&self) {
        if let Some(own) = self.document.lock().receipts.edit_last(|_| true) {
            own.reply = None;
        }
    }

    /// Branches may ask for one effect together. The later ones wait here for its result.
    pub async fn enter_effect(&self, key: &str) -> (EffectStatus, impl Send + use<>) {
        let gate = Arc::clone(self.effect_gates.lock().entry(key.to_owned()).or_default());
        let turn_at_gate = gate.lock_owned().await;
        let status = match self.document.lock().effects.get(key) {
            None => EffectStatus::New,
            Some(EffectRecord::Started) => EffectStatus::Started(self.id),
            Some(EffectRecord::StartedIn(origin)) => EffectStatus::Started(*origin),
            Some(EffectRecord::Finished(result)) => EffectStatus::Finished(result.clone()),
        };
        (status, turn_at_gate)
    }

    /// The key of an effect that has begun, and that has `part` in its key.
    pub fn effect_with(&self, part: &str) -> Option<String> {
        let document = self.document.lock();
        let key = document.effects.keys().find(|key| key.contains(part))?;
        Some(key.into())
    }

    pub fn note_child_failure(&self, code: ErrorCode) {
        self.document.lock().child_failure = Some(code.as_str().into());
    }

    pub fn has_warning(&self, message: &str) -> bool {
        let document = self.document.lock();
        document.warnings.iter().any(|it| it.message() == message)
    }

    pub(super) fn add_warnings(&self, warnings: Vec<Diagnostic>) {
        self.add_diagnostics(&mut self.document.lock().warnings, warnings);
    }

    pub(super) fn add_error(&self, error: Diagnostic) {
        self.add_diagnostics(&mut self.document.lock().errors, vec![error]);
    }

    fn add_diagnostics(&self, kept: &mut List<Diagnostic>, new: Vec<Diagnostic>) {
        kept.extend(new);
        kept.keep_newest(self.runtime.limits.kept_diagnostics);
    }

    pub(super) fn set_status(&self, status: Status) {
        self.document.lock().status = status;
    }
}
