//! A provider that is chosen at run time.

use std::sync::Arc;

use picoflow::Result;
use picoflow::provider::{
    Anthropic, Gemini, ModelRequest, ModelResponse, OpenAi, Provider, ProviderError, TextSink,
};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Api {
    /// Chat Completions at OPENAI_BASE_URL. With no URL, OpenAI's own Responses API
    Openai,
    /// Anthropic's Messages API
    Anthropic,
    /// The Gemini API
    Gemini,
}

pub enum Client {
    OpenAi(OpenAi),
    Anthropic(Anthropic),
    Gemini(Gemini),
}

impl Api {
    pub fn name(self) -> &'static str {
        match self {
            Self::Openai => "openai",
            Self::Anthropic => "anthropic",
            Self::Gemini => "gemini",
        }
    }

    /// Reads the vendor's API_KEY and BASE_URL from the environment.
    pub fn client(self) -> Result<Arc<Client>> {
        let has_url = std::env::var("OPENAI_BASE_URL").is_ok_and(|url| !url.trim().is_empty());
        Ok(Arc::new(match self {
            Self::Openai if has_url => Client::OpenAi(OpenAi::builder().from_env().build()?),
            Self::Openai => Client::OpenAi(OpenAi::builder().from_env().responses().build()?),
            Self::Anthropic => Client::Anthropic(Anthropic::builder().from_env().build()?),
            Self::Gemini => Client::Gemini(Gemini::builder().from_env().build()?),
        }))
    }
}

impl Provider for Client {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        match self {
            Self::OpenAi(provider) => provider.complete(request, sink).await,
            Self::Anthropic(provider) => provider.complete(request, sink).await,
            Self::Gemini(provider) => provider.complete(request, sink).await,
        }
    }
}
