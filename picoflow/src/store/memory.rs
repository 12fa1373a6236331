use std::cmp::Reverse;
use std::collections::HashMap;
use std::fmt;
use std::future::ready;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::{
    Filter, Lease, Leases, Page, Pending, SessionRecord, SessionSummary, Store, StoreError,
};
use crate::data::SessionId;

/// Sessions in this process's memory, as JSON like any other store's. Clones share them.
///
/// It is the engine's default. Nothing in it expires: use [`Store::purge`]. Its leases go by
/// tokio's clock, which a test can pause.
#[derive(Clone, Default)]
pub struct MemoryStore(Arc<Mutex<Tables>>);

#[derive(Default)]
struct Tables {
    sessions: HashMap<SessionId, Row>,
    origins: HashMap<String, SessionId>,
}

struct Row {
    record: SessionRecord,
    held: Option<Held>,
}

/// A session's last lease.
struct Held {
    lease: Lease,
    /// `None` once it is given up.
    since: Option<Instant>,
}

impl Held {
    fn new(lease: Lease) -> Self {
        let since = (!lease.time().is_zero()).then(Instant::now);
        Self { lease, since }
    }

    fn is_valid_for(&self, lease: Lease) -> bool {
        self.since.is_some()
            && self.lease.holder() == lease.holder()
            && self.lease.number() == lease.number()
    }

    fn yields_to(&self, lease: Lease) -> bool {
        if self.lease.holder() == lease.holder() {
            return self.lease.number() < lease.number() || self.is_valid_for(lease);
        }
        self.since
            .is_none_or(|since| since.elapsed() >= self.lease.time())
    }
}

impl Row {
    fn renew(&mut self, lease: Lease) -> bool {
        let is_valid = self
            .held
            .as_ref()
            .is_some_and(|held| held.is_valid_for(lease));
        if is_valid {
            self.held = Some(Held::new(lease));
        }
        is_valid
    }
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
        if self.sessions.contains_key(&id)
            || record
                .origin()
                .is_some_and(|origin| self.origins.contains_key(origin))
        {
            return Err(StoreError::Conflict);
        }
        self.origins
            .extend(record.origin.clone().map(|origin| (origin, id)));
        let held = record.lease().map(Held::new);
        self.sessions.insert(id, Row { record, held });
        Ok(())
    }

    fn replace(&mut self, mut record: SessionRecord) -> Result<(), StoreError> {
        let row = self
            .sessions
            .get_mut(&record.summary.id())
            .ok_or(StoreError::Conflict)?;
        let follows = row.record.revision() + 1 == record.revision();
        if !follows || record.lease().is_some_and(|lease| !row.renew(lease)) {
            return Err(StoreError::Conflict);
        }
        record.origin = row.record.origin.take();
        row.record = record;
        Ok(())
    }

    fn take(&mut self, id: SessionId, lease: Lease) -> bool {
        let Some(row) = self.sessions.get_mut(&id) else {
            return true;
        };
        let is_free = row.held.as_ref().is_none_or(|held| held.yields_to(lease));
        if is_free {
            row.held = Some(Held::new(lease));
        }
        is_free
    }

    fn remove(&mut self, id: SessionId) -> bool {
        let Some(Row { record, .. }) = self.sessions.remove(&id) else {
            return false;
        };
        if let Some(origin) = record.origin() {
            self.origins.remove(origin);
        }
        true
    }

    fn matching(&self, filter: &Filter) -> impl Iterator<Item = &SessionSummary> {
        self.sessions
            .values()
            .map(|row| row.record.summary())
            .filter(|summary| filter.matches(summary))
    }
}

impl Store for MemoryStore {
    async fn load(&self, id: SessionId) -> Result<Option<String>, StoreError> {
        Ok(self
            .0
            .lock()
            .sessions
            .get(&id)
            .map(|row| row.record.document.clone()))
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
        let mut found: Vec<_> = tables
            .matching(filter)
            .filter(|summary| page.after.is_none_or(|bound| key(summary) < bound))
            .collect();
        found.sort_unstable_by_key(|summary| Reverse(key(summary)));
        Ok(found
            .into_iter()
            .take(page.size() as usize)
            .cloned()
            .collect())
    }

    async fn delete(&self, id: SessionId) -> Result<bool, StoreError> {
        Ok(self.0.lock().remove(id))
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        let mut tables = self.0.lock();
        let ids: Vec<_> = tables.matching(filter).map(SessionSummary::id).collect();
        Ok(ids.into_iter().map(|id| u64::from(tables.remove(id))).sum())
    }

    fn leases(&self) -> Option<&dyn Leases> {
        Some(self)
    }
}

impl Leases for MemoryStore {
    fn take(&self, session: SessionId, lease: Lease) -> Pending<'_, bool> {
        Box::pin(ready(Ok(self.0.lock().take(session, lease))))
    }

    fn renew(&self, session: SessionId, lease: Lease) -> Pending<'_, ()> {
        if let Some(row) = self.0.lock().sessions.get_mut(&session) {
            row.renew(lease);
        }
        Box::pin(ready(Ok(())))
    }
}

impl fmt::Debug for MemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryStore")
            .field("sessions", &self.0.lock().sessions.len())
            .finish()
    }
}
