//! What a server says about trying again.

use std::time::{Duration, SystemTime};

use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::provider::ProviderError;

/// Headers win over what the body said.
pub(super) fn from_headers(mut error: ProviderError, headers: &HeaderMap) -> ProviderError {
    let header = |name| headers.get(name)?.to_str().ok().map(str::trim);
    let milliseconds = header("retry-after-ms").and_then(|number| wait_of(number, 0.001));
    let seconds_or_date =
        || header("retry-after").and_then(|when| wait_of(when, 1.0).or_else(|| wait_until(when)));
    if let Some(wait) = milliseconds.or_else(seconds_or_date) {
        error = error.with_retry_after(wait);
    }
    match header("x-should-retry").and_then(|flag| flag.parse().ok()) {
        Some(should_retry) => error.with_retryable(should_retry),
        None => error,
    }
}

/// Google puts the wait among the error's details, as `14s`.
pub(super) fn from_details(error: ProviderError, details: &Value) -> ProviderError {
    let delay = |detail: &Value| wait_of(detail["retryDelay"].as_str()?.strip_suffix('s')?, 1.0);
    match details.as_array().into_iter().flatten().find_map(delay) {
        Some(wait) => error.with_retry_after(wait),
        None => error,
    }
}

fn wait_of(number: &str, seconds_each: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds_each).ok()
}

fn wait_until(date: &str) -> Option<Duration> {
    let date = httpdate::parse_http_date(date).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
