//! Counts the work that a shutdown waits for.

use tokio::sync::watch;

/// The value is whether the engine is closed, and each receiver is a piece of work.
#[derive(Default)]
pub(super) struct InFlight(watch::Sender<bool>);

/// The work counts until this is dropped.
#[must_use]
pub(super) struct Token {
    _receiver: watch::Receiver<bool>,
}

impl InFlight {
    /// Take it before asking [`is_closed`](Self::is_closed), or a shutdown can miss the work.
    pub fn token(&self) -> Token {
        let _receiver = self.0.subscribe();
        Token { _receiver }
    }

    pub fn is_closed(&self) -> bool {
        *self.0.borrow()
    }

    pub fn close(&self) {
        self.0.send_replace(true);
    }

    /// Waits until no token is left.
    pub async fn wait(&self) {
        self.0.closed().await;
    }
}
