//! The four model APIs, for code that treats them alike.

use picoflow::provider::{
    Anthropic, Gemini, ModelRequest, ModelResponse, OpenAi, OutputMode, Provider, ProviderError,
    TextSink,
};
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Api {
    Chat,
    Responses,
    Anthropic,
    Gemini,
}

impl Api {
    pub const ALL: [Self; 4] = [Self::Chat, Self::Responses, Self::Anthropic, Self::Gemini];

    pub fn of_url(url: &str) -> Option<Self> {
        let path = url.split('?').next()?;
        match path.rsplit(['/', ':']).next()? {
            "completions" if path.ends_with("/chat/completions") => Some(Self::Chat),
            "responses" => Some(Self::Responses),
            "messages" => Some(Self::Anthropic),
            "generateContent" | "streamGenerateContent" => Some(Self::Gemini),
            _ => None,
        }
    }

    /// The entries of a request's history, with the prompt where the API has it among them.
    pub fn history(self, request: &Value) -> &[Value] {
        list(&request[self.history_field()])
    }

    pub fn history_field(self) -> &'static str {
        match self {
            Self::Chat | Self::Anthropic => "messages",
            Self::Responses => "input",
            Self::Gemini => "contents",
        }
    }

    /// A provider for the server at `origin`, with the base URL spelt as the vendor's SDK takes it.
    pub fn adapter(
        self,
        origin: &str,
        key: &str,
        mode: Option<OutputMode>,
    ) -> Result<Adapter, picoflow::Error> {
        macro_rules! build {
            ($builder:expr) => {
                mode.into_iter()
                    .fold($builder.api_key(key), |builder, mode| {
                        builder.output_mode(mode)
                    })
                    .build()?
            };
        }
        let openai = OpenAi::builder().base_url(format!("{origin}/v1"));
        Ok(match self {
            Self::Chat => Adapter::OpenAi(build!(openai)),
            Self::Responses => Adapter::OpenAi(build!(openai.responses())),
            Self::Anthropic => Adapter::Anthropic(build!(Anthropic::builder().base_url(origin))),
            Self::Gemini => Adapter::Gemini(build!(Gemini::builder().base_url(origin))),
        })
    }
}

#[derive(Clone, Debug)]
pub enum Adapter {
    OpenAi(OpenAi),
    Anthropic(Anthropic),
    Gemini(Gemini),
}

impl Provider for Adapter {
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

    fn telemetry_name(&self) -> Option<&str> {
        match self {
            Self::OpenAi(provider) => provider.telemetry_name(),
            Self::Anthropic(provider) => provider.telemetry_name(),
            Self::Gemini(provider) => provider.telemetry_name(),
        }
    }
}

/// The items of an array. Any other value has none.
pub fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string. Any other value has none.
pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
