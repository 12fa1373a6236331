use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::data::{ToolCall, Usage};

/// Why a model stopped writing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FinishReason {
    /// It was done.
    #[default]
    Complete,
    /// It reached the token limit.
    Length,
    /// It refused, or a safety filter stopped it. The text, if any, says why.
    Blocked,
}

/// A model's answer to one call. The default is an empty one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[must_use]
pub struct ModelResponse {
    pub(crate) text: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) calls: Vec<ToolCall>,
    finish_reason: FinishReason,
    usage: Usage,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) provider_data: Option<Value>,
}

impl ModelResponse {
    /// An answer with this text, which may be empty.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// Adds a tool call.
    pub fn with_call(mut self, call: ToolCall) -> Self {
        self.calls.push(call);
        self
    }

    /// Sets why the model stopped.
    pub fn with_finish_reason(mut self, reason: FinishReason) -> Self {
        self.finish_reason = reason;
        self
    }

    /// Sets the tokens that the call used.
    pub fn with_usage(mut self, usage: Usage) -> Self {
        self.usage = usage;
        self
    }

    /// Keeps `data` with the stored message, for
    /// [`Message::provider_data`](crate::Message::provider_data) to return to this provider.
    pub fn with_provider_data(mut self, data: Value) -> Self {
        self.provider_data = Some(data);
        self
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The tool calls.
    pub fn calls(&self) -> &[ToolCall] {
        &self.calls
    }

    /// Why the model stopped.
    pub fn finish_reason(&self) -> FinishReason {
        self.finish_reason
    }

    /// The tokens that the call used.
    pub fn usage(&self) -> Usage {
        self.usage
    }
}
