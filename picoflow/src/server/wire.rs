//! The JSON of requests and replies.

use axum::Json;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, HeaderName, HeaderValue};
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use utoipa::openapi::schema::{AnyOfBuilder, SchemaType};
use utoipa::openapi::{ObjectBuilder, Ref, RefOr, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::Caller;
use crate::engine::check_unguessable;
use crate::{
    Approval, ApprovalId, Attachment, ContentType, Error, ErrorCode, Message, Reply, SessionId,
    ToolCall, Turn,
};

pub(super) const SESSION_HEADER: HeaderName = HeaderName::from_static("chat_session_id");
pub(super) const COMPLETED_HEADER: HeaderName = HeaderName::from_static("chat-completed");
pub(super) const IDEMPOTENCY_HEADER: HeaderName = HeaderName::from_static("idempotency-key");
pub(super) const LAST_EVENT_HEADER: HeaderName = HeaderName::from_static("last-event-id");

/// One turn.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunRequest {
    /// The flow's id.
    flow_name: String,
    /// What the user says. Without it, the flow speaks first.
    message: Option<String>,
    /// Becomes `config` in the context, on a session's first turn.
    #[schema(value_type = Option<Object>)]
    config: Option<Map<String, Value>>,
    /// The session to continue. It wins over the header.
    #[serde(alias = "sessionId", alias = "session_id")]
    session: Option<String>,
    /// Finds the flow's live session for this key and the caller's owner, or starts it, if the
    /// application accepts keys. From a caller with no owner it must be long and random, such as a UUID.
    pub key: Option<String>,
    #[schema(value_type = Option<Vec<AttachmentSchema>>)]
    attachments: Option<Vec<Attachment>>,
    approval: Option<ApprovalAnswer>,
    /// Fails with `SESSION_GONE` where a new session would begin.
    require_session: Option<bool>,
    /// Asks `/ai/run` for the envelope, whatever the reply's content type.
    pub envelope: Option<bool>,
}

/// An image or a file.
#[derive(ToSchema)]
#[schema(as = Attachment, rename_all = "camelCase")]
#[expect(
    dead_code,
    reason = "it only describes `Attachment`, which has no dependency on utoipa"
)]
struct AttachmentSchema {
    /// A `data:` URL can give it instead.
    media_type: Option<String>,
    name: Option<String>,
    /// The bytes, in base64 or as a `data:` URL.
    data: String,
}

/// A person's answer to a pending approval.
#[derive(Deserialize, ToSchema)]
struct ApprovalAnswer {
    #[schema(value_type = String)]
    id: ApprovalId,
    approved: bool,
    /// Why it is denied. The model is told.
    reason: Option<String>,
}

/// The session to delete.
#[derive(Default, Deserialize, ToSchema)]
pub(super) struct EndRequest {
    /// It wins over the header.
    #[serde(alias = "sessionId", alias = "session_id")]
    pub session: Option<String>,
}

/// Text that is no id names no stored session, like an id that is missing.
pub(super) fn session_of(body: Option<&str>, headers: &HeaderMap) -> Option<SessionId> {
    let header = headers
        .get(SESSION_HEADER)
        .and_then(|header| header.to_str().ok());
    [body, header]
        .into_iter()
        .flatten()
        .find_map(|text| text.parse().ok())
}

pub(super) fn required_session(
    body: Option<&str>,
    headers: &HeaderMap,
) -> Result<SessionId, Error> {
    let unnamed = || Error::new(ErrorCode::SessionGone, "The request names no session");
    session_of(body, headers).ok_or_else(unnamed)
}

pub(super) fn idempotency_key(headers: &HeaderMap) -> Result<Option<String>, Error> {
    let key = headers
        .get(IDEMPOTENCY_HEADER)
        .map(|key| key.to_str().map(Into::into));
    key.transpose()
        .map_err(|_| Error::invalid("Idempotency-Key must be ASCII"))
}

pub(super) fn last_event_id(headers: &HeaderMap) -> Option<&str> {
    let id = headers.get(LAST_EVENT_HEADER)?.to_str().ok();
    id.filter(|id| !id.is_empty())
}

impl RunRequest {
    pub fn into_turn(self, headers: &HeaderMap, caller: Caller) -> Result<Turn, Error> {
        let session = session_of(self.session.as_deref(), headers);
        let message = self.attachments.into_iter().flatten().fold(
            Message::user(self.message.unwrap_or_default()),
            Message::with_attachment,
        );
        let mut turn = Turn::new(self.flow_name).session(session).message(message);
        let needs_session = self.require_session == Some(true);
        let is_strangers = session.is_none() && self.key.is_none() && caller.owner.is_none();
        if let Some(key) = self.key {
            turn = turn.clients_key(key, needs_session);
        } else if needs_session {
            turn = turn.existing_session(required_session(self.session.as_deref(), headers)?);
        }
        turn = caller.sign(turn, self.config);
        if let Some(id) = idempotency_key(headers)? {
            if is_strangers {
                check_unguessable("The Idempotency-Key of a first turn", &id)?;
            }
            turn = turn.request_id(id);
        }
        Ok(match self.approval {
            Some(ApprovalAnswer {
                id, approved: true, ..
            }) => turn.approve(id),
            Some(ApprovalAnswer { id, reason, .. }) => turn.deny(id, reason.unwrap_or_default()),
            None => turn,
        })
    }
}

/// A reply or a failure.
#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct Envelope {
    pub success: bool,
    /// Whether the conversation is over.
    pub completed: bool,
    /// The reply, or what went wrong. A turn with nothing to say has an empty one.
    pub message: String,
    /// The session to send the next turn to.
    #[schema(value_type = Option<String>)]
    pub session: Option<SessionId>,
    #[schema(value_type = String)]
    pub content_type: ContentType,
    /// The stable name of a failure, such as `SESSION_CONFLICT`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub code: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<PendingApproval>,
    /// What the flow attached to the reply, such as buttons.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Value>,
    /// The documents that the reply rests on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sources: Option<Vec<crate::Source>>,
    /// Messages to show before the reply.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remarks: Option<Vec<String>>,
    /// The person who wrote the reply, if the assistant did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub author: Option<String>,
}

/// Calls that wait for a person.
#[derive(Serialize, ToSchema)]
pub(super) struct PendingApproval {
    #[schema(value_type = String)]
    id: ApprovalId,
    calls: Vec<Call>,
}

/// A model's call of a tool.
#[derive(Serialize, ToSchema)]
pub(super) struct Call {
    id: String,
    name: String,
    /// Exactly what the tool will get.
    #[schema(value_type = Object)]
    arguments: Option<Box<RawValue>>,
}

impl From<&ToolCall> for Call {
    fn from(call: &ToolCall) -> Self {
        Self {
            id: call.id().into(),
            name: call.name().into(),
            arguments: serde_json::from_str(call.arguments()).ok(),
        }
    }
}

impl From<&Approval> for PendingApproval {
    fn from(approval: &Approval) -> Self {
        Self {
            id: approval.id(),
            calls: approval.calls().iter().map(Call::from).collect(),
        }
    }
}

impl Envelope {
    pub fn plain(message: impl Into<String>, session: Option<SessionId>) -> Self {
        Self {
            success: true,
            completed: false,
            message: message.into(),
            session,
            content_type: ContentType::TEXT,
            code: None,
            approval: None,
            data: None,
            sources: None,
            remarks: None,
            author: None,
        }
    }
}

impl From<Reply> for Envelope {
    fn from(reply: Reply) -> Self {
        Self {
            completed: reply.completed(),
            content_type: reply.content_type().clone(),
            approval: reply.approval().map(Into::into),
            author: reply.author().map(Into::into),
            data: reply.data().unwrap_or_default(),
            sources: Some(reply.sources().to_vec()).filter(|sources| !sources.is_empty()),
            remarks: Some(reply.remarks().to_vec()).filter(|remarks| !remarks.is_empty()),
            ..Self::plain(reply.text(), Some(reply.session()))
        }
    }
}

pub(super) fn common_headers(session: Option<SessionId>) -> HeaderMap {
    let fixed = [
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // A model may write the body. As a page it gets an origin of its own, and no script.
        (
            CONTENT_SECURITY_POLICY,
            "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:",
        ),
    ];
    let session = session.and_then(|id| Some((SESSION_HEADER, id.to_string().try_into().ok()?)));
    fixed
        .into_iter()
        .map(|(name, value)| (name, HeaderValue::from_static(value)))
        .chain(session)
        .collect()
}

impl IntoResponse for Envelope {
    fn into_response(self) -> Response {
        (common_headers(self.session), Json(self)).into_response()
    }
}

impl Envelope {
    pub fn into_raw_unless_plain(self) -> Response {
        let media_type = self.content_type.as_str();
        let essence = media_type.split(';').next().unwrap_or_default().trim();
        if essence.eq_ignore_ascii_case("text/plain") {
            return self.into_response();
        }
        let needs_charset = media_type.starts_with("text/") && !media_type.contains(';');
        let charset = if needs_charset { "; charset=utf-8" } else { "" };
        let Ok(content_type) = HeaderValue::try_from(format!("{media_type}{charset}")) else {
            return self.into_response();
        };
        let mut headers = common_headers(self.session);
        headers.insert(CONTENT_TYPE, content_type);
        let completed = [(COMPLETED_HEADER, self.completed.to_string())];
        (headers, completed, self.message).into_response()
    }
}

/// The JSON that `/ai/run` answers with: a reply's own has the `Chat-Completed` header beside it.
pub(super) struct AnyReply;

impl PartialSchema for AnyReply {
    fn schema() -> RefOr<Schema> {
        let raw = ObjectBuilder::new()
            .schema_type(SchemaType::AnyValue)
            .description(Some("A structured reply"));
        AnyOfBuilder::new()
            .item(Ref::from_schema_name("Envelope"))
            .item(raw)
            .into()
    }
}

impl ToSchema for AnyReply {}
