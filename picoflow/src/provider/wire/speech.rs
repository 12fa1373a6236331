//! An assistant's message, as the blocks that it came in.

use std::borrow::Cow;

use serde_json::Value;

use super::Extra;
use super::kept::{Kept, Slot};
use crate::data::{Message, ToolCall, digest};

/// The assistant's turn.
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
    pub(super) stored_id: &'a str,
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
        if is_taken(self.stored_id) {
            self.stored_id.into()
        } else {
            digest(&[self.stored_id])[..9].to_owned().into()
        }
    }

    pub fn arguments_as_object(&self) -> Value {
        serde_json::from_str::<Extra>(&self.arguments)
            .unwrap_or_default()
            .into()
    }
}

impl<'a> Speech<'a> {
    pub fn calls(&self) -> impl Iterator<Item = &Call<'a>> {
        self.pieces.iter().filter_map(|piece| match piece {
            Piece::Call(call) => Some(call),
            _ => None,
        })
    }

    pub fn has_reasoning(&self) -> bool {
        self.pieces.iter().any(|piece| match piece {
            Piece::Text(_, extra) | Piece::Call(Call { extra, .. }) => !extra.is_empty(),
            Piece::Opaque(_) => true,
        })
    }
}

/// Fills the slots that were kept with the message's text and calls.
pub(super) fn speech<'a>(message: &'a Message, kept: Option<Kept>) -> Speech<'a> {
    let is_own = kept.is_some();
    let kept = kept.unwrap_or_default();
    let is_rewritten = kept.is_rewritten(message);
    let mut slots = kept.blocks;
    if !slots.iter().any(|slot| matches!(slot, Slot::Text { .. })) {
        let first_call = slots
            .iter()
            .position(|slot| matches!(slot, Slot::Call { .. }));
        let extra = Extra::new();
        let text = Slot::Text { bytes: 0, extra };
        slots.insert(first_call.unwrap_or(slots.len()), text);
    }

    let mut texts = split(kept.think + message.text(), &slots).into_iter();
    let mut calls = message.calls().iter();
    let call = |call: &'a ToolCall, extra| {
        Piece::Call(Call {
            stored_id: call.id(),
            name: call.name(),
            arguments: call.arguments().into(),
            extra,
            is_own,
        })
    };
    let mut pieces = Vec::new();
    for slot in slots {
        pieces.extend(match slot {
            Slot::Text { extra, .. } => {
                let text = texts.next().unwrap_or_default();
                let is_blank = text.trim().is_empty() && extra.is_empty();
                (!is_blank).then(|| Piece::Text(text.into(), extra))
            }
            Slot::Call { extra } => calls.next().map(|next| call(next, extra)),
            Slot::Opaque { block } => Some(Piece::Opaque(block)),
        });
    }
    pieces.extend(calls.map(|further| call(further, Extra::new())));
    Speech {
        pieces,
        is_rewritten,
    }
}

/// The text of each text slot. Text that no longer fits them all goes in the first.
fn split(text: String, slots: &[Slot]) -> Vec<String> {
    let lengths = slots.iter().filter_map(|slot| match slot {
        Slot::Text { bytes, .. } => Some(*bytes),
        _ => None,
    });
    let mut rest = text.as_str();
    let cut = |bytes| {
        let (part, later) = rest.split_at_checked(bytes)?;
        rest = later;
        Some(part.to_owned())
    };
    match lengths.map(cut).collect() {
        Some(parts) if rest.is_empty() => parts,
        _ => vec![text],
    }
}
