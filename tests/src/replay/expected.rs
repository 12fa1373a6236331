//! A plain reading of a recording, which shares no code with the providers.

use picoflow::Usage;
use picoflow::provider::{FinishReason, ModelResponse, ProviderError, ProviderErrorKind as Kind};
use serde_json::{Value, json};

use super::recording::Recording;
use crate::api::{Api, list, text};

#[derive(Debug, PartialEq)]
pub enum Outcome {
    Answer(Answer),
    Blocked,
    Error(Kind),
}

#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    text: String,
    /// Each name with its arguments.
    calls: Vec<(String, Value)>,
    usage: Usage,
    is_cut: bool,
}

impl Outcome {
    pub fn of(response: &Result<ModelResponse, ProviderError>) -> Self {
        match response {
            Err(error) => Self::Error(error.kind()),
            Ok(response) if response.finish_reason() == FinishReason::Blocked => Self::Blocked,
            Ok(response) => Self::Answer(Answer {
                text: response.text().into(),
                calls: response
                    .calls()
                    .iter()
                    .map(|call| (call.name().into(), parsed(call.arguments())))
                    .collect(),
                usage: response.usage(),
                is_cut: response.finish_reason() == FinishReason::Length,
            }),
        }
    }

    /// The usage may come in an event of its own, after the answer.
    pub fn says_the_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Answer(ours), Self::Answer(other)) => {
                (&ours.text, &ours.calls, ours.is_cut) == (&other.text, &other.calls, other.is_cut)
            }
            _ => self == other,
        }
    }

    /// Words beside a call need not be streamed, since they are not the reply.
    pub fn fits_streamed(&self, streamed: &str) -> bool {
        match self {
            Self::Answer(answer) => {
                answer.text == streamed || !answer.calls.is_empty() && streamed.is_empty()
            }
            _ => true,
        }
    }
}

pub fn parsed(arguments: &str) -> Value {
    serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into())
}

pub fn outcome(api: Api, recording: &Recording) -> Outcome {
    let documents = recording.documents();
    if recording.status != 200 {
        return Outcome::Error(error_kind(recording.status.into(), &recording.body));
    }
    if let Some(error) = documents
        .iter()
        .map(|document| &document["error"])
        .find(|error| error.is_object())
    {
        return Outcome::Error(error_kind(
            error["code"].as_u64().unwrap_or(500),
            &error.to_string(),
        ));
    }
    let mut outcome = match api {
        Api::Chat => chat(&documents, recording.is_stream()),
        Api::Responses => responses(&documents),
        Api::Anthropic => anthropic(&documents),
        Api::Gemini => gemini(&documents),
    };
    if let Outcome::Answer(Answer { text, .. }) = &mut outcome
        && text.starts_with("<think>")
    {
        *text = text
            .split_once("</think>")
            .map_or("", |(_, answer)| answer.trim_start())
            .to_owned();
    }
    outcome
}

fn error_kind(status: u64, body: &str) -> Kind {
    let by_words = [
        ("exceed_context_size_error", Kind::ContextOverflow),
        ("API_KEY_INVALID", Kind::Unauthorized),
        ("Incorrect API key", Kind::Unauthorized),
        ("tool_use_failed", Kind::MalformedResponse),
        ("requires --jinja", Kind::InvalidRequest),
    ];
    match (
        by_words.into_iter().find(|(words, _)| body.contains(words)),
        status,
    ) {
        (Some((_, kind)), _) => kind,
        (None, 401 | 403) => Kind::Unauthorized,
        (None, 429) => Kind::RateLimited,
        (None, 500..) => Kind::Server,
        (None, _) => Kind::InvalidRequest,
    }
}

/// The last number that any document has at one of these pointers.
fn last_count(documents: &[Value], pointers: &[&str]) -> u64 {
    let count = |document: &Value| {
        pointers
            .iter()
            .find_map(|pointer| document.pointer(pointer)?.as_u64())
    };
    documents.iter().rev().find_map(count).unwrap_or(0)
}

fn last_text<'a>(documents: &'a [Value], pointers: &[&str]) -> &'a str {
    let found = |document: &'a Value| {
        pointers
            .iter()
            .find_map(|pointer| document.pointer(pointer)?.as_str())
    };
    documents
        .iter()
        .rev()
        .filter_map(found)
        .find(|text| !text.is_empty())
        .unwrap_or_default()
}

fn chat(documents: &[Value], is_stream: bool) -> Outcome {
    let choices = documents
        .iter()
        .flat_map(|document| list(&document["choices"]));
    let choices: Vec<_> = choices
        .filter(|choice| choice["index"].as_u64().unwrap_or(0) == 0)
        .cloned()
        .collect();
    let mut answer = Answer::default();
    let mut calls: Vec<(String, String)> = Vec::new();
    for message in choices
        .iter()
        .map(|choice| &choice[if is_stream { "delta" } else { "message" }])
    {
        if !text(&message["refusal"]).is_empty() {
            return Outcome::Blocked;
        }
        answer.text += text(&message["content"]);
        answer.text.extend(
            list(&message["content"])
                .iter()
                .map(|part| text(&part["text"])),
        );
        for call in list(&message["tool_calls"]) {
            let position = call["index"]
                .as_u64()
                .filter(|_| is_stream)
                .map_or(calls.len(), |index| index as usize);
            calls.resize(calls.len().max(position + 1), Default::default());
            calls[position].0 += text(&call["function"]["name"]);
            calls[position].1 += text(&call["function"]["arguments"]);
        }
    }
    answer.calls = calls
        .into_iter()
        .map(|(name, arguments)| (name, parsed(&arguments)))
        .collect();
    answer.is_cut = last_text(&choices, &["/finish_reason"]) == "length";

    let usages = documents
        .iter()
        .flat_map(|document| [&document["x_groq"]["usage"], &document["usage"]]);
    let usages: Vec<_> = usages.cloned().collect();
    let count = |pointers: &[&str]| last_count(&usages, pointers);
    answer.usage = Usage::new(count(&["/prompt_tokens"]), count(&["/completion_tokens"]))
        .with_cached_tokens(count(&[
            "/prompt_tokens_details/cached_tokens",
            "/cached_tokens",
        ]))
        .with_cache_write_tokens(count(&[
            "/prompt_tokens_details/cache_write_tokens",
            "/cache_creation_input_tokens",
        ]))
        .with_reasoning_tokens(count(&[
            "/completion_tokens_details/reasoning_tokens",
            "/reasoning_tokens",
        ]));
    Outcome::Answer(answer)
}

fn responses(documents: &[Value]) -> Outcome {
    let last = documents.last().unwrap_or(&Value::Null);
    let response = last.get("response").unwrap_or(last);
    let done = documents
        .iter()
        .filter(|event| event["type"] == "response.output_item.done")
        .map(|event| &event["item"]);
    let items: Vec<_> = match list(&response["output"]) {
        [] => done.collect(),
        output => output.iter().collect(),
    };
    let mut answer = Answer::default();
    for item in items {
        if item["type"] == "function_call" {
            answer
                .calls
                .push((text(&item["name"]).into(), parsed(text(&item["arguments"]))));
        }
        for part in list(&item["content"])
            .iter()
            .filter(|_| item["type"] == "message")
        {
            if part["type"] == "refusal" {
                return Outcome::Blocked;
            }
            answer.text += text(&part["text"]);
        }
    }
    let count = |pointer| last_count(std::slice::from_ref(&response["usage"]), &[pointer]);
    answer.usage = Usage::new(count("/input_tokens"), count("/output_tokens"))
        .with_cached_tokens(count("/input_tokens_details/cached_tokens"))
        .with_cache_write_tokens(count("/input_tokens_details/cache_write_tokens"))
        .with_reasoning_tokens(count("/output_tokens_details/reasoning_tokens"));
    answer.is_cut = response["status"] == "incomplete";
    if answer.is_cut || response["status"] == "completed" {
        Outcome::Answer(answer)
    } else {
        Outcome::Error(Kind::MalformedResponse)
    }
}

fn anthropic(documents: &[Value]) -> Outcome {
    let mut answer = Answer::default();
    for document in documents {
        answer.text += text(&document["delta"]["text"]);
        for block in list(&document["content"])
            .iter()
            .chain(document.get("content_block"))
        {
            answer.text += text(&block["text"]);
            if block["type"] == "tool_use" {
                let deltas = documents
                    .iter()
                    .filter(|event| event["index"] == document["index"]);
                let streamed: String = deltas
                    .map(|event| text(&event["delta"]["partial_json"]))
                    .collect();
                let input = if streamed.is_empty() {
                    block["input"].clone()
                } else {
                    parsed(&streamed)
                };
                answer.calls.push((text(&block["name"]).into(), input));
            }
        }
    }
    let count = |name: &str| {
        last_count(
            documents,
            &[&format!("/usage/{name}"), &format!("/message/usage/{name}")],
        )
    };
    let cached = count("cache_read_input_tokens");
    let written = count("cache_creation_input_tokens");
    answer.usage = Usage::new(
        count("input_tokens") + cached + written,
        count("output_tokens"),
    )
    .with_cached_tokens(cached)
    .with_cache_write_tokens(written)
    .with_reasoning_tokens(count("output_tokens_details/thinking_tokens"));
    match last_text(documents, &["/stop_reason", "/delta/stop_reason"]) {
        "refusal" => Outcome::Blocked,
        reason => Outcome::Answer(Answer {
            is_cut: reason == "max_tokens",
            ..answer
        }),
    }
}

fn gemini(documents: &[Value]) -> Outcome {
    let mut answer = Answer::default();
    for part in documents
        .iter()
        .flat_map(|document| list(&document["candidates"][0]["content"]["parts"]))
    {
        if part["thought"] != true {
            answer.text += text(&part["text"]);
        }
        if let Some(call) = part.get("functionCall") {
            answer.calls.push((
                text(&call["name"]).into(),
                call.get("args").cloned().unwrap_or(json!({})),
            ));
        }
    }
    let count = |name: &str| last_count(documents, &[&format!("/usageMetadata/{name}")]);
    let output = count("candidatesTokenCount") + count("thoughtsTokenCount");
    answer.usage = Usage::new(
        count("promptTokenCount") + count("toolUsePromptTokenCount"),
        output,
    )
    .with_cached_tokens(count("cachedContentTokenCount"))
    .with_reasoning_tokens(count("thoughtsTokenCount"));
    match last_text(
        documents,
        &["/candidates/0/finishReason", "/promptFeedback/blockReason"],
    ) {
        reason @ ("STOP" | "MAX_TOKENS") => Outcome::Answer(Answer {
            is_cut: reason == "MAX_TOKENS",
            ..answer
        }),
        _ => Outcome::Blocked,
    }
}
