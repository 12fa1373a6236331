//! What a chat client is told of a turn's events.

use crate::document::AWAITS_STAFF;
use crate::engine::Item;
use crate::event::TOOL_FAILED;
use crate::server::events::Audience;
use crate::server::failure::Failure;
use crate::{ErrorCode, Event, Reply, ToolCall};

pub(super) enum Beat {
    Text {
        text: String,
        /// It comes with the reply, so no discard can follow.
        is_final: bool,
    },
    Discard,
    Remark(String),
    /// Only where activity is streamed.
    Called(ToolCall),
    Returned(ToolCall, Outcome),
    Reply(Reply),
    Stopped,
    Failed(Failure),
}

pub(super) enum Outcome {
    /// With its result, where activity is streamed.
    Ran(Option<String>),
    /// With what the model was told, where activity is streamed.
    NotRun(Option<String>),
    Failed,
}

/// Turns one turn's events into beats.
pub(super) struct Sieve {
    audience: Audience,
    /// For a client that cannot take text back.
    pub holds_text: bool,
    /// A repeat reports no remark of an earlier attempt, and the client may lack those.
    pub adds_earlier_remarks: bool,
    remarks: usize,
    /// What the client has since the last discard, in bytes.
    shown: usize,
}

impl Sieve {
    pub fn new(audience: Audience) -> Self {
        Self {
            audience,
            holds_text: false,
            adds_earlier_remarks: true,
            remarks: 0,
            shown: 0,
        }
    }

    /// Of a turn that later ones followed, so that its failure no longer ends anything.
    pub fn of_earlier(items: &[Item]) -> impl Iterator<Item = Beat> + use<> {
        let beats = Self::new(Audience::Users).beats(items.to_vec());
        (beats.into_iter()).filter(|beat| !matches!(beat, Beat::Stopped | Beat::Failed(_)))
    }

    pub fn beats(&mut self, batch: Vec<Item>) -> Vec<Beat> {
        let has_ending = matches!(batch.last(), Some(Ok(Event::Reply(_)) | Err(_)));
        let last_discard = batch
            .iter()
            .rposition(|item| matches!(item, Ok(Event::Discard)));
        let mut beats = Vec::new();
        for (index, item) in batch.into_iter().enumerate() {
            match item {
                Ok(Event::Text(_))
                    if self.holds_text || has_ending || Some(index) < last_discard => {}
                Ok(Event::Text(text)) => {
                    self.shown += text.len();
                    beats.push(Beat::Text {
                        text,
                        is_final: false,
                    });
                }
                Ok(Event::Discard) if std::mem::take(&mut self.shown) > 0 => {
                    beats.push(Beat::Discard)
                }
                Ok(Event::Remark(text)) => {
                    self.remarks += 1;
                    beats.push(Beat::Remark(text));
                }
                Ok(Event::ToolCalled { call, .. }) if self.audience == Audience::Trusted => {
                    beats.push(Beat::Called(call));
                }
                Ok(Event::ToolReturned { call, result, .. }) => {
                    beats.push(Beat::Returned(call, self.outcome(result)));
                }
                Ok(Event::Reply(reply)) => self.conclude(reply, &mut beats),
                Ok(_) => {}
                Err(error) if error.code() == ErrorCode::Cancelled => beats.push(Beat::Stopped),
                Err(error) => beats.push(Beat::Failed(Failure::of(&error))),
            }
        }
        beats
    }

    fn outcome(&self, result: String) -> Outcome {
        let is_shown = self.audience == Audience::Trusted;
        match &*result {
            TOOL_FAILED => Outcome::Failed,
            AWAITS_STAFF => Outcome::Ran(Some("It waits for staff.".into())),
            told if told.starts_with("Not run:") => Outcome::NotRun(is_shown.then_some(result)),
            _ => Outcome::Ran(is_shown.then_some(result)),
        }
    }

    fn conclude(&self, reply: Reply, beats: &mut Vec<Beat>) {
        let earlier = reply.remarks().len().saturating_sub(self.remarks);
        let earlier = &reply.remarks()[..earlier];
        let mut shown = self.shown;
        if self.adds_earlier_remarks && !earlier.is_empty() {
            // They stand before the reply.
            if std::mem::take(&mut shown) > 0 {
                beats.push(Beat::Discard);
            }
            beats.extend(earlier.iter().cloned().map(Beat::Remark));
        }
        let rest = reply.text().get(shown..).unwrap_or_default();
        if !rest.is_empty() {
            beats.push(Beat::Text {
                text: rest.into(),
                is_final: true,
            });
        }
        beats.push(Beat::Reply(reply));
    }
}
