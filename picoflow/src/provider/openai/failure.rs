//! Turns the many shapes of a failure into a [`ProviderError`].

use std::time::{Duration, SystemTime};

use async_openai::error::OpenAIError;
use reqwest::Response;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::error::describe;
use crate::provider::{ProviderError, ProviderErrorKind as Kind};

const MESSAGE_BYTES: usize = 600;

pub(super) fn of_client(error: OpenAIError) -> ProviderError {
    match error {
        OpenAIError::Boxed(boxed) => {
            boxed.downcast().map_or_else(|other| ProviderError::new(Kind::Server, describe(&*other)), |ours| *ours)
        }
        OpenAIError::Reqwest(mut cause) => {
            // The query may hold a key.
            cause.url_mut().into_iter().for_each(|url| url.set_query(None));
            ProviderError::new(Kind::Unreachable, describe(&cause))
        }
        OpenAIError::JSONDeserialize(cause, body) => malformed(&cause, &body),
        other => ProviderError::new(Kind::MalformedResponse, describe(&other)),
    }
}

pub(super) fn malformed(cause: &serde_json::Error, body: &str) -> ProviderError {
    ProviderError::new(
        Kind::MalformedResponse,
        format!("the reply is not a chat completion ({cause}): {}", shorten(body)),
    )
}

pub(super) async fn of_response(response: Response) -> ProviderError {
    let (status, wait) = (response.status(), retry_after(response.headers()));
    let body = response.text().await.unwrap_or_default();
    let body = if body.trim().is_empty() { status.canonical_reason().unwrap_or_default().into() } else { body };
    let error = classify(Some(status.as_u16()), &serde_json::from_str(&body).unwrap_or(Value::String(body)));
    if let Some(wait) = wait { error.with_retry_after(wait) } else { error }
}

/// An error in the body or the stream of a 200. Its `code` may be the status that it would have had.
pub(super) fn inside_success(error: &Value) -> ProviderError {
    classify(
        error["code"].as_u64().and_then(|code| code.try_into().ok()).filter(|code| (400..600).contains(code)),
        error,
    )
}

fn classify(status: Option<u16>, body: &Value) -> ProviderError {
    let body = body.get(0).unwrap_or(body);
    let error = body.get("error").unwrap_or(body);
    let message = [error, &error["message"], &error["detail"]]
        .into_iter()
        .find_map(Value::as_str)
        .map_or_else(|| error.to_string(), Into::into);
    let clues = format!("{} {} {message}", error["code"], error["type"]).to_lowercase();
    let mentions = |phrases: &[&str]| phrases.iter().any(|phrase| clues.contains(phrase));
    let overflow = [
        "context_length",
        "context length",
        "context size",
        "context window",
        "prompt is too long",
        "input token count",
    ];
    let kind = match status {
        Some(401 | 403) => Kind::Unauthorized,
        Some(402) => Kind::QuotaExhausted,
        _ if mentions(&["insufficient_quota"]) => Kind::QuotaExhausted,
        Some(429) => Kind::RateLimited,
        _ if mentions(&overflow) => Kind::ContextOverflow,
        // Azure blocks a prompt with a 400.
        Some(400) if error["code"] == "content_filter" => Kind::Blocked,
        Some(408) => Kind::Timeout,
        Some(409 | 500..) | None => Kind::Server,
        Some(_) => Kind::InvalidRequest,
    };
    let error = ProviderError::new(kind, shorten(&message));
    if let Some(status) = status { error.with_status(status) } else { error }
}

fn shorten(text: &str) -> &str {
    text[..text.floor_char_boundary(MESSAGE_BYTES)].trim()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let number =
        |name, seconds_each: f64| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * seconds_each).ok();
    let date = || {
        Some(
            httpdate::parse_http_date(header("retry-after")?)
                .ok()?
                .duration_since(SystemTime::now())
                .unwrap_or_default(),
        )
    };
    number("retry-after-ms", 0.001).or_else(|| number("retry-after", 1.0)).or_else(date)
}
