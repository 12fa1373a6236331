//! The part of the session that all of a turn's branches share, and the saving of it.

use parking_lot::{Mutex, MutexGuard};
use tracing::Instrument;

use crate::data::Timestamp;
use crate::error::Error;
use crate::limits::{Limits, within};
use crate::session::document::{Document, Envelope};
use crate::store::{AnyStore, SessionRecord, SessionSummary, Store};
use crate::telemetry;

pub(crate) struct Ledger {
    document: Mutex<Box<Document>>,
    /// Held for a whole save, so that revisions reach the store in order.
    saves: tokio::sync::Mutex<Saves>,
}

struct Saves {
    origin: Option<String>,
    last_length: usize,
    /// After a failed save, the stored revision is unknown or another turn's. Nothing more is saved.
    failure: Option<Error>,
}

impl Ledger {
    /// Room for what a turn usually adds, so that encoding seldom has to grow its buffer.
    const GROWTH_BYTES: usize = 640;

    pub fn new(document: Box<Document>, origin: Option<String>, stored_length: usize) -> Self {
        Self {
            document: Mutex::new(document),
            saves: Saves { origin, last_length: stored_length, failure: None }.into(),
        }
    }

    pub fn document(&self) -> MutexGuard<'_, Box<Document>> {
        self.document.lock()
    }

    pub async fn failure(&self) -> Option<Error> {
        self.saves.lock().await.failure.clone()
    }

    pub async fn save(
        &self,
        store: &AnyStore,
        limits: &Limits,
        envelope: &Envelope,
        flow: &'static str,
        step: &'static str,
    ) -> Result<(), Error> {
        let mut saves = self.saves.lock().await;
        if let Some(failure) = &saves.failure {
            return Err(failure.clone());
        }
        let record = {
            let mut document = self.document();
            document.revision += 1;
            document.updated_at = Timestamp::now();
            let json = document
                .encode(envelope, saves.last_length + Self::GROWTH_BYTES)
                .and_then(|json| within(json.len(), limits.document_bytes, "document_bytes").map(|()| json));
            let json = json.inspect_err(|_| document.revision -= 1)?;
            let summary = SessionSummary::new(document.id, flow, step, document.status, document.updated_at.into());
            SessionRecord::new(summary.with_owner(document.owner.clone()), document.revision, json)
                .with_origin(saves.origin.take())
        };
        saves.last_length = record.document().len();
        let span = telemetry::save(record.revision(), saves.last_length);
        store.save(record).instrument(span.clone()).await.map_err(|cause| {
            let error = cause.into_error();
            telemetry::record_error(&span, error.code());
            saves.failure.insert(error).clone()
        })
    }
}
