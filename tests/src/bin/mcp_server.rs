//! An MCP server that lists one tool a page. With `--http` it listens on a free port and prints its URL.
//! With `--newest` it speaks only revision 2026-07-28, which has no `initialize`.

use std::borrow::Cow;
use std::sync::Arc;

use rmcp::model::*;
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpService, stdio};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::json;

const TOOLS: [&str; 3] = ["unused", "misbehave", "math.double"];

struct Server;

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        if has_flag("--newest") {
            vec![ProtocolVersion::V_2026_07_28].into()
        } else {
            ProtocolVersion::KNOWN_VERSIONS.into()
        }
    }

    async fn list_tools(
        &self,
        request: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let page: usize = request
            .and_then(|request| request.cursor?.parse().ok())
            .unwrap_or(0);
        let schema = json!({ "type": "object", "properties": { "n": { "type": "integer" }, "how": { "type": "string" } } });
        let mut result = ListToolsResult::with_all_items(vec![Tool::new(
            TOOLS[page],
            "A tool.",
            object(schema),
        )]);
        result.next_cursor = (page + 1 < TOOLS.len()).then(|| (page + 1).to_string());
        Ok(result)
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = serde_json::Value::from(request.arguments);
        match (
            &*request.name,
            arguments["n"].as_i64(),
            arguments["how"].as_str(),
        ) {
            ("math.double", Some(n), _) => {
                Ok(CallToolResult::success(vec![ContentBlock::text((2 * n).to_string())]).into())
            }
            (.., Some("error")) => {
                Ok(CallToolResult::error(vec![ContentBlock::text("out of stock")]).into())
            }
            (.., Some("hang")) => std::future::pending().await,
            (.., Some("die")) => std::process::exit(1),
            _ => Err(ErrorData::invalid_params("no such trick", None)),
        }
    }
}

fn has_flag(flag: &str) -> bool {
    std::env::args().any(|argument| argument == flag)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> picoflow::Result<()> {
    if !has_flag("--http") {
        Server.serve(stdio()).await?.waiting().await?;
        return Ok(());
    }
    let service = StreamableHttpService::new(
        || Ok(Server),
        Arc::<LocalSessionManager>::default(),
        Default::default(),
    );
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
    println!("http://{}/mcp", listener.local_addr()?);
    Ok(axum::serve(listener, axum::Router::new().nest_service("/mcp", service)).await?)
}
