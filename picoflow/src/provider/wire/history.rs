//! Shapes a history so that the strictest server takes it, whichever providers wrote it. What is
//! stored does not change.
//!
//! The user begins, and the two sides take turns. A later message never changes an answered turn,
//! which keeps the prompt cache.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::Value;

use super::kept::{Author, Kept, Slot};
use super::{Api, Extra};
use crate::data::{Attachment, Message, Role, ToolCall, digest};
use crate::provider::{ModelRequest, ProviderError, ProviderErrorKind};

/// The user's words where the assistant spoke first, or last.
const OPENING: &str = "Start";
/// The assistant's words where the user spoke straight after a tool's result.
const BRIDGE: &str = "(No reply was sent.)";
const BETWEEN_MESSAGES: &str = "\n\n";

pub enum Turn<'a> {
    User(Vec<Said<'a>>),
    Assistant(Speech<'a>),
    /// Of the calls in the turn before, in their order.
    Results(Vec<(Call<'a>, &'a str)>),
}

/// A part of the user's turn.
pub enum Said<'a> {
    Text(Cow<'a, str>),
    File { name: &'a str, media_type: String, base64: String },
}

/// The assistant's turn.
#[derive(Default)]
pub struct Speech<'a> {
    pub pieces: Vec<Piece<'a>>,
    /// Its text or calls are no longer those that its reasoning led to.
    pub is_rewritten: bool,
}

pub enum Piece<'a> {
    /// It is blank only if it has extra fields.
    Text(Cow<'a, str>, Extra),
    Call(Call<'a>),
    Opaque(Value),
}

#[derive(Clone)]
pub struct Call<'a> {
    id: &'a str,
    pub name: &'a str,
    pub arguments: Cow<'a, str>,
    pub extra: Extra,
    /// The server that is being called made it.
    pub is_own: bool,
}

impl Call<'_> {
    /// Its id if `is_taken` accepts that, or else nine letters and digits, which every server takes.
    /// An id always maps to the same one.
    pub fn id(&self, is_taken: impl FnOnce(&str) -> bool) -> Cow<'_, str> {
        if is_taken(self.id) { self.id.into() } else { digest(&[self.id])[..9].to_owned().into() }
    }

    pub fn arguments_as_object(&self) -> Value {
        serde_json::from_str::<Extra>(&self.arguments).unwrap_or_default().into()
    }
}

/// With no `author`, stored reasoning is left out.
pub(super) fn turns<'a>(
    api: &impl Api,
    request: &'a ModelRequest,
    author: Option<Author<'_>>,
) -> Result<Vec<Turn<'a>>, ProviderError> {
    let messages = request.messages();
    let unanswered = messages.iter().rposition(|message| message.role() != Role::User).map_or(0, |last| last + 1);
    let mut turns = Turns::default();
    for (index, message) in messages.iter().enumerate() {
        match message.role() {
            Role::User => turns.add_user(said(api, message, index >= unanswered)?),
            Role::Assistant => {
                let kept = author.and_then(|author| Kept::recall(message, request.model().provider(), author));
                turns.add_assistant(speech(message, kept));
            }
            Role::Tool => turns.add_result(message),
        }
    }
    turns.await_answer();
    Ok(turns.0)
}

#[derive(Default)]
struct Turns<'a>(Vec<Turn<'a>>);

impl<'a> Turns<'a> {
    fn add_user(&mut self, mut parts: Vec<Said<'a>>) {
        match self.0.last_mut() {
            _ if parts.is_empty() => {}
            Some(Turn::User(earlier)) => {
                if let (Some(Said::Text(first)), Said::Text(second)) = (earlier.last_mut(), &parts[0]) {
                    first.to_mut().extend([BETWEEN_MESSAGES, second]);
                    parts.remove(0);
                }
                earlier.extend(parts);
            }
            Some(Turn::Results(_)) => {
                let pieces = vec![Piece::Text(BRIDGE.into(), Extra::new())];
                self.0.extend([Turn::Assistant(Speech { pieces, is_rewritten: false }), Turn::User(parts)]);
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
            let open: Vec<_> = speech.calls().map(|call| (call.clone(), "")).collect();
            self.0.extend((!open.is_empty()).then_some(Turn::Results(open)));
        }
        if let Some(Turn::Results(results)) = self.0.last_mut()
            && let Some((_, text)) = results.iter_mut().find(|(call, _)| Some(call.id) == result.call_id())
        {
            *text = result.text();
        }
    }

    fn await_answer(&mut self) {
        if let Some(Turn::Assistant(_)) | None = self.0.last() {
            self.0.push(Turn::User(vec![Said::Text(OPENING.into())]));
        }
    }
}

impl<'a> Speech<'a> {
    pub fn calls(&self) -> impl Iterator<Item = &Call<'a>> {
        self.pieces.iter().filter_map(|piece| if let Piece::Call(call) = piece { Some(call) } else { None })
    }

    pub fn has_reasoning(&self) -> bool {
        self.pieces.iter().any(|piece| match piece {
            Piece::Text(_, extra) | Piece::Call(Call { extra, .. }) => !extra.is_empty(),
            Piece::Opaque(_) => true,
        })
    }
}

/// A file that cannot be sent is refused while it is new. Once another provider has answered it, a
/// note stands in, so that the session can go on.
fn said<'a>(api: &impl Api, message: &'a Message, is_new: bool) -> Result<Vec<Said<'a>>, ProviderError> {
    let mut parts = Vec::new();
    if !message.text().trim().is_empty() {
        parts.push(Said::Text(message.text().into()));
    }
    for attachment in message.attachments() {
        parts.push(match file(api, attachment) {
            Ok(part) => part,
            Err(problem) if is_new => return Err(ProviderError::new(ProviderErrorKind::InvalidRequest, problem)),
            Err(problem) => Said::Text(format!("[A file is left out here: {problem}.]").into()),
        });
    }
    Ok(parts)
}

/// Text files go as text, which every model takes.
fn file<'a>(api: &impl Api, attachment: &'a Attachment) -> Result<Said<'a>, String> {
    let name = attachment.label();
    let media_type = attachment.essence();
    match attachment.as_text() {
        Some(Ok(text)) => Ok(Said::Text(text.into())),
        Some(Err(cause)) => Err(format!("the text file '{name}' is not UTF-8: {cause}")),
        None if api.takes_file(&media_type) => {
            Ok(Said::File { name, media_type, base64: BASE64_STANDARD.encode(attachment.data()) })
        }
        None => Err(format!("the file '{name}' is {media_type}, which this provider does not take")),
    }
}

/// Fills the slots that were kept with the message's text and calls.
fn speech<'a>(message: &'a Message, kept: Option<Kept>) -> Speech<'a> {
    let is_own = kept.is_some();
    let kept = kept.unwrap_or_default();
    let is_rewritten = kept.is_rewritten(message);
    let mut slots = kept.blocks;
    if !slots.iter().any(|slot| matches!(slot, Slot::Text { .. })) {
        let first_call = slots.iter().position(|slot| matches!(slot, Slot::Call { .. }));
        slots.insert(first_call.unwrap_or(slots.len()), Slot::Text { bytes: 0, extra: Extra::new() });
    }

    let mut texts = split(kept.think + message.text(), &slots).into_iter();
    let mut calls = message.calls().iter();
    let call = |call: &'a ToolCall, extra| {
        Piece::Call(Call { id: call.id(), name: call.name(), arguments: call.arguments().into(), extra, is_own })
    };
    let mut pieces = Vec::new();
    for slot in slots {
        pieces.extend(match slot {
            Slot::Text { extra, .. } => {
                let text = texts.next().filter(|text| !text.trim().is_empty() || !extra.is_empty());
                text.map(|text| Piece::Text(text.into(), extra))
            }
            Slot::Call { extra } => calls.next().map(|next| call(next, extra)),
            Slot::Opaque { block } => Some(Piece::Opaque(block)),
        });
    }
    pieces.extend(calls.map(|further| call(further, Extra::new())));
    Speech { pieces, is_rewritten }
}

/// The text of each text slot. Text that no longer fits them all goes in the first.
fn split(text: String, slots: &[Slot]) -> Vec<String> {
    let lengths = slots.iter().filter_map(|slot| if let Slot::Text { bytes, .. } = slot { Some(*bytes) } else { None });
    let mut rest = text.as_str();
    let cut = |bytes| {
        let (part, later) = rest.split_at_checked(bytes)?;
        rest = later;
        Some(part.to_owned())
    };
    match lengths.clone().map(cut).collect() {
        Some(parts) if rest.is_empty() => parts,
        _ => std::iter::once(text).chain(lengths.skip(1).map(|_| String::new())).collect(),
    }
}
