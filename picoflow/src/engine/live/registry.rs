//! The runs of this process, by what a client can name them by.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Run;
use crate::engine::locks::Key;

/// A key has an entry only while a run is listed under it.
#[derive(Default)]
pub(in crate::engine) struct Registry(Mutex<BTreeMap<Key, Vec<Arc<Run>>>>);

impl Registry {
    pub(super) fn add(&self, key: Key, run: &Arc<Run>) {
        self.0.lock().entry(key).or_default().push(Arc::clone(run));
    }

    pub(super) fn remove(&self, key: &Key, run: &Arc<Run>) {
        let mut listed = self.0.lock();
        let Some(runs) = listed.get_mut(key) else {
            return;
        };
        runs.retain(|other| !Arc::ptr_eq(other, run));
        if runs.is_empty() {
            listed.remove(key);
        }
    }

    /// Oldest first.
    pub(super) fn under(&self, key: &Key) -> Vec<Arc<Run>> {
        self.0.lock().get(key).cloned().unwrap_or_default()
    }
}
