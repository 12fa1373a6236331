//! What a thread's session already has of its client's requests.

use super::label::{Label, Subject};
use crate::document::Receipt;
use crate::engine::Requests;
use crate::{ApprovalId, SessionId};

pub(super) struct Known {
    pub requests: Option<Requests>,
    /// Oldest first.
    pub labelled: Vec<(Label, Receipt)>,
}

impl Known {
    pub fn of(mut requests: Option<Requests>) -> Self {
        let receipts = requests.iter_mut().flat_map(|it| it.receipts.drain(..));
        let labelled = receipts.filter_map(|receipt| Some((Label::parse(&receipt.id)?, receipt)));
        Self {
            labelled: labelled.collect(),
            requests,
        }
    }

    pub fn session(&self) -> Option<SessionId> {
        self.requests.as_ref().map(|requests| requests.session)
    }

    pub fn has_journal(&self) -> bool {
        self.requests.as_ref().is_some_and(|it| it.has_journal)
    }

    pub fn is_full(&self) -> bool {
        self.requests.as_ref().is_some_and(|it| it.is_full)
    }

    /// Whether an earlier session of the thread took this message.
    pub fn had_earlier(&self, id: &str) -> bool {
        let request = Subject::Message(id.into()).first().to_string();
        (self.requests.as_ref()).is_some_and(|it| it.keyed.may_have_taken(&request))
    }

    pub fn has_failed(&self, id: &str) -> bool {
        self.message(id)
            .is_some_and(|(_, receipt)| receipt.reply.is_none())
    }

    /// Whether the last request was this message, and got no reply.
    pub fn ends_unanswered(&self, id: &str) -> bool {
        let subject = Subject::Message(id.into());
        let last = self.labelled.last();
        last.is_some_and(|(label, receipt)| label.subject == subject && receipt.reply.is_none())
    }

    pub fn waits_for(&self, approval: ApprovalId) -> bool {
        (self.requests.as_ref()).is_some_and(|it| it.approval == Some(approval))
    }

    pub fn latest(&self, subject: &Subject) -> Option<&(Label, Receipt)> {
        self.labelled
            .iter()
            .rfind(|(label, _)| label.subject == *subject)
    }

    pub fn message(&self, id: &str) -> Option<&(Label, Receipt)> {
        self.latest(&Subject::Message(id.into()))
    }

    pub fn answered_in(&self, run: &str, subject: &Subject) -> Option<&Label> {
        let is_it = |(label, receipt): &&(Label, Receipt)| {
            label.subject == *subject
                && receipt.run.as_deref() == Some(run)
                && receipt.reply.is_some()
        };
        self.labelled.iter().rfind(is_it).map(|(label, _)| label)
    }

    /// Oldest first.
    pub fn message_ids(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.labelled
            .iter()
            .filter_map(|(label, _)| match &label.subject {
                Subject::Message(id) => Some(&**id),
                _ => None,
            })
    }

    /// The request that has begun, and has no reply.
    pub fn unfinished(&self) -> Option<&Label> {
        let (label, receipt) = self.labelled.last()?;
        receipt.is_open().then_some(label)
    }
}
