use std::time::{Duration, UNIX_EPOCH};

use axum::Json;
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::Sender;
use crate::server::caller::Reached;
use crate::server::failure::{Body, Failure, missing_session};
use crate::server::wire::{Envelope, common_headers, idempotency_key};
use crate::signals::{Address, Sending};
use crate::{Error, SessionId};

/// A signal, for a `session` or else for the newest session of a `flowName`, `key` and `owner`.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct SignalRequest {
    #[schema(value_type = Option<String>)]
    session: Option<SessionId>,
    flow_name: Option<String>,
    key: Option<String>,
    owner: Option<String>,
    /// Whose `key` it is, from a caller who reaches all tenants.
    tenant: Option<String>,
    /// The signal's id or alias, which is its type's name by default.
    signal: String,
    /// Its value.
    #[serde(default)]
    data: Value,
    /// Makes the request safe to repeat. It wins over `Idempotency-Key`.
    id: Option<String>,
    /// When it is due, in milliseconds since 1970. The default is now.
    at: Option<u64>,
}

/// The signal is stored.
#[derive(Serialize, ToSchema)]
pub(super) struct Accepted {
    success: bool,
    #[schema(value_type = String)]
    session: SessionId,
    /// The session already knew its id, so nothing was added.
    repeat: bool,
}

/// Sends a signal. It never waits for a running turn.
#[utoipa::path(
    post, path = "/staff/signal", request_body = SignalRequest,
    params(("Idempotency-Key" = Option<String>, Header)),
    responses((status = 200, body = Accepted), (status = "default", body = Envelope)),
)]
pub(super) async fn send(
    reached: Reached,
    _: Sender,
    headers: HeaderMap,
    Body(request): Body<SignalRequest>,
) -> Result<impl IntoResponse, Failure> {
    let to = match (request.session, request.flow_name, request.key) {
        (Some(session), _, None) => session.into(),
        (None, Some(flow), Some(key)) => Address::key(flow, key, request.owner.as_deref()),
        _ => return Err(Error::invalid("Give either `session`, or `flowName` and `key`").into()),
    };
    let engine = reached.narrowed_to(request.tenant);
    let engine = engine.map_err(|_| missing_session())?;
    let mut sending = engine.signal_json(to, &request.signal, &request.data);
    if let Some(at) = request.at {
        let time = UNIX_EPOCH.checked_add(Duration::from_millis(at));
        sending = sending.at(time.ok_or_else(|| Error::invalid("`at` is too far off"))?);
    }
    accept(sending, request.id.or(idempotency_key(&headers)?)).await
}

pub(super) async fn accept(
    sending: Sending,
    id: Option<String>,
) -> Result<impl IntoResponse, Failure> {
    let sent = id.into_iter().fold(sending, Sending::id).await?;
    let accepted = Accepted {
        success: true,
        session: sent.session(),
        repeat: sent.is_repeat(),
    };
    Ok((common_headers(Some(sent.session())), Json(accepted)))
}
