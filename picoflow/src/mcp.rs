//! Tools of [MCP](https://modelcontextprotocol.io) servers.
//!
//! A server's tools join the registry of every flow, and a step offers those that it names in
//! `#[step(mcp_tools(..))]`.
//!
//! ```no_run
//! use picoflow::{Engine, mcp::McpServer};
//!
//! # async fn example() -> Result<(), picoflow::Error> {
//! let crm = McpServer::http("crm", "https://crm.example.com/mcp").require_approval("delete_contact");
//! let builder = Engine::builder().mcp(crm.connect().await?);
//! # Ok(())
//! # }
//! ```

use std::fmt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, ResourceContents, Tool};
use rmcp::service::{RunningService, ServiceError};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{RoleClient, ServiceExt};
use serde_json::Value;
use tokio::time::timeout;

use crate::authoring::plan::ExternalTool;
use crate::engine::EngineBuilder;
use crate::error::{BoxError, Error, ErrorCode, describe};
use crate::provider::ToolSpec;
use crate::schema::{Schema, UnknownFields, make_portable};

type Client = Arc<RunningService<RoleClient, ()>>;

/// How to reach an MCP server.
#[must_use]
pub struct McpServer {
    name: String,
    transport: Transport,
    token: Option<String>,
    prefix: String,
    timeout: Duration,
    needs_approval: Vec<String>,
}

enum Transport {
    Stdio(Box<dyn Fn() -> Command + Send + Sync>),
    Http(String),
}

/// The tools that a server listed when it was connected, for [`EngineBuilder::mcp`]. Clones share
/// the connection, which closes with the last of them.
#[derive(Clone)]
pub struct McpTools(Vec<ExternalTool>);

impl McpServer {
    /// A child process that speaks on its standard input and output. If it exits, `command` starts
    /// another for the next call. `name` is for messages.
    pub fn stdio(name: impl Into<String>, command: impl Fn() -> Command + Send + Sync + 'static) -> Self {
        Self::new(name.into(), Transport::Stdio(Box::new(command)))
    }

    /// A server that speaks streamable HTTP. `name` is for messages.
    pub fn http(name: impl Into<String>, url: impl Into<String>) -> Self {
        Self::new(name.into(), Transport::Http(url.into()))
    }

    fn new(name: String, transport: Transport) -> Self {
        Self {
            name,
            transport,
            token: None,
            prefix: String::new(),
            timeout: Duration::from_secs(60),
            needs_approval: Vec::new(),
        }
    }

    /// Sends a bearer token to an HTTP server.
    pub fn bearer_token(mut self, token: impl Into<String>) -> Self {
        self.token = Some(token.into());
        self
    }

    /// Puts `prefix` before each tool's name, to settle a clash.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.prefix = prefix.into();
        self
    }

    /// Time to connect, and time for one call. The default is 1 minute.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// Makes each call of this tool wait for a person. The name is the one that steps use.
    pub fn require_approval(mut self, tool: impl Into<String>) -> Self {
        self.needs_approval.push(tool.into());
        self
    }

    /// Connects, and reads every page of the tool list. In a tool's name, each character that
    /// providers refuse becomes `_`.
    pub async fn connect(self) -> Result<McpTools, Error> {
        let source = format!("MCP server '{}'", self.name);
        let link = Arc::new(Link { server: self, client: Default::default() });
        let listed = link.in_time(async { Ok(link.client().await?.list_all_tools().await?) }).await;
        let listed = listed.map_err(|cause| {
            Error::caused_by(ErrorCode::InvalidConfig, format_args!("{source} cannot be used"), cause)
        })?;
        let mut tools = Vec::new();
        for tool in listed {
            match link.adopt(tool, &source) {
                Ok(tool) => tools.push(tool),
                // One broken tool should not stop an application that does not use it.
                Err(error) => tracing::warn!("{error}"),
            }
        }
        match link.server.needs_approval.iter().find(|name| tools.iter().all(|tool| tool.spec.name() != *name)) {
            Some(unknown) => {
                Err(Error::config(format!("{source} has no tool '{unknown}', for which approval is required")))
            }
            None => Ok(McpTools(tools)),
        }
    }

    /// The HTTP client's errors quote the URL, whose query may hold a key, and what the server said.
    fn without_keys(&self, error: &(dyn std::error::Error + 'static)) -> String {
        let url = match &self.transport {
            Transport::Http(url) => reqwest::Url::parse(url.trim()).ok(),
            Transport::Stdio(_) => None,
        };
        let keys = [url.as_ref().and_then(reqwest::Url::query), self.token.as_deref().map(str::trim)];
        let keys = keys.into_iter().flatten().filter(|key| !key.is_empty());
        keys.fold(describe(error), |text, key| text.replace(key, "[key]"))
    }

    async fn open(&self) -> Result<Client, BoxError> {
        Ok(Arc::new(match &self.transport {
            Transport::Stdio(_) if self.token.is_some() => {
                return Err("a child process takes no bearer token. Pass its key in the command's environment".into());
            }
            Transport::Stdio(command) => {
                ().serve(TokioChildProcess::new(tokio::process::Command::from(command()))?).await?
            }
            Transport::Http(url) => {
                let http = crate::tls::http_client(&url.trim().parse()?)?;
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.trim());
                if let Some(token) = &self.token {
                    config = config.auth_header(token.trim());
                }
                ().serve(StreamableHttpClientTransport::with_client(http, config)).await?
            }
        }))
    }
}

struct Link {
    server: McpServer,
    client: tokio::sync::Mutex<Option<Client>>,
}

impl Link {
    async fn client(&self) -> Result<Client, BoxError> {
        let mut client = self.client.lock().await;
        match client.as_ref().filter(|client| !client.is_transport_closed()) {
            Some(open) => Ok(Arc::clone(open)),
            None => Ok(Arc::clone(client.insert(self.server.open().await?))),
        }
    }

    async fn in_time<T>(&self, work: impl Future<Output = Result<T, BoxError>>) -> Result<T, BoxError> {
        let late = |_| format!("no answer within {:?}", self.server.timeout);
        timeout(self.server.timeout, work)
            .await
            .map_err(late)?
            .map_err(|cause| self.server.without_keys(&*cause).into())
    }

    fn adopt(self: &Arc<Self>, tool: Tool, source: &str) -> Result<ExternalTool, Error> {
        let name = ToolSpec::valid_name(&format!("{}{}", self.server.prefix, tool.name));
        let mut schema = schemars::Schema::from((*tool.input_schema).clone());
        schema.insert("type".into(), "object".into());
        make_portable(&mut schema, UnknownFields::Keep);
        let schema = Schema::compile(schema.to_value(), format_args!("tool '{name}' of {source}"))?;
        let (link, remote_name) = (Arc::clone(self), tool.name.to_string());
        Ok(ExternalTool {
            needs_approval: self.server.needs_approval.contains(&name),
            spec: ToolSpec { name: name.into(), description: tool.description.unwrap_or(tool.name).into(), schema },
            source: source.into(),
            handler: Arc::new(move |arguments| Box::pin(Arc::clone(&link).call(remote_name.clone(), arguments))),
        })
    }

    /// What the server reports goes to the model. No answer at all fails the turn, and the call is
    /// not sent again, since it may have run.
    async fn call(self: Arc<Self>, tool: String, arguments: Value) -> Result<String, BoxError> {
        let call = async {
            let request = CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments)?);
            match self.client().await?.call_tool(request).await {
                Ok(result) => Ok(text_of(result)),
                Err(ServiceError::McpError(refusal)) => Ok(format!("Error: {}", refusal.message)),
                Err(broken) => Err(broken.into()),
            }
        };
        self.in_time(call).await.map_err(|cause| {
            Error::caused_by(ErrorCode::ToolFailed, format_args!("MCP server '{}' failed", self.server.name), cause)
                .into()
        })
    }
}

fn text_of(result: CallToolResult) -> String {
    let block = |block| match block {
        ContentBlock::Text(text) => text.text,
        ContentBlock::ResourceLink(link) => link.uri,
        ContentBlock::Resource(ref embedded)
            if let ResourceContents::TextResourceContents { text, .. } = &embedded.resource =>
        {
            text.clone()
        }
        _ => "[content that is not text]".into(),
    };
    let text = match result.structured_content {
        Some(structured) if result.content.is_empty() => structured.to_string(),
        _ => result.content.into_iter().map(block).collect::<Vec<_>>().join("\n"),
    };
    if result.is_error == Some(true) { format!("Error: {text}") } else { text }
}

impl McpTools {
    /// The tools, under the names that steps use.
    pub fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.0.iter().map(|tool| &tool.spec)
    }
}

impl EngineBuilder {
    /// Adds an MCP server's tools to every flow's registry. A name that is already there makes
    /// [`build`](Self::build) fail.
    pub fn mcp(mut self, tools: McpTools) -> Self {
        self.external_tools.extend(tools.0);
        self
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer").field("name", &self.name).finish_non_exhaustive()
    }
}

impl fmt::Debug for McpTools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.specs().map(ToolSpec::name)).finish()
    }
}
