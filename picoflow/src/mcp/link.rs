//! The connection to one server, which is opened again when it closes.

use std::sync::Arc;

use rmcp::model::{CallToolRequestParams, ProtocolVersion, Tool};
use rmcp::service::{RunningService, ServiceError};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess};
use rmcp::{ClientLifecycleMode, ClientServiceExt, RoleClient};
use serde_json::Value;
use tokio::time::timeout;

use super::result::text_of;
use super::{McpServer, Transport};
use crate::error::{BoxError, Error, ErrorCode, describe};
use crate::flow::plan::ExternalTool;
use crate::provider::ToolSpec;
use crate::schema::{Schema, UnknownFields, make_portable};

type Client = Arc<RunningService<RoleClient, ()>>;

pub(super) struct Link {
    pub server: McpServer,
    client: tokio::sync::Mutex<Option<Client>>,
}

impl Link {
    pub fn new(server: McpServer) -> Arc<Self> {
        Arc::new(Self {
            server,
            client: Default::default(),
        })
    }

    pub async fn list(&self) -> Result<Vec<Tool>, BoxError> {
        self.in_time(async { Ok(self.client().await?.list_all_tools().await?) })
            .await
    }

    async fn client(&self) -> Result<Client, BoxError> {
        let mut client = self.client.lock().await;
        match client
            .as_ref()
            .filter(|client| !client.is_transport_closed())
        {
            Some(open) => Ok(Arc::clone(open)),
            None => Ok(Arc::clone(client.insert(self.server.open().await?))),
        }
    }

    async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, BoxError>>,
    ) -> Result<T, BoxError> {
        let late = |_| format!("no answer within {:?}", self.server.timeout);
        timeout(self.server.timeout, work)
            .await
            .map_err(late)?
            .map_err(|cause| self.server.without_keys(&*cause).into())
    }

    pub fn adopt(
        self: &Arc<Self>,
        tool: Tool,
        name: &str,
        source: &str,
    ) -> Result<ExternalTool, Error> {
        let mut schema = schemars::Schema::from((*tool.input_schema).clone());
        schema.insert("type".into(), "object".into());
        make_portable(&mut schema, UnknownFields::Keep);
        let schema = Schema::compile(schema.to_value(), format_args!("tool '{name}' of {source}"))?;
        let link = Arc::clone(self);
        let remote_name = tool.name.to_string();
        Ok(ExternalTool {
            needs_approval: self.server.needs_approval.iter().any(|each| each == name),
            spec: ToolSpec {
                name: name.into(),
                description: tool.description.unwrap_or(tool.name).into(),
                schema,
            },
            source: source.into(),
            handler: Arc::new(move |arguments| {
                Box::pin(Arc::clone(&link).call(remote_name.clone(), arguments))
            }),
        })
    }

    /// What the server reports goes to the model. No answer at all fails the turn, and the call is
    /// not sent again, since it may have run.
    async fn call(self: Arc<Self>, tool: String, arguments: Value) -> Result<String, BoxError> {
        let call = async {
            let request =
                CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments)?);
            match self.client().await?.call_tool(request).await {
                Ok(result) => Ok(text_of(result)),
                Err(ServiceError::McpError(refusal)) => Ok(format!("Error: {}", refusal.message)),
                Err(broken) => Err(broken.into()),
            }
        };
        self.in_time(call).await.map_err(|cause| {
            Error::caused_by(
                ErrorCode::ToolFailed,
                format_args!("MCP server '{}' failed", self.server.name),
                cause,
            )
            .into()
        })
    }
}

impl McpServer {
    /// The HTTP client's errors quote the URL, whose query may hold a key, and what the server said.
    fn without_keys(&self, error: &(dyn std::error::Error + 'static)) -> String {
        let url = match &self.transport {
            Transport::Http(url) => reqwest::Url::parse(url.trim()).ok(),
            Transport::Stdio(_) => None,
        };
        let keys = [
            url.as_ref().and_then(reqwest::Url::query),
            self.token.as_deref().map(str::trim),
        ];
        let keys = keys.into_iter().flatten().filter(|key| !key.is_empty());
        keys.fold(describe(error), |text, key| text.replace(key, "[key]"))
    }

    /// The older handshake goes first, since an older server may hang or exit on the newer one.
    async fn open(&self) -> Result<Client, BoxError> {
        let older = match self.open_with(ClientLifecycleMode::Initialize).await {
            Ok(client) => return Ok(client),
            Err(error) => describe(&*error),
        };
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        self.open_with(ClientLifecycleMode::Discover { preferred_versions })
            .await
            .map_err(|newer| match describe(&*newer) {
                newer if newer == older => older.into(),
                newer => format!("{older}; and by revision 2026-07-28: {newer}").into(),
            })
    }

    async fn open_with(&self, lifecycle: ClientLifecycleMode) -> Result<Client, BoxError> {
        Ok(Arc::new(match &self.transport {
            Transport::Stdio(_) if self.token.is_some() => {
                return Err("a child process takes no bearer token. Pass its key in the command's environment".into());
            }
            Transport::Stdio(command) => {
                let process = TokioChildProcess::new(tokio::process::Command::from(command()))?;
                ().serve_with_lifecycle(process, lifecycle).await?
            }
            Transport::Http(url) => {
                let http = crate::tls::http_client(&url.trim().parse()?)?;
                let mut config = StreamableHttpClientTransportConfig::with_uri(url.trim());
                if let Some(token) = &self.token {
                    config = config.auth_header(token.trim());
                }
                ().serve_with_lifecycle(
                    StreamableHttpClientTransport::with_client(http, config),
                    lifecycle,
                )
                .await?
            }
        }))
    }
}
