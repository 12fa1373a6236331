//! Shapes a history so that the strictest server takes it, whichever providers wrote it. What is
//! stored does not change.
//!
//! The user begins, and the two sides take turns. A later message never changes an answered turn,
//! which keeps the prompt cache.

use std::borrow::Cow;

use super::kept::{Author, Kept};
use super::said::{Said, said};
use super::speech::speech;
use super::{Api, Call, Extra, Piece, Speech};
use crate::data::{Message, Role};
use crate::provider::{ModelRequest, ProviderError};

/// The user's words where the assistant made a call first, or spoke last.
const OPENING: &str = "Start";
/// The assistant's words where the user spoke straight after a tool's result.
const BRIDGE: &str = "(No reply was sent.)";
const BETWEEN_MESSAGES: &str = "\n\n";

pub enum Turn<'a> {
    User(Vec<Said<'a>>),
    Assistant(Speech<'a>),
    /// Of the calls in the turn before, in their order.
    Results(Vec<ToolResult<'a>>),
}

pub type ToolResult<'a> = (Call<'a>, Cow<'a, str>);

/// With no `author`, stored reasoning is left out.
pub(super) fn turns<'a>(
    api: &impl Api,
    request: &'a ModelRequest,
    author: Option<Author<'_>>,
) -> Result<Vec<Turn<'a>>, ProviderError> {
    let messages = request.history();
    let unanswered = messages
        .iter()
        .rposition(|message| message.role() != Role::User)
        .map_or(0, |last| last + 1);
    let mut turns = Turns::default();
    let greetings = messages
        .iter()
        .take_while(|first| first.role() == Role::Assistant && first.calls().is_empty());
    let greetings = greetings.count();
    for (index, message) in messages.iter().enumerate() {
        match message.role() {
            // Quoted, since after a made-up first exchange small models go on in text and call no tool.
            Role::Assistant if index < greetings => {
                turns.add_user(vec![Said::Text(
                    format!("[You began by saying: {}]", message.text()).into(),
                )]);
            }
            Role::User => turns.add_user(said(api, message, index >= unanswered)?),
            Role::Assistant => {
                let kept = author
                    .and_then(|author| Kept::recall(message, request.model().provider(), author));
                turns.add_assistant(speech(message, kept));
            }
            Role::Tool => turns.add_result(message),
        }
    }
    turns.await_answer();
    if let Some(added) = request.added().filter(|_| !api.marks_cache(request)) {
        turns.add_context(added.text());
    }
    Ok(turns.0)
}

#[derive(Default)]
struct Turns<'a>(Vec<Turn<'a>>);

impl<'a> Turns<'a> {
    fn add_user(&mut self, mut parts: Vec<Said<'a>>) {
        match self.0.last_mut() {
            _ if parts.is_empty() => {}
            Some(Turn::User(earlier)) => {
                if let (Some(Said::Text(first)), Said::Text(second)) =
                    (earlier.last_mut(), &parts[0])
                {
                    first.to_mut().extend([BETWEEN_MESSAGES, second]);
                    parts.remove(0);
                }
                earlier.extend(parts);
            }
            Some(Turn::Results(_)) => {
                let pieces = vec![Piece::Text(BRIDGE.into(), Extra::new())];
                self.0.push(Turn::Assistant(Speech {
                    pieces,
                    is_rewritten: false,
                }));
                self.0.push(Turn::User(parts));
            }
            Some(Turn::Assistant(_)) | None => self.0.push(Turn::User(parts)),
        }
    }

    fn add_assistant(&mut self, mut speech: Speech<'a>) {
        match self.0.last_mut() {
            _ if speech.pieces.is_empty() => {}
            Some(Turn::Assistant(earlier)) => {
                if let (Some(Piece::Text(first, _)), Piece::Text(second, extra)) =
                    (earlier.pieces.last_mut(), &speech.pieces[0])
                    && extra.is_empty()
                {
                    first.to_mut().extend([BETWEEN_MESSAGES, second]);
                    speech.pieces.remove(0);
                    earlier.is_rewritten = true;
                }
                earlier.pieces.extend(speech.pieces);
                earlier.is_rewritten |= speech.is_rewritten;
            }
            Some(_) => self.0.push(Turn::Assistant(speech)),
            None => {
                self.await_answer();
                self.0.push(Turn::Assistant(speech));
            }
        }
    }

    /// A result that answers no call is left out, since every server would refuse it.
    fn add_result(&mut self, result: &'a Message) {
        if let Some(Turn::Assistant(speech)) = self.0.last() {
            let open: Vec<_> = speech
                .calls()
                .map(|call| (call.clone(), "".into()))
                .collect();
            self.0
                .extend((!open.is_empty()).then_some(Turn::Results(open)));
        }
        if let Some(Turn::Results(results)) = self.0.last_mut()
            && let Some((_, text)) = results
                .iter_mut()
                .find(|(call, _)| Some(call.stored_id) == result.call_id())
        {
            *text = result.text().into();
        }
    }

    /// After a result it joins that result, since a user's turn there would end the model's exchange.
    fn add_context(&mut self, context: &'a str) {
        if let Some(Turn::Results(results)) = self.0.last_mut()
            && let Some((_, last)) = results.last_mut()
        {
            last.to_mut().extend([BETWEEN_MESSAGES, context]);
        } else {
            self.add_user(vec![Said::Text(context.into())]);
        }
    }

    fn await_answer(&mut self) {
        if let Some(Turn::Assistant(_)) | None = self.0.last() {
            self.0.push(Turn::User(vec![Said::Text(OPENING.into())]));
        }
    }
}
