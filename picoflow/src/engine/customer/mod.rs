//! All that is stored of one person: to read, to export and to erase.

mod export;

use std::collections::BTreeSet;

use super::Engine;
use crate::data::{SessionId, Usage};
use crate::document::{CustomerDocument, QueuedTurn, StoredStep, Tag};
use crate::error::{Error, ErrorCode};
use crate::flow::tables::{StateType, StepState, downcast};
use crate::session::decode_record;
use crate::store::{CustomerQuery, CustomerRecord, Page, Store, Tenants};

/// Whoever has a customer's id, an owner's name or a key, within one tenant.
///
/// ```
/// # async fn forget(engine: picoflow::Engine) -> Result<(), picoflow::Error> {
/// let customer = engine.customer("p-17");
/// let copy = customer.export().await?;
/// let erased = customer.erase().await?;
/// println!("Sent {} bytes, and erased {} sessions", copy.len(), erased.sessions().len());
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Customer {
    engine: Engine,
    name: Name,
}

/// An export begins with it.
#[derive(Clone, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
enum Name {
    Customer(String),
    Key(String),
}

/// What an [erasure](Customer::erase) removed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Erased {
    sessions: Vec<SessionId>,
    follow_ups: usize,
    had_state: bool,
}

impl Erased {
    /// The sessions, each with its journal, its files and its jobs.
    pub fn sessions(&self) -> &[SessionId] {
        &self.sessions
    }

    /// How many follow-ups will not come.
    pub fn follow_ups(&self) -> usize {
        self.follow_ups
    }

    /// Whether there was a record of the customer's states.
    pub fn had_state(&self) -> bool {
        self.had_state
    }
}

impl Engine {
    /// The customer whom sessions have [identified](crate::Cx::identify) by this id, or have as their
    /// [owner](crate::Turn::owner). For a tenant's, see [`Tenant::customer`](crate::customers::Tenant::customer).
    pub fn customer(&self, id: impl Into<String>) -> Customer {
        self.named(Name::Customer(id.into()))
    }

    /// Whoever has written from this [key](crate::Turn::key), in any flow and under any owner. It reaches the key's
    /// sessions and follow-ups, and no customer's states. A key that an HTTP client chose is not kept, and so finds none.
    ///
    /// Nor does a key find a fork that release 0.1 made.
    pub fn customer_by_key(&self, key: impl Into<String>) -> Customer {
        self.named(Name::Key(key.into()))
    }

    /// The sessions that have this [label](crate::Cx::label) and no tenant, in no order. For a tenant's, see
    /// [`Tenant::labelled`](crate::customers::Tenant::labelled).
    pub async fn labelled(&self, label: &str) -> Result<Vec<SessionId>, Error> {
        self.0.check_keys().await?;
        let tag = Tag::label(self.tenants().name(), label);
        Ok(self.store().tagged(&tag).await?)
    }

    fn named(&self, name: Name) -> Customer {
        let tenant = self.tenants().name().map(Into::into);
        Customer {
            engine: self.within(Tenants::Only(tenant)),
            name,
        }
    }
}

impl Customer {
    /// The `#[state(customer)]` `S`. One that was never written has its default. By a key it is a
    /// [`CustomerUnknown`](ErrorCode::CustomerUnknown).
    pub async fn state<S: StepState>(&self) -> Result<S, Error> {
        let id = S::INFO.id.text;
        if !S::INFO.is_customers {
            return Err(Error::new(
                ErrorCode::InvalidData,
                format!("'{id}' is not a #[state(customer)]"),
            ));
        }
        if let Name::Key(_) = self.name {
            return Err(Error::new(
                ErrorCode::CustomerUnknown,
                "A key opens no customer's state",
            ));
        }
        let states = self.states().await?;
        let is_own =
            |name: &str| name == id || S::INFO.aliases.iter().any(|alias| alias.text == name);
        let Some(stored) = states.iter().find(|it| is_own(&it.name)) else {
            return Ok(S::default());
        };
        let misfit = |cause| {
            Error::caused_by(
                ErrorCode::InvalidData,
                format_args!("The stored '{id}' does not fit its type"),
                cause,
            )
        };
        let (state, _) = StateType::of::<S>().open(stored).map_err(misfit)?;
        Ok(downcast::<S>(&*state).clone())
    }

    /// Every session that they have had and that is still stored, with its forks, in no order.
    pub async fn sessions(&self) -> Result<Vec<SessionId>, Error> {
        self.engine.0.check_keys().await?;
        let store = self.engine.store();
        let mut sessions = BTreeSet::from_iter(store.tagged(&self.tag()).await?);
        if let Name::Customer(owner) = &self.name {
            // In one page, since a session that is saved between two would be in neither.
            let filter = self.engine.filter().with_owner(owner);
            let owned = store.list(&filter, &Page::first(u32::MAX)).await?;
            sessions.extend(owned.iter().map(|session| session.id()));
        }
        Ok(sessions.into_iter().collect())
    }

    /// The tokens and the cost of those sessions together.
    pub async fn usage(&self) -> Result<Usage, Error> {
        let mut usage = Usage::default();
        for id in self.sessions().await? {
            if let Some(session) = self.engine.session(id).await? {
                usage += session.total_usage();
            }
        }
        Ok(usage)
    }

    /// Deletes their sessions, states and follow-ups, with any work that waits in them. A turn that is running then
    /// fails with [`SessionGone`](ErrorCode::SessionGone), and stores nothing. After an error, call it again.
    pub async fn erase(&self) -> Result<Erased, Error> {
        let store = self.engine.store();
        let mut erased = Erased::default();
        // Until nothing is left, since a session can set a follow-up, and that can start a session.
        loop {
            let sessions = self.sessions().await?;
            for &session in &sessions {
                erased
                    .sessions
                    .extend(store.delete(session).await?.then_some(session));
                self.engine.forget(session);
            }
            let records = self.records().await?;
            for record in &records {
                match (store.delete_customer(&record.id).await?, &record.due) {
                    (true, _) if QueuedTurn::has_id(&record.id) => {}
                    (true, Some(_)) => erased.follow_ups += 1,
                    (true, None) => erased.had_state = true,
                    (false, _) => {}
                }
            }
            // A follow-up may have started a session just before the records were read.
            if records.is_empty() && self.sessions().await?.is_empty() {
                return Ok(erased);
            }
        }
    }

    pub(crate) async fn states(&self) -> Result<Vec<StoredStep>, Error> {
        let query = CustomerQuery::Id(self.tag());
        match self.engine.store().customers(&query).await?.pop() {
            Some(record) => Ok(decode_record::<CustomerDocument>(&record.body)?.states),
            None => Ok(Vec::new()),
        }
    }

    async fn records(&self) -> Result<Vec<CustomerRecord>, Error> {
        let query = CustomerQuery::Tagged(self.tag());
        Ok(self.engine.store().customers(&query).await?)
    }

    fn tag(&self) -> String {
        let tenant = self.engine.tenants().name();
        match &self.name {
            Name::Customer(id) => Tag::customer(tenant, id),
            Name::Key(key) => Tag::key(tenant, key),
        }
    }
}
