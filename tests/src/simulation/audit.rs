//! The invariants. They are checked on what reaches the store, the model and the clients.

use std::collections::{BTreeMap, BTreeSet};

use picoflow::{ErrorCode, Message, Role, SessionId};
use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;

use super::screen::SECRET;

/// A turn whose reply reached its client.
pub struct Acknowledged {
    pub request: Option<String>,
    pub text: Option<String>,
    pub reply: String,
    pub sent: Instant,
    pub answered: Instant,
}

#[derive(Default)]
pub struct Audit {
    /// The first, since it may cause the others.
    pub violation: Option<String>,
    pub story: Vec<String>,
    pub is_deleted: bool,
    pub turns: Vec<Acknowledged>,
    /// Each document, whole.
    pub saves: Vec<String>,
    /// Each request that reached the model, as text.
    pub requests: BTreeSet<String>,
    /// The code of each failure that a client was told.
    pub failures: Vec<ErrorCode>,
    session: Option<SessionId>,
    last_saved: Document,
    keys: BTreeMap<String, String>,
    finished: BTreeSet<String>,
    /// Users' messages that gave way to a note, after the provider had refused the history twice.
    redacted: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Document {
    requests: Vec<Receipt>,
    effects: BTreeMap<String, Value>,
    flow: Progress,
}

#[derive(Deserialize)]
struct Receipt {
    id: String,
    reply: Option<Answer>,
}

#[derive(Deserialize)]
struct Answer {
    text: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Progress {
    current_step: String,
    arrival: Option<Value>,
    #[serde(default)]
    visit: Value,
    #[serde(default)]
    suspended: Vec<Suspended>,
    steps: Vec<StoredStep>,
    memory: BTreeMap<String, History>,
}

#[derive(Deserialize)]
struct Suspended {
    step: String,
    #[serde(default)]
    visit: Value,
}

#[derive(Deserialize)]
struct StoredStep {
    name: String,
    state: Option<Visits>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Visits {
    enters: u32,
    exits: u32,
}

#[derive(Deserialize)]
struct History {
    messages: Vec<Message>,
}

impl History {
    fn said(&self) -> impl Iterator<Item = &str> {
        self.messages
            .iter()
            .filter(|message| message.role() == Role::User)
            .map(Message::text)
    }
}

impl Document {
    fn said(&self) -> BTreeSet<&str> {
        self.flow.memory.values().flat_map(History::said).collect()
    }

    fn notes(&self) -> usize {
        self.flow
            .memory
            .values()
            .flat_map(History::said)
            .filter(|said| said.starts_with("[A message was removed"))
            .count()
    }
}

impl Audit {
    pub fn fail(&mut self, violation: String) {
        self.story.push(format!("!! {violation}"));
        self.violation.get_or_insert(violation);
    }

    pub fn demand(&mut self, holds: bool, violation: &str) {
        if !holds {
            self.fail(violation.into());
        }
    }

    pub fn acknowledge(&mut self, turn: Acknowledged) {
        self.turns.push(turn);
    }

    pub fn acknowledged(&self) -> usize {
        self.turns.len()
    }

    pub fn is_finished(&self, order: &str) -> bool {
        self.finished.contains(order)
    }

    pub fn effect_ran(&mut self, order: &str, key: &str, was_finished: bool) {
        self.demand(
            !was_finished,
            &format!("effect {order} ran after it was recorded as finished"),
        );
        let first_key = self.keys.entry(order.into()).or_insert_with(|| key.into());
        let is_same = first_key == key;
        self.demand(is_same, &format!("effect {order} ran under two keys"));
    }

    pub fn check_history(&mut self, messages: &[Message]) {
        if let Err(problem) = picoflow_testkit::check_transcript(messages) {
            self.fail(format!(
                "a strict provider would refuse a history: {problem}"
            ));
        }
    }

    pub fn check_redacted(&mut self, text: &str) {
        self.demand(
            !text.contains(SECRET),
            "redacted text got past the middleware",
        );
    }

    pub fn saved(&mut self, id: SessionId, whole: &str) {
        if *self.session.get_or_insert(id) != id {
            // A delete frees the origin, so a first save that was slow may still insert its own session.
            return self.demand(self.is_deleted, "one first request stored two sessions");
        }
        let document: Document = serde_json::from_str(whole).unwrap();
        self.check_redacted(whole);
        self.saves.push(whole.into());
        for history in document.flow.memory.values() {
            self.check_history(&history.messages);
        }
        self.check_visits(&document.flow);

        let finished = document
            .effects
            .iter()
            .filter(|(_, record)| record.is_object());
        let finished: BTreeSet<_> = finished.map(|(order, _)| order.clone()).collect();
        self.demand(
            finished.is_superset(&self.finished),
            "a save forgot a finished effect",
        );
        self.finished = finished;

        if document.notes() > self.last_saved.notes() {
            self.redacted.extend(
                self.last_saved
                    .said()
                    .difference(&document.said())
                    .map(ToString::to_string),
            );
        }
        self.last_saved = document;
    }

    fn check_visits(&mut self, progress: &Progress) {
        let suspended = progress
            .suspended
            .iter()
            .map(|waiting| (&waiting.step, &waiting.visit));
        let mut visits = suspended.chain([(&progress.current_step, &progress.visit)]);
        let has_input = visits.all(|(step, visit)| step != "Safe" || visit.get("input").is_some());
        self.demand(has_input, "a step was saved without its input");
        let is_owed_entry = progress.arrival.as_ref().is_some_and(Value::is_string);
        for name in ["Desk", "Till", "Sort", "Aside", "Safe", "Fill"] {
            let stored = progress.steps.iter().find(|step| step.name == name);
            let Visits { enters, exits } = stored.and_then(|step| step.state).unwrap_or_default();
            let is_current = name == progress.current_step && !is_owed_entry;
            let waiting = progress
                .suspended
                .iter()
                .filter(|waiting| waiting.step == name);
            let open = u32::from(is_current) + waiting.count() as u32;
            if enters != exits + open || open > 1 {
                self.fail(format!(
                    "{name} has {enters} enters and {exits} exits, at {}",
                    progress.current_step
                ));
            }
        }
    }

    pub fn check_acknowledged_turns(&mut self) {
        let violations: Vec<_> = self
            .turns
            .iter()
            .filter_map(|turn| self.check_turn(turn).err())
            .collect();
        violations
            .into_iter()
            .for_each(|violation| self.fail(violation));
    }

    fn check_turn(&self, turn: &Acknowledged) -> Result<(), String> {
        let document = &self.last_saved;
        let earlier = || {
            self.turns
                .iter()
                .filter(|earlier| earlier.answered < turn.sent)
        };
        if let Some(request) = &turn.request {
            let place = |id: &String| {
                document
                    .requests
                    .iter()
                    .position(|receipt| receipt.id == *id)
            };
            let stored = place(request).and_then(|place| document.requests[place].reply.as_ref());
            if stored.is_none_or(|reply| reply.text != turn.reply) {
                return Err(format!("the reply to {request} is not stored"));
            }
            if earlier()
                .flat_map(|earlier| &earlier.request)
                .any(|id| place(id) > place(request))
            {
                return Err(format!("the reply to {request} is out of order"));
            }
        }
        let Some(text) = turn.text.as_deref() else {
            return Ok(());
        };
        // The flow's recovery hook answers a blocked message, and a note stands in for that.
        let may_be_gone = self.redacted.contains(text) || turn.reply == "Not that";
        if !may_be_gone && !document.said().contains(text) {
            return Err(format!("the acknowledged message '{text}' is not stored"));
        }
        for history in document.flow.memory.values() {
            let mut later = history.said().skip_while(|said| *said != text).skip(1);
            if later.any(|said| {
                said == text || earlier().any(|earlier| earlier.text.as_deref() == Some(said))
            }) {
                return Err(format!(
                    "the acknowledged message '{text}' is stored twice, or out of order: {:?}",
                    history.said().collect::<Vec<_>>()
                ));
            }
        }
        Ok(())
    }
}
