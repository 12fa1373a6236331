//! A reply, whole or streamed. Every field is optional, since some server leaves out each one.

use serde::Deserialize;
use serde_json::{Map, Value};

use super::calls::{CallDelta, Calls};
use crate::data::Usage;
use crate::provider::wire::{
    Answer, Block, Extra, Finish, Reader, cut_short, extend_field, inside_success, malformed,
};
use crate::provider::{ProviderError, ProviderErrorKind, TextSink};

/// A whole reply, or one event of a stream.
#[derive(Deserialize)]
pub struct Chunk {
    #[serde(default)]
    id: Value,
    #[serde(default)]
    model: Value,
    choices: Option<Vec<Choice>>,
    usage: Option<Tokens>,
    x_groq: Option<Groq>,
}

#[derive(Deserialize)]
struct Groq {
    usage: Option<Tokens>,
}

#[derive(Deserialize)]
struct Tokens {
    prompt_tokens: Option<u64>,
    completion_tokens: Option<u64>,
    total_tokens: Option<u64>,
    prompt_tokens_details: Option<Details>,
    completion_tokens_details: Option<Details>,
    /// DeepSeek's name for cached tokens.
    prompt_cache_hit_tokens: Option<u64>,
    /// Anthropic's name for tokens that were written to the cache, which gateways pass on.
    cache_creation_input_tokens: Option<u64>,
    /// Some servers leave the details at the top.
    #[serde(flatten)]
    details: Details,
}

#[derive(Default, Deserialize)]
struct Details {
    cached_tokens: Option<u64>,
    cache_write_tokens: Option<u64>,
    reasoning_tokens: Option<u64>,
    audio_tokens: Option<u64>,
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
    reasoning: Option<Value>,
    reasoning_content: Option<Value>,
    reasoning_details: Option<Vec<Map<String, Value>>>,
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

#[derive(Default)]
pub struct Assembly {
    answer: Answer,
    text: String,
    refusal: String,
    /// The fields of the message that the server wants back.
    reasoning: Map<String, Value>,
    reasoning_details: Vec<Map<String, Value>>,
    calls: Calls,
    finish_reason: Option<String>,
}

impl Reader for Assembly {
    type Whole = Chunk;
    type Event = Chunk;

    fn whole(reply: Chunk) -> Result<Answer, ProviderError> {
        let mut assembly = Self::default();
        let choice = assembly
            .open(reply)?
            .ok_or_else(|| malformed("the reply has no choices"))?;
        let mut message = choice.message.unwrap_or_default();
        assembly.reasoning_details = message.reasoning_details.take().unwrap_or_default();
        for call in message.tool_calls.take().unwrap_or_default() {
            assembly.calls.add_whole(call);
        }
        assembly.add(message, TextSink::default());
        assembly.end(true)
    }

    fn event(&mut self, chunk: Chunk, sink: TextSink<'_>) -> Result<Option<Answer>, ProviderError> {
        if let Some(choice) = self.open(chunk)? {
            self.add(choice.delta.unwrap_or_default(), sink);
        }
        if self.calls.is_looping() {
            return Err(malformed("the model keeps repeating one tool call"));
        }
        // The usage may follow the finish reason.
        Ok(None)
    }

    fn end(mut self, is_done: bool) -> Result<Answer, ProviderError> {
        let finish = match self.finish_reason.as_deref() {
            None if !is_done => return Err(cut_short()),
            Some(
                reason @ ("error" | "abort" | "insufficient_system_resource" | "network_error"),
            ) => {
                let message =
                    format!("the answer ended in an error, with the finish reason `{reason}`");
                let error = ProviderError::new(ProviderErrorKind::Server, message);
                return Err(error.with_usage(self.answer.usage));
            }
            _ if !self.refusal.is_empty() => Finish::Blocked(self.refusal),
            Some(reason) if reason.starts_with("content_filter") || reason == "sensitive" => {
                Finish::Blocked("a content filter stopped the answer".into())
            }
            Some("length" | "model_length" | "max_tokens" | "model_context_window_exceeded") => {
                Finish::Length
            }
            // Compatible servers have many words for a normal end, and some give none.
            _ => Finish::Complete,
        };

        if !self.reasoning_details.is_empty() {
            self.reasoning
                .insert("reasoning_details".into(), self.reasoning_details.into());
        }
        let mut blocks = vec![Block::Text(self.text, Extra::new())];
        blocks.extend((!self.reasoning.is_empty()).then(|| Block::Opaque(self.reasoning.into())));
        blocks.extend(self.calls.into_blocks());
        Ok(Answer {
            blocks,
            finish,
            ..self.answer
        })
    }
}

impl Assembly {
    /// Takes all that is not the message, and returns the first choice.
    fn open(&mut self, chunk: Chunk) -> Result<Option<Choice>, ProviderError> {
        let named = |value: &Value| {
            value
                .as_str()
                .filter(|name| !name.is_empty())
                .map(String::from)
        };
        self.answer.id = self.answer.id.take().or_else(|| named(&chunk.id));
        self.answer.model = self.answer.model.take().or_else(|| named(&chunk.model));
        if let Some(tokens) = chunk.usage.or_else(|| chunk.x_groq?.usage) {
            self.answer.usage = tokens.into();
        }

        let first = chunk
            .choices
            .into_iter()
            .flatten()
            .find(|choice| choice.index.unwrap_or(0) == 0);
        let Some(choice) = first else { return Ok(None) };
        if let Some(error) = &choice.error {
            return Err(inside_success(error).with_usage(self.answer.usage));
        }
        if let Some(reason) = choice
            .finish_reason
            .as_ref()
            .filter(|reason| !reason.is_empty())
        {
            self.finish_reason = Some(reason.to_ascii_lowercase());
        }
        Ok(Some(choice))
    }

    fn add(&mut self, delta: Delta, sink: TextSink<'_>) {
        let known = self.text.len();
        match delta.content {
            Some(Content::Text(text)) => self.text.push_str(&text),
            Some(Content::Parts(parts)) => parts.into_iter().for_each(|part| self.add_part(part)),
            None => {}
        }
        sink.push(&self.text[known..]);
        self.refusal.extend(delta.refusal);

        let mut extend = |name, piece| extend_field(&mut self.reasoning, name, piece);
        // An empty one is kept too, since DeepSeek refuses a call that comes back without it.
        extend("reasoning_content", delta.reasoning_content);
        extend("reasoning", delta.reasoning.filter(|text| text != ""));
        extend("extra_content", delta.extra_content);
        for detail in delta.reasoning_details.unwrap_or_default() {
            self.add_detail(detail);
        }
        for call in delta.tool_calls.unwrap_or_default() {
            self.calls.add_delta(call);
        }
    }

    fn add_part(&mut self, part: Part) {
        self.refusal.extend(part.refusal);
        if part
            .kind
            .is_none_or(|kind| kind.ends_with("text") && !kind.starts_with("reasoning"))
        {
            self.text.extend(part.text);
        }
    }

    /// OpenRouter streams the text of one detail in pieces, and then its signature.
    fn add_detail(&mut self, detail: Map<String, Value>) {
        let is_continued = |last: &&mut Map<String, Value>| {
            let is_sealed = ["data", "signature"]
                .iter()
                .any(|seal| last.get(*seal).is_some_and(is_filled));
            !is_sealed
                && ["type", "index"]
                    .iter()
                    .all(|field| last.get(*field) == detail.get(*field))
        };
        let Some(last) = self.reasoning_details.last_mut().filter(is_continued) else {
            return self.reasoning_details.push(detail);
        };
        for (name, value) in detail {
            if name == "text" || name == "summary" {
                extend_field(last, &name, Some(value).filter(is_filled));
            } else if is_filled(&value) {
                last.insert(name, value);
            }
        }
    }
}

fn is_filled(value: &Value) -> bool {
    !value.is_null() && value != ""
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let input = tokens.prompt_tokens_details.unwrap_or_default();
        let output = tokens.completion_tokens_details.unwrap_or_default();
        let cached = input
            .cached_tokens
            .or(tokens.details.cached_tokens)
            .or(tokens.prompt_cache_hit_tokens);
        let written = input
            .cache_write_tokens
            .or(tokens.cache_creation_input_tokens);
        let reasoning = output.reasoning_tokens.or(tokens.details.reasoning_tokens);
        // xAI and Gemini count reasoning in the total, and not in the completion.
        let total = tokens.total_tokens.zip(tokens.prompt_tokens);
        // Mistral counts the audio that it was sent there, and not in the prompt.
        let audio_beside = |prompt| {
            input
                .audio_tokens
                .filter(|audio| *audio > prompt)
                .unwrap_or(0)
        };
        let beyond_prompt = total.map(|(total, prompt)| {
            let sent = prompt.saturating_add(audio_beside(prompt));
            total.saturating_sub(sent)
        });
        let output = tokens.completion_tokens.max(beyond_prompt);
        Self::new(tokens.prompt_tokens.unwrap_or(0), output.unwrap_or(0))
            .with_cached_tokens(cached.unwrap_or(0))
            .with_cache_write_tokens(written.unwrap_or(0))
            .with_reasoning_tokens(reasoning.unwrap_or(0))
    }
}
