//! The routes that run a turn, or end a session.

use axum::Json;
use axum::body::Bytes;
use axum::extract::State;
use axum::extract::rejection::{BytesRejection, JsonRejection};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use tracing::Instrument;
use utoipa::OpenApi;

use super::api::Shared;
use super::caller::Identified;
use super::events::{self, Mark};
use super::failure::{Body, Failure};
use super::sse::{self, Frames};
use super::wire::{AnyReply, EndRequest, Envelope, IDEMPOTENCY_HEADER, RunRequest, session_of};
use super::{Api, Caller};
use crate::engine::Stoppable;
use crate::{Error, Turn};

#[derive(OpenApi)]
#[openapi(paths(run, stream))]
pub(super) struct Description;

#[derive(OpenApi)]
#[openapi(paths(end))]
pub(super) struct Ending;

impl Api {
    fn turn(
        &self,
        mut request: RunRequest,
        headers: &HeaderMap,
        caller: Caller,
    ) -> Result<Turn, Error> {
        // As any field that this API does not know.
        request.key.take_if(|_| !self.accepts_keys);
        let turn = request.into_turn(headers, caller)?;
        // Another replica finds a reply by its request id.
        Ok(
            match self.resumes_streams && !headers.contains_key(IDEMPOTENCY_HEADER) {
                true => turn.with_random_request_id(),
                false => turn,
            },
        )
    }
}

/// Runs one turn. It finishes and is saved even if the client leaves.
#[utoipa::path(
    post, path = "/ai/run", request_body = RunRequest,
    params(
        ("CHAT_SESSION_ID" = Option<String>, Header, description = "The session to continue"),
        ("Idempotency-Key" = Option<String>, Header, description = "A random id that makes the request safe to repeat"),
    ),
    responses(
        (status = 200, content((AnyReply = "application/json"), (String = "*/*")),
            description = "The envelope, or else the raw message if its content type is not text/plain and `envelope` is not set",
            headers(("CHAT_SESSION_ID" = String), ("Chat-Completed" = bool, description = "Set beside a raw message"))),
        (status = "default", body = Envelope, description = "A failure, with its code"),
    ),
)]
pub(super) async fn run(
    State(api): Shared,
    Identified(caller): Identified,
    headers: HeaderMap,
    Body(request): Body<RunRequest>,
) -> Result<Response, Failure> {
    let wants_envelope = request.envelope.unwrap_or(api.sends_envelopes);
    let turn = api.turn(request, &headers, caller)?;
    let reply = if api.resumes_streams {
        let run = events::launch(&api.engine, turn, Stoppable::Anywhere);
        run.ended().await.map_err(|error| Failure::of(&error))?
    } else {
        let task = tokio::spawn(async move { api.engine.run(turn).await }.in_current_span());
        task.await??
    };
    let envelope = Envelope::from(reply);
    Ok(if wants_envelope {
        envelope.into_response()
    } else {
        envelope.into_raw_unless_plain()
    })
}

/// Runs one turn as server-sent events: `started`, then `text` and `discard`, and last `reply` or `error`.
#[utoipa::path(
    post, path = "/ai/stream", request_body = RunRequest,
    params(("CHAT_SESSION_ID" = Option<String>, Header), ("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 200, content_type = "text/event-stream", body = String, description = "Events whose data is JSON"),
        (status = "default", body = Envelope, description = "A failure before the turn began"),
    ),
)]
pub(super) async fn stream(
    State(api): Shared,
    Identified(caller): Identified,
    headers: HeaderMap,
    Body(request): Body<RunRequest>,
) -> Result<Response, Failure> {
    let turn = api.turn(request, &headers, caller)?;
    let is_resumable = api.resumes_streams;
    let stoppable = match is_resumable {
        true => Stoppable::Anywhere,
        false => Stoppable::Here,
    };
    let run = events::launch(&api.engine, turn, stoppable);
    let opening = async move {
        // A request that never became a turn gets a true status, not an event.
        let session = run.started().await.map_err(|error| Failure::of(&error))?;
        let mark = is_resumable.then(|| Mark::before(&run));
        let frames = events::frames(run.batches(0), mark, api.audience);
        Ok(Frames::new(Some(session), frames))
    };
    match is_resumable {
        true => sse::respond(async { opening.await.map(Some) }, events::failure).await,
        false => opening.await.map(Frames::into_response),
    }
}

/// Ends a session, and deletes it once nothing is owed in it. It also succeeds when there is none.
#[utoipa::path(
    post, path = "/ai/end", request_body = Option<EndRequest>,
    params(("CHAT_SESSION_ID" = Option<String>, Header)),
    responses((status = 200, body = Envelope), (status = "default", body = Envelope)),
)]
pub(super) async fn end(
    State(api): Shared,
    Identified(caller): Identified,
    headers: HeaderMap,
    body: Result<Bytes, BytesRejection>,
) -> Result<Envelope, Failure> {
    let body = body.map_err(JsonRejection::from)?;
    let request = if body.is_empty() {
        EndRequest::default()
    } else {
        Json::from_bytes(&body)?.0
    };
    if let Some(id) = session_of(request.session.as_deref(), &headers) {
        caller
            .own(&api.engine)
            .discard(id, caller.owner.as_deref())
            .await?;
    }
    Ok(Envelope {
        completed: true,
        ..Envelope::plain("The session has ended", None)
    })
}
