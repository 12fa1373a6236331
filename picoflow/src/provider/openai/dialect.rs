//! Where the servers and models behind OpenAI's two APIs differ.

use std::borrow::Cow;

use serde_json::Value;

use super::strict::STRICT;
use crate::data::Model;
use crate::provider::wire::{Known, Maker, Reasoning};
use crate::provider::{ModelRequest, OutputMode};

/// The server that a request goes to.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    pub dialect: Dialect,
    pub is_strict: bool,
    pub refuses_cache_marks: bool,
}

/// Whose variant of OpenAI's APIs a server speaks. A vendor's own host tells that, and a proxy's needs
/// [`dialect`](super::OpenAiBuilder::dialect).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI itself.
    OpenAi,
    /// Azure OpenAI.
    Azure,
    /// Anthropic's compatible route.
    Anthropic,
    /// DeepSeek.
    DeepSeek,
    /// Google's compatible route, of the Gemini API or of Vertex AI.
    Gemini,
    /// Groq.
    Groq,
    /// Mistral.
    Mistral,
    /// Perplexity.
    Perplexity,
    /// xAI.
    XAi,
    /// Any other, such as Ollama, llama.cpp or OpenRouter.
    Other,
}

impl Dialect {
    pub(super) fn at(host: &str) -> Self {
        match host {
            "api.anthropic.com" => Self::Anthropic,
            "api.deepseek.com" => Self::DeepSeek,
            "generativelanguage.googleapis.com" => Self::Gemini,
            "api.groq.com" => Self::Groq,
            "api.mistral.ai" => Self::Mistral,
            "api.perplexity.ai" => Self::Perplexity,
            "api.x.ai" => Self::XAi,
            _ if host.ends_with("aiplatform.googleapis.com") => Self::Gemini,
            _ if host.ends_with("api.openai.com") => Self::OpenAi,
            _ if host.ends_with(".azure.com") => Self::Azure,
            _ => Self::Other,
        }
    }

    /// OpenTelemetry's name for it. One that it does not list goes by its API.
    pub(super) fn telemetry_name(self) -> &'static str {
        match self {
            Self::OpenAi | Self::Other => "openai",
            Self::Azure => "azure.ai.openai",
            Self::Anthropic => "anthropic",
            Self::DeepSeek => "deepseek",
            Self::Gemini => "gcp.gemini",
            Self::Groq => "groq",
            Self::Mistral => "mistral_ai",
            Self::Perplexity => "perplexity",
            Self::XAi => "x_ai",
        }
    }

    pub(super) fn takes_image(self, media_type: &str) -> bool {
        const COMMON: [&str; 4] = ["image/gif", "image/jpeg", "image/png", "image/webp"];
        COMMON.contains(&media_type) || media_type.starts_with("image/") && !self.is_openais()
    }

    pub(super) fn is_openais(self) -> bool {
        matches!(self, Self::OpenAi | Self::Azure)
    }

    /// DeepSeek refuses that while it thinks, and the newest Claude models always do.
    pub(super) fn can_force_a_call(self) -> bool {
        !matches!(self, Self::Anthropic | Self::DeepSeek)
    }
}

impl Target {
    pub fn new(dialect: Dialect, is_strict: bool) -> Self {
        Self {
            dialect,
            is_strict,
            refuses_cache_marks: false,
        }
    }

    pub fn output_mode(&self, request: &ModelRequest) -> OutputMode {
        match self.dialect {
            Dialect::DeepSeek => OutputMode::Json,
            Dialect::Anthropic => OutputMode::Tool,
            Dialect::Groq if !request.tools().is_empty() => OutputMode::Tool,
            _ => OutputMode::Native,
        }
    }

    pub fn caches_at_marks(&self, model: &Model) -> bool {
        self.dialect.is_openais() && !self.refuses_cache_marks && Known::of(model).caches_at_marks
    }

    /// The schema to send, and whether it is strict.
    pub fn schema<'a>(&self, schema: &'a Value) -> (Cow<'a, Value>, bool) {
        match self.is_strict.then(|| STRICT.narrow(schema)).flatten() {
            Some(strict) => (Cow::Owned(strict), true),
            None => (Cow::Borrowed(schema), false),
        }
    }
}

/// The effort to send. For `none`, a model that lacks it gets the least that it has.
pub(super) fn effort(model: &Model) -> Option<&str> {
    let known = Known::of(model);
    match (model.reasoning_effort()?, known.maker, known.reasoning) {
        ("none", Some(Maker::OpenAi), Reasoning::Never | Reasoning::Hard) => None,
        ("none", Some(Maker::OpenAi), Reasoning::Always) => Some("low"),
        (effort, ..) => Some(effort),
    }
}

/// Whether it is one of OpenAI's models, and will reason.
pub(super) fn reasons(model: &Model) -> bool {
    let known = Known::of(model);
    let is_asked = model.reasoning_effort().map(|effort| effort != "none");
    known.maker == Some(Maker::OpenAi)
        && match known.reasoning {
            Reasoning::Never => false,
            Reasoning::IfAsked => is_asked == Some(true),
            Reasoning::ByDefault => is_asked != Some(false),
            Reasoning::Always | Reasoning::Hard => true,
        }
}

/// OpenAI refuses a temperature beside reasoning.
pub(super) fn temperature(model: &Model) -> Option<f64> {
    model.temperature().filter(|_| !reasons(model))
}
