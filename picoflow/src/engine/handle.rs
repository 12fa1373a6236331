//! The engine itself. Each of its tasks adds its methods in its own file.

use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use super::Core;
use super::reach::Reach;
use crate::data::SessionId;
use crate::error::{Error, ErrorCode};
use crate::flow::plan::{Diagram, Plan};
use crate::store::{AnyStore, Filter, Store, Tenants};

/// Runs turns of its flows. Build one for the process: clones share it.
///
/// ```
#[doc = include_str!("../doc_engine.txt")]
/// let first = engine.run(Turn::new("Booking").message("Hello")).await?;
/// let second = engine.run(Turn::new("Booking").session(first.session()).message("Ada")).await?;
/// assert_eq!(second.text(), "Thank you, Ada.");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Engine(pub(super) Arc<Core>, pub(super) Reach);

impl Engine {
    /// The store, to list, delete and purge sessions through [`Store`].
    pub fn store(&self) -> &AnyStore {
        &self.0.runtime.store
    }

    /// The time that timers go by.
    pub fn now(&self) -> SystemTime {
        self.0.runtime.now().into()
    }

    /// The ids of the flows, in alphabetical order.
    pub fn flows(&self) -> impl Iterator<Item = &'static str> {
        self.0
            .flows
            .iter()
            .filter(|(name, plan)| **name == plan.id() && self.1.has_flow(name))
            .map(|(name, _)| *name)
    }

    /// The diagram of a flow.
    pub fn diagram(&self, flow: &str) -> Result<Diagram, Error> {
        Ok(self.0.plan(flow)?.diagram())
    }

    /// Refuses new turns, stops the [worker](Self::worker), and waits until what has begun is done.
    pub async fn shutdown(&self) {
        self.0.turns.close();
        self.0.runtime.alarm.notify_waiters();
        self.0.turns.wait().await;
    }

    /// Succeeds while the engine takes turns, and its store takes saves.
    pub async fn check_health(&self) -> Result<(), Error> {
        self.0.check_open()?;
        self.0.check_keys().await?;
        Ok(self.store().check_health().await?)
    }

    /// Puts all that is stored under the newest of its [keys](crate::EngineBuilder::encrypt), so that the older ones
    /// can be thrown away. It works in batches while the engine serves, and is safe to run again after a kill.
    #[cfg(feature = "encryption")]
    pub async fn reencrypt(&self) -> Result<(), Error> {
        let lacking = || Error::config("The engine has no keys. Add .encrypt(keys)");
        let encrypted = self.0.encrypted.as_ref().ok_or_else(lacking)?;
        Ok(encrypted.rotate().await?)
    }

    pub(crate) fn service<T: Send + Sync + 'static>(&self) -> Option<&T> {
        self.0.runtime.services.get().map(|service| &**service)
    }

    pub(crate) fn plan(&self, flow: &str) -> Result<&Arc<Plan>, Error> {
        match self.1.has_flow(flow) {
            true => self.0.plan(flow),
            false => Err(Error::new(
                ErrorCode::FlowNotFound,
                format!("Flow '{flow:.64}' is not served here"),
            )),
        }
    }

    /// A handle that reaches only these tenants.
    pub(crate) fn within(&self, tenants: Tenants) -> Self {
        let flows = self.1.flows.clone();
        Self(Arc::clone(&self.0), Reach { tenants, flows })
    }

    pub(crate) fn tenants(&self) -> &Tenants {
        &self.1.tenants
    }

    /// From its first call on, it reaches only the flows that this was called for.
    #[cfg(feature = "server")]
    pub(crate) fn add_reached_flow(&mut self, flow: &crate::flow::tables::FlowInfo) {
        let earlier = self.1.flows.as_deref().unwrap_or_default();
        self.1.flows = Some([earlier, &[flow.id], flow.aliases].concat().into());
    }

    /// Every session that it reaches.
    pub(crate) fn filter(&self) -> Filter {
        let mut filter = Filter::all();
        filter.tenants = self.tenants().clone();
        filter
    }

    /// Its next turn reads it from the store, as after a restart.
    pub(crate) fn forget(&self, session: SessionId) {
        self.0.slots.take_cached(session);
    }

    #[cfg(feature = "server")]
    pub(crate) fn is_shutting_down(&self) -> bool {
        self.0.turns.is_closed()
    }

    #[cfg(feature = "server")]
    pub(crate) fn message_bytes(&self) -> usize {
        self.0.runtime.limits.message_bytes
    }

    #[cfg(feature = "server")]
    pub(crate) fn journal_level(&self) -> Option<crate::journaling::Level> {
        self.0.runtime.journal
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine")
            .field("flows", &self.flows().collect::<Vec<_>>())
            .finish_non_exhaustive()
    }
}
