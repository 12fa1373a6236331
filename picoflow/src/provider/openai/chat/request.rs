//! The body of a request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::messages::messages;
use crate::data::is_default;
use crate::provider::openai::dialect::{self, Dialect, Target};
use crate::provider::wire::{Body, Fields, Outgoing, Output, object};

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    #[serde(skip_serializing_if = "is_default")]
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
        let function = Function {
            name: &tool.name,
            description: tool.description,
            strict,
            parameters,
        };
        Tool { function }
    });
    let must_call = matches!(outgoing.output, Output::Tool) && target.dialect.can_force_a_call();
    // OpenAI's reasoning models refuse the older name, and Ollama ignores the newer.
    let token_limit = match target.dialect {
        Dialect::OpenAi | Dialect::Azure => "max_completion_tokens",
        _ => "max_tokens",
    };

    let mut fields = Fields::new(json!({
        "model": model.name(),
        "tool_choice": must_call.then_some("required"),
        "response_format": response_format(target, outgoing),
        "temperature": dialect::temperature(model),
        token_limit: model.max_tokens(),
        "reasoning_effort": dialect::effort(model),
        "store": (target.dialect == Dialect::OpenAi).then_some(false),
        "stream_options": outgoing.streams.then(|| json!({ "include_usage": true })),
    }));
    fields.replace_params(model);
    fields.0.insert("stream".into(), outgoing.streams.into());
    fields.with_lists(
        model,
        tools,
        ("messages", messages(target.dialect, outgoing)),
    )
}

fn response_format(target: Target, outgoing: &Outgoing<'_>) -> Option<Value> {
    match &outgoing.output {
        Output::Native(schema) => {
            let (schema, is_strict) = target.schema(schema);
            let named = object(
                json!({ "name": "output", "strict": is_strict.then_some(true), "schema": schema }),
            );
            Some(json!({ "type": "json_schema", "json_schema": named }))
        }
        Output::Json if target.dialect == Dialect::Groq && !outgoing.tools.is_empty() => None,
        Output::Json => Some(json!({ "type": "json_object" })),
        Output::Text | Output::Tool => None,
    }
}
