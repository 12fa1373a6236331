use std::sync::Arc;

use picoflow::SessionId;
use picoflow::store::{Filter, MemoryStore, Page, SessionRecord, SessionSummary, Store, StoreError};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The save fails, and nothing is written.
    Refused,
    /// The save is written, and its acknowledgement is lost.
    Unacknowledged,
}

type OnSave = dyn Fn(&SessionRecord) -> Option<Fault> + Send + Sync;

/// A memory store that shows each save to the test, which may fail it.
#[derive(Clone)]
pub struct SpyStore(MemoryStore, Arc<OnSave>);

impl SpyStore {
    pub fn new(on_save: impl Fn(&SessionRecord) -> Option<Fault> + Send + Sync + 'static) -> Self {
        Self(MemoryStore::new(), Arc::new(on_save))
    }
}

impl Store for SpyStore {
    async fn load(&self, id: SessionId) -> Result<Option<String>, StoreError> {
        self.0.load(id).await
    }

    async fn save(&self, record: SessionRecord) -> Result<(), StoreError> {
        let fault = self.1(&record);
        if fault != Some(Fault::Refused) {
            self.0.save(record).await?;
        }
        fault.map_or(Ok(()), |_| Err(StoreError::backend("the disk is on fire")))
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>, StoreError> {
        self.0.find_origin(origin).await
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>, StoreError> {
        self.0.list(filter, page).await
    }

    async fn delete(&self, id: SessionId) -> Result<bool, StoreError> {
        self.0.delete(id).await
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        self.0.purge(filter).await
    }
}
