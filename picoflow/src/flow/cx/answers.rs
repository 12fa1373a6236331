//! A plain yes or no to a question that the flow has worded itself.

use super::Cx;
use crate::data::{Role, Timestamp};

impl Cx {
    /// Whether the user's message is a plain [yes or no](crate::FlowConfig::answers) to `question`. Use it where the wording
    /// must be exact and no model may interpret the answer, as for consent. For a tool's call, use its `approval`.
    ///
    /// It is `None` for any other message, and unless `question` is, in full, the last thing before it in this step's memory.
    /// So a caller who interrupted the question has not answered it. It is also `None` if the message was sent before the
    /// question was delivered, or before anything else happened in the session. Ask again then.
    ///
    /// ```
    /// # use picoflow::prelude::*;
    /// const TERMS: &str = "We keep this chat for 90 days. Do you agree?";
    ///
    /// fn run(cx: &Cx) -> Route {
    ///     match cx.answer_to(TERMS) {
    ///         Some(true) => direct("Thank you. How can I help?"),
    ///         Some(false) => finish("Then please call us."),
    ///         None => direct(TERMS),
    ///     }
    /// }
    /// ```
    pub fn answer_to(&self, question: &str) -> Option<bool> {
        let message = self.user_message()?;
        let mut earlier = self.messages().iter().rev().peekable();
        earlier.next_if_eq(&message);
        let last_told = earlier.next()?;
        let was_asked = last_told.role() == Role::Assistant && last_told.text().contains(question);
        let is_in_time = self.turn.follows_reply.get() == Some(&true);
        let answer = self.turn.plan.answers.approves(message);
        answer.filter(|_| was_asked && is_in_time)
    }

    pub(crate) fn note_sent_at(&self, sent_at: Option<Timestamp>) {
        let follows =
            self.read_document(|it| it.outbox.is_empty() && Some(it.updated_at) <= sent_at);
        let _ = self.turn.follows_reply.set(follows);
    }
}
