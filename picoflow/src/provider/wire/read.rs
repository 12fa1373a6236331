//! Reads a reply, whole or as server-sent events. Nothing is read ahead, so a slow reader slows the
//! server down.

use std::num::NonZeroUsize;
use std::time::Duration;

use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use serde::de::DeserializeOwned;
use serde_json::Value;
use sse_core::{MessageEvent, SseDecoder, SseEvent};
use tokio::time::Instant;

use super::{Answer, Reader, failure, malformed, think};
use crate::provider::{ProviderError, TextSink};

/// Pings are all that some servers send while a model reasons. A gateway also sends them for one that hangs.
const ONLY_PINGS: Duration = Duration::from_secs(90);

pub(super) async fn answer<R: Reader>(
    response: Response,
    limit: usize,
    sink: TextSink<'_>,
) -> Result<Answer, ProviderError> {
    // Some servers ignore `stream`, one way or the other.
    let content_type = response.headers().get(CONTENT_TYPE);
    let is_stream = match content_type.and_then(|it| it.to_str().ok()) {
        Some(named) if named.starts_with("text/event-stream") => true,
        Some(named) if named.starts_with("application/json") => false,
        _ => sink.has_reader(),
    };
    let body = Limited::new(response, limit);
    if !is_stream {
        return R::whole(parse(&body.text().await?, false)?);
    }
    let filter = think::Filter::default();
    let show = |text: &str| filter.pass(text, sink);
    stream::<R>(body, TextSink::new(&show), || sink.keep_alive()).await
}

async fn stream<R: Reader>(
    mut body: Limited,
    sink: TextSink<'_>,
    keep_alive: impl Fn(),
) -> Result<Answer, ProviderError> {
    let mut last_event = Instant::now();
    // The limit on the body covers each event.
    let mut decoder = SseDecoder::with_limit(NonZeroUsize::MAX);
    let mut reader = R::default();
    let mut is_over = false;
    let mut after_events = Vec::new();
    while !is_over {
        let chunk = body.chunk().await?;
        is_over = chunk.is_none();
        if last_event.elapsed() < ONLY_PINGS {
            keep_alive();
        }
        // Some servers leave the blank line off their last event.
        let mut bytes = chunk.as_ref().map_or(&b"\n\n"[..], AsRef::as_ref);
        let mut rest = bytes;
        while let Some(event) = decoder.next(&mut bytes) {
            after_events.clear();
            rest = bytes;
            let Ok(SseEvent::Message(MessageEvent { event, data, .. })) = event else {
                continue;
            };
            if data.trim() == "[DONE]" {
                return reader.end(true);
            }
            if data.trim().is_empty() || matches!(&*event, "keepalive" | "ping") {
                continue;
            }
            last_event = Instant::now();
            keep_alive();
            if let Some(answer) = reader.event(parse(&data, event == "error")?, sink)? {
                return Ok(answer);
            }
        }
        after_events.extend_from_slice(rest);
    }
    // Gemini ends a stream that fails with bare JSON, which is no event.
    match serde_json::from_slice::<Value>(&after_events) {
        Ok(bare) if !bare["error"].is_null() => Err(failure::inside_success(&bare)),
        _ => reader.end(false),
    }
}

pub(super) fn parse<T: DeserializeOwned>(json: &str, is_error: bool) -> Result<T, ProviderError> {
    let unreadable = |cause| malformed(format!("the reply cannot be read ({cause}): {json}"));
    let value: Value = serde_json::from_str(json).map_err(unreadable)?;
    if is_error || value["type"] == "error" || !value["error"].is_null() {
        return Err(failure::inside_success(&value));
    }
    serde_json::from_value(value).map_err(unreadable)
}

/// A body that is read up to a number of bytes.
pub(super) struct Limited {
    response: Response,
    limit: usize,
    read: usize,
}

impl Limited {
    pub fn new(response: Response, limit: usize) -> Self {
        Self {
            response,
            limit,
            read: 0,
        }
    }

    async fn chunk(&mut self) -> Result<Option<impl AsRef<[u8]> + use<>>, ProviderError> {
        let chunk = self
            .response
            .chunk()
            .await
            .map_err(|cause| failure::unreachable(cause.into()))?;
        self.read += chunk.as_ref().map_or(0, |chunk| chunk.len());
        if self.read > self.limit {
            let message = format!(
                "the answer went past Limits::answer_bytes, which is {}",
                self.limit
            );
            return Err(malformed(message).with_retryable(false));
        }
        Ok(chunk)
    }

    pub async fn text(mut self) -> Result<String, ProviderError> {
        let mut bytes = Vec::new();
        while let Some(chunk) = self.chunk().await? {
            bytes.extend_from_slice(chunk.as_ref());
        }
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
