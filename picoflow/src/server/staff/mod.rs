//! The routes for staff and webhooks, which the application guards apart from its customers'.

mod approvals;
mod hand_over;
pub(super) mod parked;
mod signal;

use std::time::{SystemTime, UNIX_EPOCH};

use axum::extract::{DefaultBodyLimit, FromRequestParts, Query};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, OpenApi, ToSchema};

use super::Caller;
use super::caller::Role;
use super::failure::Failure;
use super::wire::common_headers;
use crate::signals::{Backlog, Cursor};
use crate::{Engine, Error, ErrorCode};

const BODY_BYTES: usize = 1 << 20;
const DEFAULT_PAGE: u32 = 50;
const LARGEST_PAGE: u32 = 200;

/// The HTTP API for staff and webhooks. It reaches every session of its caller's [tenant](Caller::tenant), whoever owns it.
///
/// It refuses each request unless a layer of yours has given it a [`Caller`] that is
/// [staff](Caller::staff), or for a signal a [service](Caller::service).
///
/// ```
#[doc = include_str!("../../doc_engine.txt")]
/// use picoflow::server::{Caller, StaffApi};
///
/// // An application puts its own sign-in here.
/// let signed_in = axum::Extension(Caller::new().staff("duty manager"));
/// let app: axum::Router = StaffApi::new(engine).router().layer(signed_in);
/// # Ok(()) }
/// ```
///
/// | Route | Does |
/// |---|---|
/// | `POST /staff/signal` | Sends a signal |
/// | `GET /staff/approvals` | Lists the calls that wait for staff |
/// | `POST /staff/decide` | Approves, edits or refuses them |
/// | `GET /staff/hand-overs` | Lists the sessions that are handed over |
/// | `POST /staff/transcript`, `GET /staff/file` | Return what the customer saw, and its files |
/// | `POST /staff/take-over` | Hands a session over |
/// | `POST /staff/say` | Writes to the customer |
/// | `POST /staff/hand-back` | Gives the conversation back to the model |
/// | `GET /staff/parked` | Lists the work that was given up on |
/// | `POST /staff/retry`, `POST /staff/discard` | Try that again, or drop it |
/// | `GET /staff/openapi.json` | Describes all of these |
///
/// # Requests
///
/// | Route | Takes |
/// |---|---|
/// | `POST /staff/signal` | `{signal, data, id, at}`, with `session` or else `flowName`, `key`, `owner` and `tenant` |
/// | `GET /staff/approvals`, `/staff/hand-overs`, `/staff/parked` | `?after=NEXT&limit=N`, in sessions: 50 by default, 200 at most. Each returns `{items, next}`. |
/// | `POST /staff/decide` | `{session, id, approved}`, with any `reason`, or `arguments` with an object for each call |
/// | `POST /staff/transcript`, `GET /staff/file` | What the customers' routes take |
/// | `POST /staff/take-over` | `{session}` |
/// | `POST /staff/say` | `{session, message}` |
/// | `POST /staff/hand-back` | `{session, note}` |
/// | `POST /staff/retry`, `/staff/discard` | `{session, id}` of parked work |
///
/// `Idempotency-Key` makes a signal or a message safe to repeat. A body may have 1 MiB, and a field that a signal,
/// decision or message does not know is refused. Failures are as on the other routes. `/staff/openapi.json` describes
/// these routes to anyone, and `Api::describe_staff` adds them to the API's own.
#[derive(Clone, Debug)]
#[must_use]
pub struct StaffApi {
    engine: Engine,
}

#[derive(OpenApi)]
#[openapi(
    info(title = "picoflow for staff"),
    paths(
        signal::send,
        approvals::list,
        approvals::decide,
        hand_over::list,
        hand_over::transcript,
        hand_over::file,
        hand_over::take_over,
        hand_over::say,
        hand_over::hand_back,
        parked::list,
        parked::retry,
        parked::discard,
    )
)]
pub(super) struct Description;

impl StaffApi {
    /// An API for every session of `engine`.
    pub fn new(engine: Engine) -> Self {
        Self { engine }
    }

    /// The routes, to put behind your authentication.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        Router::new()
            .route("/staff/signal", post(signal::send))
            .route("/staff/approvals", get(approvals::list))
            .route("/staff/decide", post(approvals::decide))
            .route("/staff/hand-overs", get(hand_over::list))
            .route("/staff/transcript", post(hand_over::transcript))
            .route("/staff/file", get(hand_over::file))
            .route("/staff/take-over", post(hand_over::take_over))
            .route("/staff/say", post(hand_over::say))
            .route("/staff/hand-back", post(hand_over::hand_back))
            .route("/staff/parked", get(parked::list))
            .route("/staff/retry", post(parked::retry))
            .route("/staff/discard", post(parked::discard))
            .route(
                "/staff/openapi.json",
                get(async || Json(Description::openapi())),
            )
            .route_layer(DefaultBodyLimit::max(BODY_BYTES))
            .with_state(self.engine)
    }
}

/// A caller who is staff, by name.
struct Member(String);

/// A caller who is staff or a service.
struct Sender;

fn role_of(request: &Parts) -> Option<&Role> {
    request.extensions.get::<Caller>()?.role.as_ref()
}

fn forbidden() -> Failure {
    let message = "The application has not named this caller as one who may use this route";
    Failure::new(StatusCode::FORBIDDEN, ErrorCode::Refused, message)
}

impl<S: Sync> FromRequestParts<S> for Member {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Failure> {
        match role_of(request) {
            Some(Role::Staff(name)) => Ok(Self(name.clone())),
            _ => Err(forbidden()),
        }
    }
}

impl<S: Sync> FromRequestParts<S> for Sender {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Failure> {
        role_of(request).map(|_| Self).ok_or_else(forbidden)
    }
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct PageQuery {
    /// The `next` of the page before.
    after: Option<String>,
    /// How many sessions to look in: 50 by default, and 200 at most.
    limit: Option<u32>,
}

struct Paging {
    after: Option<Cursor>,
    sessions: u32,
}

impl<S: Sync> FromRequestParts<S> for Paging {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Failure> {
        let Query(PageQuery { after, limit }) = Query::try_from_uri(&request.uri)?;
        let sessions = limit.unwrap_or(DEFAULT_PAGE);
        if !(1..=LARGEST_PAGE).contains(&sessions) {
            return Err(Error::invalid(format!("`limit` is from 1 to {LARGEST_PAGE}")).into());
        }
        Ok(Self {
            after: after.as_deref().map(str::parse).transpose()?,
            sessions,
        })
    }
}

/// One page of a list.
#[derive(Serialize, ToSchema)]
struct Listed<T> {
    success: bool,
    items: Vec<T>,
    /// Send it as `after` for the next page. The last has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

impl<T> Listed<T> {
    fn of<Item>(backlog: &Backlog<Item>, describe: fn(&Item) -> T) -> Self {
        Self {
            success: true,
            items: backlog.items().iter().map(describe).collect(),
            next: backlog.next().map(|cursor| cursor.to_string()),
        }
    }
}

impl<T: Serialize> IntoResponse for Listed<T> {
    fn into_response(self) -> Response {
        (common_headers(None), Json(self)).into_response()
    }
}

pub(super) fn milliseconds(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH)
        .unwrap_or_default()
        .as_millis() as u64
}
