mod agendas;
mod counts;
mod customers;
mod leases;
mod rewrite;
mod rows;
mod tables;
mod tags;
mod totals;

use std::cmp::Reverse;
use std::fmt;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;

use super::{
    Acquired, CustomerQuery, CustomerRecord, Filter, Head, Lease, Page, Queue, Queued, Rewrite,
    RowChange, Rows, SessionRecord, SessionSummary, Shelf, Stamp, Store, StoreError, Tenants,
    Total, TotalsQuery,
};
use crate::data::{SessionId, Status};
use tables::Tables;

/// Sessions in this process's memory, as JSON like any other store's. Clones share them.
///
/// A restart forgets them all. Nothing in it expires: use [`Store::purge`]. Its leases go by
/// tokio's clock, which a test can pause.
///
/// ```
#[doc = include_str!("../../doc_engine.txt")]
/// let store = picoflow::store::MemoryStore::new();
/// let replica = || Engine::builder().flow::<Booking>().provider("openai", provider.clone()).store(store.clone());
/// let reply = replica().build()?.run(Turn::new("Booking").message("Hello")).await?;
/// assert!(replica().build()?.session(reply.session()).await?.is_some());
/// # Ok(()) }
/// ```
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Tables>>);

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Store for MemoryStore {
    async fn acquire(
        &self,
        session: SessionId,
        lease: Lease,
        known: Option<Stamp>,
        customer: Option<String>,
    ) -> Result<Acquired, StoreError> {
        let tables = &mut *self.0.lock();
        let Some(stored) = tables.sessions.get_mut(&session) else {
            return Ok(Acquired::Missing);
        };
        if !stored.lease.take(lease) {
            return Ok(Acquired::Held);
        }
        let customer = customer.and_then(|id| tables.customers.get(&id));
        Ok(Acquired::Session {
            customer: customer.map(|it| (it.version, it.body.clone())),
            head: stored.head(known),
            origin: stored.origin.clone(),
            posted: tables.agendas.posted(session),
        })
    }

    async fn renew(&self, session: SessionId, lease: Lease) -> Result<(), StoreError> {
        if let Some(stored) = self.0.lock().sessions.get_mut(&session) {
            stored.lease.renew(lease);
        }
        Ok(())
    }

    async fn commit(&self, record: SessionRecord) -> Result<(), StoreError> {
        self.0.lock().commit(record).ok_or(StoreError::Conflict)
    }

    async fn head(
        &self,
        session: SessionId,
        known: Option<Stamp>,
    ) -> Result<Option<Head>, StoreError> {
        let tables = self.0.lock();
        Ok(tables.sessions.get(&session).map(|it| it.head(known)))
    }

    async fn stamps(&self, sessions: &[SessionId]) -> Result<Vec<(SessionId, Stamp)>, StoreError> {
        let tables = self.0.lock();
        let stamp = |id: &SessionId| Some((*id, tables.sessions.get(id)?.stamp));
        Ok(sessions.iter().filter_map(stamp).collect())
    }

    async fn rows(
        &self,
        session: SessionId,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> Result<Rows, StoreError> {
        match self.0.lock().sessions.get(&session) {
            Some(stored) => Ok(stored.rows.read(shelf, &keys, limit)),
            None => Ok(Rows::new()),
        }
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>, StoreError> {
        Ok(self.0.lock().origins.get(origin).copied())
    }

    async fn tagged(&self, tag: &str) -> Result<Vec<SessionId>, StoreError> {
        Ok(self.0.lock().tags.with(tag).copied().collect())
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>, StoreError> {
        let key = |summary: &SessionSummary| (summary.updated_at, summary.id());
        let is_later =
            |summary: &&SessionSummary| page.after.is_none_or(|last| key(summary) < last);
        let tables = self.0.lock();
        let mut found: Vec<_> = tables.matching(filter).filter(is_later).collect();
        found.sort_unstable_by_key(|summary| Reverse(key(summary)));
        found.truncate(page.size() as usize);
        Ok(found.into_iter().cloned().collect())
    }

    async fn delete(&self, session: SessionId) -> Result<bool, StoreError> {
        Ok(self.0.lock().remove(session))
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        let mut tables = self.0.lock();
        let mut ids: Vec<_> = tables.matching(filter).map(SessionSummary::id).collect();
        ids.retain(|id| filter.is_erasure() || !tables.agendas.has_work(*id));
        Ok(ids.into_iter().map(|id| u64::from(tables.remove(id))).sum())
    }

    async fn post(
        &self,
        session: SessionId,
        number: u64,
        body: Arc<[u8]>,
        is_job: bool,
    ) -> Result<bool, StoreError> {
        let tables = &mut *self.0.lock();
        let stored = tables.sessions.get_mut(&session);
        let running = stored.filter(|it| !is_job || it.summary.status() == Status::Running);
        let Some(stored) = running.filter(|_| number > tables.agendas.posted(session)) else {
            return Ok(false);
        };
        stored
            .rows
            .apply(RowChange::put(Shelf::Inbox, number.into(), body));
        tables.agendas.post(session, number, is_job);
        Ok(true)
    }

    async fn claim(
        &self,
        flows: &[&str],
        now: SystemTime,
        until: SystemTime,
        limit: u32,
    ) -> Result<Vec<SessionId>, StoreError> {
        let mut tables = self.0.lock();
        let is_wanted = |session: &SessionId| {
            let stored = &tables.sessions[session];
            flows.contains(&stored.summary.flow()) && !stored.lease.is_held()
        };
        let due = tables.agendas.due_by(now.into()).filter(is_wanted);
        let claimed: Vec<_> = due.take(limit as usize).collect();
        for session in &claimed {
            tables.agendas.put_off(*session, until.into());
        }
        Ok(claimed)
    }

    async fn queued(
        &self,
        queue: Queue,
        tenants: &Tenants,
        after: Option<Queued>,
        limit: u32,
    ) -> Result<Vec<Queued>, StoreError> {
        let tables = self.0.lock();
        let mut queued = tables.agendas.queued(queue, after);
        queued.retain(|it| tenants.include(tables.sessions[&it.session()].summary.tenant()));
        queued.truncate(limit as usize);
        Ok(queued)
    }

    async fn customers(&self, query: &CustomerQuery) -> Result<Vec<CustomerRecord>, StoreError> {
        Ok(self.0.lock().customers.find(query))
    }

    async fn put_customer(
        &self,
        record: CustomerRecord,
        replaces: Option<u64>,
    ) -> Result<bool, StoreError> {
        let customers = &mut self.0.lock().customers;
        let is_as_expected = customers.version(&record.id) == replaces;
        if is_as_expected {
            customers.put(record);
        }
        Ok(is_as_expected)
    }

    async fn delete_customer(&self, id: &str) -> Result<bool, StoreError> {
        Ok(self.0.lock().customers.remove(id))
    }

    async fn count(&self, key: &str, ends: SystemTime) -> Result<u64, StoreError> {
        Ok(self.0.lock().counts.get(key, ends))
    }

    async fn add_count(&self, key: &str, ends: SystemTime, amount: u32) -> Result<u64, StoreError> {
        Ok(self.0.lock().counts.add(key, ends, amount))
    }

    async fn totals(&self, query: &TotalsQuery) -> Result<Vec<Total>, StoreError> {
        Ok(self.0.lock().totals.find(query))
    }

    async fn expire_counts(&self, time: SystemTime) -> Result<u64, StoreError> {
        let mut tables = self.0.lock();
        tables.totals.expire(time);
        Ok(tables.counts.expire(time))
    }

    async fn expire_rows(&self, time: SystemTime) -> Result<u64, StoreError> {
        let sessions = &mut self.0.lock().sessions;
        Ok(sessions
            .values_mut()
            .map(|it| it.rows.expire(time.into()))
            .sum())
    }

    async fn rewrite(&self, _: &str, edit: &Rewrite) -> Result<Option<String>, StoreError> {
        self.0.lock().rewrite(edit).map(|()| None)
    }

    async fn check_health(&self) -> Result<(), StoreError> {
        Ok(())
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore")
            .field("sessions", &self.0.lock().sessions.len())
            .finish()
    }
}
