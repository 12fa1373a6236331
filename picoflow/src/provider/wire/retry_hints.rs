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
    error.retry_after = milliseconds.or_else(seconds_or_date).or(error.retry_after);
    let should_retry = header("x-should-retry").and_then(|flag| flag.parse().ok());
    error.retryable = should_retry.or(error.retryable);
    error
}

/// Google puts the wait among the error's details, as `14s`.
pub(super) fn wait_in(details: &Value) -> Option<Duration> {
    let delay = |detail: &Value| wait_of(detail["retryDelay"].as_str()?.strip_suffix('s')?, 1.0);
    details.as_array()?.iter().find_map(delay)
}

fn wait_of(number: &str, seconds_each: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * seconds_each).ok()
}

fn wait_until(date: &str) -> Option<Duration> {
    let date = httpdate::parse_http_date(date).ok()?;
    Some(date.duration_since(SystemTime::now()).unwrap_or_default())
}
