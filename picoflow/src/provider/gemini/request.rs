//! A request: its URL and body.

use reqwest::Url;
use serde::Serialize;
use serde_json::{Value, json};

use super::{names, reply};
use crate::data::Model;
use crate::provider::wire::{
    Api, Body, Call, Fields, Known, Outgoing, Output, Piece, Reasoning, SKIP_SIGNATURE, Said,
    Speech, ToolResult, Turn, object, thinking_budget,
};
use crate::provider::{ModelRequest, OutputMode};
use crate::schema::subset::Subset;

pub(super) const SIGNATURE: &str = "thoughtSignature";
/// `-latest` aliases exist only in this one.
const VERSION: &str = "v1beta";
const SMALLEST_BUDGET: u32 = 128;

/// Only a recursive type has a `$ref`, and most recursion is refused.
const RESPONSE_SCHEMA: Subset = Subset {
    takes: |keyword, _| {
        matches!(
            keyword,
            "format" | "prefixItems" | "minItems" | "maxItems" | "minimum" | "maximum"
        )
    },
    refuses: &["$ref", "allOf", "patternProperties"],
    takes_open_objects: true,
    requires_all: false,
};

pub(super) struct GenerateContent;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tool<'a> {
    function_declarations: Vec<Function<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Function<'a> {
    name: String,
    description: &'a str,
    parameters_json_schema: &'a Value,
}

impl Api for GenerateContent {
    const NAME: &'static str = "gemini";

    type Reader = reply::Assembly;

    fn takes_file(&self, media_type: &str) -> bool {
        media_type == "application/pdf"
            || ["audio/", "image/", "video/"]
                .iter()
                .any(|kind| media_type.starts_with(kind))
    }

    fn output_mode(&self, request: &ModelRequest) -> OutputMode {
        if !Known::of(request.model()).takes_json_beside_tools && !request.tools().is_empty() {
            OutputMode::Tool
        } else {
            OutputMode::Native
        }
    }

    fn native_schema(&self, schema: &Value) -> Option<Value> {
        RESPONSE_SCHEMA.narrow(schema)
    }

    fn route(&self, base: &mut Url, outgoing: &Outgoing<'_>) {
        let method = if outgoing.streams {
            "streamGenerateContent"
        } else {
            "generateContent"
        };
        route_to(base, outgoing.model.name(), method);
        if outgoing.streams {
            base.query_pairs_mut().append_pair("alt", "sse");
        }
    }

    fn body(&self, outgoing: &Outgoing<'_>) -> Body<impl Serialize + Send, impl Serialize + Send> {
        let functions = outgoing.tools.iter().map(|tool| Function {
            name: names::escape(&tool.name),
            description: tool.description,
            parameters_json_schema: &tool.schema,
        });
        let tool = (!outgoing.tools.is_empty()).then(|| Tool {
            function_declarations: functions.collect(),
        });
        let must_call = matches!(outgoing.output, Output::Tool);

        let mut fields = Fields::new(json!({
            "generationConfig": generation_config(outgoing),
            "toolConfig": must_call.then(|| json!({ "functionCallingConfig": { "mode": "ANY" } })),
            "systemInstruction": outgoing.prompt.as_ref().map(|prompt| json!({ "parts": [{ "text": prompt }] })),
        }));
        fields.merge_params(outgoing.model);
        let contents = outgoing
            .turns
            .iter()
            .map(|turn| content(turn, outgoing.model))
            .collect();
        fields.with_lists(outgoing.model, tool, ("contents", contents))
    }
}

fn generation_config(outgoing: &Outgoing<'_>) -> Value {
    let model = outgoing.model;
    let (is_json, schema) = match &outgoing.output {
        Output::Native(schema) => (true, Some(schema)),
        Output::Json => (
            outgoing.tools.is_empty() || Known::of(model).takes_json_beside_tools,
            None,
        ),
        Output::Text | Output::Tool => (false, None),
    };
    let thinking = model
        .reasoning_effort()
        .map(|effort| thinking(model, effort));
    object(json!({
        "temperature": model.temperature(),
        "maxOutputTokens": model.max_tokens(),
        "thinkingConfig": thinking,
        "responseMimeType": is_json.then_some("application/json"),
        "responseJsonSchema": schema,
    }))
}

fn thinking(model: &Model, effort: &str) -> Value {
    let known = Known::of(model);
    // Most models refuse a budget of 0, so `none` asks for the least that they take.
    match effort {
        "none" if !known.thinks_on_budget => json!({ "thinkingLevel": "LOW" }),
        "none" if known.reasoning == Reasoning::Always => {
            json!({ "thinkingBudget": SMALLEST_BUDGET })
        }
        _ if known.thinks_on_budget || effort.parse::<u32>().is_ok() => {
            json!({ "thinkingBudget": thinking_budget(effort) })
        }
        _ => json!({ "thinkingLevel": effort.to_ascii_uppercase() }),
    }
}

fn content(turn: &Turn<'_>, model: &Model) -> Value {
    let (role, parts) = match turn {
        Turn::User(parts) => ("user", parts.iter().map(user_part).collect()),
        Turn::Assistant(speech) => ("model", model_parts(speech, model)),
        Turn::Results(results) => ("user", results.iter().map(result_part).collect()),
    };
    json!({ "role": role, "parts": parts })
}

fn user_part(part: &Said<'_>) -> Value {
    match part {
        Said::Text(text) => json!({ "text": text }),
        Said::File(file) => {
            json!({ "inlineData": { "mimeType": file.media_type, "data": file.base64 } })
        }
    }
}

fn model_parts(speech: &Speech<'_>, model: &Model) -> Vec<Value> {
    let part = |piece: &Piece<'_>| match piece {
        Piece::Text(text, extra) => {
            object(json!({ "text": text, SIGNATURE: extra.get(SIGNATURE) }))
        }
        Piece::Call(call) => {
            let function = function(call, "args", call.arguments_as_object());
            object(json!({ "functionCall": function, SIGNATURE: call.extra.get(SIGNATURE) }))
        }
        Piece::Opaque(part) => part.clone(),
    };
    let mut parts: Vec<_> = speech.pieces.iter().map(part).collect();
    // Of parallel calls only the first is signed.
    if let Some(first_call) = parts
        .iter_mut()
        .find(|part| part.get("functionCall").is_some())
        && first_call.get(SIGNATURE).is_none()
        && Known::of(model).wants_signatures
    {
        first_call[SIGNATURE] = SKIP_SIGNATURE.into();
    }
    parts
}

fn result_part((call, text): &ToolResult<'_>) -> Value {
    json!({ "functionResponse": function(call, "response", json!({ "output": text })) })
}

/// Only an id of Gemini's own goes back. Without one, results pair with calls by their order.
fn function(call: &Call<'_>, field: &str, value: Value) -> Value {
    object(json!({ "id": call.extra.get("id"), "name": names::escape(call.name), field: value }))
}

/// Makes the base URL that of a model's method.
pub(super) fn route_to(base: &mut Url, model: &str, method: &str) {
    let last = base
        .path()
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or_default();
    let has_version = last.starts_with("v1") || base.path().contains("/publishers/");
    let name = model.trim_start_matches("models/");
    if let Ok(mut path) = base.path_segments_mut() {
        path.pop_if_empty()
            .extend((!has_version).then_some(VERSION));
        path.push("models").push(&format!("{name}:{method}"));
    }
}
