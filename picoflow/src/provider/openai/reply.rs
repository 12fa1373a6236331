//! A reply, whole or streamed. Every field is optional, since some server leaves out each one.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::failure;
use crate::data::{ToolCall, Usage};
use crate::provider::{FinishReason, ModelResponse, ProviderError, ProviderErrorKind, TextSink};

/// A whole reply, or one event of a stream.
#[derive(Deserialize)]
pub(super) struct Chunk {
    choices: Option<Vec<Choice>>,
    usage: Option<Tokens>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
}

#[derive(Deserialize)]
struct Choice {
    index: Option<u64>,
    message: Option<Delta>,
    delta: Option<Delta>,
    finish_reason: Option<String>,
    error: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Delta {
    content: Option<Content>,
    refusal: Option<String>,
    reasoning_content: Option<String>,
    extra_content: Option<Value>,
    tool_calls: Option<Vec<CallDelta>>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Content {
    Text(String),
    Parts(Vec<Part>),
}

#[derive(Deserialize)]
struct Part {
    #[serde(rename = "type")]
    kind: Option<String>,
    text: Option<String>,
    refusal: Option<String>,
}

#[derive(Deserialize)]
struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    /// JSON text, a piece of it, or an object.
    arguments: Option<Value>,
}

/// What a server wants back with its message, such as reasoning or a thought signature.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Kept {
    #[serde(skip_serializing_if = "Map::is_empty")]
    pub message: Map<String, Value>,
    /// The `extra_content` of each call, by position: the engine may replace ids.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<Option<Value>>,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra_content: Option<Value>,
}

#[derive(Default)]
pub(super) struct Assembly {
    text: String,
    refusal: String,
    reasoning: String,
    extra_content: Option<Value>,
    calls: Vec<PartialCall>,
    finish_reason: Option<String>,
    usage: Usage,
}

impl Assembly {
    pub fn add_whole(&mut self, reply: Chunk) -> Result<(), ProviderError> {
        let choice = self.open(reply)?.ok_or_else(|| malformed("the reply has no choices"))?;
        self.finish_reason.get_or_insert_default();
        for call in self.add_text(choice.message.unwrap_or_default(), TextSink::default()) {
            self.calls.push_mut(PartialCall::default()).extend(call);
        }
        Ok(())
    }

    pub fn add_delta(&mut self, chunk: Chunk, sink: TextSink<'_>) -> Result<(), ProviderError> {
        let Some(choice) = self.open(chunk)? else { return Ok(()) };
        for delta in self.add_text(choice.delta.unwrap_or_default(), sink) {
            match self.calls.iter_mut().rfind(|call| delta.index.is_none() || call.index == delta.index) {
                Some(call) if call.continues_with(&delta) => call.extend(delta),
                _ => self.calls.push_mut(PartialCall { index: delta.index, ..PartialCall::default() }).extend(delta),
            }
        }
        Ok(())
    }

    /// Takes the usage and the finish reason, and returns the first choice.
    fn open(&mut self, chunk: Chunk) -> Result<Option<Choice>, ProviderError> {
        let mut choice = chunk.choices.into_iter().flatten().find(|choice| choice.index.unwrap_or(0) == 0);
        if let Some(error) = chunk.error.or_else(|| choice.as_mut()?.error.take()) {
            return Err(failure::inside_success(&error));
        }
        if let Some(Tokens { prompt_tokens, completion_tokens }) = chunk.usage {
            self.usage = Usage::new(prompt_tokens.unwrap_or(0), completion_tokens.unwrap_or(0));
        }
        if let Some(reason) =
            choice.as_mut().and_then(|choice| choice.finish_reason.take()).filter(|reason| !reason.is_empty())
        {
            self.finish_reason = Some(reason.to_ascii_lowercase());
        }
        Ok(choice)
    }

    /// Takes everything but the calls, which it returns.
    fn add_text(&mut self, delta: Delta, sink: TextSink<'_>) -> Vec<CallDelta> {
        let known = self.text.len();
        match delta.content {
            Some(Content::Text(text)) => self.text.push_str(&text),
            Some(Content::Parts(parts)) => {
                for part in parts {
                    self.refusal.extend(part.refusal);
                    self.text.extend(part.text.filter(|_| {
                        part.kind.is_none_or(|kind| kind.ends_with("text") && !kind.starts_with("reasoning"))
                    }));
                }
            }
            None => {}
        }
        sink.push(&self.text[known..]);
        self.refusal.extend(delta.refusal);
        self.reasoning.extend(delta.reasoning_content);
        self.extra_content = delta.extra_content.or(self.extra_content.take());
        delta.tool_calls.unwrap_or_default()
    }

    pub fn finish(self) -> Result<ModelResponse, ProviderError> {
        let reason = match self.finish_reason.as_deref() {
            None => return Err(malformed("the stream ended before the answer did")),
            Some("error") => return Err(ProviderError::new(ProviderErrorKind::Server, "the answer ended in an error")),
            _ if !self.refusal.is_empty() => {
                return Ok(ModelResponse::new(self.refusal)
                    .with_finish_reason(FinishReason::Blocked)
                    .with_usage(self.usage));
            }
            Some(reason) if reason.starts_with("content_filter") => FinishReason::Blocked,
            Some("length" | "model_length" | "max_tokens") => FinishReason::Length,
            Some(_) => FinishReason::Complete,
        };
        let text =
            if reason == FinishReason::Blocked { "a content filter stopped the answer".into() } else { self.text };
        let mut response = ModelResponse::new(text).with_finish_reason(reason).with_usage(self.usage);

        let mut kept = Kept::default();
        kept.message
            .extend((!self.reasoning.is_empty()).then(|| ("reasoning_content".to_owned(), self.reasoning.into())));
        kept.message.extend(self.extra_content.map(|extra| ("extra_content".to_owned(), extra)));
        for call in self.calls {
            kept.calls.push(call.extra_content);
            response = response.with_call(ToolCall::new(call.id, call.name, call.arguments));
        }
        while kept.calls.pop_if(|extra| extra.is_none()).is_some() {}
        response.provider_data =
            serde_json::to_value(&kept).ok().filter(|_| !kept.message.is_empty() || !kept.calls.is_empty());
        Ok(response)
    }
}

impl PartialCall {
    /// Some servers give every call one index, or none. A new id starts a new call, and without
    /// ids so does a name that follows complete arguments.
    fn continues_with(&self, delta: &CallDelta) -> bool {
        let is_named =
            delta.function.as_ref().and_then(|function| function.name.as_ref()).is_some_and(|name| !name.is_empty());
        match delta.id.as_deref().filter(|id| !id.is_empty()) {
            Some(id) => self.id.is_empty() || self.id == id,
            None => !is_named || serde_json::from_str::<serde::de::IgnoredAny>(&self.arguments).is_err(),
        }
    }

    fn extend(&mut self, delta: CallDelta) {
        let Function { name, arguments } = delta.function.unwrap_or_default();
        if let Some(id) = delta.id.filter(|id| !id.is_empty()) {
            self.id = id;
        }
        // Some servers repeat the name in each piece, and others split it.
        let name = name.filter(|name| *name != self.name);
        self.name.extend(name);
        match arguments {
            Some(Value::String(piece)) => self.arguments.push_str(&piece),
            Some(object) => self.arguments = object.to_string(),
            None => {}
        }
        self.extra_content = delta.extra_content.or(self.extra_content.take());
    }
}

fn malformed(message: &str) -> ProviderError {
    ProviderError::new(ProviderErrorKind::MalformedResponse, message)
}
