//! Flows as the tools of an MCP server, over streamable HTTP. It needs the feature `mcp-server`.
//!
//! ```no_run
//! # async fn serve(engine: picoflow::Engine) -> std::io::Result<()> {
//! let app = picoflow::mcp_server::McpApi::new(engine).router();
//! axum::serve(tokio::net::TcpListener::bind("127.0.0.1:3000").await?, app).await
//! # }
//! ```

mod approval;
mod tool;

use std::sync::Arc;

use axum::Router;
use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};

use crate::server::Caller;
use crate::{Engine, RegisteredFlow, Turn};
use tool::FlowTool;

const BODY_BYTES: usize = 1 << 20;

/// Serves one tool for each flow, with which another agent holds a conversation over several calls. A [`Caller`] from a
/// layer of yours gives its sessions their tenant, owner and context.
#[derive(Clone, Debug)]
#[must_use]
pub struct McpApi {
    engine: Engine,
    tools: Vec<FlowTool>,
    hosts: Vec<String>,
}

impl McpApi {
    /// One that serves every flow of the engine.
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            tools: Vec::new(),
            hosts: ["localhost", "127.0.0.1", "[::1]"].map(Into::into).into(),
        }
    }

    /// Serves only the flows that this names. `description` tells a calling model what the flow is for.
    pub fn flow<F: RegisteredFlow>(mut self, description: &str) -> Self {
        self.tools.push(FlowTool::new(F::INFO.id, description));
        self
    }

    /// Also answers under this host name. Any other than that and the loopback's gets 403, and so does a page from
    /// another origin. That keeps a web page from reaching a server on its reader's machine.
    pub fn host(mut self, name: impl Into<String>) -> Self {
        self.hosts.push(name.into());
        self
    }

    /// The route `/mcp`. It keeps nothing between requests, so any replica can take the next. A body may have 1 MiB.
    pub fn router(mut self) -> Router {
        if self.tools.is_empty() {
            let describe = |flow| FlowTool::new(flow, &format!("Talk to the assistant '{flow}'."));
            self.tools.extend(self.engine.flows().map(describe));
        }
        let origins_of = |host| ["http", "https"].map(|scheme| format!("{scheme}://{host}:*"));
        let config = StreamableHttpServerConfig::default()
            .with_legacy_session_mode(false)
            .with_json_response(true)
            .with_max_request_body_bytes(BODY_BYTES)
            .with_allowed_origins(self.hosts.iter().flat_map(origins_of))
            .with_allowed_hosts(self.hosts.clone());
        let handler = Handler(Arc::new(self));
        let sessions = Arc::new(NeverSessionManager::default());
        Router::new().route_service(
            "/mcp",
            StreamableHttpService::new(move || Ok(handler.clone()), sessions, config),
        )
    }
}

#[derive(Clone)]
struct Handler(Arc<McpApi>);

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build());
        info.server_info = Implementation::new("picoflow", env!("CARGO_PKG_VERSION"));
        info
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.0.tools.iter().map(|it| it.tool.clone());
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = self.0.tools.iter().find(|it| it.tool.name == request.name);
        let unknown =
            || ErrorData::invalid_params(format!("There is no tool '{:.64}'", request.name), None);
        let head = context.extensions.get::<Parts>();
        let caller = head.and_then(|head| head.extensions.get::<Caller>().cloned());
        let turn = caller
            .unwrap_or_default()
            .apply_to(Turn::new(tool.ok_or_else(unknown)?.flow));
        let turn = match &request.request_state {
            Some(state) => approval::answer(turn, state, request.input_responses.as_ref())?,
            None => match tool::with_arguments(turn, request.arguments) {
                Ok(turn) => turn,
                Err(misfit) => return Ok(tool::failure(misfit).into()),
            },
        };
        let was_dismissed = request.request_state.is_some()
            && approval::choice(request.input_responses.as_ref()).is_none();
        Ok(match self.0.engine.run(turn).await {
            Ok(reply) => match approval::question(&reply, &context).filter(|_| !was_dismissed) {
                Some(question) => CallToolResponse::InputRequired(question),
                None => tool::success(&reply).into(),
            },
            Err(error) => tool::failure(tool::explain(&error)).into(),
        })
    }
}
