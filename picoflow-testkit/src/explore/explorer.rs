use std::fmt;
use std::sync::Arc;

use fastrand::Rng;
use picoflow::{EngineBuilder, RegisteredFlow, Result};
use serde_json::Value;

use super::chance::{Chance, Hints};
use super::run::Run;
use super::shrink::shrink;
use super::{Exploration, Finding, Script};
use crate::SetupError;
use crate::play::{Condition, Move, Played, Reach};

type Event = dyn Fn(&Played) -> Option<Move> + Send + Sync;

/// A search of one flow. The [module](super) has an example.
///
/// Whatever its invariants, these are faults: a panic, a state that does not reload, a session in which
/// each further turn fails, and an error that only a mistake in the flow can cause, such as
/// `INVALID_ROUTE`. Run it under tokio's paused clock, so that no retry really waits.
///
/// It decodes each state after each move, and finds a stuck session by three harmless turns at the end of each run.
#[must_use]
pub struct Explorer {
    pub(super) flow: &'static str,
    pub(super) set_up: Box<dyn Fn() -> EngineBuilder + Send + Sync>,
    pub(super) context: Option<Value>,
    pub(super) owner: Option<String>,
    pub(super) tenant: Option<String>,
    pub(super) key: Option<String>,
    pub(super) sessions: usize,
    pub(super) invariants: Vec<Condition>,
    pub(super) events: Vec<(String, Box<Event>)>,
    pub(super) moves: usize,
    hints: Hints,
    seed: u64,
    runs: u64,
}

impl Explorer {
    /// `set_up` gives each run fresh services, which must be stand-ins: every tool is called for real.
    /// The explorer adds flow `F`, a store in memory and a clock, and takes the place of every provider.
    pub fn new<F: RegisteredFlow>(
        set_up: impl Fn() -> EngineBuilder + Send + Sync + 'static,
    ) -> Self {
        Self {
            flow: F::INFO.id,
            set_up: Box::new(move || set_up().flow::<F>()),
            context: None,
            owner: None,
            tenant: None,
            key: None,
            sessions: 1,
            invariants: Vec::new(),
            events: Vec::new(),
            moves: 20,
            hints: Hints::default(),
            seed: 0,
            runs: 100,
        }
    }

    /// What must be true after every move, once a session has begun. An error or a panic counts as false.
    pub fn invariant(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&Played) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        self.invariants.push(Condition::new(name, holds));
        self
    }

    /// A move that may come at any time at which `next` gives one, such as a
    /// [signal](Move::signal) or a message with a file.
    pub fn event(
        mut self,
        name: impl Into<String>,
        next: impl Fn(&Played) -> Option<Move> + Send + Sync + 'static,
    ) -> Self {
        self.events.push((name.into(), Box::new(next)));
        self
    }

    /// Arguments that get past a tool's own checks, such as the right code. They are tried as they
    /// are, and with some fields changed.
    pub fn arguments(mut self, tool: impl Into<String>, arguments: Value) -> Self {
        self.hints.arguments.push((tool.into(), arguments));
        self
    }

    /// Texts and numbers to try in any field, besides those that prompts and results name.
    pub fn words(mut self, words: impl IntoIterator<Item: ToString>) -> Self {
        self.hints
            .words
            .extend(words.into_iter().map(|word| word.to_string()));
        self
    }

    /// What the user may write, for code that reads their messages.
    pub fn messages(mut self, messages: impl IntoIterator<Item: Into<String>>) -> Self {
        self.hints
            .messages
            .extend(messages.into_iter().map(Into::into));
        self
    }

    /// Sets each session's context.
    #[track_caller]
    pub fn context(mut self, context: &impl serde::Serialize) -> Self {
        self.context = Some(serde_json::to_value(context).expect("the context is JSON"));
        self
    }

    /// Sets each session's owner.
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.owner = Some(owner.into());
        self
    }

    /// Sets each session's tenant.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// Sends the turns under this key, so that a follow-up can come to a live session.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(key.into());
        self
    }

    /// How many sessions the customer may start in one run, one after another or side by side. The default is 1.
    /// Follow-ups come in any case.
    pub fn sessions(mut self, sessions: usize) -> Self {
        self.sessions = sessions;
        self
    }

    /// The seed of the first run. Each later run has the next. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.seed = seed;
        self
    }

    /// How many conversations to play. The default is 100.
    pub fn runs(mut self, runs: u64) -> Self {
        self.runs = runs;
        self
    }

    /// The most moves in one. The default is 20.
    pub fn moves(mut self, moves: usize) -> Self {
        self.moves = moves;
        self
    }

    /// Searches until it has found a fault, or has made its runs.
    pub async fn run(&self) -> Result<Exploration, SetupError> {
        self.search().await.map_err(SetupError::new)
    }

    async fn search(&self) -> Result<Exploration> {
        let engine = Run::new(self)?.played().engine.clone();
        let diagram = engine.diagram(self.flow)?;
        let mut exploration = Exploration {
            runs: 0,
            moves: 0,
            failures: Default::default(),
            unreached: Reach::all_of(&engine, self.flow)?,
            finding: None,
        };
        let is_unknown = |(tool, _): &&(String, _)| !exploration.unreached.tools.contains(tool);
        if let Some((tool, _)) = self.hints.arguments.iter().find(is_unknown) {
            return Err(
                format!("There are arguments for '{tool}', and the flow has no such tool").into(),
            );
        }

        let hints = Arc::new(self.hints.clone());
        while exploration.runs < self.runs && exploration.finding.is_none() {
            let seed = self.seed.wrapping_add(exploration.runs);
            let mut run = Run::new(self)?;
            let outcome = run
                .wander(Chance::new(Rng::with_seed(seed), Arc::clone(&hints)))
                .await;
            exploration.runs += 1;
            exploration.moves += run.script.beats.len();
            exploration
                .unreached
                .remove(&Reach::of(run.played(), &diagram));
            for code in &run.failures {
                *exploration.failures.entry(code.as_str()).or_default() += 1;
            }
            if let Err(fault) = outcome {
                let shrunk = shrink(self, &run.script, &fault).await;
                let is_repeatable = shrunk.is_some();
                let (script, fault) = shrunk.unwrap_or((run.script, fault));
                exploration.finding = Some(Finding {
                    seed,
                    fault: fault.0,
                    script,
                    is_repeatable,
                });
            }
        }
        Ok(exploration)
    }

    /// As [`run`](Self::run), and panics with any finding.
    pub async fn assert_no_fault(&self) -> Exploration {
        let exploration = self.run().await.unwrap_or_else(|error| panic!("{error}"));
        assert!(exploration.finding.is_none(), "{exploration}");
        exploration
    }

    /// Plays one script, and panics if it shows a fault.
    pub async fn replay(&self, script: &Script) {
        let mut run = Run::new(self).expect("the engine builds");
        if let Err(fault) = run.follow(script).await {
            let entries: Vec<_> = run
                .played()
                .entries()
                .iter()
                .map(ToString::to_string)
                .collect();
            panic!("{}\n\n{}", fault.0, entries.join("\n"));
        }
    }

    pub(super) fn event_named(&self, name: &str) -> &Event {
        let found = self.events.iter().find(|(own, _)| own == name);
        &*found
            .unwrap_or_else(|| panic!("the explorer has no event '{name}'"))
            .1
    }
}

impl fmt::Debug for Explorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Explorer")
            .field("flow", &self.flow)
            .field("invariants", &self.invariants)
            .finish_non_exhaustive()
    }
}
