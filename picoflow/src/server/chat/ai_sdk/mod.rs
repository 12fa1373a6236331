//! The UI message stream of Vercel's AI SDK, as `useChat` and `DefaultChatTransport` speak it.

mod history;
mod input;
mod output;
mod source;

use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;

use super::Chat;
use super::body::WithHistory;
use super::recall::{Depth, Recalled};
use crate::server::Api;
use crate::server::api::{Routes, Shared};
use crate::server::caller::Identified;
use crate::server::failure::Failure;
use crate::server::sse::{self, Frames};
use crate::server::wire::common_headers;
use crate::{Error, Reply};
use input::ChatRequest;
use output::Writer;

/// The major version of the client's `ai` package. Its requests do not say.
#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Version {
    V6,
    V7,
}

type ChatPath = Result<Path<(Version, String, String)>, PathRejection>;

pub(in crate::server) fn routes(api: &Api) -> Routes {
    let routes = Router::new()
        .route("/ai/ai-sdk/{version}/{flow}", post(send))
        .route("/ai/ai-sdk/{version}/{flow}/{chat}/stream", get(resume));
    match api.serves_transcripts {
        true => routes.route("/ai/ai-sdk/{version}/{flow}/{chat}/messages", get(messages)),
        false => routes,
    }
}

/// The client makes the body its error's message.
pub(in crate::server) fn refusal(failure: Failure) -> Response {
    failure.with_body(output::error_text(&failure))
}

fn streamed(response: Result<Response, Failure>) -> Response {
    let protocol = [("x-vercel-ai-ui-message-stream", "v1")];
    response.map_or_else(refusal, |response| (protocol, response).into_response())
}

async fn send(
    State(api): Shared,
    Identified(caller): Identified,
    path: Result<Path<(Version, String)>, PathRejection>,
    body: Result<WithHistory<ChatRequest>, Failure>,
) -> Response {
    let opening = async move {
        let Path((version, flow)) = path?;
        let WithHistory(request) = body?;
        let chat = Chat::new(api, flow, request.id.clone(), caller)?;
        let (ask, continued) = request.read()?;
        let sent = chat.send(&ask).await?.ok_or_else(|| {
            Error::invalid(
                "The request has nothing new. To get the rest of a reply, call resumeStream()",
            )
        })?;
        let mut writer = Writer::new(version, chat.api.audience);
        let mut filter = writer.filter();
        let (session, turn) = (Some(sent.session), sent.turn);
        match continued {
            Some(answered_calls) => {
                filter.adds_earlier_remarks = false;
                writer.go_on(&turn, answered_calls);
            }
            None if turn.message_id().is_some() => writer.retell(&[], &turn),
            None => {
                let recalled = chat.recall_until(session, Some(turn), Depth::Exchange);
                return Ok(replay(&chat, version, recalled.await?));
            }
        }
        Ok(Some(Frames::new(session, turn.frames(writer, filter))))
    };
    streamed(sse::respond(opening, output::late_failure).await)
}

async fn resume(State(api): Shared, Identified(caller): Identified, path: ChatPath) -> Response {
    let opening = async move {
        let Path((version, flow, key)) = path?;
        let chat = Chat::new(api, flow, key, caller)?;
        Ok(replay(&chat, version, chat.recall(Depth::Message).await?))
    };
    streamed(sse::respond(opening, output::late_failure).await)
}

/// The client replaces the message that has this one's id, so all of it is told again.
fn replay(chat: &Chat, version: Version, mut exchange: Recalled) -> Option<Frames> {
    let last = exchange.turns.pop()?;
    if exchange.turns.is_empty()
        && last.saved().len() == 1
        && last.reply().is_some_and(Reply::is_silent)
    {
        return None;
    }
    let mut writer = Writer::new(version, chat.api.audience);
    writer.retell(&exchange.turns, &last);
    let filter = writer.filter();
    Some(Frames::new(exchange.session, last.frames(writer, filter)))
}

async fn messages(State(api): Shared, Identified(caller): Identified, path: ChatPath) -> Response {
    let read = async move {
        let Path((_, flow, key)) = path?;
        let chat = Chat::new(api, flow, key, caller)?;
        let recalled = chat.recall(Depth::Transcript).await?;
        let messages = Json(history::messages(&recalled.turns));
        Ok((common_headers(recalled.session), messages).into_response())
    };
    read.await.unwrap_or_else(refusal)
}
