use std::any::type_name;
use std::time::SystemTime;

use picoflow::__private::playing;
use picoflow::journal::{Entry, Fact};
use picoflow::traits::StepState;
use picoflow::{Engine, Result, Session, ToolCall};
use serde::{Deserialize, Serialize};

use crate::customer::{CustomerStates, state_among};

/// Which conversation of a suite this is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trial {
    pub(crate) scenario: String,
    pub(crate) index: usize,
}

impl Trial {
    /// The scenario's name.
    pub fn scenario(&self) -> &str {
        &self.scenario
    }

    /// Its place among that scenario's trials, from 0.
    pub fn index(&self) -> usize {
        self.index
    }
}

/// Why a conversation is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Ending {
    /// The flow ended its session.
    Completed,
    /// The user had no more to say.
    UserLeft,
    /// The user had more to say, and no turn left.
    TurnLimit,
    /// A turn failed, or a scripted move could not be made.
    Failed,
}

/// A call whose handler has run.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Called {
    /// The step whose model made it.
    pub step: String,
    /// The call.
    pub call: ToolCall,
    /// What the model was told.
    pub result: String,
}

/// A conversation so far, for a check or an invariant to look at.
#[derive(Debug)]
pub struct Played {
    pub(crate) trial: Trial,
    pub(crate) engine: Engine,
    pub(crate) session: Option<Session>,
    /// The customer's others, oldest first.
    pub(crate) other_sessions: Vec<Session>,
    pub(crate) customer_states: CustomerStates,
    pub(crate) follow_ups: Vec<(String, SystemTime)>,
    pub(crate) entries: Vec<Entry>,
    pub(crate) ending: Option<Ending>,
}

impl Played {
    /// Which conversation it is.
    pub fn trial(&self) -> &Trial {
        &self.trial
    }

    /// Why it is over, or `None` while it goes on.
    pub fn ending(&self) -> Option<Ending> {
        self.ending
    }

    /// The current session, with its states.
    pub fn session(&self) -> Result<&Session> {
        Ok(self.session.as_ref().ok_or("no session has begun")?)
    }

    /// All sessions of the conversation, with the current one last.
    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.other_sessions.iter().chain(&self.session)
    }

    /// The `#[state(customer)]` `S` of the current session's customer.
    pub fn customer_state<S: StepState>(&self) -> Result<S> {
        Ok(state_among(&self.customer_states)?)
    }

    /// The name of each follow-up that is still to come, and its time, earliest first.
    pub fn follow_ups(&self) -> impl Iterator<Item = (&str, SystemTime)> {
        self.follow_ups.iter().map(|(name, due)| (&**name, *due))
    }

    /// A service of this conversation's engine.
    pub fn service<T: Send + Sync + 'static>(&self) -> Result<&T> {
        let missing = || format!("the engine has no service of type {}", type_name::<T>());
        Ok(playing::service(&self.engine).ok_or_else(missing)?)
    }

    /// All that happened in any of its sessions, as a [trace](picoflow::journal::Level::Trace).
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// Whether a reply has the [source](picoflow::Source) with this id.
    pub fn has_cited(&self, id: &str) -> bool {
        let cites = |entry: &Entry| matches!(entry.fact(), Fact::Replied { sources, .. } if sources.iter().any(|it| it.id() == id));
        self.entries.iter().any(cites)
    }

    /// Each reply and remark that the user was shown.
    pub fn replies(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter_map(|entry| match entry.fact() {
            Fact::Replied { text, .. } | Fact::Remarked { text, .. } if !text.is_empty() => {
                Some(&**text)
            }
            _ => None,
        })
    }

    /// The calls whose handlers ran. One that was invalid, denied or still waits is not among them.
    pub fn calls(&self) -> Vec<Called> {
        let mut made = Vec::new();
        let mut ran = Vec::new();
        let mut called = Vec::new();
        // A group's handler runs under its first call's id, and gives the others the same result.
        let mut shared = None;
        for entry in &self.entries {
            let of_group = shared.take();
            match entry.fact() {
                Fact::ToolCalled(call) => made.push((entry.branch(), call)),
                Fact::ToolRan { call_id, .. } => ran.push((entry.branch(), &**call_id)),
                Fact::ToolReturned {
                    call_id, result, ..
                } => {
                    let is_it = |branch, id: &str| branch == entry.branch() && id == call_id;
                    let has_run = ran
                        .extract_if(.., |(branch, id)| is_it(*branch, id))
                        .count()
                        > 0;
                    shared = Some(result).filter(|_| has_run || of_group == Some(result));
                    let call = made
                        .iter()
                        .rfind(|(branch, call)| is_it(*branch, call.id()));
                    called.extend(shared.and(call).map(|(_, call)| Called {
                        step: entry.step().unwrap_or_default().into(),
                        call: (*call).clone(),
                        result: result.clone(),
                    }));
                }
                _ => {}
            }
        }
        called
    }

    /// Whether the handler of this tool has run.
    pub fn has_called(&self, tool: &str) -> bool {
        self.calls().iter().any(|called| called.call.name() == tool)
    }

    /// Whether the step with this id has been current, or has run as a child.
    pub fn has_visited(&self, step: &str) -> bool {
        self.steps().any(|visited| visited == step)
    }

    pub(crate) fn steps(&self) -> impl Iterator<Item = &str> {
        let sequence = self.sessions().flat_map(Session::sequence);
        let traced = self.entries.iter().filter_map(Entry::step);
        traced.chain(sequence.map(|entry| entry.step()))
    }
}
