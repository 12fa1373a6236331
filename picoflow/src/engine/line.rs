//! Keeps a key's [enqueued](crate::Engine::enqueue) turns in order within this process.

use std::sync::Arc;

use futures_util::future::join;
use parking_lot::Mutex;
use tokio::sync::{OwnedMutexGuard, oneshot};

use crate::error::Error;

/// Those that are running share one.
#[derive(Debug, Default)]
pub(super) struct Line {
    /// The turn at the front holds it. It has the error that has stopped the line.
    front: Arc<tokio::sync::Mutex<Option<Error>>>,
    /// It ends once the newest task has asked for the key's lock.
    last_task: Mutex<Option<oneshot::Receiver<()>>>,
}

impl Line {
    /// Tasks may begin in any order, so each waits for the first poll of the one before.
    pub fn spawn(&self, turns: impl Future<Output = ()> + Send + 'static) {
        let (has_begun, receiver) = oneshot::channel();
        let before = self.last_task.lock().replace(receiver);
        tokio::spawn(async move {
            if let Some(before) = before {
                let _ = before.await;
            }
            join(turns, async { drop(has_begun) }).await;
        });
    }
}

/// One turn's place in a line.
#[derive(Debug)]
pub(super) struct Place {
    line: Arc<Line>,
    front: Mutex<Option<OwnedMutexGuard<Option<Error>>>>,
}

impl Place {
    pub fn new(line: &Arc<Line>) -> Self {
        let (line, front) = (Arc::clone(line), None.into());
        Self { line, front }
    }

    /// Waits until the turn before has its reply or its apology. Call it with the key's lock, which gives the order.
    pub async fn come_to_front(&self) -> Result<(), Error> {
        let front = Arc::clone(&self.line.front).lock_owned().await;
        if let Some(error) = &*front {
            return Err(error.clone());
        }
        *self.front.lock() = Some(front);
        Ok(())
    }

    /// With an error, the turns behind it fail with that too.
    pub fn leave(&self, error: Option<&Error>) {
        if let Some(mut front) = self.front.lock().take() {
            *front = error.cloned();
        }
    }
}
