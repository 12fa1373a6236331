use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use picoflow::SessionId;
use picoflow::store::*;

#[derive(Default)]
pub struct Traffic {
    pub written: usize,
    pub read: usize,
}

/// A memory store that counts the bytes which pass through its shelves.
#[derive(Clone, Default)]
pub struct Meter {
    inner: MemoryStore,
    traffic: Arc<Mutex<Traffic>>,
}

impl Meter {
    pub fn take(&self) -> Traffic {
        std::mem::take(&mut self.traffic.lock())
    }
}

impl Store for Meter {
    async fn load(&self, id: SessionId) -> Result<Option<String>, StoreError> {
        load_whole(self, id).await
    }

    async fn save(&self, record: SessionRecord) -> Result<(), StoreError> {
        self.inner.save(record).await
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>, StoreError> {
        self.inner.find_origin(origin).await
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>, StoreError> {
        self.inner.list(filter, page).await
    }

    async fn delete(&self, id: SessionId) -> Result<bool, StoreError> {
        self.inner.delete(id).await
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        self.inner.purge(filter).await
    }

    fn shelves(&self) -> Option<&dyn Shelves> {
        Some(self)
    }
}

impl Shelves for Meter {
    fn head(&self, session: SessionId, known: Option<Stamp>) -> Pending<'_, Option<Head>> {
        Box::pin(async move {
            let head = self.inner.head(session, known).await?;
            if let Some(Head::Document(json)) = &head {
                self.traffic.lock().read += json.len();
            }
            Ok(head)
        })
    }

    fn rows(
        &self,
        session: SessionId,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> Pending<'_, Rows> {
        Box::pin(async move {
            let rows = self.inner.rows(session, shelf, keys, limit).await?;
            self.traffic.lock().read += rows.values().map(|body| body.len()).sum::<usize>();
            Ok(rows)
        })
    }

    fn commit(&self, record: SessionRecord, changes: Vec<RowChange>) -> Pending<'_, ()> {
        let in_rows: usize = changes
            .iter()
            .filter_map(RowChange::body)
            .map(<[u8]>::len)
            .sum();
        self.traffic.lock().written += record.document().len() + in_rows;
        self.inner.commit(record, changes)
    }

    fn expire(&self, time: SystemTime) -> Pending<'_, u64> {
        self.inner.expire(time)
    }
}
