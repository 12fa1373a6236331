//! The playground: a page to chat with flows and see inside them. Its routes are not API.

mod actions;
mod assets;
mod entries;
mod guard;
mod inside;
mod listing;
mod live;
mod refusal;
mod report;
mod turn;
mod update;
mod view;

use std::collections::BTreeMap;

use axum::extract::DefaultBodyLimit;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::Serialize;

use crate::Engine;
use crate::diagram::Diagram;
use crate::error::Error;
use crate::journal::Level;
use crate::server::caller::Reached;
use refusal::Answer;

/// What a request has besides its message.
const SPARE_BYTES: usize = 2 << 20;

/// A page at `/playground/` to chat with flows, and see each model call, each change of state and the
/// path through the diagram. It draws sessions from their [journal](crate::EngineBuilder::journal).
///
/// It is for developers. It shows every prompt and every session, or with a [`Caller`](super::Caller) every session of
/// that one's tenant. It acts as a session's owner and
/// as staff. It answers only requests addressed to localhost or an [allowed host](Self::allow_host),
/// and only from its own pages. That stops other sites; it is no authentication.
///
/// A message whose turn fails comes back as a draft, with Retry. Only a reply whose content type is `text/markdown` is
/// drawn as Markdown, without its images. All other text is shown letter for letter.
///
/// A turn shows while it runs if this process took it through the playground, a stream or a chat client. Any other
/// shows once it is saved. With `Level::Transcript` there are no model calls to show. With no journal, the page says so
/// and shows the state and the memory, and the turns that you take there until you reload.
///
/// ```
#[doc = include_str!("../../doc_engine.txt")]
/// let app: axum::Router = picoflow::server::Playground::new(engine).router();
/// # Ok(()) }
/// ```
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
        let api = Router::new()
            .route("/setup", get(setup))
            .route("/turn", post(turn::take))
            .route("/report", get(report::report))
            .route("/file", get(inside::file))
            .route("/sessions", get(listing::sessions))
            .route("/sessions/{id}", get(inside::document))
            .route("/sessions/{id}/update", get(update::update))
            .route("/sessions/{id}/entries", get(entries::earlier))
            .route("/sessions/{id}/state", get(inside::state))
            .route("/sessions/{id}/memory", get(inside::memory))
            .route("/sessions/{id}/requests/{entry}", get(inside::request))
            .route("/sessions/{id}/replay", get(inside::replay))
            .route("/sessions/{id}/actions", post(actions::act));
        let body_bytes = self.engine.message_bytes().saturating_add(SPARE_BYTES);
        assets::routes()
            .route(
                "/playground",
                get(async || Redirect::temporary("playground/")),
            )
            .nest("/playground/api", api)
            .route_layer(DefaultBodyLimit::max(body_bytes))
            .route_layer(middleware::from_fn_with_state(
                self.hosts.into(),
                guard::own_pages_only,
            ))
            .with_state(self.engine)
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Setup {
    flows: Vec<FlowView>,
    message_bytes: usize,
    keeps_journal: bool,
    keeps_trace: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct FlowView {
    signal_fields: BTreeMap<&'static str, &'static [&'static str]>,
    id: &'static str,
    #[serde(flatten)]
    diagram: Diagram,
}

async fn setup(Reached(engine): Reached) -> Answer<Setup> {
    let flows = engine.flows().map(|id| {
        Ok::<_, Error>(FlowView {
            id,
            diagram: engine.diagram(id)?,
            signal_fields: engine.plan(id)?.signal_fields(),
        })
    });
    Ok(Json(Setup {
        flows: flows.collect::<Result<_, _>>()?,
        message_bytes: engine.message_bytes(),
        keeps_journal: engine.journal_level().is_some(),
        keeps_trace: engine.journal_level() >= Some(Level::Trace),
    }))
}
