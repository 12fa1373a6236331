//! OpenAI's Chat Completions and Responses APIs, as OpenAI, Azure and compatible servers speak them.

mod builder;
mod chat;
mod dialect;
mod responses;
mod strict;

pub use builder::OpenAiBuilder;

use super::wire::Connection;
use super::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
use chat::Chat;
use dialect::Dialect;
use responses::Responses;

/// A provider for OpenAI, Azure OpenAI, and compatible servers such as llama.cpp and Ollama.
///
/// It speaks Chat Completions, which most servers do. OpenAI's current models need
/// [`responses`](OpenAiBuilder::responses).
///
/// It needs the feature `openai`.
///
/// ```
/// use picoflow::provider::OpenAi;
///
/// let openai = OpenAi::builder().api_key("sk-...").responses().build()?;
/// let ollama = OpenAi::builder().base_url("http://localhost:11434/v1").build()?;
/// # Ok::<(), picoflow::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenAi {
    connection: Connection,
    dialect: Dialect,
    uses_responses: bool,
}

impl OpenAi {
    /// Starts a provider for OpenAI's own API, with no key.
    pub fn builder() -> OpenAiBuilder {
        OpenAiBuilder::default()
    }
}

impl Provider for OpenAi {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        if self.uses_responses {
            self.connection
                .complete(&Responses(self.dialect), request, sink)
                .await
        } else {
            self.connection
                .complete(&Chat(self.dialect), request, sink)
                .await
        }
    }

    fn telemetry_name(&self) -> Option<&str> {
        Some(self.dialect.server.telemetry_name())
    }
}
