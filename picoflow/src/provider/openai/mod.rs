//! OpenAI's Chat Completions and Responses APIs, as OpenAI, Azure and compatible servers speak them.

mod builder;
mod chat;
mod dialect;
#[cfg(feature = "knowledge")]
mod embeddings;
mod responses;
mod strict;

pub use builder::OpenAiBuilder;
pub use dialect::Dialect;

use super::wire::Connection;
use super::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
use chat::Chat;
use dialect::Target;
use responses::Responses;

/// A provider for OpenAI, Azure OpenAI, and compatible servers such as llama.cpp and Ollama.
///
/// It speaks the Responses API to OpenAI, which is asked to store nothing, and Chat Completions to any other.
///
/// It needs the feature `openai`.
///
/// On Chat Completions, a stream that goes on after the same call 16 times in a row is cut off, as a failed attempt.
///
/// ```
/// use picoflow::provider::OpenAi;
///
/// let openai = OpenAi::builder().api_key("sk-...").build()?;
/// let ollama = OpenAi::builder().base_url("http://localhost:11434/v1").build()?;
/// # Ok::<(), picoflow::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenAi {
    connection: Connection,
    target: Target,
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
        let Self {
            connection, target, ..
        } = self;
        if !self.uses_responses {
            return connection.complete(&Chat(*target), request, sink).await;
        }
        match connection
            .complete(&Responses(*target), request, sink)
            .await
        {
            // Azure's provisioned deployments take none, and nothing in a URL tells them from the others.
            Err(error) if error.message().contains("prompt_cache_breakpoint") => {
                let unmarked = Responses(Target {
                    refuses_cache_marks: true,
                    ..*target
                });
                Box::pin(connection.complete(&unmarked, request, sink)).await
            }
            response => response,
        }
    }

    fn telemetry_name(&self) -> Option<&str> {
        Some(self.target.dialect.telemetry_name())
    }
}
