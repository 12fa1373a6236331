use std::convert::Infallible;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use serde_json::{Map, Value};

use crate::journal::Journal;
use crate::store::Tenants;
use crate::{Engine, Error, SessionId, Turn};

/// What your authentication knows about a request. Insert it as a request extension, in a layer
/// around the [`Api`](super::Api) or the [`StaffApi`](super::StaffApi).
///
/// The session's context is these entries, with the client's `config` under the key `config`, so
/// that a client cannot set or replace any of them.
///
/// ```
/// use axum::extract::Request;
/// use picoflow::server::Caller;
///
/// async fn identify(mut request: Request) -> Request {
///     request.extensions_mut().insert(Caller::new().owner("user-17").context("plan", "gold"));
///     request
/// }
/// # fn mount(api: picoflow::server::Api) -> axum::Router {
/// api.router().layer(axum::middleware::map_request(identify))
/// # }
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Caller {
    pub(super) tenant: Option<String>,
    reaches_all_tenants: bool,
    pub(super) owner: Option<String>,
    pub(super) context: Map<String, Value>,
    pub(super) role: Option<Role>,
}

/// What a caller may do on the staff's routes. The customers' routes never look at it.
#[derive(Clone, Debug)]
pub(super) enum Role {
    Staff(String),
    Service,
}

impl Caller {
    /// An anonymous caller.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the turn's [owner](crate::Turn::owner).
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.owner = Some(owner.into());
        self
    }

    /// Sets the turn's [tenant](crate::Turn::tenant). On every route, the [playground](super::Playground)'s too, it then
    /// reaches only that tenant's sessions. A caller with no tenant reaches only those that have none.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// Lets it reach every tenant through the [`StaffApi`](super::StaffApi) and the playground: for your own operators.
    pub fn all_tenants(mut self) -> Self {
        self.reaches_all_tenants = true;
        self
    }

    /// Lets it use every route of the [`StaffApi`](super::StaffApi), under this name.
    pub fn staff(mut self, name: impl Into<String>) -> Self {
        self.role = Some(Role::Staff(name.into()));
        self
    }

    /// Lets it send signals through the [`StaffApi`](super::StaffApi), and nothing else: for a webhook.
    pub fn service(mut self) -> Self {
        self.role = Some(Role::Service);
        self
    }

    /// Adds a trusted entry to the context.
    pub fn context(mut self, key: impl Into<String>, value: impl Into<Value>) -> Self {
        self.context.insert(key.into(), value.into());
        self
    }

    /// Gives a turn this caller's tenant, owner and context: for a route of your own.
    pub fn apply_to(self, turn: Turn) -> Turn {
        self.sign(turn, None)
    }

    /// The engine, as far as a customer's routes reach.
    pub(super) fn own(&self, engine: &Engine) -> Engine {
        engine.within(Tenants::Only(self.tenant.clone()))
    }

    /// What it may read of a session as a customer.
    pub(super) fn transcript(&self, engine: &Engine, session: SessionId) -> Journal {
        let transcript = self.own(engine).journal(session).transcript();
        transcript.for_caller(self.owner.as_deref())
    }

    /// Gives a turn the tenant, the owner, and the context with the client's `config`.
    pub(super) fn sign(mut self, mut turn: Turn, config: Option<Map<String, Value>>) -> Turn {
        if let Some(config) = config.filter(|_| !self.context.contains_key("config")) {
            self.context.insert("config".into(), config.into());
            turn = turn.with_clients_config();
        }
        let turn = self.tenant.into_iter().fold(turn, Turn::tenant);
        let turn = self.owner.into_iter().fold(turn, Turn::owner);
        match self.context.is_empty() {
            true => turn,
            false => turn.context(&self.context),
        }
    }
}

/// The caller that a layer has named, or else an anonymous one.
pub(super) struct Identified(pub Caller);

impl<S: Sync> FromRequestParts<S> for Identified {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(request.extensions.get().cloned().unwrap_or_default()))
    }
}

/// The engine, as far as the caller reaches as staff or as a developer. With no caller, that is all of it.
pub(super) struct Reached(pub Engine);

impl FromRequestParts<Engine> for Reached {
    type Rejection = Infallible;

    async fn from_request_parts(request: &mut Parts, engine: &Engine) -> Result<Self, Infallible> {
        Ok(Self(match request.extensions.get::<Caller>() {
            Some(caller) if !caller.reaches_all_tenants => caller.own(engine),
            _ => engine.clone(),
        }))
    }
}

impl Reached {
    /// For a request that may name a tenant.
    pub fn narrowed_to(self, tenant: Option<String>) -> Result<Engine, Error> {
        let Self(engine) = self;
        match tenant.as_deref() {
            None => Ok(engine),
            name if engine.tenants().include(name) => Ok(engine.within(Tenants::Only(tenant))),
            _ => Err(Error::refused("The caller does not reach that tenant")),
        }
    }
}
