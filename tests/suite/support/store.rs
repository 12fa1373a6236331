use std::sync::Arc;
use std::time::Duration;

use picoflow::SessionId;
use picoflow::store::{
    Filter, Leases, MemoryStore, Page, SessionRecord, SessionSummary, Store, StoreError,
};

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
pub struct SpyStore {
    sessions: MemoryStore,
    on_save: Arc<OnSave>,
    delay: Option<Duration>,
    has_leases: bool,
}

impl SpyStore {
    pub fn new(on_save: impl Fn(&SessionRecord) -> Option<Fault> + Send + Sync + 'static) -> Self {
        Self::over(MemoryStore::new(), on_save)
    }

    pub fn over(
        sessions: MemoryStore,
        on_save: impl Fn(&SessionRecord) -> Option<Fault> + Send + Sync + 'static,
    ) -> Self {
        Self {
            sessions,
            on_save: Arc::new(on_save),
            delay: None,
            has_leases: false,
        }
    }

    /// Each save takes this long to reach the database.
    pub fn with_delay(self, delay: Duration) -> Self {
        Self {
            delay: Some(delay),
            ..self
        }
    }

    pub fn with_leases(self) -> Self {
        Self {
            has_leases: true,
            ..self
        }
    }
}

impl Store for SpyStore {
    async fn load(&self, id: SessionId) -> Result<Option<String>, StoreError> {
        self.sessions.load(id).await
    }

    async fn save(&self, record: SessionRecord) -> Result<(), StoreError> {
        if let Some(delay) = self.delay {
            tokio::time::sleep(delay).await;
        }
        let fault = (self.on_save)(&record);
        if fault != Some(Fault::Refused) {
            self.sessions.save(record).await?;
        }
        fault.map_or(Ok(()), |_| Err(StoreError::backend("the disk is on fire")))
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>, StoreError> {
        self.sessions.find_origin(origin).await
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>, StoreError> {
        self.sessions.list(filter, page).await
    }

    async fn delete(&self, id: SessionId) -> Result<bool, StoreError> {
        self.sessions.delete(id).await
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        self.sessions.purge(filter).await
    }

    fn leases(&self) -> Option<&dyn Leases> {
        self.sessions.leases().filter(|_| self.has_leases)
    }
}
