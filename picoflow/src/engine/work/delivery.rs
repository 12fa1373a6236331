//! Delivers replies. A save reserves one, and the delivery function then runs with no lease.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use crate::data::{Reply, Timestamp, WorkId};
use crate::document::{Jobs, Outgoing};
use crate::engine::{Core, Session};
use crate::error::{Error, ErrorCode, Result};
use crate::session::{HeldLease, OpenSession, Saved};

/// A reply that the application is to pass on to the user.
///
/// A call of the delivery function has `Limits::delivery_timeout`, and the session's turns and timers go on meanwhile.
/// A parked reply holds back that session's later ones. A session that has ended still empties its outbox.
#[derive(Clone, Debug)]
pub struct Delivery {
    id: WorkId,
    at: Timestamp,
    reply: Reply,
    flow: String,
    key: Option<String>,
    via: Option<String>,
    tenant: Option<String>,
    owner: Option<String>,
    customer: Option<String>,
}

impl Delivery {
    pub(in crate::engine) fn new(outgoing: &Outgoing, session: Jobs<'_>) -> Self {
        let document = session.document;
        Self {
            id: outgoing.id,
            at: outgoing.at,
            reply: Reply::new(document.id, outgoing.reply.clone()),
            flow: session.flow.name.clone(),
            key: document.key().map(Into::into),
            via: document.via.clone(),
            tenant: document.tenant.clone(),
            customer: document.customer_or_owner().map(Into::into),
            owner: document.owner.clone(),
        }
    }

    /// The same for every try at this reply. Hand it to the outside service, so that it sends one copy.
    pub fn id(&self) -> WorkId {
        self.id
    }

    /// When the reply was made.
    pub fn at(&self) -> SystemTime {
        self.at.into()
    }

    /// The reply, which also names the session.
    pub fn reply(&self) -> &Reply {
        &self.reply
    }

    /// The flow's id.
    pub fn flow(&self) -> &str {
        &self.flow
    }

    /// The session's [key](crate::Turn::key). One that came over HTTP is not given, since a client
    /// could name someone else's address in it.
    pub fn key(&self) -> Option<&str> {
        self.key.as_deref()
    }

    /// The [way](crate::Turn::via) that the user last wrote by.
    pub fn via(&self) -> Option<&str> {
        self.via.as_deref()
    }

    /// The session's [owner](crate::Turn::owner).
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// The session's [tenant](crate::Turn::tenant).
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// The session's [customer](crate::Cx::customer).
    pub fn customer(&self) -> Option<&str> {
        self.customer.as_deref()
    }
}

/// A delivery that no other worker will make for now.
pub(super) struct Reserved {
    delivery: Delivery,
    /// As the save that reserved it left the session.
    saved: Option<Saved>,
}

impl Reserved {
    /// What the session's last save has reserved. With nothing, the session goes to the cache.
    pub fn or_cache(core: &Core, session: OpenSession, has_failed: bool) -> Option<Self> {
        let delivery = session.ledger().reserved().and_then(|id| {
            session.jobs(|jobs| {
                let reply = jobs.document.outbox.iter().find(|reply| reply.id == id)?;
                Some(Delivery::new(reply, jobs))
            })
        });
        // After a failure, what was saved may be less than what is here.
        let saved = session.into_saved().filter(|_| !has_failed);
        let Some(delivery) = delivery else {
            saved.into_iter().for_each(|saved| core.slots.cache(saved));
            return None;
        };
        Some(Self { delivery, saved })
    }
}

impl Core {
    /// Long enough to deliver a reply, and to record that.
    pub(super) fn time_to_deliver(&self) -> Duration {
        let limits = &self.runtime.limits;
        limits.delivery_timeout.saturating_add(limits.lease)
    }

    /// Saves how a delivery went, and reserves the next.
    async fn record_delivery(
        &self,
        saved: Saved,
        lease: Option<HeldLease>,
        id: WorkId,
        outcome: &Result<(), Error>,
    ) -> Result<Option<Reserved>, Error> {
        let mut ledger = self.ledger_beside_turns(saved, lease)?;
        ledger.reserves_delivery_for = (!self.turns.is_closed()).then(|| self.time_to_deliver());
        let mut session = OpenSession::new(ledger);
        // If it is gone, another worker has taken over, and the reservation is that one's.
        if session.jobs(|jobs| jobs.get(id).is_some()) {
            session.ledger().end_sending();
        }
        match outcome {
            Ok(()) => {
                session.ledger().note_delivered(id);
                session.save_edit().await?;
            }
            Err(error) if is_final(error) => session.cancel_reply(id, error).await?,
            Err(error) => session.fail_job(id, error).await?,
        }
        Ok(Reserved::or_cache(self, session, outcome.is_err()))
    }
}

/// Whether no retry will mend it.
fn is_final(error: &Error) -> bool {
    error.code() == ErrorCode::Refused
}

/// The application's delivery function.
#[derive(Clone)]
pub(crate) struct Deliverer(Arc<dyn Fn(Delivery) -> BoxFuture<'static, Result<()>> + Send + Sync>);

impl Deliverer {
    pub fn new<Sending>(deliver: impl Fn(Delivery) -> Sending + Send + Sync + 'static) -> Self
    where
        Sending: Future<Output = Result<()>> + Send + 'static,
    {
        Self(Arc::new(move |delivery| deliver(delivery).boxed()))
    }

    /// Delivers the reserved reply, and then those behind it.
    pub(super) async fn deliver_all(&self, core: &Core, first: Reserved) -> Result<(), Error> {
        let mut next = Some(first);
        while let Some(Reserved { delivery, saved }) = next {
            let (id, session) = (delivery.id, delivery.reply.session());
            let outcome = self
                .deliver(delivery, core.runtime.limits.delivery_timeout)
                .await;
            let record = |saved, lease| core.record_delivery(saved, lease, id, &outcome);
            // Unless a turn has had the session meanwhile, this needs no lease.
            let recorded = match saved {
                Some(saved) => Some(record(saved, None).await),
                None => None,
            };
            next = match recorded {
                Some(Ok(next)) => next,
                _ => {
                    core.with_lease(session, |leased, lease| record(leased.saved, Some(lease)))
                        .await?
                }
            };
            if !outcome.as_ref().is_err_and(is_final) {
                outcome?;
            }
        }
        Ok(())
    }

    async fn deliver(&self, delivery: Delivery, timeout: Duration) -> Result<(), Error> {
        const WHAT: &str = "The delivery function";
        let sending = AssertUnwindSafe(async { self.0(delivery).await }).catch_unwind();
        match tokio::time::timeout(timeout, sending).await {
            Ok(Ok(sent)) => sent.map_err(|error| error.into_error(ErrorCode::DeliveryFailed, WHAT)),
            Ok(Err(panic)) => Err(Error::panicked(WHAT, &*panic)),
            Err(_) => {
                let message =
                    format!("{WHAT} went past Limits::delivery_timeout, which is {timeout:?}");
                Err(Error::new(ErrorCode::DeliveryFailed, message))
            }
        }
    }
}

impl Session {
    /// The replies that have not been delivered, oldest first.
    pub fn outbox(&self) -> Vec<Delivery> {
        let outbox = self.document().outbox.iter();
        outbox
            .map(|reply| Delivery::new(reply, self.jobs()))
            .collect()
    }
}
