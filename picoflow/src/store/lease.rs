//! What lets the turns of one session queue across replicas.

use std::pin::Pin;
use std::time::Duration;

use super::StoreError;
use crate::data::SessionId;

/// What the methods of a store's capabilities, such as [`Leases`], return.
pub type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, StoreError>> + Send + 'a>>;

/// One turn's right to save its session, for a time.
///
/// Its holder and number together are its token. A holder is one engine, and its numbers rise.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease {
    holder: u64,
    number: u64,
    time: Duration,
}

impl Lease {
    /// A lease that runs out `time` after each use.
    pub fn new(holder: u64, number: u64, time: Duration) -> Self {
        Self {
            holder,
            number,
            time,
        }
    }

    /// The engine that it belongs to.
    pub fn holder(self) -> u64 {
        self.holder
    }

    /// Its place among that engine's leases.
    pub fn number(self) -> u64 {
        self.number
    }

    /// How long it lasts from now, by the database's clock. Zero gives it up.
    pub fn time(self) -> Duration {
        self.time
    }

    /// The same token, with no time.
    #[must_use]
    pub fn given_up(self) -> Self {
        Self {
            time: Duration::ZERO,
            ..self
        }
    }
}

/// A capability that a store offers through [`Store::leases`](super::Store::leases).
///
/// A store keeps each session's last token, and when it runs out. A token is *valid* until it is
/// given up or another is taken, even past its time. A save that
/// [carries a lease](super::SessionRecord::lease) is a conflict unless its token is valid, and
/// renews it in the same atomic step. A session's first save takes the lease that it carries.
///
/// Neither method changes a revision, or needs to be durable.
/// `picoflow_testkit::check_leases` tests an implementation against this contract.
pub trait Leases: Send + Sync {
    /// Makes `lease` the session's, and says whether it did. With no such session, it says `true`.
    ///
    /// Another holder's lease yields once it has run out or been given up. The same holder's yields
    /// to a higher number at once, and to the same number while it is valid.
    fn take(&self, session: SessionId, lease: Lease) -> Pending<'_, bool>;

    /// If its token is valid, makes `lease` last its [time](Lease::time) from now.
    fn renew(&self, session: SessionId, lease: Lease) -> Pending<'_, ()>;
}
