//! Keeps a key's [enqueued](crate::Engine::enqueue) turns in order within this process.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use futures_util::future::join;
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};

/// By their key's origin, for as long as one of its turns runs.
pub(super) type Lines = HashMap<String, Line>;

#[derive(Default)]
pub(super) struct Line {
    /// The ids of the records whose turns are running.
    pub running: HashSet<String>,
    /// The turn at the front holds the lock.
    is_stopped: Arc<Mutex<bool>>,
    /// It ends once the newest turn has asked for the key's lock.
    newest: Option<oneshot::Receiver<()>>,
}

impl Line {
    pub fn place(&self, record: String) -> Place {
        Place {
            record,
            is_stopped: Arc::clone(&self.is_stopped),
            front: None.into(),
        }
    }

    /// Tasks may begin in any order, so each waits for the first poll of the one before.
    pub fn in_order<Turn: Future>(&mut self, turn: Turn) -> impl Future<Output = ()> + use<Turn> {
        let (has_begun, receiver) = oneshot::channel();
        let before = self.newest.replace(receiver);
        async move {
            if let Some(before) = before {
                let _ = before.await;
            }
            join(turn, async { drop(has_begun) }).await;
        }
    }
}

/// One turn's place in a line.
#[derive(Debug)]
pub(super) struct Place {
    /// The id of the turn's record.
    pub record: String,
    is_stopped: Arc<Mutex<bool>>,
    front: parking_lot::Mutex<Option<OwnedMutexGuard<bool>>>,
}

impl Place {
    /// Waits until the turn before has its reply or its apology. Call it with the key's lock, which gives the order.
    pub async fn come_to_front(&self) {
        let front = Arc::clone(&self.is_stopped).lock_owned().await;
        *self.front.lock() = Some(front);
    }

    /// Whether it has come to the front, and found that an earlier turn must be tried again.
    pub fn is_held_back(&self) -> bool {
        self.front.lock().as_deref() == Some(&true)
    }

    pub fn leave(&self, must_try_again: bool) {
        if let Some(mut is_stopped) = self.front.lock().take() {
            *is_stopped = must_try_again;
        }
    }
}
