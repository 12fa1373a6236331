//! Responses that are server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use serde::Serialize;
use tracing::Instrument;

use super::failure::Failure;
use super::wire::common_headers;
use crate::SessionId;

/// Proxies close a connection that is silent for 30 s or a minute.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

pub(super) struct Frames {
    session: Option<SessionId>,
    frames: BoxStream<'static, Event>,
}

impl Frames {
    pub fn new(
        session: Option<SessionId>,
        frames: impl Stream<Item = Event> + Send + 'static,
    ) -> Self {
        Self {
            session,
            frames: frames.boxed(),
        }
    }
}

impl IntoResponse for Frames {
    fn into_response(self) -> Response {
        let frames = self.frames.map(Ok::<_, Infallible>);
        (
            common_headers(self.session),
            [("x-accel-buffering", "no")],
            Sse::new(frames).keep_alive(KeepAlive::new().interval(LONGEST_SILENCE)),
        )
            .into_response()
    }
}

pub(super) fn data(value: &impl Serialize) -> Event {
    Event::default().data(to_json(value))
}

pub(super) fn named(name: &str, value: &impl Serialize) -> Event {
    Event::default().event(name).data(to_json(value))
}

fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("every key is a string")
}

/// `opening` runs to its end although the client leaves. If it fails soon, that is the response's
/// status. If it waits long, as behind another turn, the stream begins, and `late` words a failure.
/// With nothing to tell, the status is 204.
pub(super) async fn respond(
    opening: impl Future<Output = Result<Option<Frames>, Failure>> + Send + 'static,
    late: fn(Failure) -> Event,
) -> Result<Response, Failure> {
    let mut opening = tokio::spawn(opening.in_current_span()).map(|joined| joined?);
    if let Ok(opened) = tokio::time::timeout(LONGEST_SILENCE, &mut opening).await {
        return Ok(opened?.ok_or(StatusCode::NO_CONTENT).into_response());
    }
    let frames = stream::once(opening).flat_map(move |opened| match opened {
        Ok(Some(opened)) => opened.frames,
        Ok(None) => stream::empty().boxed(),
        Err(failure) => stream::iter([late(failure)]).boxed(),
    });
    Ok(Frames::new(None, frames).into_response())
}
