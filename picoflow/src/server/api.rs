use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, JsonRejection};
use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Extension, Json, Router, middleware};
use tower_http::cors::{AllowOrigin, CorsLayer};
use tracing::Instrument;
use utoipa::OpenApi;

use super::events::{self, Audience};
use super::failure::{Body, Failure};
use super::wire::{
    AnyReply, COMPLETED_HEADER, EndRequest, Envelope, IDEMPOTENCY_HEADER, RunRequest,
    SESSION_HEADER, session_of,
};
use super::{Caller, file, staff, transcript};
use crate::{Engine, Error, ErrorCode, Turn};

/// A locked database does not refuse a write: it makes it wait.
const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

/// The HTTP API. It authenticates nobody: see [`Caller`].
///
/// | Route | Does |
/// |---|---|
/// | `POST /ai/run` | Runs one turn |
/// | `POST /ai/stream` | Runs one turn, as server-sent events |
/// | `POST /ai/end` | Deletes a session |
/// | `POST /ai/transcript` | Returns what the user saw, if [transcripts are served](Self::serve_transcripts) |
/// | `GET /ai/file` | Returns a file of that transcript |
/// | `GET /ai/flows` | Lists the flows' ids |
/// | `GET /ai/health` | Succeeds while the engine takes turns and the store takes saves |
/// | `GET /ai/openapi.json` | Describes all of these |
#[derive(Clone, Debug)]
#[must_use]
pub struct Api {
    engine: Engine,
    origins: Vec<String>,
    body_bytes: usize,
    streams_activity: bool,
    sends_envelopes: bool,
    serves_transcripts: bool,
    accepts_keys: bool,
    describes_staff: bool,
}

impl Api {
    /// An API for every flow of `engine`.
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            origins: Vec::new(),
            body_bytes: 10 << 20,
            streams_activity: false,
            sends_envelopes: false,
            serves_transcripts: false,
            accepts_keys: false,
            describes_staff: false,
        }
    }

    /// Lets pages of `origin`, such as `https://app.example.com`, call the API. `*` allows any.
    /// For cookies across origins, put your own CORS layer around the router instead.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Sets the largest request body. The default is 10 MiB.
    pub fn body_limit(mut self, bytes: usize) -> Self {
        self.body_bytes = bytes;
        self
    }

    /// Also streams tool calls with their results, transitions and children. They are off by
    /// default, since tools may handle data that end users should not see.
    pub fn stream_activity(mut self) -> Self {
        self.streams_activity = true;
        self
    }

    /// Puts every reply of `/ai/run` in the envelope, whatever its content type, for clients that
    /// read nothing else. A request's own `envelope` field wins.
    pub fn always_envelope(mut self) -> Self {
        self.sends_envelopes = true;
        self
    }

    /// Adds `/ai/transcript` and `/ai/file`, which read the engine's [journal](Engine::journal).
    /// Whoever may send a session a turn can then read all that was said in it.
    pub fn serve_transcripts(mut self) -> Self {
        self.serves_transcripts = true;
        self
    }

    /// Lets a turn name a [`key`](crate::Turn::key) in place of a session. A key is its
    /// [owner](Caller::owner)'s. From a caller with no owner it must have 32 bytes or more, and it
    /// never finds a session that the application's own code began under a key.
    pub fn accept_keys(mut self) -> Self {
        self.accepts_keys = true;
        self
    }

    /// Also puts the routes of the [`StaffApi`](super::StaffApi) in `/ai/openapi.json`. It serves none of them.
    pub fn describe_staff(mut self) -> Self {
        self.describes_staff = true;
        self
    }

    fn turn(
        &self,
        mut request: RunRequest,
        headers: &HeaderMap,
        caller: Option<Extension<Caller>>,
    ) -> Result<Turn, Error> {
        // As any field that this API does not know.
        request.key.take_if(|_| !self.accepts_keys);
        request.into_turn(headers, caller.unwrap_or_default().0)
    }

    /// The routes, to serve, merge or nest.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let limit = self.body_bytes;
        let refuse_announced_size = move |request: Request| async move {
            let length = request
                .headers()
                .get(CONTENT_LENGTH)
                .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
            if length > Some(limit) {
                Err(Failure::too_large())
            } else {
                Ok(request)
            }
        };
        let router = Router::new()
            .route("/ai/run", post(run))
            .route("/ai/stream", post(stream))
            .route("/ai/end", post(end))
            .route("/ai/flows", get(flows))
            .route("/ai/health", get(health))
            .route("/ai/openapi.json", get(describe))
            .merge(self.transcript_routes())
            .route_layer(DefaultBodyLimit::max(limit))
            .route_layer(middleware::map_request(refuse_announced_size));
        let router = match self.cors() {
            Some(cors) => router.route_layer(cors),
            None => router,
        };
        router.with_state(Arc::new(self))
    }

    fn transcript_routes(&self) -> Router<Arc<Self>> {
        if !self.serves_transcripts {
            return Router::new();
        }
        Router::new()
            .route("/ai/transcript", post(transcript::transcript))
            .route("/ai/file", get(file::file))
            .with_state(self.engine.clone())
    }

    fn cors(&self) -> Option<CorsLayer> {
        let origins = self.origins.clone();
        let is_allowed = move |origin: &HeaderValue, _: &_| {
            origins
                .iter()
                .any(|allowed| allowed == "*" || origin == allowed.trim_end_matches('/'))
        };
        (!self.origins.is_empty()).then(|| {
            CorsLayer::new()
                .allow_origin(AllowOrigin::predicate(is_allowed))
                .allow_methods([Method::GET, Method::POST])
                .allow_headers([
                    AUTHORIZATION,
                    CONTENT_TYPE,
                    SESSION_HEADER,
                    IDEMPOTENCY_HEADER,
                ])
                .expose_headers([SESSION_HEADER, COMPLETED_HEADER, RETRY_AFTER])
        })
    }
}

#[derive(OpenApi)]
#[openapi(info(title = "picoflow"), paths(run, stream, end, flows, health))]
struct Description;

#[derive(OpenApi)]
#[openapi(paths(transcript::transcript, file::file))]
struct Transcripts;

type Shared = State<Arc<Api>>;

async fn describe(State(api): Shared) -> Json<utoipa::openapi::OpenApi> {
    let mut description = Description::openapi();
    if api.serves_transcripts {
        description.merge(Transcripts::openapi());
    }
    if api.describes_staff {
        description.merge(staff::Description::openapi());
    }
    Json(description)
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
async fn run(
    State(api): Shared,
    caller: Option<Extension<Caller>>,
    headers: HeaderMap,
    Body(request): Body<RunRequest>,
) -> Result<Response, Failure> {
    let wants_envelope = request.envelope.unwrap_or(api.sends_envelopes);
    let turn = api.turn(request, &headers, caller)?;
    let task = tokio::spawn(async move { api.engine.run(turn).await }.in_current_span());
    let reply = task.await.map_err(|cause| {
        Error::caused_by(ErrorCode::Panicked, "The turn's task failed", cause)
    })??;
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
async fn stream(
    State(api): Shared,
    caller: Option<Extension<Caller>>,
    headers: HeaderMap,
    Body(request): Body<RunRequest>,
) -> Result<Response, Failure> {
    let turn = api.engine.stream(api.turn(request, &headers, caller)?);
    events::respond(
        turn,
        if api.streams_activity {
            Audience::Trusted
        } else {
            Audience::Users
        },
    )
    .await
}

/// Deletes a session. It also succeeds when there is none.
#[utoipa::path(
    post, path = "/ai/end", request_body = Option<EndRequest>,
    params(("CHAT_SESSION_ID" = Option<String>, Header)),
    responses((status = 200, body = Envelope), (status = "default", body = Envelope)),
)]
async fn end(
    State(api): Shared,
    caller: Option<Extension<Caller>>,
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
        let Extension(caller) = caller.unwrap_or_default();
        api.engine.delete_for(id, caller.owner.as_deref()).await?;
    }
    Ok(Envelope {
        completed: true,
        ..Envelope::plain(true, "The session has ended".into(), None)
    })
}

/// Lists the flows' ids.
#[utoipa::path(get, path = "/ai/flows", responses((status = 200, body = Vec<String>)))]
async fn flows(State(api): Shared) -> Json<Vec<&'static str>> {
    Json(api.engine.flows().collect())
}

/// Succeeds while the engine takes turns and the store takes saves.
#[utoipa::path(get, path = "/ai/health", responses((status = 200, body = Envelope), (status = 503, body = Envelope)))]
async fn health(State(api): Shared) -> Result<Envelope, Failure> {
    let health = tokio::time::timeout(HEALTH_TIMEOUT, api.engine.check_health()).await;
    health.map_err(|_| {
        Error::new(
            ErrorCode::StoreFailed,
            "The session store did not answer in time",
        )
    })??;
    Ok(Envelope::plain(true, "ok".into(), None))
}
