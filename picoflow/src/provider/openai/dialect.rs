//! Where the servers and models behind OpenAI's two APIs differ.

use std::borrow::Cow;

use serde_json::Value;

use super::strict::STRICT;
use crate::data::Model;
use crate::provider::wire::version_in;
use crate::provider::{ModelRequest, OutputMode};

#[derive(Clone, Copy, Debug)]
pub(super) struct Dialect {
    pub server: Server,
    pub is_strict: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Server {
    OpenAi,
    Azure,
    Anthropic,
    DeepSeek,
    Gemini,
    Groq,
    Mistral,
    Perplexity,
    XAi,
    Other,
}

impl Server {
    pub fn at(host: &str) -> Self {
        match host {
            "api.anthropic.com" => Self::Anthropic,
            "api.deepseek.com" => Self::DeepSeek,
            "generativelanguage.googleapis.com" => Self::Gemini,
            "api.groq.com" => Self::Groq,
            "api.mistral.ai" => Self::Mistral,
            "api.perplexity.ai" => Self::Perplexity,
            "api.x.ai" => Self::XAi,
            _ if host.ends_with("api.openai.com") => Self::OpenAi,
            _ if host.ends_with(".azure.com") => Self::Azure,
            _ => Self::Other,
        }
    }

    /// OpenTelemetry's name for it. One that it does not list goes by its API.
    pub fn telemetry_name(self) -> &'static str {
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

    pub fn takes_image(self, media_type: &str) -> bool {
        match self {
            Self::OpenAi | Self::Azure => matches!(
                media_type,
                "image/gif" | "image/jpeg" | "image/png" | "image/webp"
            ),
            _ => media_type.starts_with("image/"),
        }
    }

    /// DeepSeek refuses that while it thinks, and the newest Claude models always do.
    pub fn can_force_a_call(self) -> bool {
        !matches!(self, Self::Anthropic | Self::DeepSeek)
    }
}

impl Dialect {
    pub fn output_mode(&self, request: &ModelRequest) -> OutputMode {
        match self.server {
            Server::DeepSeek => OutputMode::Json,
            Server::Anthropic => OutputMode::Tool,
            Server::Groq if !request.tools().is_empty() => OutputMode::Tool,
            _ => OutputMode::Native,
        }
    }

    /// From GPT-5.6 on, a cached prefix is found only if it ends at a mark, or at the end of a request.
    pub fn caches_at_marks(&self, model: &Model) -> bool {
        let version = model.name().strip_prefix("gpt-").and_then(version_in);
        self.server == Server::OpenAi && version >= Some((5, 6))
    }

    /// The schema to send, and whether it is strict.
    pub fn schema<'a>(&self, schema: &'a Value) -> (Cow<'a, Value>, bool) {
        match self.is_strict.then(|| STRICT.narrow(schema)).flatten() {
            Some(strict) => (Cow::Owned(strict), true),
            None => (Cow::Borrowed(schema), false),
        }
    }
}

/// Whether it is one of OpenAI's models, and will reason.
pub(super) fn reasons(model: &Model) -> bool {
    let name = model.name();
    let is_o_series = name
        .strip_prefix('o')
        .is_some_and(|rest| rest.starts_with(|first: char| first.is_ascii_digit()));
    let by_default = match name.strip_prefix("gpt-").and_then(version_in) {
        Some((5, 1..=4)) => name.contains("-pro"),
        Some((5..=9, _)) => true,
        _ if is_o_series => true,
        _ => return false,
    };
    model
        .reasoning_effort()
        .map_or(by_default, |effort| effort != "none")
}

/// OpenAI refuses a temperature beside reasoning.
pub(super) fn temperature(model: &Model) -> Option<f64> {
    model.temperature().filter(|_| !reasons(model))
}
