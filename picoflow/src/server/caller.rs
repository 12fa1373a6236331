use serde_json::{Map, Value};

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
}
