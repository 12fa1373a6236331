//! The body of a request.

use serde_json::{Value, json};

use super::reply::Kept;
use crate::data::{Attachment, Message, Role, ToolCall};
use crate::provider::{ModelRequest, ProviderError, ProviderErrorKind, ToolSpec};
use crate::schema::strict::to_strict;

/// Where servers differ.
#[derive(Clone, Default)]
pub(super) struct Dialect {
    pub is_strict: bool,
    /// OpenAI's reasoning models refuse `max_tokens`, and Ollama ignores `max_completion_tokens`.
    pub limits_completion_tokens: bool,
}

impl Dialect {
    pub fn body(&self, request: &ModelRequest, streams: bool) -> Result<Value, ProviderError> {
        let model = request.model();
        let system =
            (!request.prompt().trim().is_empty()).then(|| Ok(json!({ "role": "system", "content": request.prompt() })));
        let history = request.messages().iter().map(|each| message(each, model.provider()));
        let messages: Vec<_> = system.into_iter().chain(history).collect::<Result<_, _>>()?;
        let output = request.output_schema().map(|schema| {
            json!({ "type": "json_schema", "json_schema": self.with_schema(json!({ "name": "output" }), "schema", schema) })
        });
        let token_limit = if self.limits_completion_tokens { "max_completion_tokens" } else { "max_tokens" };

        let fields = [
            ("model", Some(model.name().into())),
            ("messages", Some(messages.into())),
            (
                "tools",
                (!request.tools().is_empty()).then(|| request.tools().iter().map(|tool| self.tool(tool)).collect()),
            ),
            ("response_format", output),
            ("temperature", model.temperature().map(Value::from)),
            (token_limit, model.max_tokens().map(Value::from)),
            ("reasoning_effort", model.reasoning_effort().map(Value::from)),
            ("stream_options", streams.then(|| json!({ "include_usage": true }))),
        ];
        let mut body: serde_json::Map<_, _> =
            fields.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        body.extend(model.params().clone());
        // A null parameter takes out a field that some server refuses.
        body.retain(|_, value| !value.is_null());
        body.insert("stream".into(), streams.into());
        Ok(body.into())
    }

    fn tool(&self, tool: &ToolSpec) -> Value {
        let function = json!({ "name": tool.name(), "description": tool.description() });
        json!({ "type": "function", "function": self.with_schema(function, "parameters", tool.parameters()) })
    }

    fn with_schema(&self, mut holder: Value, field: &str, schema: &Value) -> Value {
        let strict = self.is_strict.then(|| to_strict(schema)).flatten();
        if strict.is_some() {
            holder["strict"] = true.into();
        }
        holder[field] = strict.unwrap_or_else(|| schema.clone());
        holder
    }
}

fn message(message: &Message, provider: &str) -> Result<Value, ProviderError> {
    let mut wire = json!({ "role": message.role(), "content": message.text() });
    match message.role() {
        Role::User if message.attachments().is_empty() => {}
        Role::User => {
            let text = (!message.text().trim().is_empty()).then(|| Ok(text_part(message.text())));
            wire["content"] =
                text.into_iter().chain(message.attachments().iter().map(part)).collect::<Result<_, _>>()?;
        }
        Role::Tool => wire["tool_call_id"] = message.call_id().into(),
        Role::Assistant => {
            let kept: Kept = message
                .provider_data(provider)
                .and_then(|data| serde_json::from_value(data.clone()).ok())
                .unwrap_or_default();
            for (name, value) in kept.message {
                wire[name] = value;
            }
            if !message.calls().is_empty() {
                let extras = kept.calls.into_iter().chain(std::iter::repeat(None));
                wire["tool_calls"] = message.calls().iter().zip(extras).map(call).collect();
                if message.text().trim().is_empty() {
                    wire["content"] = Value::Null;
                }
            }
        }
    }
    Ok(wire)
}

fn call((call, extra_content): (&ToolCall, Option<Value>)) -> Value {
    let mut wire = json!({ "id": call.id(), "type": "function", "function": { "name": call.name(), "arguments": call.arguments() } });
    if let Some(extra_content) = extra_content {
        wire["extra_content"] = extra_content;
    }
    wire
}

fn text_part(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}

/// Text files go in as text, since the API takes no file but a PDF.
fn part(attachment: &Attachment) -> Result<Value, ProviderError> {
    let name = attachment.name().unwrap_or("attachment");
    let media_type = attachment.media_type().split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
    if media_type.starts_with("text/") || ["json", "xml", "yaml"].iter().any(|format| media_type.ends_with(format)) {
        let text = str::from_utf8(attachment.data()).map_err(|cause| {
            ProviderError::new(
                ProviderErrorKind::InvalidRequest,
                format!("the text file '{name}' is not UTF-8: {cause}"),
            )
        })?;
        Ok(text_part(&format!("Contents of {name}:\n{text}")))
    } else if media_type.starts_with("image/") {
        Ok(json!({ "type": "image_url", "image_url": { "url": attachment.to_data_url() } }))
    } else {
        Ok(json!({ "type": "file", "file": { "filename": name, "file_data": attachment.to_data_url() } }))
    }
}
