use std::sync::Arc;
use std::time::Duration;

use picoflow::SessionId;
use picoflow::store::backend::SessionRecord;
use picoflow::store::{AnyStore, MemoryStore, Store, StoreError};
use picoflow_tests::tap::{Tap, Tapped};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The save fails, and nothing is written.
    Refused,
    /// The save is written, and its acknowledgement is lost.
    Unacknowledged,
}

type OnSave = dyn Fn(&SessionRecord) -> Option<Fault> + Send + Sync;

/// A memory store that shows each save to the test, which may fail it.
pub type SpyStore = Tapped<Spy>;

#[derive(Clone)]
pub struct Spy {
    on_save: Arc<OnSave>,
    /// How long each save takes to reach the database.
    pub delay: Option<Duration>,
}

pub fn spy(on_save: impl Fn(&SessionRecord) -> Option<Fault> + Send + Sync + 'static) -> SpyStore {
    spy_on(MemoryStore::new(), on_save)
}

pub fn spy_on(
    store: MemoryStore,
    on_save: impl Fn(&SessionRecord) -> Option<Fault> + Send + Sync + 'static,
) -> SpyStore {
    let tap = Spy {
        on_save: Arc::new(on_save),
        delay: None,
    };
    Tapped { store, tap }
}

impl Tap for Spy {
    async fn commit(&self, store: &MemoryStore, record: SessionRecord) -> Result<(), StoreError> {
        if let Some(delay) = self.delay {
            tokio::time::sleep(delay).await;
        }
        let fault = (self.on_save)(&record);
        if fault != Some(Fault::Refused) {
            store.commit(record).await?;
        }
        fault.map_or(Ok(()), |_| Err(StoreError::backend("the disk is on fire")))
    }
}

pub trait StoreExt: Store + Clone {
    async fn load(&self, id: SessionId) -> Result<Option<String>, StoreError> {
        AnyStore::new(self.clone()).load(id).await
    }
}

impl<S: Store + Clone> StoreExt for S {}
