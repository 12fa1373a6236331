//! Tells a turn's reader, and its trace, what happens.

use std::time::Duration;

use super::Cx;
use crate::document::{Document, History};
use crate::error::Error;
use crate::event::{Event, EventQueue};
use crate::journaling::{Attempt, Fact, Source};
use crate::provider::{ModelRequest, ModelResponse, ProviderError};

impl Cx {
    pub(crate) fn emit(&self, event: impl FnOnce() -> Event) {
        if self.turn.events.is_none() && !self.traces() {
            return;
        }
        let event = event();
        if self.traces()
            && let Some((step, fact)) = Fact::of_event(&event)
        {
            self.trace_in(step, fact);
        }
        if let Some(events) = &self.turn.events {
            events.push(event);
        }
    }

    pub(crate) fn emit_detail(&self, event: impl FnOnce() -> Event) {
        if let Some(events) = &self.turn.events
            && events.is_detailed()
        {
            events.push(event());
        }
    }

    /// Where the executing step's text goes. A child's goes nowhere.
    pub(crate) fn text_reader(&self) -> Option<&EventQueue> {
        self.turn.events.as_deref().filter(|_| !self.is_child())
    }

    pub(crate) fn traces(&self) -> bool {
        self.session.ledger().traces
    }

    pub(crate) fn trace(&self, fact: impl FnOnce() -> Fact) {
        if self.traces() {
            self.trace_in(self.step_id(), fact());
        }
    }

    /// Call it only if the turn [traces](Self::traces).
    pub(crate) fn trace_call(
        &self,
        request: &ModelRequest,
        is_decision: bool,
        elapsed: Duration,
        outcome: Result<ModelResponse, ProviderError>,
    ) -> Result<(), Error> {
        let takes_notes = self.step().takes_notes;
        let without_notes = takes_notes.then(|| request.clone().without_notes());
        let request = without_notes.as_ref().unwrap_or(request);
        let outcome = outcome.map(|it| if takes_notes { it.without_notes() } else { it });
        let namespace = &self.step().namespace;
        let attempt = Attempt {
            request,
            is_decision,
            elapsed,
            outcome,
            namespace,
            history: self.session.flow.history(namespace).map(History::messages),
        };
        let source = self.source(self.step_id());
        let traced = self
            .session
            .ledger()
            .journal(|recorder| recorder.trace_call(attempt, source));
        traced.transpose().map(drop).map_err(Document::unwritable)
    }

    fn trace_in(&self, step: &'static str, fact: Fact) {
        self.session
            .ledger()
            .journal(|recorder| recorder.trace(fact, self.source(step)));
    }

    fn source(&self, step: &'static str) -> Source {
        Source {
            step: step.into(),
            branch: self.branch.clone(),
        }
    }
}
