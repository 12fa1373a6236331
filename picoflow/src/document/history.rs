//! One memory namespace. Its methods keep each tool call paired with exactly one result.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::List;
use crate::data::{Message, Role};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub(super) messages: List<Message>,
    /// How many messages it had when a turn last succeeded, if the last of them was the user's. Such a
    /// message looks like one that a failed turn left, and must not be taken for one.
    #[serde(default, skip_serializing_if = "is_zero")]
    acknowledged: usize,
    /// The provider refused the last request that was made of it.
    #[serde(
        rename = "refused",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub was_refused: bool,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl History {
    pub fn messages(&self) -> &List<Message> {
        &self.messages
    }

    pub fn share(&self) -> Arc<Vec<Message>> {
        self.messages.share()
    }

    /// Appends what someone said. Providers refuse empty messages, so those are left out, and
    /// calls and results copied from another history become plain text.
    pub fn push(&mut self, mut message: Message) {
        message.calls.clear();
        if message.role() == Role::Tool {
            message = Message::user(message.text);
        }
        if !message.is_empty() {
            self.messages.push(message);
        }
    }

    /// Appends a message with calls, each answered by `placeholder` until its result is set.
    /// A save at any moment therefore holds a valid transcript.
    pub fn push_calls(&mut self, message: Message, placeholder: &str) {
        let results: Vec<_> = message
            .calls
            .iter()
            .map(|call| Message::tool_result(&call.id, placeholder))
            .collect();
        self.messages.push(message);
        self.messages.extend(results);
    }

    /// Does nothing if the call has since been erased or summarised.
    pub fn set_result(&mut self, call_id: &str, result: &str) {
        if let Some(message) = self
            .messages
            .edit_last(|message| message.call_id() == Some(call_id))
        {
            result.clone_into(&mut message.text);
        }
    }

    /// Replaces the result `old`, if it is among those that the history ends with.
    pub fn replace_last_result(&mut self, old: &str, new: &str) -> bool {
        let newest = self.messages.iter().rev();
        let results = newest.take_while(|message| message.role() == Role::Tool);
        let calls: Vec<_> = results
            .filter(|result| result.text == old)
            .filter_map(|result| result.call_id().map(String::from))
            .collect();
        calls.iter().for_each(|call| self.set_result(call, new));
        !calls.is_empty()
    }

    pub fn has_call(&self, call_id: &str) -> bool {
        self.messages
            .iter()
            .any(|message| message.call_id() == Some(call_id))
    }

    /// Whether the last message is one that a model can answer.
    pub fn awaits_model(&self) -> bool {
        self.messages
            .last()
            .is_some_and(|last| last.role() != Role::Assistant)
    }

    /// Moves a call and its results behind what was added while they ran, such as a child's reply.
    pub fn move_exchange_to_end(&mut self, call_id: &str) {
        let has_call = |message: &Message| message.calls.iter().any(|call| call.id == call_id);
        if let Some(start) = self.messages.iter().rposition(has_call) {
            let length = 1 + self.messages[start].calls.len();
            let end = self.messages.len().min(start + length);
            self.messages.move_to_end(start..end);
        }
    }

    pub fn acknowledge(&mut self) {
        let ends_with_user = self
            .messages
            .last()
            .is_some_and(|last| last.role() == Role::User);
        self.acknowledged = if ends_with_user {
            self.messages.len()
        } else {
            0
        };
    }

    /// The user's message at the end, if no turn has dealt with it.
    pub fn unanswered(&self) -> Option<&Message> {
        self.messages
            .last()
            .filter(|last| last.role() == Role::User && self.messages.len() > self.acknowledged)
    }

    /// Takes out the newest copy of a user's message, wherever it stands.
    pub fn remove(&mut self, message: &Message) {
        if let Some(index) = self.messages.iter().rposition(|each| each == message) {
            self.messages.remove(index);
            self.acknowledged -= usize::from(index < self.acknowledged);
        }
    }

    /// `replacement` must have the same role, calls and call id.
    pub fn replace(&mut self, index: usize, replacement: Message) {
        *self.messages.edit(index) = replacement;
    }

    /// Takes back `message` if it is still unanswered.
    pub fn withdraw(&mut self, message: &Message) -> bool {
        let is_unanswered = self.unanswered() == Some(message);
        if is_unanswered {
            self.messages.remove(self.messages.len() - 1);
        }
        is_unanswered
    }

    /// Takes back the users' messages since the model last spoke that `is_taken` picks, and counts them.
    pub fn withdraw_unanswered(&mut self, is_taken: impl Fn(&Message) -> bool) -> usize {
        let taken = self.unanswered_where(Role::User, is_taken);
        for index in taken.iter().rev() {
            self.messages.remove(*index);
        }
        taken.len()
    }

    /// Replaces the results since the model last spoke, and counts those that changed.
    pub fn replace_unanswered_results(&mut self, replacement: &str) -> usize {
        let changed = self.unanswered_where(Role::Tool, |result| result.text != replacement);
        for index in &changed {
            replacement.clone_into(&mut self.messages.edit(*index).text);
        }
        changed.len()
    }

    fn unanswered_where(&self, role: Role, is_wanted: impl Fn(&Message) -> bool) -> Vec<usize> {
        let messages = self.messages.iter().enumerate().skip(self.answered());
        let wanted = messages.filter(|(_, message)| message.role() == role && is_wanted(message));
        wanted.map(|(index, _)| index).collect()
    }

    fn answered(&self) -> usize {
        let last_said = self
            .messages
            .iter()
            .rposition(|message| message.role() == Role::Assistant);
        last_said
            .map_or(0, |last| last + 1)
            .max(self.acknowledged.min(self.messages.len()))
    }

    /// How many old messages can go while at least `keep` stay and the rest starts with a user's
    /// message, so that no exchange is split.
    pub fn cut_keeping(&self, keep: usize) -> usize {
        let latest = self.messages.len().saturating_sub(keep.max(1));
        self.messages
            .iter()
            .take(latest + 1)
            .rposition(|message| message.role() == Role::User)
            .unwrap_or(0)
    }

    pub fn replace_oldest(&mut self, count: usize, replacement: Vec<Message>) {
        self.acknowledged = match self.acknowledged.saturating_sub(count) {
            0 => 0,
            left => left + replacement.len(),
        };
        self.messages.replace(0..count, replacement);
    }
}
