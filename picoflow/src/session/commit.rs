//! The one way that a session reaches its store.

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::{Document, Ledger, Progress};
use crate::data::{SessionId, Status, Timestamp};
use crate::error::{Error, ErrorCode};
use crate::limits::within;
use crate::store::{AnyStore, Lease, SessionRecord, SessionSummary, Store, StoreError};
use crate::telemetry;

/// Room for what a turn usually adds.
const GROWTH_BYTES: usize = 640;

/// What a save records.
#[derive(Clone, Copy)]
pub(super) enum Occasion {
    Checkpoint,
    EffectFinished,
    Reply,
    Failure,
}

impl Occasion {
    fn ends_turn(self) -> bool {
        matches!(self, Self::Reply | Self::Failure)
    }

    /// These have happened whatever the document's size, so they are recorded even past its limit.
    fn must_be_recorded(self) -> bool {
        matches!(self, Self::EffectFinished | Self::Failure)
    }
}

pub(super) struct Writer {
    pub origin: Option<String>,
    pub last_length: usize,
    lease: Option<Lease>,
    /// The save that is under way. It lives here and not in its caller, whom users' code may drop:
    /// the next save would then build on a revision that may be another replica's.
    in_flight: Option<BoxFuture<'static, Result<(), Error>>>,
    /// After a failed save, the stored revision is unknown or another turn's. Nothing more is saved.
    failure: Option<Error>,
    is_stored: bool,
    has_ended: bool,
}

impl Writer {
    pub fn new(lease: Option<Lease>) -> Self {
        Self {
            origin: None,
            last_length: 0,
            lease,
            in_flight: None,
            failure: None,
            is_stored: false,
            has_ended: false,
        }
    }

    async fn settle(&mut self) -> Result<(), Error> {
        if let Some(save) = &mut self.in_flight {
            self.failure = save.await.err();
            self.in_flight = None;
            self.is_stored |= self.failure.is_none();
        }
        self.failure.clone().map_or(Ok(()), Err)
    }
}

impl Ledger {
    /// The error of a save that failed, after which there can be no other.
    pub async fn failed_save(&self) -> Option<Error> {
        self.writer.lock().await.settle().await.err()
    }

    /// Whether this turn has saved at all.
    pub fn has_saved(&self) -> bool {
        self.writer.try_lock().is_ok_and(|writer| writer.is_stored)
    }

    /// Whether the turn's last save was made, which also gives up its lease.
    pub fn has_ended(&self) -> bool {
        self.writer.try_lock().is_ok_and(|writer| writer.has_ended)
    }

    pub(super) async fn commit(
        &self,
        progress: &Progress,
        occasion: Occasion,
    ) -> Result<(), Error> {
        let mut writer = self.writer.lock().await;
        writer.settle().await?;
        let mut record = match self.record_of(progress, writer.last_length + GROWTH_BYTES) {
            Ok(record) => record,
            Err(error) if occasion.must_be_recorded() => {
                Box::pin(self.record_on_stored_progress(error)).await?
            }
            Err(error) => return Err(error),
        };
        writer.last_length = record.document().len();
        record = record.with_origin(writer.origin.take());
        if let Some(lease) = writer.lease {
            record = record.with_lease(if occasion.ends_turn() {
                lease.given_up()
            } else {
                lease
            });
        }

        // Nothing waits between these two, so a revision is used up only by a save that will settle.
        self.document.lock().revision = record.revision();
        writer.in_flight = Some(Box::pin(save(self.store.clone(), record)));
        writer.settle().await?;
        writer.has_ended = occasion.ends_turn();
        Ok(())
    }

    fn record_of(&self, progress: &Progress, capacity: usize) -> Result<SessionRecord, Error> {
        let mut document = self.document.lock();
        let record = next_record(&mut document, progress, capacity)?;
        let limit = self.limits.document_bytes;
        if record.document().len() > limit {
            // Diagnostics have their own bound, and recording a failure must not cause the next.
            let diagnostics = serde_json::to_vec(&(&document.errors, &document.warnings))
                .map_or(0, |json| json.len());
            within(
                record.document().len().saturating_sub(diagnostics),
                limit,
                "document_bytes",
            )?;
        }
        Ok(record)
    }

    /// For progress that is too large: today's effects, usage and diagnostics, on the last save's.
    async fn record_on_stored_progress(&self, too_large: Error) -> Result<SessionRecord, Error> {
        let json = self
            .store
            .load(self.id)
            .await
            .map_err(StoreError::into_error)?
            .ok_or(too_large)?;
        let stored = Document::decode(self.id, &json)?;
        let mut document = self.document.lock().clone();
        document.receipts = stored.receipts;
        if document.status != Status::Aborted {
            document.status = stored.status;
        }
        next_record(&mut document, &stored.progress, json.len())
    }
}

/// Leaves the revision as it was, since the record may yet be refused.
fn next_record(
    document: &mut Document,
    progress: &Progress,
    capacity: usize,
) -> Result<SessionRecord, Error> {
    document.updated_at = Timestamp::now();
    document.revision += 1;
    let json = document.encode(progress, capacity);
    document.revision -= 1;

    let flow = progress.flow.clone();
    let step = progress.cursor().to_owned();
    let summary = SessionSummary::new(
        document.id,
        flow,
        step,
        document.status,
        document.updated_at.into(),
    );
    Ok(SessionRecord::new(
        summary.with_owner(document.owner.clone()),
        document.revision + 1,
        json?,
    ))
}

async fn save(store: AnyStore, record: SessionRecord) -> Result<(), Error> {
    let id = record.summary().id();
    let is_first = record.revision() == 1;
    let span = telemetry::save(record.revision(), record.document().len());
    let error = match store.save(record).instrument(span.clone()).await {
        Ok(()) => return Ok(()),
        Err(StoreError::Conflict) if !is_first => Box::pin(explain_conflict(&store, id)).await,
        Err(cause) => cause.into_error(),
    };
    telemetry::record_error(&span, error.code());
    Err(error)
}

/// A conflict invites a retry. On a deleted session that would start a new one, and repeat its effects.
async fn explain_conflict(store: &AnyStore, id: SessionId) -> Error {
    match store.load(id).await {
        Ok(Some(_)) => StoreError::Conflict.into_error(),
        Ok(None) => {
            let message =
                "The session was deleted during this turn. Part of the turn may have taken effect";
            Error::new(ErrorCode::SessionGone, message)
        }
        Err(cause) => cause.into_error(),
    }
}
