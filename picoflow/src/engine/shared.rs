//! What the clones of an engine share.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use tokio::sync::watch;

use super::in_flight::{InFlight, Token};
use super::line::Lines;
use super::polling::Polls;
use super::slots::{Key, Locked, Slots};
use crate::data::Timestamp;
use crate::document::Document;
use crate::error::{Error, ErrorCode};
use crate::flow::plan::Plan;
use crate::session::Runtime;
use crate::store::{CustomerQuery, CustomerRecord, KEYRING, Lease, Store};

pub(super) struct Core {
    /// By id, and by each alias.
    pub flows: BTreeMap<&'static str, Arc<Plan>>,
    pub runtime: Arc<Runtime>,
    pub slots: Slots,
    /// What the store knows this engine's leases by.
    pub holder: u64,
    pub next_lease: AtomicU64,
    pub turns: InFlight,
    pub polls: Polls,
    /// The enqueued turns that this process is running.
    pub queued: watch::Sender<Lines>,
    /// The same store as the runtime's.
    #[cfg(feature = "encryption")]
    pub encrypted: Option<crate::store::encryption::Encrypted>,
    /// It has the keys, or its store needs none.
    pub has_checked_keys: AtomicBool,
}

impl Core {
    pub fn check_open(&self) -> Result<(), Error> {
        if self.turns.is_closed() {
            return Err(Error::new(
                ErrorCode::ShuttingDown,
                "The engine is shutting down",
            ));
        }
        Ok(())
    }

    /// Counts new work for a shutdown to wait for, unless that has begun.
    pub fn begin_work(&self) -> Result<Token, Error> {
        let in_flight = self.turns.token();
        self.check_open()?;
        Ok(in_flight)
    }

    /// With no keys it would find none of an encrypted store's sessions, and start plain ones beside them.
    pub async fn check_keys(&self) -> Result<(), Error> {
        if !self.has_checked_keys.load(Relaxed) {
            let keyring = CustomerQuery::Id(KEYRING.into());
            let keyrings = Box::pin(self.runtime.store.customers(&keyring)).await?;
            if !keyrings.is_empty() {
                return Err(Document::needs_keys());
            }
            self.has_checked_keys.store(true, Relaxed);
        }
        Ok(())
    }

    pub fn join(&self, key: Key) -> Result<Locked<'_>, Error> {
        self.slots.join(key, self.runtime.limits.queued_turns)
    }

    pub fn plan(&self, flow: &str) -> Result<&Arc<Plan>, Error> {
        self.flows.get(flow).ok_or_else(|| {
            let known = self.flow_names().join(", ");
            let message = format!("There is no flow '{flow:.64}'. The flows are: {known}");
            Error::new(ErrorCode::FlowNotFound, message)
        })
    }

    /// Each is newer than the last.
    pub fn new_lease(&self) -> Lease {
        let number = self.next_lease.fetch_add(1, Relaxed);
        Lease::new(self.holder, number, self.runtime.limits.lease)
    }

    /// The earliest follow-ups of these flows, or enqueued turns, that are due.
    pub async fn due_records(
        &self,
        flows: Vec<&'static str>,
        by: Timestamp,
        limit: u32,
    ) -> Result<Vec<CustomerRecord>, Error> {
        let by = by.into();
        let query = CustomerQuery::Due { flows, by, limit };
        Ok(self.runtime.store.customers(&query).await?)
    }

    /// With their aliases, which a session keeps until its next turn.
    pub fn flow_names(&self) -> Vec<&'static str> {
        self.flows.keys().copied().collect()
    }
}

/// Whether it would fail the work of any other session too.
pub(super) fn is_outage(error: &Error) -> bool {
    matches!(
        error.code(),
        ErrorCode::StoreFailed | ErrorCode::ShuttingDown
    )
}
