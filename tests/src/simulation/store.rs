//! One replica's way to the shared store, which is slow, fails, and loses acknowledgements.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use picoflow::SessionId;
use picoflow::store::{
    Claimed, Filter, Head, Lease, Leases, Page, Pending, Queue, Queued, RowChange, Rows, Schedule,
    SessionRecord, SessionSummary, Shelf, Shelves, Stamp, Store, StoreError,
};
use tokio_util::sync::CancellationToken;

use super::world::{Storage, World};

pub struct Connection {
    pub world: World,
    /// After it, the replica's clean-up reaches no store.
    pub crash: CancellationToken,
}

impl Connection {
    async fn reach(&self) -> Result<(), StoreError> {
        self.world.lag().await;
        if self.crash.is_cancelled()
            || self.world.below(2) == 0 && self.world.befalls("the store is away")
        {
            return Err(StoreError::backend("away"));
        }
        Ok(())
    }

    async fn write(
        &self,
        record: SessionRecord,
        changes: Option<Vec<RowChange>>,
    ) -> Result<(), StoreError> {
        self.reach().await?;
        // A task, since a database goes on with a statement that nobody waits for.
        let applied = tokio::spawn(apply(self.world.clone(), record, changes));
        if self.world.below(2) == 0 && self.world.befalls("a save is not acknowledged") {
            return Err(StoreError::backend("no answer"));
        }
        applied.await.map_err(StoreError::backend)?
    }

    async fn read<T>(
        &self,
        read: impl Future<Output = Result<T, StoreError>>,
    ) -> Result<T, StoreError> {
        self.reach().await?;
        let found = read.await;
        self.world.lag().await;
        found
    }
}

async fn apply(
    world: World,
    record: SessionRecord,
    changes: Option<Vec<RowChange>>,
) -> Result<(), StoreError> {
    world.lag().await;
    match changes {
        Some(changes) => world.store.commit(record.clone(), changes).await?,
        None => world.store.save(record.clone()).await?,
    }
    world.tell(format_args!(
        "saved revision {} at {}",
        record.revision(),
        record.summary().step()
    ));
    let id = record.summary().id();
    match world.store.load(id).await {
        Ok(_) if world.is_outside => {}
        Ok(whole) => world.audit().saved(id, &whole.unwrap()),
        Err(damage) => world
            .audit()
            .fail(format!("a save does not load: {damage}")),
    }
    world.lag().await;
    Ok(())
}

impl Store for Connection {
    async fn load(&self, id: SessionId) -> Result<Option<String>, StoreError> {
        self.read(self.world.store.load(id)).await
    }

    async fn save(&self, record: SessionRecord) -> Result<(), StoreError> {
        self.write(record, None).await
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>, StoreError> {
        self.reach().await?;
        self.world.store.find_origin(origin).await
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>, StoreError> {
        self.world.store.list(filter, page).await
    }

    async fn delete(&self, id: SessionId) -> Result<bool, StoreError> {
        self.world.store.delete(id).await
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        self.world.store.purge(filter).await
    }

    fn leases(&self) -> Option<&dyn Leases> {
        self.world.has_leases.then_some(self)
    }

    fn shelves(&self) -> Option<&dyn Shelves> {
        (self.world.storage != Storage::Whole).then_some(self)
    }

    fn schedule(&self) -> Option<&dyn Schedule> {
        self.world.is_outside.then_some(self)
    }
}

/// The answer to a post or a claim can be lost too.
impl Schedule for Connection {
    fn post(&self, session: SessionId, number: u64, body: Arc<[u8]>) -> Pending<'_, bool> {
        Box::pin(async move {
            self.reach().await?;
            let posted = self.world.store.post(session, number, body).await;
            self.reach().await.and(posted)
        })
    }

    fn claim<'a>(
        &'a self,
        flows: &'a [&'static str],
        now: SystemTime,
        until: SystemTime,
        limit: u32,
    ) -> Pending<'a, Vec<Claimed>> {
        Box::pin(async move {
            self.reach().await?;
            let claimed = self.world.store.claim(flows, now, until, limit).await;
            self.reach().await.and(claimed)
        })
    }

    fn queued(&self, queue: Queue, after: Option<Queued>, limit: u32) -> Pending<'_, Vec<Queued>> {
        Box::pin(self.read(async move { self.world.store.queued(queue, after, limit).await }))
    }
}

impl Shelves for Connection {
    fn head(&self, session: SessionId, known: Option<Stamp>) -> Pending<'_, Option<Head>> {
        Box::pin(self.read(async move { self.world.store.head(session, known).await }))
    }

    fn rows(
        &self,
        session: SessionId,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> Pending<'_, Rows> {
        Box::pin(self.read(async move { self.world.store.rows(session, shelf, keys, limit).await }))
    }

    fn commit(&self, record: SessionRecord, changes: Vec<RowChange>) -> Pending<'_, ()> {
        Box::pin(self.write(record, Some(changes)))
    }

    fn expire(&self, time: SystemTime) -> Pending<'_, u64> {
        self.world.store.expire(time)
    }
}

impl Leases for Connection {
    fn take(&self, session: SessionId, lease: Lease) -> Pending<'_, bool> {
        Box::pin(async move {
            self.reach().await?;
            let taken = self.world.store.take(session, lease).await;
            self.reach().await.and(taken)
        })
    }

    fn renew(&self, session: SessionId, lease: Lease) -> Pending<'_, ()> {
        Box::pin(async move {
            self.reach().await?;
            self.world.store.renew(session, lease).await
        })
    }
}
