//! The sessions of the one customer whom a test plays.

use std::collections::BTreeMap;
use std::time::SystemTime;

use picoflow::__private::as_stored;
use picoflow::__private::working::{follow_ups, next_due};
use picoflow::traits::StepState;
use picoflow::{Engine, Error, Session, SessionId, Status, Turn};
use serde_json::Value;

#[derive(Debug, Default)]
pub(crate) struct Sessions {
    pub key: Option<String>,
    /// Oldest first.
    pub all: Vec<SessionId>,
    pub current: Option<SessionId>,
    /// The key's session runs on, and the next turn is to start another beside it.
    is_on_other_channel: bool,
}

impl Sessions {
    pub fn go_on_in(&mut self, session: SessionId) {
        if !self.all.contains(&session) {
            self.all.push(session);
        }
        self.current = Some(session);
        self.is_on_other_channel = false;
    }

    /// `current` is the one that is left.
    pub fn leave(&mut self, current: Option<&Session>) {
        self.is_on_other_channel |= current.is_some_and(|it| it.status() == Status::Running);
        self.current = None;
    }

    /// Addresses a turn that has no running session to go to.
    pub fn address(&self, turn: Turn) -> Turn {
        let key = self.key.iter().filter(|_| !self.is_on_other_channel);
        key.fold(turn.session(self.current), Turn::key)
    }

    /// When a worker next has something to do, in any of them or for a follow-up.
    pub async fn next_due(&self, engine: &Engine) -> Result<Option<SystemTime>, Error> {
        let mut times = Vec::from_iter(follow_ups(engine).await?.first().map(|(_, due)| *due));
        for id in &self.all {
            times.extend(engine.session(*id).await?.as_ref().and_then(next_due));
        }
        Ok(times.into_iter().min())
    }

    /// All but the current one.
    pub fn others(&self) -> Vec<SessionId> {
        let all = self.all.iter().copied();
        all.filter(|id| Some(*id) != self.current).collect()
    }
}

/// The states of a session's customer, by id.
pub(crate) type CustomerStates = BTreeMap<String, Value>;

pub(crate) fn state_among<S: StepState>(states: &CustomerStates) -> Result<S, String> {
    let id = S::INFO.id.text;
    if !S::INFO.is_customers {
        return Err(format!("'{id}' is not a #[state(customer)]"));
    }
    let decode = |state| {
        as_stored(|| S::deserialize(state)).map_err(|cause: serde_json::Error| cause.to_string())
    };
    states.get(id).map_or_else(|| Ok(S::default()), decode)
}
