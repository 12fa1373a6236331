//! A transcript as it grows, for what no request of the client's has caused.

use std::time::Duration;

use axum::extract::{Query, State};
use axum::http::{HeaderMap, Uri};
use axum::response::sse;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::json;
use tokio::time::{sleep, timeout};
use utoipa::IntoParams;

use super::address::Address;
use super::api::Shared;
use super::caller::Identified;
use super::events;
use super::failure::{Failure, missing_session};
use super::sse::{Frames, named};
use super::transcript::TranscriptEntry;
use super::wire::{Envelope, last_event_id};
use crate::engine::Thread;
use crate::journal::Follower;
use crate::{Error, ErrorCode, SessionId};

/// The waits between looks for a key's next session, which grow while nothing happens.
const FIRST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Start {
    /// An entry's number, or an event's id. `Last-Event-ID` wins over it.
    after: Option<String>,
}

/// Gives a transcript's entries, and then each new one as any replica saves it.
#[utoipa::path(
    get, path = "/ai/follow",
    params(Address, Start, ("CHAT_SESSION_ID" = Option<String>, Header), ("Last-Event-ID" = Option<String>, Header)),
    responses(
        (status = 200, content_type = "text/event-stream", body = String, description = "`session`, and an `entry` for each entry"),
        (status = "default", body = Envelope),
    ),
)]
pub(super) async fn follow(
    State(api): Shared,
    Identified(caller): Identified,
    headers: HeaderMap,
    uri: Uri,
) -> Result<Frames, Failure> {
    let Query::<Address>(address) = Query::try_from_uri(&uri)?;
    let Query(Start { after }) = Query::try_from_uri(&uri)?;
    let (of, after) = parse(last_event_id(&headers).or(after.as_deref()).unwrap_or("0"))?;
    let thread = address.thread(&api, &headers, &caller)?;
    let newest = match thread.session().await {
        // `EventSource` connects again after a stream has ended, and never after a status other than 200.
        Err(outage) if outage.code() == ErrorCode::StoreFailed => {
            return Ok(Frames::new(
                None,
                stream::iter([events::failure(outage.into())]),
            ));
        }
        newest => newest?,
    };
    if newest.is_none() && !thread.is_keyed() {
        return Err(missing_session().into());
    }
    // A key may have passed on while the client was away.
    let session = of.filter(|_| thread.is_keyed()).or(newest);
    let first = session.map(|session| announce(session, after));
    let following = Following {
        current: session.map(|id| (id, thread.journal(id).transcript().follow(after))),
        successor: None,
        wait: FIRST_WAIT,
        thread,
    };
    let frames = stream::try_unfold(following, |mut following| async move {
        Ok(following.next().await?.map(|frame| (frame, following)))
    });
    let frames =
        frames.map(|frame| frame.unwrap_or_else(|error: Error| events::failure(error.into())));
    Ok(Frames::new(session, stream::iter(first).chain(frames)))
}

fn parse(id: &str) -> Result<(Option<SessionId>, u64), Error> {
    let (session, number) = id
        .split_once(':')
        .map_or((None, id), |(session, number)| (Some(session), number));
    let wrong = |_| Error::invalid("`after` is neither an entry's number nor an event's id");
    Ok((
        session.map(str::parse).transpose()?,
        number.parse().map_err(wrong)?,
    ))
}

fn announce(session: SessionId, after: u64) -> sse::Event {
    named("session", &json!({ "session": session })).id(format!("{session}:{after}"))
}

struct Following {
    thread: Thread,
    current: Option<(SessionId, Follower)>,
    /// It takes over once `current` has been quiet again, so that no last entry is missed.
    successor: Option<SessionId>,
    wait: Duration,
}

impl Following {
    /// `None` once the engine shuts down.
    async fn next(&mut self) -> Result<Option<sse::Event>, Error> {
        self.wait = FIRST_WAIT;
        loop {
            match &mut self.current {
                Some((session, follower)) => {
                    match timeout(self.wait, follower.next_entry()).await {
                        Ok(Ok(Some(entry))) => {
                            let id = format!("{session}:{}", entry.number());
                            match TranscriptEntry::of(entry) {
                                Some(shown) => return Ok(Some(named("entry", &shown).id(id))),
                                None => continue,
                            }
                        }
                        Ok(Ok(None)) => return Ok(None),
                        Ok(Err(gone))
                            if gone.code() == ErrorCode::SessionGone && self.thread.is_keyed() =>
                        {
                            self.current = None;
                        }
                        Ok(Err(error)) => return Err(error),
                        Err(_quiet) => {}
                    }
                }
                None if self.thread.engine.is_shutting_down() => return Ok(None),
                None => sleep(self.wait).await,
            }
            if self.thread.is_keyed()
                && let Some(session) = self.next_session().await?
            {
                let follower = self.thread.journal(session).transcript().follow(0);
                self.current = Some((session, follower));
                return Ok(Some(announce(session, 0)));
            }
            self.wait = match self.successor {
                Some(_) => FIRST_WAIT,
                None => LONGEST_WAIT.min(self.wait + FIRST_WAIT),
            };
        }
    }

    async fn next_session(&mut self) -> Result<Option<SessionId>, Error> {
        if let Some(successor) = self.successor.take() {
            return Ok(Some(successor));
        }
        let newest = self.thread.session().await?;
        let Some((current, _)) = self.current else {
            return Ok(newest);
        };
        if let Some(newest) = newest.filter(|newest| *newest != current) {
            let requests = self.thread.requests(newest).await?;
            let between = requests.and_then(|it| it.keyed.successor_of(current));
            self.successor = between.or(Some(newest));
        }
        Ok(None)
    }
}
