//! The Chat Completions API, as OpenAI, Azure and compatible servers speak it.

mod builder;
mod failure;
mod reply;
mod request;

use std::fmt;

use async_openai::Client;
use async_openai::error::OpenAIError;
use futures_util::StreamExt;
use serde::Deserialize;
use serde_json::Value;

pub use builder::OpenAiBuilder;

use super::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
use builder::Endpoint;
use reply::{Assembly, Chunk};
use request::Dialect;

/// A provider for OpenAI, Azure OpenAI, and compatible servers such as llama.cpp and Ollama.
///
/// ```
/// use picoflow::provider::OpenAi;
///
/// let ollama = OpenAi::builder().base_url("http://localhost:11434/v1").build()?;
/// # Ok::<(), picoflow::Error>(())
/// ```
#[derive(Clone)]
pub struct OpenAi {
    client: Client<Endpoint>,
    dialect: Dialect,
}

impl OpenAi {
    /// Starts a provider for OpenAI's own API, with no key.
    pub fn builder() -> OpenAiBuilder {
        OpenAiBuilder::default()
    }

    async fn call(&self, request: &ModelRequest, sink: TextSink<'_>) -> Result<ModelResponse, ProviderError> {
        let (body, chat) = (self.dialect.body(request, sink.has_reader())?, self.client.chat());
        let mut assembly = Assembly::default();
        if !sink.has_reader() {
            assembly.add_whole(read(chat.create_byot(body).await)?)?;
            return assembly.finish();
        }
        let mut chunks = chat.create_stream_byot(body).await.map_err(failure::of_client)?;
        while let Some(chunk) = chunks.next().await {
            assembly.add_delta(read(chunk)?, sink)?;
        }
        assembly.finish()
    }
}

/// async-openai logs a reply that does not fit its type, content and all, so it is given a `Value`.
fn read(reply: Result<Value, OpenAIError>) -> Result<Chunk, ProviderError> {
    let reply = reply.map_err(failure::of_client)?;
    Chunk::deserialize(&reply).map_err(|cause| failure::malformed(&cause, &reply.to_string()))
}

impl Provider for OpenAi {
    async fn complete(&self, request: &ModelRequest, sink: TextSink<'_>) -> Result<ModelResponse, ProviderError> {
        // Some servers quote the key that they refuse.
        self.call(request, sink)
            .await
            .map_err(|error| self.client.config().secrets().fold(error, ProviderError::without))
    }
}

impl fmt::Debug for OpenAi {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAi").field("host", &self.client.config().host()).finish_non_exhaustive()
    }
}
