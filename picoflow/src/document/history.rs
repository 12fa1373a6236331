//! One memory namespace. Its methods keep each tool call paired with exactly one result.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::List;
use crate::data::{CallResult, Message, MessageKind, Role, ToolCall, is_default};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct History {
    pub(super) messages: List<Message>,
    /// How many messages it had when a turn last succeeded, if the last of them was the user's. Such a
    /// message looks like one that a failed turn left, and must not be taken for one.
    #[serde(default, skip_serializing_if = "is_default")]
    acknowledged: usize,
    /// The provider refused the last request that was made of it.
    #[serde(rename = "refused", default, skip_serializing_if = "is_default")]
    pub was_refused: bool,
    /// How many of the oldest messages no longer fit the model's context.
    #[serde(rename = "tooOld", default, skip_serializing_if = "is_default")]
    too_old: usize,
    /// The messages that the provider refuses, by index.
    #[serde(rename = "leftOut", default, skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<usize>,
}

/// What a request begins with, in place of the messages that no longer fit.
const TOO_OLD: &str = "[The start of this conversation is left out, since it no longer fits.]";

impl History {
    pub fn messages(&self) -> &List<Message> {
        &self.messages
    }

    /// What a request has of it. Nothing that is left out here leaves the store.
    pub fn to_send(&self) -> Arc<Vec<Message>> {
        if !self.omits_any() {
            return self.messages.share();
        }
        let notice = (self.too_old > 0).then(|| Message::user(TOO_OLD));
        let recent = (self.too_old..self.messages.len()).map(|index| self.sendable(index));
        Arc::new(notice.into_iter().chain(recent).collect())
    }

    pub fn omits_any(&self) -> bool {
        self.too_old > 0 || !self.left_out.is_empty()
    }

    /// The message, or its stand-in if the provider refuses it.
    pub fn sendable(&self, index: usize) -> Message {
        match self.left_out.contains(&index) {
            true => self.messages[index].stand_in(),
            false => self.messages[index].clone(),
        }
    }

    /// The index of the message that has this position in [`Self::to_send`].
    fn index_of_sent(&self, position: usize) -> usize {
        (position + self.too_old).saturating_sub(usize::from(self.too_old > 0))
    }

    /// Later requests begin at this position of [`Self::to_send`].
    pub fn send_from(&mut self, position: usize) {
        self.too_old = self.index_of_sent(position).min(self.messages.len());
    }

    /// Later requests have a stand-in at this position of [`Self::to_send`].
    pub fn leave_out(&mut self, position: usize) {
        self.left_out.push(self.index_of_sent(position));
    }

    /// `messages` as [`Self::to_send`] would give them after [`Self::send_from`].
    pub fn sent_from(messages: &[Message], position: usize) -> Vec<Message> {
        [&[Message::user(TOO_OLD)], &messages[position..]].concat()
    }

    /// Replaces a range of messages, and moves the marks of the others with them.
    fn splice(&mut self, range: Range<usize>, replacement: Vec<Message>) {
        let shifted = |index: usize| index - range.len() + replacement.len();
        let count_after = |count: usize| match count {
            _ if count > range.end => shifted(count),
            _ => count.min(range.start),
        };
        self.acknowledged = count_after(self.acknowledged);
        self.too_old = count_after(self.too_old);
        self.left_out.retain(|index| !range.contains(index));
        for index in self.left_out.iter_mut().filter(|it| **it >= range.end) {
            *index = shifted(*index);
        }
        self.messages.replace(range, replacement);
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
    pub fn push_calls(&mut self, message: Message, placeholder: CallResult<'_>) {
        let unanswered = |call: &ToolCall| {
            let mut result = Message::tool_result(&call.id, "");
            result.set_result(placeholder);
            result
        };
        let results: Vec<_> = message.calls.iter().map(unanswered).collect();
        self.messages.push(message);
        self.messages.extend(results);
    }

    /// Does nothing if the call has since been erased or summarised.
    pub fn set_result(&mut self, call_id: &str, result: CallResult<'_>) {
        let answers = |message: &Message| message.call_id() == Some(call_id);
        if let Some(message) = self.messages.edit_last(answers) {
            message.set_result(result);
        }
    }

    pub fn result_of(&self, call_id: &str) -> Option<&Message> {
        self.messages
            .iter()
            .rfind(|it| it.call_id() == Some(call_id))
    }

    /// Answers the calls that took a detour, if the history ends with their results. Says whether it does.
    pub fn end_detour(&mut self, ending: &str) -> bool {
        let is_suspended = |result: &Message| result.kind() == Some(MessageKind::Suspended);
        self.edit_last_results(is_suspended, |it| it.set_result(CallResult::ran(ending)))
    }

    /// Says whether it edited any of the results that the history ends with.
    fn edit_last_results(
        &mut self,
        is_wanted: impl Fn(&Message) -> bool,
        edit: impl Fn(&mut Message),
    ) -> bool {
        let newest = self.messages.iter().enumerate().rev();
        let results = newest.take_while(|(_, message)| message.role() == Role::Tool);
        let wanted: Vec<_> = results
            .filter(|(_, it)| is_wanted(it))
            .map(|(index, _)| index)
            .collect();
        wanted
            .iter()
            .for_each(|index| edit(self.messages.edit(*index)));
        !wanted.is_empty()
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
            // A child may have marked the messages that now come earlier.
            let (moved, passed) = (end - start, self.messages.len() - end);
            if self.too_old >= end {
                self.too_old -= moved;
            }
            for index in self.left_out.iter_mut().filter(|it| **it >= start) {
                *index = if *index < end {
                    *index + passed
                } else {
                    *index - moved
                };
            }
        }
    }

    pub fn acknowledge(&mut self) {
        self.acknowledged = match self.messages.last().map(Message::role) {
            Some(Role::User) => self.messages.len(),
            _ => 0,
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
            self.splice(index..index + 1, Vec::new());
        }
    }

    /// Takes back `message` if it is still unanswered.
    pub fn withdraw(&mut self, message: &Message) -> bool {
        let is_unanswered = self.unanswered() == Some(message);
        if is_unanswered {
            self.remove(message);
        }
        is_unanswered
    }

    /// Shortens the assistant's words, if it has said them since the user's last message.
    pub fn shorten(&mut self, said: &str, heard: &str) {
        let newest = self.messages.iter().enumerate().rev();
        let mut own = newest.take_while(|(_, it)| it.role() != Role::User);
        let is_said = |it: &Message| it.role() == Role::Assistant && it.text.trim() == said.trim();
        let Some((index, _)) = own.find(|(_, it)| is_said(it)) else {
            return;
        };
        let shortened = self.messages[index].clone().with_text(heard);
        let kept = (!shortened.is_empty()).then_some(shortened);
        self.splice(index..index + 1, Vec::from_iter(kept));
        self.acknowledge();
    }

    /// Puts stand-ins in place of the results that the history ends with, and says whether any changed.
    pub fn replace_last_results(&mut self) -> bool {
        self.edit_last_results(|it| *it != it.stand_in(), |it| *it = it.stand_in())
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
        self.splice(0..count, replacement);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_stay_with_their_messages_when_an_exchange_moves() {
        let mut history = History::default();
        history.push(Message::user("Old"));
        let mut asking = Message::assistant("Let me see");
        asking.calls.push(ToolCall::new("1", "ask", "{}"));
        history.push_calls(asking, CallResult::ran("Result"));
        history.push(Message::user("To the child"));
        history.push(Message::assistant("Refused"));
        history.leave_out(4);
        history.send_from(3);

        history.move_exchange_to_end("1");
        let sent = history.to_send();
        let texts = Vec::from_iter(sent.iter().map(Message::text));
        assert_eq!(
            texts,
            [
                TOO_OLD,
                "To the child",
                Message::LEFT_OUT,
                "Let me see",
                "Result"
            ]
        );
    }
}
