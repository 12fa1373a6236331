//! One replica's way to the shared store, which is slow, fails, and loses acknowledgements.

use picoflow::SessionId;
use picoflow::store::{
    Filter, Lease, Leases, Page, Pending, SessionRecord, SessionSummary, Store, StoreError,
};
use tokio_util::sync::CancellationToken;

use super::world::World;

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
}

async fn apply(world: World, record: SessionRecord) -> Result<(), StoreError> {
    world.lag().await;
    world.store.save(record.clone()).await?;
    world.tell(format_args!(
        "saved revision {} at {}",
        record.revision(),
        record.summary().step()
    ));
    world.audit().saved(&record);
    world.lag().await;
    Ok(())
}

impl Store for Connection {
    async fn load(&self, id: SessionId) -> Result<Option<String>, StoreError> {
        self.reach().await?;
        let document = self.world.store.load(id).await;
        self.world.lag().await;
        document
    }

    async fn save(&self, record: SessionRecord) -> Result<(), StoreError> {
        self.reach().await?;
        // A task, since a database goes on with a statement that nobody waits for.
        let applied = tokio::spawn(apply(self.world.clone(), record));
        if self.world.below(2) == 0 && self.world.befalls("a save is not acknowledged") {
            return Err(StoreError::backend("no answer"));
        }
        applied.await.map_err(StoreError::backend)?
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
