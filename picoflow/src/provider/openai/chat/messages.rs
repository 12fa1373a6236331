//! The history of a request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use crate::provider::openai::dialect::Dialect;
use crate::provider::wire::{Call, Extra, Outgoing, Piece, SKIP_SIGNATURE, Said, Speech, Turn};

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub(super) enum Message<'a> {
    System {
        content: &'a str,
    },
    User {
        content: Value,
    },
    Assistant {
        content: Option<String>,
        #[serde(flatten)]
        reasoning: Extra,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<ToolCall<'a>>,
    },
    Tool {
        content: &'a str,
        tool_call_id: Cow<'a, str>,
    },
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub(super) struct ToolCall<'a> {
    id: Cow<'a, str>,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Value::is_null")]
    extra_content: Value,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: &'a str,
}

pub(super) fn messages<'a>(dialect: Dialect, outgoing: &'a Outgoing<'_>) -> Vec<Message<'a>> {
    let prompt = outgoing.prompt.iter();
    let mut messages: Vec<_> = prompt.map(|content| Message::System { content }).collect();
    for turn in &outgoing.turns {
        match turn {
            Turn::User(parts) => messages.push(Message::User {
                content: user_content(parts),
            }),
            Turn::Assistant(speech) => messages.push(assistant(dialect, speech)),
            Turn::Results(results) => {
                messages.extend(results.iter().map(|(call, content)| Message::Tool {
                    content,
                    tool_call_id: id(call),
                }))
            }
        }
    }
    messages
}

fn user_content(parts: &[Said<'_>]) -> Value {
    let part = |part: &Said<'_>| match part {
        Said::Text(text) => json!({ "type": "text", "text": text }),
        Said::File(file) if file.is_image() => {
            json!({ "type": "image_url", "image_url": { "url": file.data_url() } })
        }
        Said::File(file) => {
            json!({ "type": "file", "file": { "filename": file.name, "file_data": file.data_url() } })
        }
    };
    match parts {
        [Said::Text(text)] => json!(text),
        parts => parts.iter().map(part).collect(),
    }
}

fn assistant<'a>(dialect: Dialect, speech: &'a Speech<'_>) -> Message<'a> {
    let mut reasoning = Extra::new();
    let mut texts = Vec::new();
    for piece in &speech.pieces {
        match piece {
            Piece::Text(text, _) => texts.push(&**text),
            Piece::Opaque(Value::Object(fields)) => reasoning.extend(fields.clone()),
            Piece::Opaque(_) | Piece::Call(_) => {}
        }
    }

    let mut tool_calls: Vec<_> = speech.calls().map(tool_call).collect();
    // These two refuse a call that has no reasoning, as another provider's has not.
    match (dialect, tool_calls.first_mut()) {
        (Dialect::DeepSeek, Some(_))
            if reasoning
                .get("reasoning_content")
                .is_none_or(Value::is_null) =>
        {
            reasoning.insert("reasoning_content".into(), "".into());
        }
        (Dialect::Gemini, Some(first)) if first.extra_content.is_null() => {
            first.extra_content = json!({ "google": { "thought_signature": SKIP_SIGNATURE } });
        }
        _ => {}
    }
    Message::Assistant {
        content: (!texts.is_empty()).then(|| texts.join("\n\n")),
        reasoning,
        tool_calls,
    }
}

fn tool_call<'a>(call: &'a Call<'_>) -> ToolCall<'a> {
    ToolCall {
        id: id(call),
        function: Function {
            name: call.name,
            arguments: &call.arguments,
        },
        extra_content: call.extra.get("extra_content").cloned().unwrap_or_default(),
    }
}

/// Mistral takes only nine letters and digits, and Kimi needs its own ids back.
fn id<'a>(call: &'a Call<'_>) -> Cow<'a, str> {
    let is_portable =
        |id: &str| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    call.id(|id| call.is_own || is_portable(id))
}
