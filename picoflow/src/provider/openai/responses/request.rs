//! The body of a request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use crate::provider::openai::dialect::{self, Target};
use crate::provider::wire::{
    Body, Call, Extra, Fields, Outgoing, Output, Piece, Said, Speech, ToolResult, Turn, object,
};

const FEWEST_OUTPUT_TOKENS: u32 = 16;
const LONGEST_CALL_ID: usize = 64;

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    /// Left out, it would be on.
    strict: bool,
    parameters: Cow<'a, Value>,
}

pub(super) fn body(
    target: Target,
    outgoing: &Outgoing<'_>,
) -> Body<impl Serialize + Send, impl Serialize + Send> {
    let model = outgoing.model;
    let tools = outgoing.tools.iter().map(|tool| {
        let (parameters, strict) = target.schema(&tool.schema);
        Tool {
            name: &tool.name,
            description: tool.description,
            strict,
            parameters,
        }
    });
    let format = match &outgoing.output {
        Output::Native(schema) => {
            let (schema, is_strict) = target.schema(schema);
            Some(
                json!({ "type": "json_schema", "name": "output", "strict": is_strict, "schema": schema }),
            )
        }
        Output::Json => Some(json!({ "type": "json_object" })),
        Output::Text | Output::Tool => None,
    };
    let must_call = matches!(outgoing.output, Output::Tool) && target.dialect.can_force_a_call();
    // A model that does not reason refuses to be asked for its reasoning.
    let may_reason = dialect::reasons(model)
        || model
            .reasoning_effort()
            .is_some_and(|effort| effort != "none");

    let mut fields = Fields::new(json!({
        "model": model.name(),
        "store": false,
        "include": may_reason.then_some(["reasoning.encrypted_content"]),
        "tool_choice": must_call.then_some("required"),
        "text": object(json!({ "format": format })),
        "reasoning": object(json!({ "effort": dialect::effort(model) })),
        "temperature": dialect::temperature(model),
        "max_output_tokens": model.max_tokens().map(|tokens| tokens.max(FEWEST_OUTPUT_TOKENS)),
    }));
    fields.merge_params(model);
    fields.0.insert("stream".into(), outgoing.streams.into());
    fields.with_lists(model, tools, ("input", input(outgoing)))
}

fn input(outgoing: &Outgoing<'_>) -> Vec<Value> {
    // Some models put `instructions` after the input, outside the cache.
    let prompt = outgoing.prompt.iter();
    let mut items: Vec<_> = prompt.map(|text| message("system", json!(text))).collect();
    for turn in &outgoing.turns {
        match turn {
            Turn::User(parts) => items.push(message("user", user_content(parts))),
            Turn::Assistant(speech) => items.extend(assistant(speech)),
            Turn::Results(results) => items.extend(results.iter().map(call_output)),
        }
    }
    if let Some(context) = outgoing.context {
        add_context(&mut items, context);
    }
    items
}

/// No later request repeats the context, so the cache must end before it. Each earlier request's end
/// is marked too, since the server looks for a cached prefix only at marks.
fn add_context(items: &mut [Value], context: &str) {
    let mut last_parts = None;
    for item in items.iter_mut().filter(|item| item["role"] != "assistant") {
        let field = match item["type"].as_str() {
            Some("message") => "content",
            Some("function_call_output") => "output",
            _ => continue,
        };
        let content = &mut item[field];
        if content.is_string() {
            *content = json!([{ "type": "input_text", "text": content.take() }]);
        }
        last_parts = content.as_array_mut();
        if let Some(last) = last_parts.as_mut().and_then(|parts| parts.last_mut()) {
            last["prompt_cache_breakpoint"] = json!({ "mode": "explicit" });
        }
    }
    if let Some(parts) = last_parts {
        parts.push(json!({ "type": "input_text", "text": context }));
    }
}

fn message(role: &str, content: Value) -> Value {
    json!({ "type": "message", "role": role, "content": content })
}

fn user_content(parts: &[Said<'_>]) -> Value {
    let part = |part: &Said<'_>| match part {
        Said::Text(text) => json!({ "type": "input_text", "text": text }),
        Said::File(file) if file.is_image() => {
            json!({ "type": "input_image", "detail": "auto", "image_url": file.data_url() })
        }
        Said::File(file) => {
            json!({ "type": "input_file", "filename": file.name, "file_data": file.data_url() })
        }
    };
    match parts {
        [Said::Text(text)] => json!(text),
        parts => parts.iter().map(part).collect(),
    }
}

/// Reasoning and the items that it led to are tied by their ids, so they go back together or not at all.
fn assistant(speech: &Speech<'_>) -> impl Iterator<Item = Value> {
    let is_intact = !speech.is_rewritten;
    let item_id = move |extra: &Extra| extra.get("id").filter(|_| is_intact).cloned();
    speech.pieces.iter().filter_map(move |piece| match piece {
        Piece::Opaque(item) => is_intact.then(|| item.clone()),
        Piece::Text(text, extra) => {
            let mut item = match item_id(extra) {
                Some(id) => json!({
                    "type": "message",
                    "id": id,
                    "role": "assistant",
                    "status": "completed",
                    "content": [{ "type": "output_text", "text": text, "annotations": [] }],
                }),
                None if text.trim().is_empty() => return None,
                None => message("assistant", json!(text)),
            };
            item["phase"] = json!(extra.get("phase"));
            Some(object(item))
        }
        Piece::Call(call) => Some(object(json!({
            "type": "function_call",
            "id": item_id(&call.extra),
            "call_id": call_id(call),
            "namespace": call.extra.get("namespace"),
            "name": call.name,
            "arguments": call.arguments,
        }))),
    })
}

fn call_output((call, text): &ToolResult<'_>) -> Value {
    json!({ "type": "function_call_output", "call_id": call_id(call), "output": text })
}

fn call_id(call: &Call<'_>) -> String {
    call.id(|id| id.len() <= LONGEST_CALL_ID).into()
}
