//! How far a session has come in its flow: the cursor, the states and the memory. This is the part
//! that a savepoint can put back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Count;
use super::memory::Memory;
use super::{
    Context, CustomerWork, EffectUse, History, List, Mailbox, Owed, Place, Review, StoredStep,
    Suspended, Visit, Visitor, Waiting,
};
use crate::data::{Approval, Message, Model, ReplyExtras, SequenceEntry, ToolCall};
use crate::error::BoxError;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct FlowState {
    pub name: String,
    pub version: u32,
    #[serde(rename = "currentStep")]
    cursor: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    arrival: Option<Arrival>,
    #[serde(default, skip_serializing_if = "Visit::is_plain")]
    pub visit: Visit,
    /// The innermost is last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) suspended: Vec<Suspended>,
    /// What the turn has gathered for its reply. Stored, so that a repeat of the request has it too.
    #[serde(rename = "beside", default, skip_serializing_if = "Option::is_none")]
    pub extras: Option<Box<ReplyExtras>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) approval: Option<Approval>,
    /// Later calls of the approval's response that need one too. While it is there, even empty, that
    /// response's calls go to their own handlers, and not to a group's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) next_approvals: Option<Vec<ToolCall>>,
    /// The steps that were left while they waited for a person, until that can no longer be undone.
    #[serde(skip)]
    pub(super) left: Vec<Suspended>,
    #[serde(skip)]
    pub customers: Option<Box<CustomerWork>>,
    /// The steps and outcomes that this turn has come to. A save moves them to the session's funnel.
    #[serde(skip)]
    pub milestones: Vec<Count<'static>>,
    /// Once a session has one it keeps it, and each of its saves writes an agenda.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    mailbox: Option<Box<Mailbox>>,
    #[serde(default, skip_serializing_if = "Context::is_none")]
    pub context: Context,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<String, Model>,
    #[serde(
        rename = "effectUses",
        default,
        skip_serializing_if = "<[_]>::is_empty"
    )]
    pub effects: List<EffectUse>,
    steps: List<StoredStep>,
    memory: Memory,
    pub sequence: List<SequenceEntry>,
}

/// Hooks that the current step is still owed. Stored, so that a crash cannot skip them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Arrival {
    /// `initial_step` too: no message has passed the middleware, or the first turn was rewound.
    Choose,
    Start,
    /// Its `on_exit` ran, and the transition then failed.
    Enter,
    Crossing {
        from: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<Box<Message>>,
    },
}

impl FlowState {
    pub fn new(flow: &str, version: u32, step: &str) -> Self {
        Self {
            name: flow.into(),
            version,
            cursor: step.into(),
            ..Self::default()
        }
    }

    pub fn cursor(&self) -> &str {
        &self.cursor
    }

    /// Drops all that belonged to the step that is left.
    pub fn move_cursor(&mut self, step: &str) {
        let left = Suspended {
            asked: self.take_asked(),
            step: std::mem::replace(&mut self.cursor, step.into()),
            visit: std::mem::take(&mut self.visit),
        };
        self.note_left(left);
        self.arrival
            .take_if(|arrival| matches!(arrival, Arrival::Enter));
    }

    pub fn suspended(&self) -> &[Suspended] {
        &self.suspended
    }

    /// How many steps are suspended below `step`, if that is suspended.
    pub fn depth_of(&self, step: &str) -> Option<usize> {
        self.suspended
            .iter()
            .position(|waiting| waiting.step == step)
    }

    /// Puts the current step on the stack. Move the cursor next.
    pub fn suspend(&mut self) {
        let asked = self.take_asked();
        self.suspended.push(Suspended {
            asked,
            step: self.cursor.clone(),
            visit: std::mem::take(&mut self.visit),
        });
    }

    /// Makes the innermost suspended step current, in place of the one that is.
    pub fn resume(&mut self) {
        if let Some(Suspended { step, visit, asked }) = self.suspended.pop() {
            self.move_cursor(&step);
            self.put_asked(asked);
            self.visit = visit;
        }
    }

    /// Exchanges the current step with the innermost suspended one.
    pub fn swap_with_suspended(&mut self) {
        self.swap_with(self.suspended.len().saturating_sub(1));
    }

    pub fn swap_with(&mut self, depth: usize) {
        if let Some(Suspended { step, visit, .. }) = self.suspended.get_mut(depth) {
            std::mem::swap(step, &mut self.cursor);
            std::mem::swap(visit, &mut self.visit);
        }
    }

    pub fn keep_suspended(&mut self, count: usize) {
        for left in self.suspended.split_off(count.min(self.suspended.len())) {
            self.note_left(left);
        }
    }

    /// The steps that have been entered and not left, innermost first.
    pub fn visits(&self) -> impl Iterator<Item = (&str, &Visit)> {
        let suspended = self.suspended.iter().rev();
        std::iter::once((&*self.cursor, &self.visit))
            .chain(suspended.map(|waiting| (&*waiting.step, &waiting.visit)))
    }

    pub(super) fn visits_mut(&mut self) -> impl Iterator<Item = &mut Visit> {
        let suspended = self.suspended.iter_mut().map(|waiting| &mut waiting.visit);
        suspended.chain([&mut self.visit])
    }

    pub fn visit_of(&self, step: &str) -> Option<&Visit> {
        self.visits()
            .find_map(|(name, visit)| (name == step).then_some(visit))
    }

    pub fn visit_of_mut(&mut self, step: &str) -> Option<&mut Visit> {
        if self.cursor == step {
            return Some(&mut self.visit);
        }
        let depth = self.depth_of(step)?;
        Some(&mut self.suspended[depth].visit)
    }

    pub fn arrival(&self) -> Option<&Arrival> {
        self.arrival.as_ref()
    }

    pub fn owe(&mut self, arrival: Arrival) {
        self.arrival = Some(arrival);
    }

    pub fn arrive(&mut self) {
        self.arrival = None;
    }

    /// Says whether a message was waiting to cross.
    pub fn drop_crossing_message(&mut self) -> bool {
        match &mut self.arrival {
            Some(Arrival::Crossing { message, .. }) => message.take().is_some(),
            _ => false,
        }
    }

    /// Whether the first step has been entered.
    pub fn has_started(&self) -> bool {
        !matches!(self.arrival, Some(Arrival::Choose | Arrival::Start))
    }

    pub fn mailbox(&self) -> Option<&Mailbox> {
        self.mailbox.as_deref()
    }

    pub fn mailbox_mut(&mut self) -> &mut Mailbox {
        self.mailbox.get_or_insert_default()
    }

    pub fn take_mailbox(&mut self) -> Option<Mailbox> {
        self.mailbox.take().map(|mailbox| *mailbox)
    }

    /// The number of the last inbox row that was taken in.
    pub fn taken(&self) -> u64 {
        self.mailbox().map_or(0, |mailbox| mailbox.taken)
    }

    /// With the timers, in the order of their times.
    pub fn signals(&self) -> impl Iterator<Item = &Waiting> {
        let waiting = self.mailbox().map_or(&[][..], Mailbox::waiting);
        waiting.iter().filter(|it| !it.is_ticket())
    }

    pub fn tickets(&self) -> impl Iterator<Item = &Waiting> {
        let waiting = self.mailbox().map_or(&[][..], Mailbox::waiting);
        waiting.iter().filter(|it| it.is_ticket())
    }

    /// Its tickets as they will be once it has taken in these rows of its inbox.
    pub fn tickets_with(&self, posted: &[(u64, Waiting)]) -> Vec<Waiting> {
        let untaken = posted.iter().filter(|(number, _)| *number > self.taken());
        let untaken = untaken.map(|(_, it)| it).filter(|it| it.is_ticket());
        let mut line = Mailbox::default();
        for ticket in self.tickets().chain(untaken) {
            line.receive(0, ticket.clone(), 0);
        }
        line.waiting().to_vec()
    }

    pub fn owed_reply(&self) -> Option<&Owed> {
        self.mailbox()?.owed.as_ref()
    }

    pub fn stranded(&self) -> &[Review] {
        self.mailbox().map_or(&[], |mailbox| &mailbox.stranded)
    }

    pub fn held(&self) -> &[Message] {
        self.mailbox().map_or(&[], Mailbox::held)
    }

    pub fn states(&self) -> impl Iterator<Item = (&str, &RawValue)> {
        self.steps
            .iter()
            .map(|stored| (&*stored.name, &*stored.state))
    }

    pub fn state(&self, step: &str) -> Option<&RawValue> {
        self.states()
            .find(|(name, _)| *name == step)
            .map(|(_, state)| state)
    }

    pub fn stored_steps(&self) -> &[StoredStep] {
        &self.steps
    }

    /// Replaces the step's unknown fields too.
    pub fn replace_step(&mut self, stored: StoredStep) {
        match self.steps.edit_last(|it| it.name == stored.name) {
            Some(earlier) => *earlier = stored,
            None => self.steps.push(stored),
        }
    }

    pub fn set_state(&mut self, step: &str, state: Box<RawValue>) {
        match self.steps.iter().position(|stored| stored.name == step) {
            // A hook with `&mut self` may have changed nothing, and then nothing is written.
            Some(index) if self.steps[index].state.get() == state.get() => {}
            Some(index) => self.steps.edit(index).state = state,
            None => self.steps.push(StoredStep::new(step, state)),
        }
    }

    pub fn remove_state(&mut self, step: &str) {
        while let Some(index) = self.steps.iter().position(|stored| stored.name == step) {
            self.steps.remove(index);
        }
    }

    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.memory.iter().map(|(namespace, _)| namespace)
    }

    pub fn history(&self, namespace: &str) -> Option<&History> {
        self.memory.get(namespace)
    }

    pub fn messages(&self, namespace: &str) -> &[Message] {
        self.history(namespace)
            .map_or(&[], |history| history.messages())
    }

    pub fn history_mut(&mut self, namespace: &str) -> &mut History {
        self.memory.get_or_insert(namespace)
    }

    #[cfg(feature = "server")]
    pub fn result_of(&self, call: &ToolCall) -> Option<&Message> {
        let has_call = |message: &Message| message.calls().contains(call);
        let mut histories = self.memory.iter().map(|(_, history)| history);
        histories
            .find(|it| it.messages().iter().any(has_call))?
            .result_of(call.id())
    }

    pub fn histories_mut(&mut self) -> impl Iterator<Item = &mut History> {
        self.memory.iter_mut().map(|(_, history)| history)
    }

    pub fn erase_memory(&mut self, namespace: &str) {
        self.memory.remove(namespace);
    }

    pub fn rename_memory(&mut self, from: &str, to: &str) {
        let Some(older) = self.memory.remove(from) else {
            return;
        };
        match self.messages(to) {
            [] => *self.history_mut(to) = older,
            _ => self
                .history_mut(to)
                .replace_oldest(0, older.messages().to_vec()),
        }
    }

    pub fn record_activation(&mut self, level: usize, step: &str) {
        self.sequence.push(SequenceEntry::new(level, step));
    }

    pub(super) fn rename_steps(&mut self, present: impl Fn(&str) -> Option<&'static str>) {
        let models = std::mem::take(&mut self.models).into_iter();
        self.models = models
            .map(|(name, model)| (present(&name).map_or(name, Into::into), model))
            .collect();

        let crossed_from = match &mut self.arrival {
            Some(Arrival::Crossing { from, .. }) => Some(from),
            _ => None,
        };
        let suspended = self.suspended.iter_mut().map(|waiting| &mut waiting.step);
        for name in suspended.chain([&mut self.cursor]).chain(crossed_from) {
            if let Some(present) = present(name) {
                *name = present.into();
            }
        }
        rename_in(&mut self.steps, |it| &it.name, |it| &mut it.name, &present);
        rename_in(
            &mut self.sequence,
            |it| &it.step_name,
            |it| &mut it.step_name,
            &present,
        );
    }

    pub fn has_files(&self) -> bool {
        let crossing = match &self.arrival {
            Some(Arrival::Crossing { message, .. }) => message.as_deref(),
            _ => None,
        };
        let remembered = self.memory.iter().flat_map(|(_, it)| &*it.messages);
        remembered
            .chain(crossing)
            .chain(self.held())
            .any(|message| !message.attachments().is_empty())
    }

    pub fn visit_lists(&mut self, visitor: &mut impl Visitor) -> Result<(), BoxError> {
        if let Some(Arrival::Crossing { message, .. }) = &mut self.arrival {
            let mut crossing = List::from(Vec::from_iter(message.take().map(|boxed| *boxed)));
            visitor.visit(Place::CROSSING, &mut crossing)?;
            *message = crossing.first().cloned().map(Box::new);
        }
        if let Some(mailbox) = &mut self.mailbox {
            mailbox.visit_lists(visitor)?;
        }
        visitor.visit(Place::CONTEXT, &mut self.context.0)?;
        visitor.visit(Place::EFFECT_USES, &mut self.effects)?;
        visitor.visit(Place::STEPS, &mut self.steps)?;
        for (namespace, history) in self.memory.iter_mut() {
            visitor.visit(Place::memory(namespace), &mut history.messages)?;
        }
        visitor.visit(Place::SEQUENCE, &mut self.sequence)
    }
}

/// Edits only the items whose step is renamed, so that no other is written again.
pub(super) fn rename_in<T: Clone>(
    list: &mut List<T>,
    step: fn(&T) -> &String,
    step_mut: fn(&mut T) -> &mut String,
    present: impl Fn(&str) -> Option<&'static str>,
) {
    for index in 0..list.len() {
        let name = step(&list[index]);
        if let Some(present) = present(name).filter(|present| present != name) {
            *step_mut(list.edit(index)) = present.into();
        }
    }
}
