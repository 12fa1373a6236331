use axum::http::HeaderMap;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::signal::{Accepted, accept};
use super::{Listed, Member, PageQuery, Paging, milliseconds};
use crate::SessionId;
use crate::server::caller::Reached;
use crate::server::failure::{Body, Failure};
use crate::server::file::{self, FileQuery, FileRequest};
use crate::server::transcript::{self, Transcript, TranscriptRequest};
use crate::server::wire::{Envelope, idempotency_key};
use crate::store::SessionSummary;

/// A session in which staff answer.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct HandedOver {
    #[schema(value_type = String)]
    session: SessionId,
    flow_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    tenant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    owner: Option<String>,
    /// In milliseconds since 1970.
    updated_at: u64,
}

/// A message to the customer.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SayRequest {
    #[schema(value_type = String)]
    session: SessionId,
    message: String,
}

/// The session that staff take over.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct TakeOverRequest {
    #[schema(value_type = String)]
    session: SessionId,
}

/// The end of a hand-over.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct HandBackRequest {
    #[schema(value_type = String)]
    session: SessionId,
    /// What the model should know. It may pass that on.
    note: Option<String>,
}

/// Lists the sessions that are handed over, the most recently active first.
#[utoipa::path(
    get, path = "/staff/hand-overs", operation_id = "list_hand_overs", params(PageQuery),
    responses((status = 200, body = Listed<HandedOver>), (status = "default", body = Envelope)),
)]
pub(super) async fn list(
    Reached(engine): Reached,
    _: Member,
    page: Paging,
) -> Result<Listed<HandedOver>, Failure> {
    let sessions = engine.hand_overs(page.after, page.sessions).await?;
    Ok(Listed::of(&sessions, |session: &SessionSummary| {
        HandedOver {
            session: session.id(),
            flow_name: session.flow().into(),
            tenant: session.tenant().map(Into::into),
            owner: session.owner().map(Into::into),
            updated_at: milliseconds(session.updated_at()),
        }
    }))
}

/// Returns what the customer of any session saw.
#[utoipa::path(
    post, path = "/staff/transcript", operation_id = "staff_transcript", request_body = TranscriptRequest,
    responses((status = 200, body = Transcript), (status = "default", body = Envelope)),
)]
pub(super) async fn transcript(
    Reached(engine): Reached,
    _: Member,
    headers: HeaderMap,
    Body(request): Body<TranscriptRequest>,
) -> Result<impl IntoResponse, Failure> {
    let transcript_of = |session| engine.journal(session).transcript();
    transcript::page(transcript_of, &headers, request).await
}

/// Returns a file of any session's transcript.
#[utoipa::path(
    get, path = "/staff/file", operation_id = "staff_file", params(FileRequest),
    responses((status = 200, content_type = "*/*"), (status = "default", body = Envelope)),
)]
pub(super) async fn file(
    Reached(engine): Reached,
    _: Member,
    headers: HeaderMap,
    request: FileQuery,
) -> Result<impl IntoResponse, Failure> {
    let transcript_of = |session| engine.journal(session).transcript();
    file::content(transcript_of, &headers, request).await
}

/// Hands a session over to staff. It waits for a running turn, and is safe to repeat.
#[utoipa::path(
    post,
    path = "/staff/take-over",
    request_body = TakeOverRequest,
    responses((status = 200, body = Envelope), (status = "default", body = Envelope)),
)]
pub(super) async fn take_over(
    Reached(engine): Reached,
    Member(name): Member,
    Body(TakeOverRequest { session }): Body<TakeOverRequest>,
) -> Result<Envelope, Failure> {
    engine.staff(name).take_over(session).await?;
    Ok(Envelope::plain("The session is handed over", Some(session)))
}

/// Writes to the customer of a session that is handed over, under the caller's name.
#[utoipa::path(
    post, path = "/staff/say", request_body = SayRequest,
    params(("Idempotency-Key" = Option<String>, Header)),
    responses((status = 200, body = Accepted), (status = "default", body = Envelope)),
)]
pub(super) async fn say(
    Reached(engine): Reached,
    Member(name): Member,
    headers: HeaderMap,
    Body(request): Body<SayRequest>,
) -> Result<impl IntoResponse, Failure> {
    let sending = engine.staff(name).say(request.session, request.message);
    accept(sending, idempotency_key(&headers)?).await
}

/// Gives the conversation back to the model. It is safe to repeat.
#[utoipa::path(
    post, path = "/staff/hand-back", request_body = HandBackRequest,
    responses((status = 200, body = Accepted), (status = "default", body = Envelope)),
)]
pub(super) async fn hand_back(
    Reached(engine): Reached,
    Member(name): Member,
    Body(request): Body<HandBackRequest>,
) -> Result<impl IntoResponse, Failure> {
    let note = request.note.unwrap_or_default();
    accept(engine.staff(name).hand_back(request.session, note), None).await
}
