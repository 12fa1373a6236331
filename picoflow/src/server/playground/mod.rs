//! The playground: a page to chat with flows and see inside them.

mod assets;
mod guard;

use std::time::SystemTime;

use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::Serialize;

use super::Caller;
use super::events::{self, Audience};
use super::failure::{Body, Failure};
use super::wire::RunRequest;
use crate::diagram::Diagram;
use crate::store::{Filter, Page, Store};
use crate::{Engine, SessionId, Status};

const SESSIONS_LISTED: u32 = 100;

/// A page at `/playground/` to chat with flows, and see their diagram, state, memory and timeline.
///
/// It is for developers. It shows every prompt and every session, and continues a session as its
/// owner. It answers only requests addressed to localhost or an [allowed host](Self::allow_host),
/// and only from its own pages. That stops other sites; it is no authentication.
#[derive(Clone, Debug)]
#[must_use]
pub struct Playground {
    engine: Engine,
    hosts: Vec<String>,
}

impl Playground {
    /// A playground for every flow of `engine`.
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            hosts: ["localhost", "127.0.0.1", "[::1]"].map(Into::into).into(),
        }
    }

    /// Also answers under this host name, on any port. Put authentication in front of it.
    pub fn allow_host(mut self, host: impl Into<String>) -> Self {
        self.hosts.push(host.into());
        self
    }

    /// The routes, to serve, merge or nest.
    pub fn router<S: Clone + Send + Sync + 'static>(self) -> Router<S> {
        let router = Router::new()
            .route(
                "/playground",
                get(async || Redirect::temporary("playground/")),
            )
            .route("/playground/api/flows", get(flows))
            .route("/playground/api/sessions", get(sessions))
            .route("/playground/api/sessions/{id}", get(session))
            .route("/playground/api/turn", post(turn));
        assets::add_to(router)
            .route_layer(DefaultBodyLimit::max(10 << 20))
            .route_layer(middleware::from_fn_with_state(
                self.hosts.into(),
                guard::own_pages_only,
            ))
            .with_state(self.engine)
    }
}

#[derive(Serialize)]
struct FlowView {
    id: &'static str,
    #[serde(flatten)]
    diagram: Diagram,
}

async fn flows(State(engine): State<Engine>) -> Result<Json<Vec<FlowView>>, Failure> {
    let views = engine
        .flows()
        .map(|id| engine.diagram(id).map(|diagram| FlowView { id, diagram }));
    Ok(Json(views.collect::<Result<_, _>>()?))
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct SessionView {
    id: SessionId,
    flow: String,
    step: String,
    status: Status,
    updated_at: u128,
}

async fn sessions(State(engine): State<Engine>) -> Result<Json<Vec<SessionView>>, Failure> {
    let listed = engine
        .store()
        .list(&Filter::all(), &Page::first(SESSIONS_LISTED))
        .await;
    let views = listed
        .map_err(|cause| Failure::detailed(cause.into()))?
        .into_iter()
        .map(|summary| SessionView {
            id: summary.id(),
            flow: summary.flow().into(),
            step: summary.step().into(),
            status: summary.status(),
            updated_at: summary
                .updated_at()
                .duration_since(SystemTime::UNIX_EPOCH)
                .unwrap_or_default()
                .as_millis(),
        });
    Ok(Json(views.collect()))
}

async fn session(
    State(engine): State<Engine>,
    Path(id): Path<SessionId>,
) -> Result<Response, Failure> {
    Ok(match engine.session(id).await.map_err(Failure::detailed)? {
        Some(session) => ([(CONTENT_TYPE, "application/json")], session.to_json()?).into_response(),
        None => (StatusCode::NOT_FOUND, "There is no such session").into_response(),
    })
}

async fn turn(
    State(engine): State<Engine>,
    headers: HeaderMap,
    Body(request): Body<RunRequest>,
) -> Result<Response, Failure> {
    let mut caller = Caller::new();
    if let Some(id) = request.session(&headers) {
        caller.owner = engine
            .session(id)
            .await
            .map_err(Failure::detailed)?
            .and_then(|session| session.owner().map(Into::into));
    }
    events::respond(
        engine
            .stream(request.into_turn(&headers, caller)?)
            .detailed(),
        Audience::Developers,
    )
    .await
}
