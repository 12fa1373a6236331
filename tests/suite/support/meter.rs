use std::sync::Arc;

use parking_lot::Mutex;
use picoflow::store::backend::{RowChange, SessionRecord};
use picoflow::store::{MemoryStore, Store, StoreError};
use picoflow_tests::tap::{Tap, Tapped};

/// A memory store that counts its calls, and the bytes which pass through it.
pub type Meter = Tapped<Counter>;

#[derive(Clone, Default)]
pub struct Counter(Arc<Mutex<Traffic>>);

#[derive(Default)]
pub struct Traffic {
    pub calls: usize,
    pub written: usize,
    pub read: usize,
}

impl Counter {
    pub fn take(&self) -> Traffic {
        std::mem::take(&mut self.0.lock())
    }
}

impl Tap for Counter {
    async fn around<T: Send>(
        &self,
        call: impl Future<Output = Result<T, StoreError>> + Send,
    ) -> Result<T, StoreError> {
        self.0.lock().calls += 1;
        call.await
    }

    async fn commit(&self, store: &MemoryStore, record: SessionRecord) -> Result<(), StoreError> {
        let bodies = record.rows().iter().filter_map(RowChange::body);
        self.0.lock().written += record.document().len() + bodies.map(<[u8]>::len).sum::<usize>();
        self.around(store.commit(record)).await
    }

    fn read(&self, bytes: usize) {
        self.0.lock().read += bytes;
    }
}
