//! Anthropic's Messages API.

mod claude;
mod reply;
mod request;
mod schema;

use super::wire::{Connection, Settings, Vendor, connection_methods};
use super::{Credential, ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
use crate::error::Error;

const ANTHROPIC: Vendor = Vendor {
    name: "Anthropic",
    variables: "ANTHROPIC",
    base_url: "https://api.anthropic.com",
    key_header: Some("x-api-key"),
};

/// A provider for Claude, and for other servers of Anthropic's Messages API.
///
/// Prompt caching is on. An answer may have 16,384 tokens, unless the model sets its own limit.
///
/// It needs the feature `anthropic`.
///
/// ```
/// use picoflow::provider::Anthropic;
/// use picoflow::{Engine, Model};
///
/// let anthropic = Anthropic::builder().api_key("sk-ant-...").build()?;
/// let builder = Engine::builder().provider("anthropic", anthropic);
/// let model = Model::new("anthropic", "claude-sonnet-5-5").with_reasoning_effort("low");
/// # Ok::<(), picoflow::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Anthropic(Connection);

impl Anthropic {
    /// Starts a provider with no key.
    pub fn builder() -> AnthropicBuilder {
        AnthropicBuilder::default()
    }
}

impl Provider for Anthropic {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        self.0.complete(&request::Messages, request, sink).await
    }

    fn telemetry_name(&self) -> Option<&str> {
        Some("anthropic")
    }
}

/// Sets up an [`Anthropic`] provider.
#[derive(Clone, Default)]
#[must_use]
pub struct AnthropicBuilder {
    settings: Settings,
}

impl AnthropicBuilder {
    /// Takes the key from `ANTHROPIC_API_KEY` and the URL from `ANTHROPIC_BASE_URL`, where they are set.
    pub fn from_env(mut self) -> Self {
        self.settings.read_env(ANTHROPIC);
        self
    }

    /// Sets the key, which is sent in `x-api-key`. White space around it is dropped.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.settings.key = Some(Credential::api_key(key.into()));
        self
    }

    /// Sets the URL that `/v1/messages` is added to, as in Anthropic's SDKs. Its query is kept.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.settings.base_url = Some(url.into());
        self
    }

    /// Checks the URL, key and headers. It makes no request.
    pub fn build(self) -> Result<Anthropic, Error> {
        self.settings.connect(ANTHROPIC).map(Anthropic)
    }
}

connection_methods!(AnthropicBuilder);
