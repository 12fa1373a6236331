//! A request: its URL, headers and body.

use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderValue};
use serde::Serialize;
use serde_json::{Value, json};

use super::claude::Claude;
use super::{reply, schema};
use crate::data::Model;
use crate::provider::wire::{
    Api, Body, Call, Fields, Known, Outgoing, Output, Piece, Said, ToolResult, Turn, end_path_with,
    object,
};
use crate::provider::{ModelRequest, OutputMode};

const VERSION: &str = "2023-06-01";
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";
const PDF: &str = "application/pdf";

pub(super) struct Messages;

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

impl Api for Messages {
    const NAME: &'static str = "anthropic";

    type Reader = reply::Assembly;

    fn output_mode(&self, request: &ModelRequest) -> OutputMode {
        if Known::of(request.model()).takes_output_schema {
            OutputMode::Native
        } else {
            OutputMode::Json
        }
    }

    fn native_schema(&self, schema: &Value) -> Option<Value> {
        schema::narrow(schema)
    }

    fn takes_file(&self, media_type: &str) -> bool {
        matches!(
            media_type,
            PDF | "image/gif" | "image/jpeg" | "image/png" | "image/webp"
        )
    }

    fn marks_cache(&self, _: &ModelRequest) -> bool {
        true
    }

    fn route(&self, base: &mut Url, _: &Outgoing<'_>) {
        let has_version = base.path().trim_end_matches('/').ends_with("/v1");
        let ending = match has_version {
            true => "/messages",
            false => "/v1/messages",
        };
        end_path_with(base, ending);
    }

    fn add_headers(&self, headers: &mut HeaderMap, fields: &Fields) {
        headers
            .entry("anthropic-version")
            .or_insert(HeaderValue::from_static(VERSION));
        if fields
            .0
            .get("thinking")
            .is_some_and(|thinking| thinking.get("block_binding").is_some())
        {
            headers.append("anthropic-beta", HeaderValue::from_static(BINDING_BETA));
        }
    }

    fn body(&self, outgoing: &Outgoing<'_>) -> Body<impl Serialize + Send, impl Serialize + Send> {
        let claude = Claude::new(outgoing.model);
        let tools = outgoing.tools.iter().map(|tool| Tool {
            name: &tool.name,
            description: tool.description,
            input_schema: &tool.schema,
        });
        let format = match &outgoing.output {
            Output::Native(schema) => Some(json!({ "type": "json_schema", "schema": schema })),
            // There is no JSON mode, and the newest models refuse to have a call forced.
            Output::Text | Output::Json | Output::Tool => None,
        };
        let thinking = claude
            .thinking()
            .filter(|thinking| thinking["type"] != "enabled" || can_think(outgoing));
        let thinks = thinking
            .as_ref()
            .is_some_and(|thinking| thinking["type"] != "disabled");
        let cache_mark = cache_mark(outgoing.model);

        let mut fields = Fields::new(json!({
            "model": outgoing.model.name(),
            "max_tokens": claude.max_tokens(),
            "temperature": claude.temperature(thinks),
            "thinking": thinking,
            "output_config": object(json!({ "effort": claude.effort(), "format": format })),
            "cache_control": cache_mark,
            "system": system(outgoing, &claude, &cache_mark),
        }));
        fields.merge_params(outgoing.model);
        if claude.known.binds_thinking {
            drop_stale_thinking(&mut fields);
        }
        fields.0.insert("stream".into(), outgoing.streams.into());
        let mut messages: Vec<_> = outgoing.turns.iter().map(message).collect();
        if let Some(context) = outgoing.context {
            add_context(
                &mut messages,
                context,
                fields.0.shift_remove("cache_control"),
            );
        }
        fields.with_lists(outgoing.model, tools, ("messages", messages))
    }
}

fn cache_mark(model: &Model) -> Value {
    let mut mark = json!({ "type": "ephemeral" });
    match model.params().get("cache_control") {
        Some(Value::Object(fields)) => fields
            .iter()
            .for_each(|(name, value)| mark[name] = value.clone()),
        Some(other) => mark = other.clone(),
        None => {}
    }
    mark
}

/// The top-level cache mark would fall on the context, which no later request repeats. So it moves
/// to the last block of the history.
fn add_context(messages: &mut [Value], context: &str, cache_mark: Option<Value>) {
    let Some(Value::Array(blocks)) = messages.last_mut().map(|last| &mut last["content"]) else {
        return;
    };
    if let Some((last, mark)) = blocks.last_mut().zip(cache_mark) {
        last["cache_control"] = mark;
    }
    blocks.push(json!({ "type": "text", "text": context }));
}

/// The top-level cache mark follows the history. This one lets other sessions share the tools and
/// the prompt.
fn system(outgoing: &Outgoing<'_>, claude: &Claude<'_>, cache_mark: &Value) -> Option<Value> {
    let mut parts: Vec<_> = outgoing.prompt.iter().map(ToString::to_string).collect();
    // Other servers of this API ignore `output_config`.
    if let Output::Native(schema) = &outgoing.output
        && !claude.is_known()
    {
        parts.push(Outgoing::describe(schema));
    }
    let block = json!({ "type": "text", "text": parts.join("\n\n"), "cache_control": cache_mark });
    (!parts.is_empty()).then(|| json!([object(block)]))
}

/// Thinking on a budget cannot start in the middle of a tool exchange, as after another provider's call.
fn can_think(outgoing: &Outgoing<'_>) -> bool {
    let exchange = outgoing
        .turns
        .rsplit(|turn| matches!(turn, Turn::User(_)))
        .next()
        .unwrap_or_default();
    match exchange.first() {
        Some(Turn::Assistant(speech)) => matches!(speech.pieces.first(), Some(Piece::Opaque(_))),
        _ => true,
    }
}

/// A transition, a dynamic prompt or a summary changes what earlier thinking was tied to.
fn drop_stale_thinking(fields: &mut Fields) {
    if let Some(Value::Object(thinking)) = fields.0.get_mut("thinking")
        && thinking.get("type").is_some_and(|kind| kind == "adaptive")
    {
        thinking
            .entry("block_binding")
            .or_insert(json!({ "prefix_mismatch_behavior": "drop_block" }));
    }
}

fn message(turn: &Turn<'_>) -> Value {
    let (role, content): (_, Vec<_>) = match turn {
        Turn::User(parts) => ("user", parts.iter().map(user_block).collect()),
        Turn::Assistant(speech) => (
            "assistant",
            speech.pieces.iter().filter_map(assistant_block).collect(),
        ),
        Turn::Results(results) => ("user", results.iter().map(result_block).collect()),
    };
    json!({ "role": role, "content": content })
}

fn user_block(part: &Said<'_>) -> Value {
    match part {
        Said::Text(text) => json!({ "type": "text", "text": text }),
        Said::File(file) => {
            let source =
                json!({ "type": "base64", "media_type": file.media_type, "data": file.base64 });
            match &*file.media_type {
                PDF => json!({ "type": "document", "title": file.name, "source": source }),
                _ => json!({ "type": "image", "source": source }),
            }
        }
    }
}

fn assistant_block(piece: &Piece<'_>) -> Option<Value> {
    Some(match piece {
        Piece::Text(text, _) if text.trim().is_empty() => return None,
        Piece::Text(text, extra) => {
            object(json!({ "type": "text", "text": text, "citations": extra.get("citations") }))
        }
        Piece::Call(call) => {
            json!({ "type": "tool_use", "id": id(call), "name": call.name, "input": call.arguments_as_object() })
        }
        Piece::Opaque(block) => block.clone(),
    })
}

fn result_block((call, text): &ToolResult<'_>) -> Value {
    json!({ "type": "tool_result", "tool_use_id": id(call), "content": text })
}

fn id(call: &Call<'_>) -> String {
    call.id(|id| {
        id.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-'))
    })
    .into()
}
