//! What a turn will bring, and under which request id.

use super::ask::{Answer, Ask};
use super::known::Known;
use super::label::{Label, Subject};
use crate::Message;

pub(super) struct Draft {
    pub label: Label,
    pub message: Option<Message>,
    pub answer: Option<Answer>,
}

impl Draft {
    pub fn of(label: Label) -> Self {
        Self {
            label,
            message: None,
            answer: None,
        }
    }

    pub fn of_answer(answer: &Answer, known: &Known) -> Self {
        let label = match known.latest(&answer.subject()) {
            // A rewind has put the question again.
            Some((label, receipt)) if !receipt.is_open() && known.waits_for(answer.approval) => {
                label.next()
            }
            Some((label, _)) => label.clone(),
            None => answer.subject().first(),
        };
        Self {
            answer: Some(answer.clone()),
            ..Self::of(label)
        }
    }

    /// An opening or an answer whose turn failed, if this request has all that it takes to repeat it.
    pub fn of_unfinished(ask: &Ask, known: &Known) -> Option<Self> {
        let label = known.unfinished()?;
        let answer = match label.subject {
            Subject::Opening => None,
            Subject::Message(_) => return None,
            Subject::Answer { approval, approved } => {
                let sent = ask
                    .answer
                    .clone()
                    .filter(|it| it.subject() == label.subject);
                // Only the client has a denial's reason.
                let rebuilt = approved.then_some(Answer {
                    approval,
                    denial: None,
                    is_old: true,
                });
                Some(sent.or(rebuilt)?)
            }
        };
        Some(Self {
            answer,
            ..Self::of(label.clone())
        })
    }
}
