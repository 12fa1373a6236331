//! The body of a request.

use serde_json::{Value, json};

use crate::provider::openai::dialect::{self, Dialect, Server};
use crate::provider::wire::{
    Body, Call, Outgoing, Output, Piece, SKIP_SIGNATURE, Said, Speech, Turn, data_url, object,
};

pub(super) fn body(dialect: Dialect, outgoing: &Outgoing<'_>) -> Body {
    let model = outgoing.model;
    let tools = outgoing.tools.iter().map(|tool| {
        let (schema, is_strict) = dialect.schema(&tool.schema);
        let function = object(json!({
            "name": tool.name,
            "description": tool.description,
            "strict": is_strict.then_some(true),
            "parameters": schema,
        }));
        json!({ "type": "function", "function": function })
    });
    let must_call = matches!(outgoing.output, Output::Tool) && dialect.server.can_force_a_call();
    // OpenAI's reasoning models refuse the older name, and Ollama ignores the newer.
    let token_limit = match dialect.server {
        Server::OpenAi | Server::Azure => "max_completion_tokens",
        _ => "max_tokens",
    };

    let mut body = Body::new(json!({
        "model": model.name(),
        "tools": tools.collect::<Value>(),
        "tool_choice": must_call.then_some("required"),
        "response_format": response_format(dialect, outgoing),
        "temperature": dialect::temperature(model),
        token_limit: model.max_tokens(),
        "reasoning_effort": model.reasoning_effort(),
        "stream_options": outgoing.streams.then(|| json!({ "include_usage": true })),
    }));
    body.replace_params(model);
    body.0.insert("stream".into(), outgoing.streams.into());
    body.end_with("messages", messages(dialect.server, outgoing))
}

fn response_format(dialect: Dialect, outgoing: &Outgoing<'_>) -> Option<Value> {
    match &outgoing.output {
        Output::Native(schema) => {
            let (schema, is_strict) = dialect.schema(schema);
            let named = object(
                json!({ "name": "output", "strict": is_strict.then_some(true), "schema": schema }),
            );
            Some(json!({ "type": "json_schema", "json_schema": named }))
        }
        Output::Json if dialect.server == Server::Groq && !outgoing.tools.is_empty() => None,
        Output::Json => Some(json!({ "type": "json_object" })),
        Output::Text | Output::Tool => None,
    }
}

fn messages(server: Server, outgoing: &Outgoing<'_>) -> Vec<Value> {
    let mut messages = Vec::new();
    messages.extend(
        outgoing
            .prompt
            .iter()
            .map(|prompt| json!({ "role": "system", "content": prompt })),
    );
    for turn in &outgoing.turns {
        match turn {
            Turn::User(parts) => {
                messages.push(json!({ "role": "user", "content": user_content(parts) }))
            }
            Turn::Assistant(speech) => messages.push(assistant(server, speech)),
            Turn::Results(results) => messages.extend(results.iter().map(
                |(call, text)| json!({ "role": "tool", "content": text, "tool_call_id": id(call) }),
            )),
        }
    }
    messages
}

fn user_content(parts: &[Said<'_>]) -> Value {
    let part = |part: &Said<'_>| match part {
        Said::Text(text) => json!({ "type": "text", "text": text }),
        Said::File {
            media_type, base64, ..
        } if media_type.starts_with("image/") => {
            json!({ "type": "image_url", "image_url": { "url": data_url(media_type, base64) } })
        }
        Said::File {
            name,
            media_type,
            base64,
        } => {
            json!({ "type": "file", "file": { "filename": name, "file_data": data_url(media_type, base64) } })
        }
    };
    match parts {
        [Said::Text(text)] => json!(text),
        parts => parts.iter().map(part).collect(),
    }
}

fn assistant(server: Server, speech: &Speech<'_>) -> Value {
    let mut message = json!({ "role": "assistant", "content": null });
    let mut texts = Vec::new();
    for piece in &speech.pieces {
        match piece {
            Piece::Text(text, _) => texts.push(&**text),
            Piece::Opaque(Value::Object(fields)) => {
                fields
                    .iter()
                    .for_each(|(name, value)| message[name] = value.clone());
            }
            Piece::Opaque(_) | Piece::Call(_) => {}
        }
    }
    if !texts.is_empty() {
        message["content"] = texts.join("\n\n").into();
    }

    let mut calls: Vec<_> = speech.calls().map(call).collect();
    let Some(first) = calls.first_mut() else {
        return message;
    };
    // These two refuse a call that has no reasoning, as another provider's has not.
    match server {
        Server::DeepSeek if message["reasoning_content"].is_null() => {
            message["reasoning_content"] = "".into()
        }
        Server::Gemini if first["extra_content"].is_null() => {
            first["extra_content"] = json!({ "google": { "thought_signature": SKIP_SIGNATURE } });
        }
        _ => {}
    }
    message["tool_calls"] = calls.into();
    message
}

fn call(call: &Call<'_>) -> Value {
    object(json!({
        "id": id(call),
        "type": "function",
        "function": { "name": call.name, "arguments": call.arguments },
        "extra_content": call.extra.get("extra_content"),
    }))
}

/// Mistral takes only nine letters and digits, and Kimi needs its own ids back.
fn id(call: &Call<'_>) -> String {
    let is_portable =
        |id: &str| id.len() == 9 && id.bytes().all(|byte| byte.is_ascii_alphanumeric());
    call.id(|id| call.is_own || is_portable(id)).into()
}
