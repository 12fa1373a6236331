//! What a returning customer is shown. Each field is listed here, so that none is sent by accident.

use axum::Json;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::api::Shared;
use super::caller::Identified;
use super::failure::{Body, Failure};
use super::staff::milliseconds;
use super::wire::{Envelope, PendingApproval, common_headers, required_session};
use crate::journal::{Consent, Entry, Fact, File, Journal};
use crate::{ApprovalId, ContentType, SessionId, Status};

const PAGE_SIZE: usize = 200;

/// A page of a transcript to read.
#[derive(Deserialize, ToSchema)]
pub(super) struct TranscriptRequest {
    /// It wins over the header.
    #[serde(alias = "sessionId", alias = "session_id")]
    session: Option<String>,
    /// The `last` of the page before.
    after: Option<u64>,
}

/// At most 200 entries, oldest first.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Transcript {
    success: bool,
    #[schema(value_type = String)]
    session: SessionId,
    entries: Vec<TranscriptEntry>,
    /// Send it as `after` to go on, now or later.
    last: u64,
    has_more: bool,
    /// Whether the conversation is over.
    completed: bool,
    /// The calls that wait for a person now.
    #[serde(skip_serializing_if = "Option::is_none")]
    approval: Option<PendingApproval>,
}

#[derive(Serialize, ToSchema)]
pub(super) struct TranscriptEntry {
    /// It rises, with gaps.
    number: u64,
    /// In milliseconds since 1970.
    at: u64,
    /// The number of its turn's first entry.
    #[serde(skip_serializing_if = "Option::is_none")]
    turn: Option<u64>,
    #[serde(flatten)]
    shown: Shown,
}

/// What happened. A client should skip a type that it does not know.
#[derive(Serialize, ToSchema)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Shown {
    /// The user's message.
    Message {
        text: String,
        files: Vec<TranscriptFile>,
    },
    /// The user sent a message that was refused, and is not kept.
    Refused,
    /// What the assistant said on the way to its reply.
    Remark { text: String },
    /// The assistant's reply.
    #[serde(rename_all = "camelCase")]
    Reply {
        text: String,
        #[schema(value_type = String)]
        content_type: ContentType,
        completed: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        approval: Option<PendingApproval>,
        #[serde(skip_serializing_if = "Option::is_none")]
        data: Option<serde_json::Value>,
        /// The documents that it rests on.
        #[serde(skip_serializing_if = "Option::is_none")]
        sources: Option<Vec<crate::Source>>,
        /// The person who wrote it, if the assistant did not.
        #[serde(skip_serializing_if = "Option::is_none")]
        author: Option<String>,
    },
    /// An approval was settled. A message in its place, or a move to another step, counts as not approved.
    Answer {
        #[schema(value_type = String)]
        id: ApprovalId,
        approved: bool,
        #[serde(skip_serializing_if = "Option::is_none")]
        reason: Option<String>,
    },
    /// The turn failed.
    Failure { code: String },
    /// Remove each entry that you have whose number is `to` or higher.
    Rewind { to: u64 },
    /// Some turns were not recorded.
    Gap,
}

/// A file, whose content `/ai/file` has.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct TranscriptFile {
    media_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// In bytes.
    size: usize,
}

/// Returns what the user saw, and any approval that waits.
#[utoipa::path(
    post, path = "/ai/transcript", request_body = TranscriptRequest,
    params(("CHAT_SESSION_ID" = Option<String>, Header)),
    responses((status = 200, body = Transcript), (status = "default", body = Envelope)),
)]
pub(super) async fn transcript(
    State(api): Shared,
    Identified(caller): Identified,
    headers: HeaderMap,
    Body(request): Body<TranscriptRequest>,
) -> Result<Response, Failure> {
    let transcript_of = |session| caller.transcript(&api.engine, session);
    page(transcript_of, &headers, request).await
}

/// `transcript_of` decides whose sessions may be read.
pub(super) async fn page(
    transcript_of: impl FnOnce(SessionId) -> Journal,
    headers: &HeaderMap,
    request: TranscriptRequest,
) -> Result<Response, Failure> {
    let session = required_session(request.session.as_deref(), headers)?;
    let journal = transcript_of(session);
    let page = journal.page(request.after.unwrap_or(0), PAGE_SIZE).await?;
    let transcript = Transcript {
        success: true,
        session,
        last: page.last(),
        has_more: page.has_more(),
        completed: page.status() != Status::Running,
        approval: page.approval().map(Into::into),
        entries: page
            .into_entries()
            .into_iter()
            .filter_map(TranscriptEntry::of)
            .collect(),
    };
    Ok((common_headers(Some(session)), Json(transcript)).into_response())
}

impl TranscriptEntry {
    pub fn of(entry: Entry) -> Option<Self> {
        Some(Self {
            number: entry.number(),
            at: milliseconds(entry.at()),
            turn: entry.turn().map(Into::into),
            shown: Shown::of(entry.into_fact())?,
        })
    }
}

impl Shown {
    fn of(fact: Fact) -> Option<Self> {
        Some(match fact {
            Fact::Said { text, files, .. } => Self::Message {
                text,
                files: files.iter().map(Into::into).collect(),
            },
            Fact::Replied {
                text,
                content_type,
                completed,
                approval,
                data,
                sources,
                author,
            } => Self::Reply {
                text,
                content_type,
                completed,
                approval: approval.as_ref().map(Into::into),
                data,
                sources: Some(sources).filter(|sources| !sources.is_empty()),
                author,
            },
            Fact::Refused => Self::Refused,
            Fact::Remarked { text } => Self::Remark { text },
            Fact::Answered {
                approval, consent, ..
            } => Self::Answer {
                id: approval,
                approved: consent == Consent::Approved,
                reason: match consent {
                    Consent::Denied(reason) => Some(reason),
                    _ => None,
                },
            },
            Fact::Failed { code, .. } => Self::Failure { code },
            Fact::Rewound { to } => Self::Rewind { to: to.into() },
            Fact::Gap => Self::Gap,
            _ => return None,
        })
    }
}

impl From<&File> for TranscriptFile {
    fn from(file: &File) -> Self {
        Self {
            media_type: file.media_type().into(),
            name: file.name().map(Into::into),
            size: file.size(),
        }
    }
}
