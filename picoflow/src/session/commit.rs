//! The one way that a session reaches its store.

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::Ledger;
use super::prepare::{Basis, Occasion, Prepared};
use crate::data::{SessionId, Status};
use crate::document::Progress;
use crate::error::{Error, ErrorCode};
use crate::store::split::{self, Layout, Loaded};
use crate::store::{AnyStore, Lease, RowChange, SessionRecord, Store, StoreError};
use crate::telemetry;

pub(super) struct Writer {
    pub origin: Option<String>,
    pub layout: Layout,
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
    pub fn new(layout: Layout, lease: Option<Lease>) -> Self {
        Self {
            origin: None,
            layout,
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
        occasion: Occasion<'_>,
    ) -> Result<(), Error> {
        let mut writer = self.writer.lock().await;
        writer.settle().await?;
        let basis = Basis::Turn(progress);
        let prepared = self.prepare(&mut self.document.lock(), &writer.layout, basis, occasion);
        let Prepared {
            mut record,
            changes,
            layout,
        } = match prepared {
            Err(error) if occasion.must_be_recorded() => {
                Box::pin(self.on_stored_progress(error, occasion)).await?
            }
            prepared => prepared?,
        };

        // Nothing has waited since it was prepared, so a revision is used up only by a save that will settle.
        writer.layout = layout;
        record = record.with_origin(writer.origin.take());
        if let Some(lease) = writer.lease {
            record = record.with_lease(if occasion.is_last() {
                lease.given_up()
            } else {
                lease
            });
        }
        writer.in_flight = Some(Box::pin(save(self.store.clone(), record, changes)));
        writer.settle().await?;
        writer.has_ended = occasion.is_last();
        Ok(())
    }

    /// For progress that is too large: today's effects, usage and diagnostics, on the last save's.
    async fn on_stored_progress(
        &self,
        too_large: Error,
        occasion: Occasion<'_>,
    ) -> Result<Prepared, Error> {
        let Loaded {
            document: stored,
            layout,
        } = Loaded::read(&self.store, self.id).await?.ok_or(too_large)?;
        let mut document = self.document.lock();
        let mut mixed = document.clone();
        mixed.receipts = stored.receipts;
        if mixed.status != Status::Aborted {
            mixed.status = stored.status;
        }
        let prepared = self.prepare(
            &mut mixed,
            &layout,
            Basis::Stored(&stored.progress),
            occasion,
        )?;
        document.set_save_count(mixed.save_count());
        Ok(prepared)
    }
}

async fn save(
    store: AnyStore,
    record: SessionRecord,
    changes: Vec<RowChange>,
) -> Result<(), Error> {
    let id = record.summary().id();
    let is_first = record.revision() == 1;
    let in_rows: usize = changes
        .iter()
        .filter_map(RowChange::body)
        .map(<[u8]>::len)
        .sum();
    let span = telemetry::save(record.revision(), record.document().len() + in_rows);
    let saved = match store.shelves() {
        Some(shelves) => {
            shelves
                .commit(record, changes)
                .instrument(span.clone())
                .await
        }
        None => store.save(record).instrument(span.clone()).await,
    };
    let error = match saved {
        Ok(()) => return Ok(()),
        Err(StoreError::Conflict) if !is_first => Box::pin(explain_conflict(&store, id)).await,
        Err(cause) => cause.into(),
    };
    telemetry::record_error(&span, error.code());
    Err(error)
}

/// A conflict invites a retry. On a deleted session that would start a new one, and repeat its effects.
async fn explain_conflict(store: &AnyStore, id: SessionId) -> Error {
    match split::head_of(store, id).await {
        Ok(Some(_)) => StoreError::Conflict.into(),
        Ok(None) => {
            let message =
                "The session was deleted during this turn. Part of the turn may have taken effect";
            Error::new(ErrorCode::SessionGone, message)
        }
        Err(error) => error,
    }
}
