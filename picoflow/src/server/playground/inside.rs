//! What the page reads of a session only when it is asked to.

use axum::Json;
use axum::extract::{Path, Query};
use axum::http::HeaderMap;
use axum::response::IntoResponse;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::refusal::{Answer, Named};
use super::view::{StateView, stored};
use crate::data::File;
use crate::replay::{Replay, capture};
use crate::server::caller::Reached;
use crate::server::failure::Failure;
use crate::server::file::{self, FileQuery};
use crate::{Engine, Error, ErrorCode, Message, Role, Session, SessionId, ToolCall};

const SHOWN_MESSAGES: usize = 200;

/// The end of the save that has entry `after`, or else now.
#[derive(Deserialize)]
pub(super) struct Moment {
    after: Option<u64>,
}

impl Moment {
    async fn of(&self, engine: &Engine, id: SessionId) -> Result<Session, Error> {
        match self.after {
            Some(entry) => engine.journal(id).state_after(entry).await,
            None => stored(engine, id).await,
        }
    }
}

#[derive(Serialize)]
struct MessageView {
    role: Role,
    text: String,
    files: Vec<File>,
    calls: Vec<ToolCall>,
}

impl From<&Message> for MessageView {
    fn from(message: &Message) -> Self {
        Self {
            role: message.role(),
            text: message.text().into(),
            files: message.attachments().iter().map(File::of).collect(),
            calls: message.calls().to_vec(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Namespace {
    name: String,
    /// How many older ones are left out.
    earlier: usize,
    messages: Vec<MessageView>,
}

#[derive(Serialize)]
pub(super) struct RequestView {
    prompt: String,
    messages: Vec<MessageView>,
    tools: Vec<ToolView>,
    output: Option<Value>,
}

#[derive(Serialize)]
struct ToolView {
    name: String,
    description: String,
    parameters: Value,
}

pub(super) async fn document(Reached(engine): Reached, Named(id): Named) -> Answer<Box<RawValue>> {
    let json = stored(&engine, id).await?.to_json()?;
    Ok(Json(crate::json::decode(&json, "The session")?))
}

pub(super) async fn state(
    Reached(engine): Reached,
    Named(id): Named,
    Query(moment): Query<Moment>,
) -> Answer<StateView> {
    Ok(Json(StateView::of(&moment.of(&engine, id).await?)))
}

pub(super) async fn memory(
    Reached(engine): Reached,
    Named(id): Named,
    Query(moment): Query<Moment>,
) -> Answer<Vec<Namespace>> {
    let session = moment.of(&engine, id).await?;
    let namespaces = session.namespaces().map(|name| {
        let messages = session.messages_in(name);
        let earlier = messages.len().saturating_sub(SHOWN_MESSAGES);
        Namespace {
            name: name.into(),
            earlier,
            messages: messages[earlier..].iter().map(Into::into).collect(),
        }
    });
    Ok(Json(namespaces.collect()))
}

pub(super) async fn request(
    Reached(engine): Reached,
    Path((id, entry)): Path<(SessionId, u64)>,
) -> Answer<RequestView> {
    let request = engine.journal(id).request(entry).await?;
    let tools = request.tools().iter().map(|tool| ToolView {
        name: tool.name().into(),
        description: tool.description().into(),
        parameters: tool.parameters().clone(),
    });
    Ok(Json(RequestView {
        prompt: request.prompt().into(),
        messages: request.messages().iter().map(Into::into).collect(),
        tools: tools.collect(),
        output: request.output_schema().cloned(),
    }))
}

pub(super) async fn replay(Reached(engine): Reached, Named(id): Named) -> Answer<Replay> {
    let replay = capture(&engine.journal(id), id).await;
    Ok(Json(replay.map_err(|cause| {
        cause.into_error(ErrorCode::InvalidRequest, "The replay")
    })?))
}

pub(super) async fn file(
    Reached(engine): Reached,
    request: FileQuery,
) -> Result<impl IntoResponse, Failure> {
    // A developer also sees what was rewound.
    file::content(|id| engine.journal(id), &HeaderMap::new(), request).await
}
