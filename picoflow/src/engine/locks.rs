//! Queues the turns of one session within this process.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::data::SessionId;
use crate::error::{Error, ErrorCode};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Key {
    Session(SessionId),
    /// A first turn with a request id, whose session is not known yet.
    Origin(String),
}

/// A key has an entry only while a turn holds it or waits for it.
#[derive(Default)]
pub(super) struct Locks(parking_lot::Mutex<BTreeMap<Key, Queue>>);

#[derive(Default)]
struct Queue {
    turns: usize,
    lock: Arc<Mutex<()>>,
}

pub(super) struct Place<'a> {
    locks: &'a Locks,
    key: Key,
    held: Option<OwnedMutexGuard<()>>,
}

impl Locks {
    pub async fn acquire(&self, key: Key, most_waiting: usize) -> Result<Place<'_>, Error> {
        let lock = {
            let mut queues = self.0.lock();
            let queue = queues.entry(key.clone()).or_default();
            if queue.turns > most_waiting {
                let message = format!(
                    "The session has more turns waiting than Limits::queued_turns, which is {most_waiting}"
                );
                return Err(Error::new(ErrorCode::SessionBusy, message));
            }
            queue.turns += 1;
            Arc::clone(&queue.lock)
        };
        // Made before the wait, so that a dropped future also gives up its place.
        let mut place = Place {
            locks: self,
            key,
            held: None,
        };
        place.held = Some(lock.lock_owned().await);
        Ok(place)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.held = None;
        let mut queues = self.locks.0.lock();
        match queues.get_mut(&self.key) {
            Some(queue) if queue.turns > 1 => queue.turns -= 1,
            _ => drop(queues.remove(&self.key)),
        }
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn no_entry_outlives_its_turns() {
        let locks = Locks::default();
        let key = Key::Session(SessionId::random());
        let running = locks.acquire(key.clone(), 1).await.unwrap();
        let mut waiting = Box::pin(locks.acquire(key.clone(), 1));
        assert!((&mut waiting).now_or_never().is_none());
        assert_eq!(
            locks.acquire(key.clone(), 1).await.err().unwrap().code(),
            ErrorCode::SessionBusy
        );

        drop(waiting);
        assert_eq!(locks.0.lock()[&key].turns, 1);
        drop(running);
        assert!(locks.0.lock().is_empty());
    }
}
