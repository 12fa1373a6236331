use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Filter, Page, SessionRecord, SessionSummary, Store, StoreError};
use crate::data::SessionId;

/// Sessions in this process's memory, as JSON like any other store's. Clones share them.
///
/// It is the engine's default. Nothing in it expires: use [`Store::purge`].
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Tables>>);

#[derive(Default)]
struct Tables {
    sessions: HashMap<SessionId, SessionRecord>,
    origins: HashMap<String, SessionId>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Tables {
    fn insert(&mut self, record: SessionRecord) -> Result<(), StoreError> {
        let id = record.summary.id();
        if self.sessions.contains_key(&id) || record.origin().is_some_and(|origin| self.origins.contains_key(origin)) {
            return Err(StoreError::Conflict);
        }
        self.origins.extend(record.origin.clone().map(|origin| (origin, id)));
        self.sessions.insert(id, record);
        Ok(())
    }

    fn replace(&mut self, mut record: SessionRecord) -> Result<(), StoreError> {
        match self.sessions.get_mut(&record.summary.id()) {
            Some(stored) if stored.revision() + 1 == record.revision() => {
                record.origin = stored.origin.take();
                *stored = record;
                Ok(())
            }
            _ => Err(StoreError::Conflict),
        }
    }

    fn remove(&mut self, id: SessionId) -> bool {
        let Some(record) = self.sessions.remove(&id) else { return false };
        if let Some(origin) = record.origin() {
            self.origins.remove(origin);
        }
        true
    }

    fn matching(&self, filter: &Filter) -> impl Iterator<Item = &SessionSummary> {
        self.sessions.values().map(SessionRecord::summary).filter(|summary| filter.matches(summary))
    }
}

impl Store for MemoryStore {
    async fn load(&self, id: SessionId) -> Result<Option<String>, StoreError> {
        Ok(self.0.lock().sessions.get(&id).map(|record| record.document.clone()))
    }

    async fn save(&self, record: SessionRecord) -> Result<(), StoreError> {
        match record.revision() {
            1 => self.0.lock().insert(record),
            _ => self.0.lock().replace(record),
        }
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>, StoreError> {
        Ok(self.0.lock().origins.get(origin).copied())
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>, StoreError> {
        let key = |summary: &SessionSummary| (summary.updated_at, summary.id());
        let tables = self.0.lock();
        let mut found: Vec<_> =
            tables.matching(filter).filter(|summary| page.after.is_none_or(|bound| key(summary) < bound)).collect();
        found.sort_unstable_by_key(|summary| Reverse(key(summary)));
        Ok(found.into_iter().take(page.size() as usize).cloned().collect())
    }

    async fn delete(&self, id: SessionId) -> Result<bool, StoreError> {
        Ok(self.0.lock().remove(id))
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        let mut tables = self.0.lock();
        let ids: Vec<_> = tables.matching(filter).map(SessionSummary::id).collect();
        Ok(ids.into_iter().map(|id| u64::from(tables.remove(id))).sum())
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore").field("sessions", &self.0.lock().sessions.len()).finish()
    }
}
