//! A memory store whose calls a test can watch, slow down and fail.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use picoflow::SessionId;
use picoflow::store::backend::*;
use picoflow::store::*;

type Result<T> = std::result::Result<T, StoreError>;

pub trait Tap: Send + Sync + 'static {
    /// Wraps each call that a turn or a worker makes, but a commit.
    fn around<T: Send>(
        &self,
        call: impl Future<Output = Result<T>> + Send,
    ) -> impl Future<Output = Result<T>> + Send {
        call
    }

    fn commit(
        &self,
        store: &MemoryStore,
        record: SessionRecord,
    ) -> impl Future<Output = Result<()>> + Send;

    /// Hears of each document and row that was read.
    fn read(&self, _bytes: usize) {}
}

#[derive(Clone, Default)]
pub struct Tapped<T> {
    pub store: MemoryStore,
    pub tap: T,
}

impl<T: Tap> Tapped<T> {
    fn note_head(&self, head: &Head) {
        if let Head::Document(document) = head {
            self.tap.read(document.len());
        }
    }
}

impl<T: Tap> Store for Tapped<T> {
    async fn acquire(
        &self,
        session: SessionId,
        lease: Lease,
        known: Option<Stamp>,
        customer: Option<String>,
    ) -> Result<Acquired> {
        let acquired = self
            .tap
            .around(self.store.acquire(session, lease, known, customer))
            .await?;
        if let Acquired::Session { head, .. } = &acquired {
            self.note_head(head);
        }
        Ok(acquired)
    }

    async fn renew(&self, session: SessionId, lease: Lease) -> Result<()> {
        self.tap.around(self.store.renew(session, lease)).await
    }

    async fn commit(&self, record: SessionRecord) -> Result<()> {
        self.tap.commit(&self.store, record).await
    }

    async fn head(&self, session: SessionId, known: Option<Stamp>) -> Result<Option<Head>> {
        let head = self.tap.around(self.store.head(session, known)).await?;
        Ok(head.inspect(|head| self.note_head(head)))
    }

    async fn stamps(&self, sessions: &[SessionId]) -> Result<Vec<(SessionId, Stamp)>> {
        self.tap.around(self.store.stamps(sessions)).await
    }

    async fn rows(
        &self,
        session: SessionId,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> Result<Rows> {
        let rows = self
            .tap
            .around(self.store.rows(session, shelf, keys, limit))
            .await?;
        rows.values().for_each(|body| self.tap.read(body.len()));
        Ok(rows)
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>> {
        self.tap.around(self.store.find_origin(origin)).await
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>> {
        self.store.list(filter, page).await
    }

    async fn delete(&self, session: SessionId) -> Result<bool> {
        self.store.delete(session).await
    }

    async fn purge(&self, filter: &Filter) -> Result<u64> {
        self.store.purge(filter).await
    }

    async fn post(
        &self,
        session: SessionId,
        number: u64,
        body: Arc<[u8]>,
        is_job: bool,
    ) -> Result<bool> {
        self.tap
            .around(self.store.post(session, number, body, is_job))
            .await
    }

    async fn claim(
        &self,
        flows: &[&str],
        now: SystemTime,
        until: SystemTime,
        limit: u32,
    ) -> Result<Vec<SessionId>> {
        self.tap
            .around(self.store.claim(flows, now, until, limit))
            .await
    }

    async fn queued(
        &self,
        queue: Queue,
        tenants: &Tenants,
        after: Option<Queued>,
        limit: u32,
    ) -> Result<Vec<Queued>> {
        self.tap
            .around(self.store.queued(queue, tenants, after, limit))
            .await
    }

    async fn tagged(&self, tag: &str) -> Result<Vec<SessionId>> {
        self.tap.around(self.store.tagged(tag)).await
    }

    async fn customers(&self, query: &CustomerQuery) -> Result<Vec<CustomerRecord>> {
        self.tap.around(self.store.customers(query)).await
    }

    async fn put_customer(&self, record: CustomerRecord, replaces: Option<u64>) -> Result<bool> {
        self.tap
            .around(self.store.put_customer(record, replaces))
            .await
    }

    async fn delete_customer(&self, id: &str) -> Result<bool> {
        self.tap.around(self.store.delete_customer(id)).await
    }

    async fn rewrite(&self, cursor: &str, edit: &Rewrite) -> Result<Option<String>> {
        self.tap.around(self.store.rewrite(cursor, edit)).await
    }

    async fn count(&self, key: &str, ends: SystemTime) -> Result<u64> {
        self.tap.around(self.store.count(key, ends)).await
    }

    async fn add_count(&self, key: &str, ends: SystemTime, amount: u32) -> Result<u64> {
        self.tap
            .around(self.store.add_count(key, ends, amount))
            .await
    }

    async fn totals(&self, query: &TotalsQuery) -> Result<Vec<Total>> {
        self.tap.around(self.store.totals(query)).await
    }

    async fn expire_counts(&self, time: SystemTime) -> Result<u64> {
        self.store.expire_counts(time).await
    }

    async fn expire_rows(&self, time: SystemTime) -> Result<u64> {
        self.store.expire_rows(time).await
    }

    async fn check_health(&self) -> Result<()> {
        self.tap.around(self.store.check_health()).await
    }
}
