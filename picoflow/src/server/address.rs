//! Names a conversation, in a request that is no turn.

use axum::http::HeaderMap;
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::wire::required_session;
use super::{Api, Caller};
use crate::Error;
use crate::engine::Thread;

/// A `session`, or else a `flowName` and a `key`.
#[derive(Deserialize, IntoParams, ToSchema)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub(super) struct Address {
    /// It wins over the header.
    #[serde(alias = "sessionId", alias = "session_id")]
    session: Option<String>,
    flow_name: Option<String>,
    /// A session key, an AI SDK chat's `id` or an AG-UI `threadId`.
    key: Option<String>,
}

impl Address {
    pub fn thread(&self, api: &Api, headers: &HeaderMap, caller: &Caller) -> Result<Thread, Error> {
        let (engine, owner) = (caller.own(&api.engine), caller.owner.as_deref());
        let Some(key) = &self.key else {
            let session = required_session(self.session.as_deref(), headers)?;
            return Ok(Thread::of_session(&engine, session, owner));
        };
        if !api.accepts_keys && !api.serves_chats() {
            return Err(Error::invalid("This API accepts no session keys"));
        }
        let flow = self.flow_name.as_deref();
        let flow = flow.ok_or_else(|| Error::invalid("A `key` needs a `flowName`"))?;
        Thread::of_key(&engine, flow, key, owner)
    }
}
