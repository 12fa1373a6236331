use std::sync::Arc;
use std::time::Duration;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, Method};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use tower_http::cors::{AllowOrigin, CorsLayer};
use utoipa::OpenApi;

use super::chat::{ag_ui, ai_sdk};
use super::events::Audience;
use super::failure::Failure;
use super::wire::{
    COMPLETED_HEADER, Envelope, IDEMPOTENCY_HEADER, LAST_EVENT_HEADER, SESSION_HEADER,
};
use super::{file, follow, resume, staff, transcript, turns};
use crate::{Engine, Error, ErrorCode, RegisteredFlow};

pub(super) type Shared = State<Arc<Api>>;
pub(super) type Routes = Router<Arc<Api>>;

/// A locked database does not refuse a write: it makes it wait.
const HEALTH_TIMEOUT: Duration = Duration::from_secs(3);

/// The HTTP API. It authenticates nobody: see [`Caller`](super::Caller).
///
/// ```
#[doc = include_str!("../doc_engine.txt")]
/// let app: axum::Router = picoflow::server::Api::new(engine).serve_ai_sdk().router();
/// # Ok(()) }
/// ```
///
/// | Route | Does |
/// |---|---|
/// | `POST /ai/run` | Runs one turn |
/// | `POST /ai/stream` | Runs one turn, as server-sent events |
/// | `POST /ai/end` | Ends a session, and deletes it once nothing is owed in it |
/// | `GET /ai/flows` | Lists the flows' ids |
/// | `GET /ai/health` | Succeeds while the engine takes turns and the store takes saves |
/// | `GET /ai/openapi.json` | Describes all of these |
///
/// Its methods add routes for [transcripts](Self::serve_transcripts), for [streams that
/// resume](Self::resume_streams), and for [AI SDK](Self::serve_ai_sdk) and [AG-UI](Self::serve_ag_ui) clients.
///
/// # Running a turn
///
/// | Request | Meaning |
/// |---|---|
/// | `flowName` | The flow's id |
/// | `message` | What the user says. Without it, the flow speaks first. |
/// | `session`, or the header `CHAT_SESSION_ID` | The session to continue. nginx drops headers with underscores, so prefer the body. |
/// | `key` | A session key in its place, after `Api::accept_keys` |
/// | `config` | An object for the context, on the first turn |
/// | `attachments` | `[{mediaType, name, data}]`, with the data in base64, wrapped or not, or as a `data:` URL |
/// | `requireSession` | `true` fails with `SESSION_GONE` where a new session would start. |
/// | `envelope` | `true` asks for the JSON reply below, whatever the content type |
/// | `approval` | `{id, approved, reason}`, to answer an approval |
/// | The header `Idempotency-Key` | A request id, such as a UUID |
///
/// `sessionId` and `session_id` are read as `session`, and other fields are ignored.
///
/// The reply is `{success, completed, message, session, contentType}`, with any `data` and `remarks`, and `sources` as
/// `[{id, title, link}]`. A turn with nothing to say has an empty `message`. If a call waits, it also has `approval:
/// {id, calls: [{id, name, arguments}]}`, and the outer `id` is the one to answer. The reply also sets
/// `CHAT_SESSION_ID`. For a content type other than `text/plain`, the body is the raw message alone, and the header
/// `Chat-Completed` is set. A raw HTML reply is sandboxed, and runs no script. For clients that read only the envelope,
/// `Api::always_envelope` makes that the default.
///
/// # Failures
///
/// | Status | Codes |
/// |---|---|
/// | 400 | `INVALID_REQUEST` |
/// | 403 | `REFUSED`, with the message of the middleware that refused |
/// | 404 | `FLOW_NOT_FOUND`, `ENTRY_NOT_FOUND` |
/// | 409 | `SESSION_CONFLICT`, `SESSION_FLOW_MISMATCH`, `REQUEST_ID_REUSED`, `REQUEST_ABANDONED`, `APPROVAL_NOT_PENDING`, `NOT_HANDED_OVER`, `REWIND_REFUSED`, `EFFECT_REPEATED`, `CANCELLED` |
/// | 410 | `SESSION_GONE` |
/// | 413 | `INPUT_TOO_LARGE`, `CONTEXT_OVERFLOW` |
/// | 415 | `FILE_REFUSED`, with the file's name and the cause; `INVALID_REQUEST`, for a content type that is not JSON |
/// | 422 | `MODEL_BLOCKED`, `SIGNAL_NOT_HANDLED` |
/// | 429 | `SESSION_BUSY`, `TOO_MANY_SIGNALS` |
/// | 502 | `MODEL_FAILED`, with any `Retry-After` of the provider, and other answers that could not be used |
/// | 503 | `STORE_FAILED`, `SHUTTING_DOWN`, `SESSION_TOO_NEW` |
/// | 504 | `MODEL_TIMEOUT`, `TOOL_TIMEOUT` |
/// | 500 | Any other |
///
/// # Logs
///
/// A 5xx is logged with its cause, unless that could quote the conversation. `EngineBuilder::trace_content` logs every
/// cause.
///
/// # Chat clients
///
/// | Part | Is |
/// |---|---|
/// | The user's last message | The turn's message. Its id, of 1 to 200 bytes, makes the request safe to repeat. |
/// | The user's messages just before it that never arrived | Joined to it, unless one cannot be used or does not fit |
/// | The answer to an approval | Checked against the one that waits |
/// | `config` | As in any turn |
/// | Assistant, tool and system messages; tools, context and state | Never shown to a model |
///
/// A file must come as its content. A link is refused with `FILE_REFUSED`, and never fetched. A request may have 16
/// times the body limit, if the rest is the files of earlier messages. Those then stand as their names.
///
/// A request with no message opens a new thread, and the flow speaks first. Sending a failed turn again finishes it.
///
/// With a journal and `Api::serve_transcripts`, a client can load every message, under the ids that its streams had.
/// That includes what timers and staff said, and leaves out tool activity. A call that the user approved says whether
/// it ran, waits for staff or was refused. The newest 3 MiB of files come with it, and older ones stand as their names.
/// To hear of such messages at once, follow the key and load again.
#[derive(Clone, Debug)]
#[must_use]
pub struct Api {
    pub(super) engine: Engine,
    origins: Vec<String>,
    pub(super) body_bytes: usize,
    pub(super) audience: Audience,
    pub(super) sends_envelopes: bool,
    pub(super) serves_transcripts: bool,
    pub(super) accepts_keys: bool,
    pub(super) resumes_streams: bool,
    serves_ai_sdk: bool,
    serves_ag_ui: bool,
    pub(super) allows_rewind: bool,
    describes_staff: bool,
    deletes: bool,
}

impl Api {
    /// An API for every flow of `engine`.
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            origins: Vec::new(),
            body_bytes: 10 << 20,
            audience: Audience::Users,
            sends_envelopes: false,
            serves_transcripts: false,
            accepts_keys: false,
            resumes_streams: false,
            serves_ai_sdk: false,
            serves_ag_ui: false,
            allows_rewind: false,
            describes_staff: false,
            deletes: true,
        }
    }

    /// Serves flow `F`, and any other that this is called for, in place of all. To every route, the other flows and
    /// their sessions look absent.
    pub fn only_flow<F: RegisteredFlow>(mut self) -> Self {
        self.engine.add_reached_flow(F::INFO);
        self
    }

    /// Leaves out `/ai/end`, so that no client can delete a session.
    pub fn without_deletion(mut self) -> Self {
        self.deletes = false;
        self
    }

    /// Lets pages of `origin`, such as `https://app.example.com`, call the API. `*` allows any.
    /// For cookies across origins, put your own CORS layer around the router instead.
    pub fn allow_origin(mut self, origin: impl Into<String>) -> Self {
        self.origins.push(origin.into());
        self
    }

    /// Sets the largest request body. The default is 10 MiB. A chat client may send 16 times as much, if the
    /// rest is the files of its earlier messages.
    pub fn body_limit(mut self, bytes: usize) -> Self {
        self.body_bytes = bytes;
        self
    }

    /// Also streams tool calls with their results, transitions and children. They are off by
    /// default, since tools may handle data that end users should not see.
    pub fn stream_activity(mut self) -> Self {
        self.audience = Audience::Trusted;
        self
    }

    /// Puts every reply of `/ai/run` in the envelope, whatever its content type, for clients that
    /// read nothing else. A request's own `envelope` field wins.
    pub fn always_envelope(mut self) -> Self {
        self.sends_envelopes = true;
        self
    }

    /// Adds `/ai/transcript`, `/ai/file` and `/ai/follow`, which read the engine's [journal](Engine::journal).
    /// Whoever may send a session a turn can then read all that was said in it.
    ///
    /// Each entry has a `number`, an `at` in milliseconds, and mostly a `turn`. Skip a `type` that you do not know.
    ///
    /// | `type` | Has |
    /// |---|---|
    /// | `message` | `text`, and `files: [{mediaType, name, size}]` |
    /// | `reply` | `text`, `contentType`, `completed`, any `data` and `sources`, any `approval` that waits, and the `author` if staff wrote it |
    /// | `remark` | `text` |
    /// | `refused` | Nothing. Middleware kept a message out. |
    /// | `answer` | The approval's `id`, `approved`, and any `reason` |
    /// | `failure` | `code` |
    /// | `rewind` | `to`. Remove the entries that you have from that number on. |
    /// | `gap` | Nothing. Some turns were not recorded. |
    ///
    /// It never has state, signals, who approved what, the trace or an error's cause. A session that is missing or
    /// another owner's is `SESSION_GONE`. Each `text` is a user's or a model's, so show it with the same care as a
    /// reply.
    ///
    /// `GET /ai/file?session=ID&entry=NUMBER&index=0` returns one of a message's files. A PNG, JPEG, GIF or WebP is
    /// served as a picture. Any other file is a download of type `application/octet-stream`, and all are sandboxed, so
    /// none can run in your page. The header `CHAT_SESSION_ID` works in place of `session`, and keeps the id out of
    /// access logs.
    ///
    /// `/ai/follow` takes a `session`, or `flowName` and `key`. With those, the stream waits for the key's first
    /// session, and goes on into each later one. While disconnected, a client can miss a whole session, if its turns
    /// had no request ids. The event `session` comes first, and again at each such change, where the entries' numbers
    /// start anew. The stream ends at `Engine::shutdown`.
    pub fn serve_transcripts(mut self) -> Self {
        self.serves_transcripts = true;
        self
    }

    /// Lets a turn name a [`key`](crate::Turn::key) in place of a session. A key is its
    /// [owner](super::Caller::owner)'s. From a caller with no owner it must be long and random, and it
    /// never finds a session that the application's own code began under a key.
    ///
    /// Long enough are 32 bytes, as a UUID has, or the 16 letters and digits of the AI SDK's ids.
    pub fn accept_keys(mut self) -> Self {
        self.accepts_keys = true;
        self
    }

    /// Also puts the routes of the [`StaffApi`](super::StaffApi) in `/ai/openapi.json`. It serves none of them.
    pub fn describe_staff(mut self) -> Self {
        self.describes_staff = true;
        self
    }

    /// Adds `/ai/resume` and `/ai/stop`, and gives each event of `/ai/stream` an id. Every turn then
    /// has a [request id](crate::Turn::request_id), and asks the store once a second whether a client
    /// has stopped it through another replica.
    ///
    /// | The client has | It also sends | It gets |
    /// |---|---|---|
    /// | Some events | The last id, as `after` or `Last-Event-ID` | The later ones |
    /// | Its `Idempotency-Key` | That header | All of that turn's events |
    /// | Nothing, as after a reload | Nothing | All of the newest turn's, or status 204 |
    ///
    /// Only the replica that runs a turn has its events. Any other, and any once the turn has ended, waits until the
    /// reply is saved, and then gives `discard`, the remarks that the client lacks, the whole text and `reply`. If the
    /// turn's replica died first, the event is an `error` with `REQUEST_ABANDONED`. Repeat the request then.
    ///
    /// A request that waits, as behind another turn, gets its headers with the first keep-alive. A later failure is an
    /// `error` event, not a status.
    pub fn resume_streams(mut self) -> Self {
        self.resumes_streams = true;
        self
    }

    /// Adds the routes under `/ai/ai-sdk` for the `useChat` of Vercel's AI SDK, and `/ai/stop`.
    /// A chat's `id` is a [key](Self::accept_keys).
    ///
    /// | picoflow | The client gets |
    /// |---|---|
    /// | A reply or a remark | A `text` part |
    /// | A reply's data | A `data-reply` part |
    /// | Its sources | A `source-url` part each, or with no link a `source-document` |
    /// | `completed`, `contentType`, a member of staff's name | The message's `metadata`, with that name as `author` |
    /// | An approval | A `tool-NAME` part in the state `approval-requested`. Answer with `addToolApprovalResponse`. The calls of a group share one answer. |
    /// | Other calls, and any call's result | `tool-NAME` parts, only after `Api::stream_activity` |
    /// | A failure | An `error` whose message is `CODE: text`. Before the turn has begun, that text is the body beside the status. `regenerate()` tries again. |
    ///
    /// If a replica dies before it has saved any of a turn, a resume gives the previous turn's reply, and the client
    /// keeps its half answer. So after an error that a resume does not mend, call `regenerate()`.
    pub fn serve_ai_sdk(mut self) -> Self {
        self.serves_ai_sdk = true;
        self
    }

    /// Adds the routes under `/ai/ag-ui` for AG-UI clients such as CopilotKit, and `/ai/stop`.
    /// A `threadId` is a [key](Self::accept_keys).
    ///
    /// | picoflow | The client gets |
    /// |---|---|
    /// | A reply or a remark | An assistant's message. A `MESSAGES_SNAPSHOT` removes text that is discarded. |
    /// | A reply's `data`, `sources`, `completed`, `contentType`, and staff's name as `author` | That message's `metadata`, and the run's `result` |
    /// | An approval | Its calls, and an interrupt. Resolve it with `{approved, reason}`. To cancel it is to deny it. |
    /// | Other calls, and any call's result | Tool calls and tool messages, only after `Api::stream_activity` |
    /// | A failure | `RUN_ERROR`, with the `code`. Before the turn has begun, that event is the JSON body beside the status, and `runAgent` throws it as `payload`. |
    /// | A stop | `RUN_FINISHED`, with the outcome `cancelled` |
    pub fn serve_ag_ui(mut self) -> Self {
        self.serves_ag_ui = true;
        self
    }

    /// Lets those two kinds of client edit a message or regenerate a reply, by a
    /// [rewind](crate::journal::Journal::rewind) that obeys every barrier. It needs a journal.
    ///
    /// A request asks for a rewind when it has a known message with other content, or asks for a known message's reply
    /// again. A message with a new id is always added at the end, whatever its history lacks, since a second tab sends
    /// such a history too. So a client that gives an edit a new id must name the old one as `replaces`, beside
    /// `config`.
    ///
    /// A rewind needs `Api::allow_rewind` and a journal, and obeys every barrier. Otherwise the request fails with
    /// `REWIND_REFUSED` and the reason, and nothing changes. The client has cut its own list by then, so load the
    /// messages again. Changing a message whose turn failed is never refused.
    pub fn allow_rewind(mut self) -> Self {
        self.allows_rewind = true;
        self
    }

    pub(super) fn history_bytes(&self) -> usize {
        self.body_bytes.saturating_mul(16)
    }

    pub(super) fn serves_chats(&self) -> bool {
        self.serves_ai_sdk || self.serves_ag_ui
    }

    /// The routes, to serve, merge or nest.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let mut router = Self::limited(self.own_routes(), self.body_bytes, Failure::into_response);
        let history_bytes = self.history_bytes();
        if self.serves_ai_sdk {
            let routes = Self::limited(ai_sdk::routes(&self), history_bytes, ai_sdk::refusal);
            router = router.merge(routes);
        }
        if self.serves_ag_ui {
            let routes = Self::limited(ag_ui::routes(), history_bytes, ag_ui::refusal);
            router = router.merge(routes);
        }
        if let Some(cors) = self.cors() {
            router = router.route_layer(cors);
        }
        router.with_state(Arc::new(self))
    }

    fn own_routes(&self) -> Routes {
        let mut routes = Router::new()
            .route("/ai/run", post(turns::run))
            .route("/ai/stream", post(turns::stream))
            .route("/ai/flows", get(flows))
            .route("/ai/health", get(health))
            .route("/ai/openapi.json", get(describe));
        if self.deletes {
            routes = routes.route("/ai/end", post(turns::end));
        }
        if self.serves_transcripts {
            routes = routes
                .route("/ai/transcript", post(transcript::transcript))
                .route("/ai/file", get(file::file))
                .route("/ai/follow", get(follow::follow));
        }
        if self.resumes_streams {
            routes = routes.route("/ai/resume", post(resume::resume));
        }
        if self.resumes_streams || self.serves_chats() {
            routes = routes.route("/ai/stop", post(resume::stop));
        }
        routes
    }

    /// A body that announces its size is refused before it is read.
    fn limited(routes: Routes, limit: usize, refusal: fn(Failure) -> Response) -> Routes {
        let refuse_announced_size = move |request: Request| async move {
            let length = request
                .headers()
                .get(CONTENT_LENGTH)
                .and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
            if length > Some(limit) {
                Err(refusal(Failure::too_large()))
            } else {
                Ok(request)
            }
        };
        routes
            .route_layer(DefaultBodyLimit::max(limit))
            .route_layer(middleware::map_request(refuse_announced_size))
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
                    LAST_EVENT_HEADER,
                ])
                .expose_headers([SESSION_HEADER, COMPLETED_HEADER, RETRY_AFTER])
        })
    }
}

#[derive(OpenApi)]
#[openapi(info(title = "picoflow"), paths(flows, health))]
struct Description;

#[derive(OpenApi)]
#[openapi(paths(transcript::transcript, file::file, follow::follow))]
struct Transcripts;

#[derive(OpenApi)]
#[openapi(paths(resume::resume))]
struct Resuming;

#[derive(OpenApi)]
#[openapi(paths(resume::stop))]
struct Stopping;

async fn describe(State(api): Shared) -> Json<utoipa::openapi::OpenApi> {
    let mut description = Description::openapi().merge_from(turns::Description::openapi());
    if api.deletes {
        description.merge(turns::Ending::openapi());
    }
    if api.serves_transcripts {
        description.merge(Transcripts::openapi());
    }
    if api.resumes_streams {
        description.merge(Resuming::openapi());
    }
    if api.resumes_streams || api.serves_chats() {
        description.merge(Stopping::openapi());
    }
    if api.describes_staff {
        description.merge(staff::Description::openapi());
    }
    Json(description)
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
    Ok(Envelope::plain("ok", None))
}
