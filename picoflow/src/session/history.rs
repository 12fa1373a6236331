//! One memory namespace. Its methods keep each tool call paired with exactly one result.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::data::{Message, Role};

/// Shared, so that a request or a parallel branch takes the history without copying it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    messages: Arc<Vec<Message>>,
}

impl History {
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub fn share(&self) -> Arc<Vec<Message>> {
        Arc::clone(&self.messages)
    }

    fn edit(&mut self) -> &mut Vec<Message> {
        Arc::make_mut(&mut self.messages)
    }

    /// Appends what someone said. Providers refuse empty messages, so those are left out, and
    /// calls and results copied from another history become plain text.
    pub fn push(&mut self, mut message: Message) {
        message.calls.clear();
        if message.role() == Role::Tool {
            message = Message::user(message.text);
        }
        if !message.is_empty() {
            self.edit().push(message);
        }
    }

    /// Appends a message with calls, each answered by `placeholder` until its result is set.
    /// A save at any moment therefore holds a valid transcript.
    pub fn push_calls(&mut self, message: Message, placeholder: &str) {
        let results: Vec<_> = message.calls.iter().map(|call| Message::tool_result(&call.id, placeholder)).collect();
        let messages = self.edit();
        messages.push(message);
        messages.extend(results);
    }

    /// Does nothing if the call has since been erased or summarised.
    pub fn set_result(&mut self, call_id: &str, result: &str) {
        if let Some(message) = self.edit().iter_mut().rfind(|message| message.call_id() == Some(call_id)) {
            result.clone_into(&mut message.text);
        }
    }

    pub fn has_call(&self, call_id: &str) -> bool {
        self.messages.iter().any(|message| message.call_id() == Some(call_id))
    }

    /// Whether the last message is one that a model can answer.
    pub fn awaits_model(&self) -> bool {
        self.messages.last().is_some_and(|last| last.role() != Role::Assistant)
    }

    /// The user's message at the end, if nothing has answered it.
    pub fn unanswered(&self) -> Option<&Message> {
        self.messages.last().filter(|last| last.role() == Role::User)
    }

    /// Takes back `message` if it is still unanswered.
    pub fn withdraw(&mut self, message: &Message) -> bool {
        self.unanswered() == Some(message) && self.edit().pop().is_some()
    }

    /// Takes back the users' messages since the model last spoke that `is_taken` picks, and counts them.
    pub fn withdraw_unanswered(&mut self, is_taken: impl Fn(&Message) -> bool) -> usize {
        let start = self.answered();
        self.edit().extract_if(start.., |message| message.role() == Role::User && is_taken(message)).count()
    }

    /// Replaces the results since the model last spoke, and counts those that changed.
    pub fn replace_unanswered_results(&mut self, replacement: &str) -> usize {
        let (start, mut count) = (self.answered(), 0);
        for result in self.edit()[start..].iter_mut().filter(|message| message.role() == Role::Tool) {
            count += usize::from(result.text != replacement);
            replacement.clone_into(&mut result.text);
        }
        count
    }

    fn answered(&self) -> usize {
        self.messages.iter().rposition(|message| message.role() == Role::Assistant).map_or(0, |last| last + 1)
    }

    /// How many old messages can go while at least `keep` stay and the rest starts with a user's
    /// message, so that no exchange is split.
    pub fn cut_keeping(&self, keep: usize) -> usize {
        let latest = self.messages.len().saturating_sub(keep.max(1));
        self.messages.iter().take(latest + 1).rposition(|message| message.role() == Role::User).unwrap_or(0)
    }

    pub fn replace_oldest(&mut self, count: usize, replacement: impl IntoIterator<Item = Message>) {
        self.edit().splice(..count, replacement);
    }
}
