//! What waits for a turn that no caller has asked for. It is part of the flow state, so a handler's
//! changes and its signal's removal are kept or undone together.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Item, List, Place, Review, Visitor};
use crate::data::{Message, Timestamp, WorkId, is_default};
use crate::error::BoxError;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Mailbox {
    /// Timers and tickets too, in the order of their times.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    signals: List<Waiting>,
    /// The newest signals that were taken in, so that a repeat counts once.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    known: List<Known>,
    /// The number of the last inbox row that was taken in.
    pub taken: u64,
    /// The user's messages that the next turn answers with its own.
    #[serde(default, skip_serializing_if = "<[_]>::is_empty")]
    held: List<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owed: Option<Owed>,
    /// What staff had approved when its step was left. It is parked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stranded: Vec<Review>,
}

/// A signal, in a session or in its inbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Waiting {
    pub id: WorkId,
    pub signal: String,
    pub data: Arc<RawValue>,
    pub due: Timestamp,
    /// Its name, if a step scheduled it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timer: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Known {
    id: WorkId,
}

/// A reply that no caller waits for is still to be made.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Owed {
    /// That of the signal or approval which began the turn, so that their failures count as one.
    pub id: WorkId,
    pub due: Timestamp,
    /// It is the answer to the user's own messages.
    #[serde(default, rename = "burst", skip_serializing_if = "is_default")]
    pub is_for_burst: bool,
    /// What the model had yet to answer when a later job ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub news: Vec<String>,
    /// How many replies later jobs have made. They are the outbox's last, and wait for this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub later_replies: usize,
}

impl Owed {
    pub fn new(id: WorkId, due: Timestamp) -> Self {
        Self {
            id,
            due,
            is_for_burst: false,
            news: Vec::new(),
            later_replies: 0,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Ticket {
    /// Its turn brings a message that a burst can merge.
    OfMessage,
    Plain,
    /// It takes back the one that has its id.
    Withdrawn,
}

impl Ticket {
    fn data(self) -> &'static RawValue {
        match self {
            Self::OfMessage => RawValue::TRUE,
            Self::Plain => RawValue::FALSE,
            Self::Withdrawn => RawValue::NULL,
        }
    }
}

impl Item for Waiting {}

impl Item for Known {}

impl Waiting {
    const TICKET: &str = "picoflow.Ticket";

    /// Keeps the place of a turn that waits for another replica. It has none of the turn's input.
    pub fn ticket(id: WorkId, arrived: Timestamp, ticket: Ticket) -> Self {
        Self {
            id,
            signal: Self::TICKET.into(),
            data: ticket.data().to_owned().into(),
            due: arrived,
            timer: None,
        }
    }

    pub fn is_ticket(&self) -> bool {
        self.signal == Self::TICKET
    }

    pub fn is(&self, ticket: Ticket) -> bool {
        self.is_ticket() && self.data.get() == ticket.data().get()
    }

    pub fn is_follow_up(&self) -> bool {
        self.signal == "picoflow.FollowUp"
    }

    pub fn is_timer(&self) -> bool {
        self.timer.is_some()
    }
}

impl Mailbox {
    pub fn waiting(&self) -> &[Waiting] {
        &self.signals
    }

    pub fn known_ids(&self) -> impl DoubleEndedIterator<Item = WorkId> {
        self.known.iter().map(|known| known.id)
    }

    pub fn knows(&self, id: WorkId) -> bool {
        self.known_ids().any(|known| known == id) || self.signals.iter().any(|it| it.id == id)
    }

    /// Takes in the inbox row with this number.
    pub fn receive(&mut self, number: u64, signal: Waiting, kept_ids: usize) {
        self.taken = number;
        if signal.is(Ticket::Withdrawn) {
            return self.remove(signal.id);
        }
        if self.signals.iter().any(|it| it.id == signal.id) {
            return;
        }
        if !signal.is_ticket() {
            self.known.push(Known { id: signal.id });
            self.known.keep_newest(kept_ids);
        }
        self.add(signal);
    }

    /// A timer replaces the one that has its name.
    pub fn add(&mut self, signal: Waiting) {
        if let Some(name) = &signal.timer {
            self.unschedule(name);
        }
        let place = self.signals.partition_point(|it| it.due <= signal.due);
        self.signals.replace(place..place, vec![signal]);
    }

    pub fn unschedule(&mut self, name: &str) -> bool {
        self.remove_where(|it| it.timer.as_deref() == Some(name))
    }

    /// Removes a job.
    pub fn remove(&mut self, id: WorkId) {
        self.remove_where(|it| it.id == id);
        self.owed.take_if(|owed| owed.id == id);
        self.stranded.retain(|it| id != it.id.into());
    }

    pub fn remove_where(&mut self, is_removed: impl Fn(&Waiting) -> bool) -> bool {
        let count = self.signals.len();
        while let Some(index) = self.signals.iter().position(&is_removed) {
            self.signals.remove(index);
        }
        self.signals.len() < count
    }

    /// Makes the changes that a parallel branch made, from `before` to `after`.
    pub fn merge(&mut self, before: &[Waiting], after: &[Waiting]) {
        let has = |signals: &[Waiting], id| signals.iter().any(|it| it.id == id);
        self.remove_where(|it| has(before, it.id) && !has(after, it.id));
        for added in after.iter().filter(|it| !has(before, it.id)) {
            self.add(added.clone());
        }
    }

    /// For a rewind: what came from outside stays as it is now, and the timers are those of `past`.
    pub fn with_timers_of(mut self, past: Option<Self>) -> Self {
        let past = past.unwrap_or_default();
        self.remove_where(Waiting::is_timer);
        for timer in past.signals.iter().filter(|it| it.is_timer()) {
            self.add(timer.clone());
        }
        Self {
            held: past.held,
            owed: None,
            ..self
        }
    }

    pub fn held(&self) -> &[Message] {
        &self.held
    }

    pub fn hold(&mut self, message: Message) {
        self.held.push(message);
    }

    /// For a message from the memory, which came before all that are held.
    pub fn hold_first(&mut self, message: Message) {
        self.held.replace(0..0, vec![message]);
    }

    pub fn drop_held(&mut self) {
        self.held.keep_newest(0);
    }

    pub(super) fn visit_lists(&mut self, visitor: &mut impl Visitor) -> Result<(), BoxError> {
        visitor.visit(Place::SIGNALS, &mut self.signals)?;
        visitor.visit(Place::KNOWN_SIGNALS, &mut self.known)?;
        visitor.visit(Place::HELD, &mut self.held)
    }
}
