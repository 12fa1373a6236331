//! The part of a session that all of a turn's branches share, and that is never rolled back:
//! receipts, effects, usage and diagnostics.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::value::RawValue;

use super::commit::Writer;
use super::document::EffectRecord;
use super::{Document, Receipt};
use crate::data::{Answer, Diagnostic, SessionId, Status, Usage, keep_newest};
use crate::limits::Limits;
use crate::store::{AnyStore, Lease};

pub(crate) struct Ledger {
    pub id: SessionId,
    pub owner: Option<String>,
    pub(super) document: Mutex<Box<Document>>,
    pub(super) store: AnyStore,
    pub(super) limits: Arc<Limits>,
    /// Held for a whole save, so that revisions reach the store in order.
    pub(super) writer: tokio::sync::Mutex<Writer>,
    effect_gates: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

pub(crate) enum EffectStatus {
    New,
    /// An attempt began, and left no result.
    Started,
    Finished(Box<RawValue>),
}

/// A session counts these two apart.
#[derive(Clone, Copy)]
pub(crate) enum Spender {
    Chat,
    Decision,
}

impl Ledger {
    pub fn new(
        document: Box<Document>,
        store: AnyStore,
        limits: Arc<Limits>,
        lease: Option<Lease>,
    ) -> Self {
        Self {
            id: document.id,
            owner: document.owner.clone(),
            document: Mutex::new(document),
            store,
            limits,
            writer: Writer::new(lease).into(),
            effect_gates: Mutex::default(),
        }
    }

    /// For a new session, the key of the request that starts it.
    pub fn with_origin(mut self, origin: Option<String>) -> Self {
        self.writer.get_mut().origin = origin;
        self
    }

    /// For a stored session, so that a save seldom has to grow its buffer.
    pub fn with_stored_length(mut self, bytes: usize) -> Self {
        self.writer.get_mut().last_length = bytes;
        self
    }

    pub fn add_usage(&self, spender: Spender, usage: Usage) {
        let mut document = self.document.lock();
        match spender {
            Spender::Chat => document.usage += usage,
            Spender::Decision => document.decision_usage += usage,
        }
    }

    /// Starts a new request. One that did not finish never will now.
    pub fn open_receipt(&self, receipt: Option<Receipt>) {
        let receipts = &mut self.document.lock().receipts;
        if let Some(unfinished) = receipts.last_mut().filter(|receipt| receipt.is_open()) {
            unfinished.abandoned = true;
        }
        receipts.extend(receipt);
        keep_newest(receipts, self.limits.kept_requests);
    }

    /// For a request whose input was taken back, so that a repeat adds it again.
    pub fn drop_open_receipt(&self) {
        self.document
            .lock()
            .receipts
            .pop_if(|receipt| receipt.is_open());
    }

    /// Says whether the request had a receipt.
    pub(super) fn close_receipt(&self, reply: &Answer) -> bool {
        let mut document = self.document.lock();
        let open = document
            .receipts
            .last_mut()
            .filter(|receipt| receipt.is_open());
        open.map(|receipt| receipt.reply = Some(reply.clone()))
            .is_some()
    }

    pub(super) fn reopen_receipt(&self) {
        if let Some(own) = self.document.lock().receipts.last_mut() {
            own.reply = None;
        }
    }

    /// Branches may ask for one effect together. The later ones wait here for its result.
    pub async fn enter_effect(&self, key: &str) -> (EffectStatus, impl Send + use<>) {
        let gate = Arc::clone(self.effect_gates.lock().entry(key.to_owned()).or_default());
        let turn_at_gate = gate.lock_owned().await;
        let status = match self.document.lock().effects.get(key) {
            None => EffectStatus::New,
            Some(EffectRecord::Started) => EffectStatus::Started,
            Some(EffectRecord::Finished(result)) => EffectStatus::Finished(result.clone()),
        };
        (status, turn_at_gate)
    }

    pub(super) fn record_effect(&self, key: &str, record: EffectRecord) {
        self.document.lock().effects.insert(key.to_owned(), record);
    }

    pub(super) fn add_warnings(&self, warnings: &mut Vec<Diagnostic>) {
        let kept = &mut self.document.lock().warnings;
        kept.append(warnings);
        keep_newest(kept, self.limits.kept_diagnostics);
    }

    pub(super) fn add_error(&self, error: Diagnostic) {
        let kept = &mut self.document.lock().errors;
        kept.push(error);
        keep_newest(kept, self.limits.kept_diagnostics);
    }

    pub(super) fn set_status(&self, status: Status) {
        self.document.lock().status = status;
    }
}
