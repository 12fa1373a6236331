//! One replica's way to the shared store, which is slow, fails, and loses acknowledgements.

use std::sync::LazyLock;

use picoflow::store::backend::SessionRecord;
use picoflow::store::{AnyStore, MemoryStore, Store, StoreError};
use tokio_util::sync::CancellationToken;

use super::audit::{Records, Save};
use super::world::World;
use crate::tap::{Tap, Tapped};

pub struct Connection {
    world: World,
    /// After it, the replica's clean-up reaches no store.
    crash: CancellationToken,
}

impl Connection {
    pub fn open(world: &World, crash: &CancellationToken) -> impl Store + use<> {
        let tap = Self {
            world: world.clone(),
            crash: crash.clone(),
        };
        let store = world.store.clone();
        Tapped { store, tap }
    }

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

impl Tap for Connection {
    /// The answer can be lost too.
    async fn around<T: Send>(
        &self,
        call: impl Future<Output = Result<T, StoreError>> + Send,
    ) -> Result<T, StoreError> {
        self.reach().await?;
        let answer = call.await;
        note_erased(&self.world).await;
        self.reach().await.and(answer)
    }

    async fn commit(&self, _: &MemoryStore, record: SessionRecord) -> Result<(), StoreError> {
        self.reach().await?;
        // A task, since a database goes on with a statement that nobody waits for.
        let applied = tokio::spawn(apply(self.world.clone(), record));
        if self.world.below(2) == 0 && self.world.befalls("a save is not acknowledged") {
            return Err(StoreError::backend("no answer"));
        }
        applied.await.map_err(StoreError::backend)?
    }
}

/// Tells the audit of each session that an erasure has just deleted.
async fn note_erased(world: &World) {
    let candidates = world.audit().erasable();
    for id in candidates {
        if AnyStore::new(world.store.clone())
            .load(id)
            .await
            .unwrap()
            .is_none()
        {
            world.audit().of(id).is_deleted = true;
        }
    }
}

static SHOWS_DOCUMENTS: LazyLock<bool> =
    LazyLock::new(|| std::env::var_os("SHOW_DOCUMENTS").is_some());

async fn apply(world: World, record: SessionRecord) -> Result<(), StoreError> {
    world.lag().await;
    let tenant = record.summary().tenant().unwrap_or_default();
    let before = Records::read(&world.store, tenant).await;
    world.store.commit(record.clone()).await?;
    // An erasure may have freed this session's key, and not have made its next call yet.
    note_erased(&world).await;
    let after = Records::read(&world.store, tenant).await;
    world.tell(format_args!(
        "saved revision {} of {:.4} at {}",
        record.revision(),
        record.summary().id().to_string(),
        record.summary().step()
    ));
    let id = record.summary().id();
    match AnyStore::new(world.store.clone()).load(id).await {
        Ok(whole) => {
            let whole = whole.unwrap();
            if *SHOWS_DOCUMENTS {
                world.tell(format_args!("{whole}"));
            }
            let save = Save {
                whole: &whole,
                has_origin: record.origin().is_some(),
                before,
                after,
            };
            world.audit().saved(id, &save)
        }
        Err(damage) => world
            .audit()
            .fail(format!("a save does not load: {damage}")),
    }
    world.lag().await;
    Ok(())
}
