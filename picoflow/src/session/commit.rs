//! The one way that a session reaches its store.

use tracing::Instrument;

use super::customers::CustomerSave;
use super::jobs::JobPlan;
use super::prepare::{Basis, Prepared, SaveKind};
use super::writer::{Saves, Writer};
use super::{KeepLease, Ledger};
use crate::data::{SessionId, Status, WorkId};
use crate::document::{FlowState, Tag};
use crate::error::{Error, ErrorCode};
use crate::journaling::Recorder;
use crate::store::split::{self, Loaded};
use crate::store::{Agenda, AnyStore, RowChange, SessionRecord, Shelf, Store, StoreError};
use crate::telemetry;

impl Ledger {
    /// The error of a save that failed, after which there can be no other.
    pub async fn failed_save(&self) -> Option<Error> {
        self.writer.lock().await.finish_save().await.err()
    }

    fn saves(&self) -> Saves {
        self.writer
            .try_lock()
            .map_or(Saves::None, |writer| writer.saves)
    }

    /// Whether this turn has saved at all.
    pub fn has_saved(&self) -> bool {
        self.saves() != Saves::None
    }

    /// Whether the turn's last save was made.
    pub fn has_ended(&self) -> bool {
        matches!(self.saves(), Saves::PassedOn | Saves::LetGo)
    }

    pub fn has_given_lease_up(&self) -> bool {
        self.saves() == Saves::LetGo
    }

    /// The delivery that its last save has reserved.
    pub fn reserved(&self) -> Option<WorkId> {
        self.writer.try_lock().ok()?.reserved
    }

    /// With no `flow`, it keeps the last save's.
    pub(super) async fn commit(
        &self,
        flow: Option<&FlowState>,
        kind: SaveKind<'_>,
    ) -> Result<(), Error> {
        let mut writer = self.writer.lock().await;
        // A save whose caller was dropped may still be in flight, and this one must follow its revision.
        writer.finish_save().await?;
        let prepare = |flow| {
            self.prepare(
                &mut self.document.lock(),
                &writer.layout,
                Basis::Turn(flow),
                kind,
            )
        };
        let (prepared, flow) = match flow.map(prepare) {
            Some(Ok(prepared)) => (prepared, flow),
            Some(Err(refused)) if !kind.must_be_recorded() => return Err(refused),
            _ => (Box::pin(self.on_stored_flow(kind)).await?, None),
        };
        // Nothing has waited since it was prepared, so a revision is used up only by a save that will finish.
        let jobs = prepared.jobs;
        let saves = self.lease_after(&writer, kind, jobs);
        let record = self.complete(&mut writer, prepared, saves);
        let customers = self.customers(&mut writer, flow, kind, record.revision() == 1);
        writer.in_flight = Some(Box::pin(save(
            self.runtime.store.clone(),
            record,
            customers,
        )));
        writer.finish_save().await?;
        writer.saves = saves;
        writer.reserved = jobs.reserved;
        let due = jobs.agenda.and_then(|agenda| agenda.due);
        if saves == Saves::LetGo && due.is_some_and(|due| due <= self.now()) {
            self.runtime.alarm.notify_one();
        }
        Ok(())
    }

    fn lease_after(&self, writer: &Writer, kind: SaveKind<'_>, jobs: JobPlan) -> Saves {
        let keeps_lease = match self.keeps_lease {
            KeepLease::No => false,
            KeepLease::WhileDue => jobs.has_due_turn && jobs.reserved.is_none(),
            KeepLease::Always => true,
        };
        match &writer.lease {
            _ if keeps_lease || !kind.is_last() => Saves::Continue,
            Some(lease) if lease.passes_on() => Saves::PassedOn,
            _ => Saves::LetGo,
        }
    }

    /// Adds what the writer knows: the origin, the lease, and the inbox rows that were taken in.
    fn complete(&self, writer: &mut Writer, prepared: Prepared, saves: Saves) -> SessionRecord {
        let (jobs, mut changes) = (prepared.jobs, prepared.changes);
        writer.layout = prepared.layout;
        // The claim stands in for an agenda that only waits for this worker's own delivery.
        let only_delivery = Agenda {
            due: self.document.lock().sending_until,
            taken: writer.taken,
            ..Agenda::default()
        };
        let has_claim = self.is_claimed && writer.saves == Saves::None && jobs.reserved.is_some();
        let agenda = jobs.agenda.filter(|it| !has_claim || *it != only_delivery);
        if let Some(agenda) = agenda {
            let taken_now = std::mem::replace(&mut writer.taken, agenda.taken) + 1..=agenda.taken;
            changes.extend(taken_now.map(|number| RowChange::remove(Shelf::Inbox, number.into())));
        }
        let record = prepared
            .record
            .with_rows(changes)
            .with_origin(writer.origin.take())
            .with_predecessor(writer.predecessor.take())
            .with_agenda(agenda);
        match writer.lease.as_ref().map(|held| held.lease) {
            Some(lease) if saves == Saves::LetGo => record.with_lease(lease.given_up()),
            Some(lease) => record.with_lease(lease),
            None => record,
        }
    }

    /// `None` for a save that has nothing to do with customers, as most have not.
    fn customers(
        &self,
        writer: &mut Writer,
        flow: Option<&FlowState>,
        kind: SaveKind<'_>,
        is_first: bool,
    ) -> Result<Option<Box<CustomerSave>>, Error> {
        let document = self.document.lock();
        let tenant = document.tenant.as_deref();
        let mut save = CustomerSave::default();
        let changes = &mut save.changes;
        let forks_key = document.fork.as_ref().and_then(|fork| fork.key.as_deref());
        if is_first && let Some(key) = document.key().or(forks_key) {
            changes.tags.push(Tag::key(tenant, key));
        }
        if !writer.has_customers_tag
            && let Some(customer) = &document.customer
        {
            writer.has_customers_tag = true;
            changes.tags.push(Tag::customer(tenant, customer));
        }
        if let Some((id, version)) = writer.takes_record.take().map(|it| *it) {
            changes.removed.push(id.clone());
            changes.expected.push((id, version));
        }
        save.queued = writer.queued.take().map(|it| *it);
        if let (Some(queued), SaveKind::Reply(_) | SaveKind::Edit) = (&save.queued, kind) {
            changes.removed.push(queued.id.clone());
        }
        if let Some(work) = flow.and_then(|flow| flow.customers.as_deref()) {
            save.handlers = self.handlers.clone().filter(|_| !document.is_fork());
            save.add(work, writer.saved_follow_ups)?;
            writer.saved_follow_ups = work.follow_ups.len();
        } else if changes.tags.is_empty() && changes.removed.is_empty() && save.queued.is_none() {
            return Ok(None);
        }
        Ok(Some(Box::new(save)))
    }

    /// For flow state that cannot be kept: today's effects, usage and diagnostics, on the last save's.
    async fn on_stored_flow(&self, kind: SaveKind<'_>) -> Result<Prepared, Error> {
        let Loaded {
            document: stored,
            layout,
        } = Loaded::read(&self.runtime.store, self.id)
            .await?
            .ok_or_else(deleted)?;
        let mut document = self.document.lock();
        self.journal(Recorder::retract_signals);
        let mut mixed = document.clone();
        mixed.receipts = stored.receipts;
        mixed.outbox = stored.outbox;
        if mixed.status != Status::Aborted {
            mixed.status = stored.status;
        }
        let prepared = self.prepare(&mut mixed, &layout, Basis::Stored(&stored.flow), kind)?;
        document.set_save_count(mixed.save_count());
        Ok(prepared)
    }
}

async fn save(
    store: AnyStore,
    record: SessionRecord,
    customers: Result<Option<Box<CustomerSave>>, Error>,
) -> Result<(), Error> {
    let id = record.summary().id();
    let is_first = record.revision() == 1;
    let in_rows: usize = record
        .rows()
        .iter()
        .filter_map(RowChange::body)
        .map(<[u8]>::len)
        .sum();
    let span = telemetry::save(record.revision(), record.document().len() + in_rows);
    let committed = match customers? {
        None => store.commit(record).instrument(span.clone()).await,
        Some(customers) => {
            Box::pin(customers.commit(&store, record).instrument(span.clone())).await?
        }
    };
    let error = match committed {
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
        Ok(None) => deleted(),
        Err(error) => error,
    }
}

fn deleted() -> Error {
    let message =
        "The session was deleted during this turn. Part of the turn may have taken effect";
    Error::new(ErrorCode::SessionGone, message)
}
