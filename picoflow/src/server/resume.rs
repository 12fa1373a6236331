//! Joins or stops a turn that an earlier request began.

use std::sync::Arc;

use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use utoipa::ToSchema;

use super::address::Address;
use super::api::Shared;
use super::caller::Identified;
use super::events::{self, Audience, Mark};
use super::failure::{Body, Failure, missing_session};
use super::sse::{self, Frames};
use super::wire::{Envelope, idempotency_key, last_event_id};
use crate::Event;
use crate::engine::{Run, Thread};

/// The turn to join.
#[derive(Deserialize, ToSchema)]
pub(super) struct ResumeRequest {
    #[serde(flatten)]
    address: Address,
    /// The id of the last event that the client has. It wins over `Last-Event-ID`.
    after: Option<String>,
}

/// Gives the rest of a turn's events. With no event id and no `Idempotency-Key`, it gives all of the newest turn's.
#[utoipa::path(
    post, path = "/ai/resume", request_body = ResumeRequest,
    params(("CHAT_SESSION_ID" = Option<String>, Header), ("Last-Event-ID" = Option<String>, Header), ("Idempotency-Key" = Option<String>, Header)),
    responses(
        (status = 200, content_type = "text/event-stream", body = String, description = "The events of `/ai/stream`"),
        (status = 204, description = "The session has no turn to give"),
        (status = "default", body = Envelope),
    ),
)]
pub(super) async fn resume(
    State(api): Shared,
    Identified(caller): Identified,
    headers: HeaderMap,
    Body(request): Body<ResumeRequest>,
) -> Result<Response, Failure> {
    let after = request.after.as_deref().or(last_event_id(&headers));
    let seen: Option<Mark> = after.map(str::parse).transpose()?;
    let by_key = idempotency_key(&headers)?.map(|id| Mark::name_of(&id));
    let resumption = Resumption {
        thread: request.address.thread(&api, &headers, &caller)?,
        request: seen.as_ref().map(|seen| seen.request.clone()).or(by_key),
        seen,
        audience: api.audience,
    };
    sse::respond(resumption.open(), events::failure).await
}

/// Stops the turn that is running, and returns once it has ended. It also succeeds when there is none.
#[utoipa::path(
    post, path = "/ai/stop", request_body = Address,
    params(("CHAT_SESSION_ID" = Option<String>, Header)),
    responses((status = 200, body = Envelope), (status = "default", body = Envelope)),
)]
pub(super) async fn stop(
    State(api): Shared,
    Identified(caller): Identified,
    headers: HeaderMap,
    Body(address): Body<Address>,
) -> Result<Envelope, Failure> {
    address.thread(&api, &headers, &caller)?.stop().await?;
    Ok(Envelope::plain("No turn is running", None))
}

struct Resumption {
    thread: Thread,
    /// As a [`Mark`] names it.
    request: Option<String>,
    seen: Option<Mark>,
    audience: Audience,
}

impl Resumption {
    async fn open(self) -> Result<Option<Frames>, Failure> {
        let session = self.thread.session().await?;
        let mut runs = self.thread.runs(session).into_iter();
        if let Some(run) = runs.find(|run| self.is_for(run.request.as_deref().unwrap_or_default()))
        {
            return Ok(Some(self.join(run)));
        }

        let session = session.ok_or_else(missing_session)?;
        self.thread.until_idle(session).await?;
        let requests = self.thread.requests(session).await?;
        let requests = requests.ok_or_else(missing_session)?;
        let receipt = requests.receipts.iter().rfind(|it| self.is_for(&it.id));
        let (request, outcome) = match (receipt, self.request) {
            (Some(receipt), _) => (Mark::name_of(&receipt.id), requests.outcome(receipt)),
            (None, Some(request)) => (request, Err(requests.unrecorded())),
            (None, None) => return Ok(None),
        };

        let remarks = self.seen.as_ref().map_or(0, |seen| seen.remarks);
        let mut items = events::retold(outcome);
        let known = items.iter().take(remarks);
        let known = known
            .filter(|it| matches!(it, Ok(Event::Remark(_))))
            .count();
        let first = self
            .seen
            .map_or(Event::Started(session), |_| Event::Discard);
        items.splice(..known, [Ok(first)]);
        let mark = Mark {
            request,
            remarks,
            ..Mark::default()
        };
        let frames = events::frames(stream::iter([items]), Some(mark), self.audience);
        Ok(Some(Frames::new(Some(session), frames)))
    }

    fn is_for(&self, request: &str) -> bool {
        (self.request.as_ref()).is_none_or(|wanted| *wanted == Mark::name_of(request))
    }

    fn join(self, run: Arc<Run>) -> Frames {
        let (mark, discard) = match self.seen {
            Some(seen) if seen.attempt == run.attempt => (seen, None),
            // What it has is of an attempt that failed.
            Some(_) => (Mark::before(&run), Some(vec![Ok(Event::Discard)])),
            None => (Mark::before(&run), None),
        };
        let session = run.session();
        let discard = events::frames(stream::iter(discard), None, self.audience);
        let rest = events::frames(run.batches(mark.items), Some(mark), self.audience);
        Frames::new(session, discard.chain(rest))
    }
}
