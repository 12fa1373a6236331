//! Takes a turn as the session's owner. The page sees it run as it sees any other.

use axum::response::Response;
use futures_util::{StreamExt, stream};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::live::Live;
use super::refusal::Refusal;
use super::view::stored;
use crate::engine::Stoppable;
use crate::journal::{Consent, Fact, TurnId};
use crate::server::caller::Reached;
use crate::server::failure::{Body, Failure};
use crate::server::sse::{self, Frames, named};
use crate::server::{Caller, events};
use crate::{ApprovalId, Attachment, Engine, Error, Message, Session, SessionId, Turn};

/// A turn's answer to an approval is among its first entries.
const OPENING_ENTRIES: usize = 32;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TurnRequest {
    flow: String,
    session: Option<SessionId>,
    /// For a new session.
    tenant: Option<String>,
    request_id: String,
    config: Option<Map<String, Value>>,
    input: Input,
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Input {
    Message {
        text: String,
        files: Vec<Attachment>,
    },
    Answer {
        approval: ApprovalId,
        denial: Option<String>,
    },
    /// The last turn, whoever sent it.
    Retry { turn: TurnId },
}

/// Its events are `started`, and then `ended` with what a journal would have of the turn.
pub(super) async fn take(
    reached: Reached,
    Body(mut request): Body<TurnRequest>,
) -> Result<Response, Failure> {
    let opening = async move {
        let engine = reached.narrowed_to(request.tenant.take())?;
        let turn = request.into_turn(&engine).await?;
        let run = events::launch(&engine, turn, Stoppable::Anywhere);
        let session = run.started().await?;
        let started = named("started", &json!({ "session": session }));
        let ended = async move {
            let failure = run
                .ended()
                .await
                .err()
                .map(|error| Refusal::from(error).0.envelope);
            named(
                "ended",
                &json!({ "failure": failure, "turn": Live::of(&run) }),
            )
        };
        Ok(Some(Frames::new(
            Some(session),
            stream::iter([started]).chain(stream::once(ended)),
        )))
    };
    sse::respond(
        async { opening.await.map_err(|Refusal(failure)| failure) },
        events::failure,
    )
    .await
}

impl TurnRequest {
    async fn into_turn(self, engine: &Engine) -> Result<Turn, Error> {
        let mut turn = Turn::new(self.flow).request_id(self.request_id);
        let mut caller = Caller::new();
        caller.tenant = engine.tenants().name().map(Into::into);
        let mut session = None;
        if let Some(id) = self.session {
            let found = session.insert(stored(engine, id).await?);
            caller.tenant = found.tenant().map(Into::into);
            caller.owner = found.owner().map(Into::into);
            turn = turn.existing_session(id);
        }
        let turn = caller.sign(turn, self.config);
        Ok(match self.input {
            Input::Message { text, files } => {
                let files = files.into_iter();
                turn.message(files.fold(Message::user(text), Message::with_attachment))
            }
            Input::Answer { approval, denial } => match denial {
                Some(reason) => turn.deny(approval, reason),
                None => turn.approve(approval),
            },
            Input::Retry { turn: failed } => {
                let session = session.ok_or_else(|| Error::invalid("A retry needs a session"))?;
                again(engine, &session, failed, turn).await?
            }
        })
    }
}

/// Under its own request id a turn goes on where it failed. One that had none is sent anew.
async fn again(
    engine: &Engine,
    session: &Session,
    failed: TurnId,
    turn: Turn,
) -> Result<Turn, Error> {
    let journal = engine.journal(session.id());
    let turn = journal
        .message(failed)
        .await?
        .into_iter()
        .fold(turn, Turn::message);
    let Some(receipt) = session.document().receipts.last().filter(|it| it.is_open()) else {
        return Ok(turn);
    };
    let opening = journal.page(u64::from(failed) - 1, OPENING_ENTRIES).await?;
    let mut turn = turn.request_id(&receipt.id);
    for entry in opening
        .entries()
        .iter()
        .filter(|it| it.turn() == Some(failed))
    {
        if let Fact::Answered {
            approval, consent, ..
        } = entry.fact()
        {
            turn = match consent {
                Consent::Approved => turn.approve(*approval),
                Consent::Denied(reason) => turn.deny(*approval, reason),
                _ => turn,
            };
        }
    }
    Ok(turn)
}
