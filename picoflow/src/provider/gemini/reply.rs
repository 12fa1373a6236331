//! A reply. Each event of a stream has the shape of a whole one.

use serde::Deserialize;
use serde_json::Value;

use super::names;
use super::request::SIGNATURE;
use crate::data::{ToolCall, Usage};
use crate::provider::wire::{
    Answer, Block, Extra, Finish, Reader, cut_short, extend_field, unfinished,
};
use crate::provider::{ProviderError, TextSink};

const BLOCKED: [&str; 12] = [
    "SAFETY",
    "RECITATION",
    "LANGUAGE",
    "BLOCKLIST",
    "PROHIBITED_CONTENT",
    "SPII",
    "IMAGE_SAFETY",
    "IMAGE_PROHIBITED_CONTENT",
    "IMAGE_RECITATION",
    "ESCALATION",
    "PUP_LIMITED_DISABLED",
    "MODEL_ARMOR",
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Reply {
    response_id: Option<String>,
    model_version: Option<String>,
    candidates: Option<Vec<Candidate>>,
    prompt_feedback: Option<Feedback>,
    usage_metadata: Option<Tokens>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Candidate {
    #[serde(default)]
    index: u64,
    content: Option<Content>,
    finish_reason: Option<String>,
}

#[derive(Deserialize)]
struct Content {
    parts: Option<Vec<Extra>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Feedback {
    block_reason: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Tokens {
    prompt_token_count: u64,
    tool_use_prompt_token_count: u64,
    cached_content_token_count: u64,
    candidates_token_count: u64,
    thoughts_token_count: u64,
}

#[derive(Default)]
pub struct Assembly {
    answer: Answer,
    parts: Vec<Extra>,
    tokens: Tokens,
    finish: Option<Finish>,
}

impl Reader for Assembly {
    type Whole = Reply;
    type Event = Reply;

    fn whole(reply: Reply) -> Result<Answer, ProviderError> {
        let mut assembly = Self::default();
        assembly.event(reply, TextSink::default())?;
        if assembly.finish.is_none() {
            return Err(unfinished("no finish reason").with_usage(assembly.tokens.into()));
        }
        assembly.end(true)
    }

    fn event(&mut self, reply: Reply, sink: TextSink<'_>) -> Result<Option<Answer>, ProviderError> {
        self.answer.id = self.answer.id.take().or(reply.response_id);
        self.answer.model = self.answer.model.take().or(reply.model_version);
        self.tokens.update(reply.usage_metadata.unwrap_or_default());
        if let Some(reason) = reply
            .prompt_feedback
            .and_then(|feedback| feedback.block_reason)
        {
            self.finish = Some(Finish::Blocked(format!("the prompt was blocked: {reason}")));
        }

        let first = reply
            .candidates
            .into_iter()
            .flatten()
            .find(|candidate| candidate.index == 0);
        let Some(candidate) = first else {
            return Ok(None);
        };
        for part in candidate
            .content
            .and_then(|content| content.parts)
            .into_iter()
            .flatten()
        {
            self.add(part, sink);
        }
        match candidate.finish_reason.as_deref() {
            None | Some("FINISH_REASON_UNSPECIFIED") => {}
            Some("STOP") => self.finish = Some(Finish::Complete),
            Some("MAX_TOKENS" | "CONTINUATION") => self.finish = Some(Finish::Length),
            Some(reason) if BLOCKED.contains(&reason) => {
                self.finish = Some(Finish::Blocked(format!("the answer was blocked: {reason}")));
            }
            Some(reason) => return Err(unfinished(reason).with_usage(self.tokens.into())),
        }
        // No event is marked as the last.
        Ok(None)
    }

    fn end(self, _: bool) -> Result<Answer, ProviderError> {
        let finish = self
            .finish
            .ok_or_else(|| cut_short().with_usage(self.tokens.into()))?;
        let blocks = self.parts.into_iter().map(block).collect();
        Ok(Answer {
            blocks,
            finish,
            usage: self.tokens.into(),
            ..self.answer
        })
    }
}

impl Assembly {
    /// Joins streamed pieces of text. A signature belongs to its part, so that part stays apart.
    fn add(&mut self, mut part: Extra, sink: TextSink<'_>) {
        if let Some(text) = part
            .get("text")
            .and_then(Value::as_str)
            .filter(|_| !is_thought(&part))
        {
            sink.push(text);
        }
        let is_plain = |part: &Extra| part.contains_key("text") && !part.contains_key(SIGNATURE);
        match self.parts.last_mut() {
            Some(last)
                if is_plain(last) && is_plain(&part) && is_thought(last) == is_thought(&part) =>
            {
                extend_field(last, "text", part.remove("text"));
            }
            _ if part.is_empty() => {}
            _ => self.parts.push(part),
        }
    }
}

fn is_thought(part: &Extra) -> bool {
    part.get("thought").is_some_and(|flag| flag == true)
}

fn block(part: Extra) -> Block {
    let mut extra = Extra::new();
    extend_field(&mut extra, SIGNATURE, part.get(SIGNATURE).cloned());
    if let Some(call) = part.get("functionCall") {
        extend_field(&mut extra, "id", call.get("id").cloned());
        let id = call["id"].as_str().unwrap_or_default();
        let name = names::unescape(call["name"].as_str().unwrap_or_default());
        let arguments = call
            .get("args")
            .map_or_else(|| "{}".into(), Value::to_string);
        return Block::Call(ToolCall::new(id, name, arguments), extra);
    }
    match part.get("text").and_then(Value::as_str) {
        Some(text) if !is_thought(&part) => Block::Text(text.into(), extra),
        _ => Block::Opaque(part.into()),
    }
}

impl Tokens {
    /// Each event has running totals, and even the last may leave one out.
    fn update(&mut self, later: Self) {
        let latest = |count: fn(&Self) -> u64| match count(&later) {
            0 => count(self),
            total => total,
        };
        *self = Self {
            prompt_token_count: latest(|it| it.prompt_token_count),
            tool_use_prompt_token_count: latest(|it| it.tool_use_prompt_token_count),
            cached_content_token_count: latest(|it| it.cached_content_token_count),
            candidates_token_count: latest(|it| it.candidates_token_count),
            thoughts_token_count: latest(|it| it.thoughts_token_count),
        };
    }
}

impl From<Tokens> for Usage {
    fn from(tokens: Tokens) -> Self {
        let input = tokens
            .prompt_token_count
            .saturating_add(tokens.tool_use_prompt_token_count);
        let output = tokens
            .candidates_token_count
            .saturating_add(tokens.thoughts_token_count);
        Self::new(input, output)
            .with_cached_tokens(tokens.cached_content_token_count)
            .with_reasoning_tokens(tokens.thoughts_token_count)
    }
}
