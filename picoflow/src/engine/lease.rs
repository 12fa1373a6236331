//! Queues the turns of one session across replicas.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::runtime::Handle;
use tokio::time::{Instant, sleep};

use super::slots::{Key, Locked};
use super::{Core, stored};
use crate::data::SessionId;
use crate::error::{Error, ErrorCode};
use crate::queue::TurnLock;
use crate::session::{HeldLease, Ledger, Saved};
use crate::store::{Acquired, Store};

const FIRST_PAUSE: Duration = Duration::from_millis(4);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// A session, as it was when its lease was taken.
pub(super) struct Leased {
    pub saved: Saved,
    pub origin: Option<String>,
    /// The highest number that had been posted to its inbox.
    pub posted: u64,
}

/// What came of asking for a session's lease.
pub(super) enum Tried {
    Leased(Leased),
    /// By another replica.
    Held,
    Missing,
}

impl Leased {
    pub fn has_inbox(&self) -> bool {
        self.posted > self.saved.document.flow.taken()
    }
}

/// The pauses of one wait for a session.
#[derive(Default)]
pub(super) struct Backoff {
    since: Option<Instant>,
    pause: Duration,
}

impl Backoff {
    pub async fn pause(&mut self, core: &Core) -> Result<(), Error> {
        let limit = core.runtime.limits.lease_wait;
        if self.since.get_or_insert_with(Instant::now).elapsed() >= limit {
            let message = format!(
                "Another replica held the session past Limits::lease_wait, which is {limit:?}"
            );
            return Err(Error::new(ErrorCode::SessionBusy, message));
        }
        self.pause = (self.pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE);
        sleep(self.pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        Ok(())
    }
}

impl Core {
    /// For work that is no request's: waits until no turn of any replica has the session, and locks and leases it.
    /// There is no [`Leased`] if the session is missing.
    pub(super) async fn wait_for(
        &self,
        session: SessionId,
    ) -> Result<(Locked<'_>, LeaseGuard<'_>, Option<Leased>), Error> {
        let mut backoff = Backoff::default();
        loop {
            let place = self.join(Key::Session(session))?.wait().await;
            let mut guard = LeaseGuard::new(self, session, &place.queue);
            match guard.try_acquire().await? {
                Tried::Leased(leased) => return Ok((place, guard, Some(leased))),
                Tried::Missing => return Ok((place, guard, None)),
                // A turn that waited behind this could post no ticket.
                Tried::Held => drop(place),
            }
            backoff.pause(self).await?;
        }
    }
}

/// Gives a lease up when it is dropped.
pub(super) struct LeaseGuard<'a> {
    core: &'a Core,
    pub session: SessionId,
    pub held: HeldLease,
    /// It is unset only once the store is known not to have the lease.
    may_be_held: bool,
}

impl<'a> LeaseGuard<'a> {
    /// Make it under the session's lock, since a newer lease of one holder ends the older. `queue` is where
    /// the session's next turn waits. A new session's first save takes the lease.
    pub fn new(core: &'a Core, session: SessionId, queue: &Arc<TurnLock>) -> Self {
        let lease = core.new_lease();
        let queue = Arc::clone(queue);
        Self {
            core,
            session,
            held: HeldLease { lease, queue },
            may_be_held: true,
        }
    }

    pub async fn try_acquire(&mut self) -> Result<Tried, Error> {
        let (store, slots) = (&self.core.runtime.store, &self.core.slots);
        let cached = slots.take_cached(self.session);
        let known = cached.as_ref().map(Saved::stamp);
        // If it is not cached, its customer is not known yet, and their record is read later.
        let customer = cached
            .as_ref()
            .and_then(|it| self.core.customers_record(&it.document));
        self.may_be_held = true;
        let acquired = store
            .acquire(self.session, self.held.lease, known, customer.clone())
            .await?;
        self.may_be_held = matches!(acquired, Acquired::Session { .. });
        match acquired {
            Acquired::Session {
                head,
                origin,
                posted,
                customer: record,
            } => {
                let Some(mut saved) = stored::from_head(store, self.session, head, cached).await?
                else {
                    return Ok(Tried::Missing);
                };
                if let Some(record) = record
                    && self.core.customers_record(&saved.document) == customer
                {
                    saved.customer = Some(record.into());
                }
                Ok(Tried::Leased(Leased {
                    saved,
                    origin,
                    posted,
                }))
            }
            Acquired::Missing => Ok(Tried::Missing),
            Acquired::Held => {
                cached.into_iter().for_each(|saved| slots.cache(saved));
                Ok(Tried::Held)
            }
        }
    }

    /// Renews the lease while `work` runs. Both stop together, so a turn that nobody polls loses it.
    pub async fn during<T>(&self, work: impl Future<Output = T> + Unpin) -> T {
        match select(work, pin!(self.renew())).await {
            Either::Left((output, _)) => output,
        }
    }

    async fn renew(&self) -> Infallible {
        loop {
            sleep(self.held.lease.time() / 3).await;
            // A lease that is lost fails the next save, and after an error the next try may be in time.
            let store = &self.core.runtime.store;
            let _ = store.renew(self.session, self.held.lease).await;
        }
    }

    /// A lease that the last save kept for a waiting turn is still to be given up, should that turn have gone.
    pub fn note_saves(&mut self, ledger: &Ledger) {
        self.may_be_held &= !ledger.has_given_lease_up();
    }

    /// For work whose last save gave the lease up.
    pub fn forget(&mut self) {
        self.may_be_held = false;
    }

    /// Or passes it on to the turn that waits here.
    pub async fn give_up(mut self) {
        if !self.held.passes_on() {
            self.release().await;
        }
        self.forget();
    }

    /// Lets any replica have the session. The guard can then acquire it again.
    pub async fn release(&mut self) {
        if self.may_be_held {
            let store = &self.core.runtime.store;
            // If this fails, the lease runs out by itself.
            let _ = store.renew(self.session, self.held.lease.given_up()).await;
            self.forget();
        }
        self.held.lease = self.core.new_lease();
    }
}

impl Drop for LeaseGuard<'_> {
    fn drop(&mut self) {
        let Some(Ok(runtime)) = self.may_be_held.then(Handle::try_current) else {
            return;
        };
        let store = self.core.runtime.store.clone();
        let (session, lease) = (self.session, self.held.lease.given_up());
        let in_flight = self.core.turns.token();
        runtime.spawn(async move {
            let _in_flight = in_flight;
            store.renew(session, lease).await
        });
    }
}
