//! Queues the turns of one session across replicas, on a store that has leases.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use super::Core;
use crate::data::SessionId;
use crate::error::{Error, ErrorCode};
use crate::store::{Lease, Leases, Store};

const FIRST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// Makes one engine's leases, each newer than the last.
pub(super) struct Holder {
    id: u64,
    turns: AtomicU64,
}

impl Default for Holder {
    fn default() -> Self {
        // A program may seed its other random numbers alike on every replica.
        Self {
            id: Uuid::new_v4().as_u64_pair().1,
            turns: AtomicU64::new(1),
        }
    }
}

/// A turn's hold on its session. On a store without leases it does nothing.
pub(super) struct Hold<'a> {
    core: &'a Core,
    session: SessionId,
    /// `None` once there is nothing to give up.
    lease: Option<Lease>,
}

impl<'a> Hold<'a> {
    /// Make it under the session's lock, since a newer lease of one holder ends the older. A new
    /// session's first save takes it.
    pub fn new(core: &'a Core, session: SessionId) -> Self {
        let Holder { id, turns } = &core.holder;
        let lease = |_| Lease::new(*id, turns.fetch_add(1, Relaxed), core.runtime.limits.lease);
        Self {
            core,
            session,
            lease: core.runtime.store.leases().map(lease),
        }
    }

    pub async fn taken(core: &'a Core, session: SessionId) -> Result<Self, Error> {
        let hold = Self::new(core, session);
        hold.take().await.map(|()| hold)
    }

    pub fn lease(&self) -> Option<Lease> {
        self.lease
    }

    fn parts(&self) -> Option<(&'a dyn Leases, Lease)> {
        self.core.runtime.store.leases().zip(self.lease)
    }

    /// Waits until no other replica holds the session.
    pub async fn take(&self) -> Result<(), Error> {
        let Some((leases, lease)) = self.parts() else {
            return Ok(());
        };
        let patience = self.core.runtime.limits.lease_wait;
        let mut waiting_since = None;
        let mut pause = FIRST_PAUSE;
        while !leases.take(self.session, lease).await? {
            if waiting_since.get_or_insert_with(Instant::now).elapsed() >= patience {
                let message = format!(
                    "Another replica held the session past Limits::lease_wait, which is {patience:?}"
                );
                return Err(Error::new(ErrorCode::SessionBusy, message));
            }
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        Ok(())
    }

    /// Renews the lease while `work` runs. Both stop together, so a turn that nobody polls loses it.
    pub async fn during<T>(&self, work: impl Future<Output = T> + Unpin) -> T {
        match select(work, pin!(self.renew())).await {
            Either::Left((output, _)) => output,
        }
    }

    async fn renew(&self) -> Infallible {
        let Some((leases, lease)) = self.parts() else {
            return std::future::pending().await;
        };
        loop {
            sleep(lease.time() / 3).await;
            // A lease that is lost fails the next save, and after an error the next try may be in time.
            let _ = leases.renew(self.session, lease).await;
        }
    }

    /// For a turn whose last save gave the lease up.
    pub fn forget(&mut self) {
        self.lease = None;
    }

    pub async fn give_up(mut self) {
        if let Some((leases, lease)) = self.parts() {
            // If this fails, the lease runs out by itself.
            let _ = leases.renew(self.session, lease.given_up()).await;
            self.forget();
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let Some(lease) = self.lease else { return };
        let Ok(runtime) = Handle::try_current() else {
            return;
        };
        let store = self.core.runtime.store.clone();
        let session = self.session;
        let in_flight = self.core.turns.token();
        runtime.spawn(async move {
            let _in_flight = in_flight;
            store.leases()?.renew(session, lease.given_up()).await.ok()
        });
    }
}
