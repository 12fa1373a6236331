//! Tools of [MCP](https://modelcontextprotocol.io) servers. It needs the feature `mcp`.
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

mod http;
mod link;
mod open;
mod result;

use std::fmt;
use std::process::Command;
use std::time::Duration;

use crate::engine::EngineBuilder;
use crate::error::{Error, ErrorCode};
use crate::flow::plan::ExternalTools;
use crate::provider::ToolSpec;
use link::Link;

/// How to reach an MCP server.
///
/// An HTTP server gets its key from `bearer_token`, `header` or its URL, and none of those is logged. Servers of every
/// revision up to 2026-07-28 work.
///
/// | What happens | Result |
/// |---|---|
/// | The tool reports an error | The model is told |
/// | No answer within `timeout` (1 minute), or the server dies | The turn fails with `TOOL_FAILED`. The call is not sent again, since it may have run. |
/// | The next call after that | A closed connection is opened again |
/// | The result has structured content | The model gets it as JSON, unless the text already has it |
/// | The result has an image or audio | The model gets a placeholder in its place |
///
/// ```
/// let crm = picoflow::mcp::McpServer::http("crm", "https://crm.example.com/mcp")
///     .prefix("crm_")
///     .require_approval("delete_contact");
/// ```
#[must_use]
pub struct McpServer {
    name: String,
    transport: Transport,
    token: Option<String>,
    headers: Vec<(String, String)>,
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
pub struct McpTools(ExternalTools);

impl McpServer {
    /// A child process that speaks on its standard input and output. If it exits, `command` starts
    /// another for the next call. `name` is for messages.
    ///
    /// It gets the variables that `command` sets, and of the application's only those that a program needs to
    /// start, such as `PATH`, `HOME` and `LANG`.
    pub fn stdio(
        name: impl Into<String>,
        command: impl Fn() -> Command + Send + Sync + 'static,
    ) -> Self {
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
            headers: Vec::new(),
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

    /// Sends a header to an HTTP server, such as its key.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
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
    ///
    /// The list is read again when the server says that it has changed, after a new connection, and when it is
    /// five minutes old. Steps then offer their tools' new descriptions and schemas.
    pub async fn connect(self) -> Result<McpTools, Error> {
        let link = Link::new(self);
        let source = link.source();
        let listed = link.list().await.map_err(|cause| {
            Error::caused_by(
                ErrorCode::InvalidConfig,
                format_args!("{source} cannot be used"),
                cause,
            )
        })?;
        let mut tools = ExternalTools::default();
        for tool in listed {
            match link.adopt(&tool) {
                Ok(tool) => tools.usable.push(tool),
                // One broken tool should not stop an application that does not use it.
                Err(error) => {
                    tracing::warn!("{error}");
                    tools.unusable.insert(link.name_of(&tool), error);
                }
            }
        }
        let is_listed = |name: &&String| {
            tools.unusable.contains_key(*name)
                || tools.usable.iter().any(|tool| tool.spec.name() == *name)
        };
        if let Some(unknown) = link
            .server
            .needs_approval
            .iter()
            .find(|name| !is_listed(name))
        {
            return Err(Error::config(format!(
                "{source} has no tool '{unknown}', for which approval is required"
            )));
        }
        Ok(McpTools(tools))
    }
}

impl McpTools {
    /// The tools, under the names that steps use.
    pub fn specs(&self) -> impl Iterator<Item = &ToolSpec> {
        self.0.usable.iter().map(|tool| &tool.spec)
    }

    /// The tools that cannot be used, each with the reason. A step that names one makes
    /// [`build`](EngineBuilder::build) fail.
    pub fn unusable(&self) -> impl Iterator<Item = (&str, &Error)> {
        self.0
            .unusable
            .iter()
            .map(|(name, reason)| (name.as_str(), reason))
    }
}

impl EngineBuilder {
    /// Adds an MCP server's tools to every flow's registry. A clash of names makes
    /// [`build`](Self::build) fail if a step has that name among its `mcp_tools`.
    pub fn mcp(mut self, tools: McpTools) -> Self {
        self.external_tools.usable.extend(tools.0.usable);
        self.external_tools.unusable.extend(tools.0.unusable);
        self
    }
}

impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

impl fmt::Debug for McpTools {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list()
            .entries(self.specs().map(ToolSpec::name))
            .finish()
    }
}
