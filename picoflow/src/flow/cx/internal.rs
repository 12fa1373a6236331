//! What the runners need of a [`Cx`], and users do not.

use std::fmt;
use std::sync::Arc;

use super::{Cx, Fork, Frame, Interrupts, Spent, States, TurnScope};
use crate::data::{Model, SequenceEntry, Status, keep_newest};
use crate::error::Error;
use crate::event::{Event, EventQueue};
use crate::flow::plan::StepPlan;
use crate::flow::tables::{DynState, Kind};
use crate::hook::Hook;
use crate::limits::Limits;
use crate::provider::{Context, Origin};
use crate::session::document::{Envelope, Visit};
use crate::session::history::History;

/// A place in users' code, for error messages.
#[derive(Clone, Copy)]
pub(crate) enum Site<'a> {
    Hook(&'static str, Hook),
    Tool(&'a str),
    Step(&'static str),
}

impl fmt::Display for Site<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hook(owner, hook) => write!(f, "`{hook}` of '{owner}'"),
            Self::Tool(name) => write!(f, "Tool '{name}'"),
            Self::Step(id) => write!(f, "Step '{id}'"),
        }
    }
}

impl Frame {
    pub fn new(step: usize, level: usize) -> Self {
        Self { step, level, ..Self::default() }
    }
}

impl Cx {
    pub(crate) fn new(
        turn: TurnScope,
        envelope: Envelope,
        states: States,
        cursor: usize,
        interrupts: Interrupts,
    ) -> Self {
        let (turn, frame) = (Arc::new(turn), Frame::new(cursor, 1));
        Self {
            turn,
            envelope,
            states,
            frame,
            cursor,
            fork: None,
            interrupts,
            completed: false,
            warnings: Vec::new(),
            spent: Spent::default(),
        }
    }

    /// A private copy for a parallel branch. `saved` is what the branch's effects save.
    pub(crate) fn fork(&self, key: String, saved: &Arc<Envelope>) -> Self {
        Self {
            turn: Arc::clone(&self.turn),
            envelope: Envelope { sequence: Vec::new(), ..Envelope::clone(&self.envelope) },
            states: self.states.clone(),
            frame: Frame::new(self.frame.step, self.frame.level),
            cursor: self.cursor,
            fork: Some(Fork { key, envelope: Arc::clone(saved) }),
            interrupts: self.interrupts.fork(),
            completed: self.completed,
            warnings: Vec::new(),
            spent: self.spent,
        }
    }

    pub(crate) fn step(&self) -> &StepPlan {
        &self.turn.plan.steps[self.frame.step]
    }

    /// The executing step's state, for hooks that take `&self`.
    pub(crate) fn own_state(&self) -> &dyn DynState {
        &**self.states.settled(&self.turn.plan, self.frame.step)
    }

    pub(crate) fn history(&mut self) -> &mut History {
        self.envelope.history_mut(&self.turn.plan.steps[self.frame.step].namespace)
    }

    /// Checks that a provider would answer `step` under this model.
    pub(super) fn check_model(&self, step: &StepPlan, model: &Model) -> Result<(), Error> {
        let providers = &self.turn.runtime.providers;
        match step.def.kind {
            Kind::Chat(_) => providers.check_chat(model, step.def.id()),
            Kind::Decision(_) => providers.check_decider(model, step.def.id()),
            Kind::Logic(_) => Err(Error::config(format!("Logic step '{}' uses no model", step.def.id()))),
        }
    }

    /// The model that [`Cx::set_model`] gave the executing step. If a deploy has since taken its
    /// provider away, it is passed over, since it would fail every turn.
    pub(crate) fn chosen_model(&mut self) -> Option<Model> {
        let model = self.envelope.models.get(self.step_id())?.clone();
        if self.check_model(self.step(), &model).is_err() {
            self.warn(format!("The session chose model {model}, whose provider is gone, so the flow's is used"));
            return None;
        }
        Some(model)
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin {
            session: Some(self.turn.session),
            owner: self.turn.owner.clone(),
            flow: self.turn.plan.id().into(),
            step: self.step_id().into(),
            context: Context(self.envelope.context.clone()),
        }
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.turn.runtime.limits
    }

    pub(crate) fn is_child(&self) -> bool {
        self.frame.level > 1
    }

    pub(crate) fn visit(&self) -> &Visit {
        if self.is_child() { &self.frame.visit } else { &self.envelope.visit }
    }

    pub(crate) fn visit_mut(&mut self) -> &mut Visit {
        if self.is_child() { &mut self.frame.visit } else { &mut self.envelope.visit }
    }

    pub(crate) fn move_cursor(&mut self, step: usize) {
        (self.cursor, self.frame, self.envelope.visit) = (step, Frame::new(step, 1), Visit::default());
        self.step_id().clone_into(&mut self.envelope.current_step);
    }

    pub(crate) fn record_activation(&mut self) {
        let entry = SequenceEntry::new(self.frame.level, self.step_id());
        self.envelope.sequence.push(entry);
    }

    pub(crate) fn commit_states(&mut self) -> Result<(), Error> {
        self.states.commit(&self.turn.plan, &mut self.envelope)
    }

    pub(crate) fn emit(&self, event: impl FnOnce() -> Event) {
        if let Some(events) = &self.turn.events {
            events.push(event());
        }
    }

    pub(crate) fn emit_detail(&self, event: impl FnOnce() -> Event) {
        if let Some(events) = self.turn.events.as_ref().filter(|events| events.is_detailed()) {
            events.push(event());
        }
    }

    /// Where the executing step's text goes. A child's goes nowhere.
    pub(crate) fn text_reader(&self) -> Option<&EventQueue> {
        self.turn.events.as_deref().filter(|_| !self.is_child())
    }

    pub(crate) async fn checkpoint(&mut self) -> Result<(), Error> {
        let limits = &self.turn.runtime.limits;
        keep_newest(&mut self.envelope.sequence, limits.kept_sequence);
        {
            let mut document = self.turn.ledger.document();
            document.warnings.append(&mut self.warnings);
            keep_newest(&mut document.warnings, limits.kept_diagnostics);
            if self.completed {
                document.status = Status::Completed;
            }
        }
        self.save().await
    }

    pub(super) async fn save(&self) -> Result<(), Error> {
        let TurnScope { runtime, plan, ledger, .. } = &*self.turn;
        let envelope = self.fork.as_ref().map_or(&self.envelope, |fork| &fork.envelope);
        ledger.save(&runtime.store, &runtime.limits, envelope, plan.id(), plan.steps[self.cursor].def.id()).await
    }
}
