//! Turns the many shapes of a failure into a [`ProviderError`]. One table serves every API, since
//! gateways pass each vendor's errors through the others' routes.

use reqwest::{Response, Url};
use serde_json::Value;

use super::read::Limited;
use super::retry_hints;
use crate::error::{BoxError, describe};
use crate::provider::{ProviderError, ProviderErrorKind as Kind};

const BODY_BYTES: usize = 1 << 20;

const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "billing_hard_limit_reached",
    "credit_balance_exhausted",
    "spend_limit_",
    "usage_limit_exceeded",
    "usage_limit_reached",
    "exceeded_current_quota_error",
    "billing_error",
    "credit balance is too low",
    "you have reached your specified",
    "please enable billing",
    "spending cap",
    "prepayment credits",
    // The id of Gemini's daily quota.
    "perday",
];
const BAD_KEY: &[&str] = &[
    "api_key_invalid",
    "api key not valid",
    "invalid_api_key",
    "incorrect api key",
    "authentication_error",
];
const BLOCKED: &[&str] = &[
    "content_filter",
    "content_policy_violation",
    "invalid_prompt",
    "requires moderation",
    "bio_policy",
    "cyber_policy",
    "misalignment_policy_violation",
];
/// The Responses API reports these inside a 200, with no status.
const INVALID: &[&str] = &[
    "invalid_request_error",
    "invalid_image",
    "invalid_base64_image",
    "image_too_",
    "image_parse_error",
    "image_file",
    "unsupported_image_media_type",
    "failed_to_download_image",
    "data_residency_mismatch",
    "model_not_found",
];
const OVERFLOW: &[&str] = &[
    "context_length",
    "context length",
    "context size",
    "context window",
    "context limit",
    "prompt is too long",
    "input is too long",
    "input token count",
    "number of tokens allowed",
    "reduce the length",
    "string too long",
];
const TOO_LARGE: &[&str] = &["request too large", "request_too_large"];
const NO_SUCH_MODEL: &[&str] = &[
    "model_not_found",
    "invalid_model",
    "model not exist",
    "not a valid model",
];
/// llama.cpp answers these with a 500.
const UNSUPPORTED: &[&str] = &["input is not supported", "requires --jinja"];
const STALE_REASONING: &[&str] = &[
    "signature",
    "encrypted",
    "bound to a different conversation",
    "`thinking`",
    "'reasoning'",
    "'reasoning_content'",
];

pub fn malformed(message: impl Into<String>) -> ProviderError {
    ProviderError::new(Kind::MalformedResponse, message)
}

pub(super) fn unreachable(mut cause: BoxError) -> ProviderError {
    if let Some(url) = cause
        .downcast_mut::<reqwest::Error>()
        .and_then(reqwest::Error::url_mut)
    {
        *url = without_secrets(url);
    }
    ProviderError::new(Kind::Unreachable, describe(&*cause))
}

/// The response to a post, if there is one and its status is a success.
pub(super) async fn check(posted: Result<Response, BoxError>) -> Result<Response, ProviderError> {
    match posted.map_err(unreachable)? {
        response if response.status().is_success() => Ok(response),
        response => Err(of_response(response).await),
    }
}

async fn of_response(response: Response) -> ProviderError {
    let status = response.status();
    let headers = response.headers().clone();
    let url = without_secrets(response.url());
    let body = match Limited::new(response, BODY_BYTES).text().await {
        Ok(body) if !body.trim().is_empty() => {
            serde_json::from_str(&body).unwrap_or(Value::String(body))
        }
        _ => status.canonical_reason().unwrap_or_default().into(),
    };

    let mut error = classify(Some(status.as_u16()), &body);
    if matches!(status.as_u16(), 300..=399 | 404 | 405 | 502) {
        // A wrong base URL, or a proxy in the way, says nothing of itself.
        error.hint = Some(format!("from {url}").into());
    } else if error.message().contains("/v1/responses") {
        error.hint = Some("call `.responses()` on the `OpenAi` builder to use that API".into());
    }
    retry_hints::from_headers(error, &headers)
}

/// An error in the body or the stream of a 200. It may hold the status that it would have had.
pub fn inside_success(body: &Value) -> ProviderError {
    let error = body.get("error").unwrap_or(body);
    let status = |field: &str| {
        u16::try_from(error[field].as_u64()?)
            .ok()
            .filter(|code| (400..600).contains(code))
    };
    classify(status("code").or_else(|| status("status_code")), body)
}

/// Whether the server objects to reasoning that was sent back.
pub(super) fn refuses_reasoning(error: &ProviderError) -> bool {
    error.kind() == Kind::InvalidRequest
        && mentions(&error.message().to_lowercase(), STALE_REASONING)
}

fn classify(status: Option<u16>, body: &Value) -> ProviderError {
    let error = error_in(body);
    let mut message = message_of(error);
    // OpenRouter passes on what the provider behind it said.
    let raw = &error["metadata"]["raw"];
    let upstream = raw
        .as_str()
        .and_then(|raw| serde_json::from_str(raw).ok())
        .unwrap_or_else(|| raw.clone());
    let upstream = error_in(&upstream);
    if !upstream.is_null() {
        message = format!("{message}: {}", message_of(upstream));
    }

    let codes = |error: &Value| format!("{} {} {}", error["code"], error["type"], error["details"]);
    let clues = format!("{} {} {message}", codes(error), codes(upstream)).to_lowercase();
    let mut classified = ProviderError::new(kind_of(status, &clues), message);
    classified.is_about_model = mentions(&clues, NO_SUCH_MODEL);
    // More tokens than the account may use in a whole minute, which no wait will mend.
    if classified.kind() == Kind::RateLimited && mentions(&clues, TOO_LARGE) {
        classified = classified.with_retryable(false);
    }
    classified.retry_after = retry_hints::wait_in(&error["details"]);
    classified.status = status;
    classified
}

/// The order matters, since vendors send lasting causes under the statuses of passing ones.
fn kind_of(status: Option<u16>, clues: &str) -> Kind {
    let says = |phrases: &[&str]| mentions(clues, phrases);
    match status {
        Some(400 | 403) | None if says(BLOCKED) => Kind::Blocked,
        Some(401 | 403) => Kind::Unauthorized,
        Some(402) => Kind::QuotaExhausted,
        _ if says(NO_CREDIT) => Kind::QuotaExhausted,
        Some(413) => Kind::ContextOverflow,
        Some(429) => Kind::RateLimited,
        None if says(&["rate_limit"]) => Kind::RateLimited,
        _ if says(OVERFLOW) || says(TOO_LARGE) => Kind::ContextOverflow,
        Some(400) | None if says(BAD_KEY) => Kind::Unauthorized,
        // Groq's 400 for a call that the model got wrong.
        _ if says(&["tool_use_failed", "json_validate_failed"]) => Kind::MalformedResponse,
        _ if says(UNSUPPORTED) => Kind::InvalidRequest,
        None if says(INVALID) => Kind::InvalidRequest,
        Some(408) => Kind::Timeout,
        Some(409 | 500..) | None => Kind::Server,
        Some(_) => Kind::InvalidRequest,
    }
}

fn error_in(body: &Value) -> &Value {
    let body = body.get(0).unwrap_or(body);
    body.get("error")
        .filter(|error| !error.is_null())
        .unwrap_or(body)
}

fn message_of(error: &Value) -> String {
    let stated = [error, &error["message"], &error["detail"]]
        .into_iter()
        .find_map(Value::as_str);
    stated.map_or_else(|| error.to_string(), Into::into)
}

fn mentions(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The query may hold a key.
fn without_secrets(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_query(None);
    let _ = url.set_password(None);
    url
}
