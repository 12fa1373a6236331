//! What a turn gathers for its reply, besides the text.

use serde_json::Value;

use super::Cx;
use crate::data::{Answer, Beside};
use crate::event::Event;
use crate::flow::middleware::PendingReply;
use crate::journaling::Fact;

impl Cx {
    /// The data that earlier routes of this turn attached. A child has none.
    pub(crate) fn gathered_data(&self) -> Option<Value> {
        let beside = self.session.progress.beside.as_ref();
        beside.filter(|_| !self.is_child())?.data.clone()
    }

    pub(crate) fn gather_data(&mut self, data: Option<Value>) {
        if !self.is_child() && (data.is_some() || self.session.progress.beside.is_some()) {
            self.session.progress.beside.get_or_insert_default().data = data;
        }
    }

    /// Its data stays gathered until the turn ends.
    pub(crate) fn answer_with(&mut self, reply: PendingReply) -> Answer {
        self.gather_data(reply.data);
        Answer {
            text: reply.text,
            content_type: reply.content_type,
            ..Answer::default()
        }
    }

    pub(crate) fn remark(&mut self, text: String) {
        self.emit(|| Event::Remark(text.clone()));
        let remarked = || Fact::Remarked { text: text.clone() };
        self.session
            .ledger()
            .journal(|recorder| recorder.note(remarked()));
        self.session
            .progress
            .beside
            .get_or_insert_default()
            .remarks
            .push(text);
    }

    pub(crate) fn take_beside(&mut self) -> Option<Box<Beside>> {
        let beside = self.session.progress.beside.take();
        beside.filter(|beside| **beside != Beside::default())
    }
}
