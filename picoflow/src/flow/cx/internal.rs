//! What the runners need of a [`Cx`], and users do not.

use std::sync::Arc;

use super::{Cx, Encoded, Frame, Interrupts, Spent, States, TurnScope};
use crate::data::{Diagnostic, Model, ToolCall};
use crate::document::{Count, Document, History, Visit};
use crate::error::{Error, ErrorCode};
use crate::flow::plan::{Admitted, StepPlan};
use crate::flow::tables::DynState;
use crate::limits::Limits;
use crate::provider::{Context, ModelRequest, Origin};
use crate::session::{OpenSession, Savepoint};

/// A savepoint of the session, with the decoded states that go with it.
#[must_use]
pub(crate) struct Undo {
    session: Savepoint,
    states: States,
}

impl Cx {
    /// Fails if the session does not fit its flow.
    pub(crate) fn open(
        turn: TurnScope,
        mut session: OpenSession,
        interrupts: Interrupts,
    ) -> Result<Self, Error> {
        let id = session.ledger().id;
        let cursor = turn.plan.find_stored(session.flow.cursor(), id)?;
        let mut cx = Self {
            states: States::load(&turn.plan, &mut session.flow, id)?,
            turn: Arc::new(turn),
            session,
            frame: Frame::new(cursor, 1),
            interrupts,
            spent: Spent::default(),
            branch: None,
            code: None,
            new_timer: None,
        };
        cx.warn_of_unknown_fields();
        Ok(cx)
    }

    fn warn_of_unknown_fields(&mut self) {
        let mut warnings = Vec::new();
        for stored in self.session.flow.stored_steps() {
            let step = &stored.name;
            for field in stored.unknown_fields() {
                warnings.push(format!(
                    "The state of '{step}' has no field for the stored `{field}`, whose value is kept. \
                     If it was renamed, give its successor a #[serde(alias)]. To drop it, set the state in `restore`"
                ));
            }
        }
        for warning in warnings {
            self.warn_once(warning);
        }
    }

    pub(crate) fn warn_once(&mut self, warning: String) {
        if !self.session.ledger().has_warning(&warning) {
            self.session
                .warn(Diagnostic::new(self.step_id(), None, warning));
        }
    }

    /// A private copy for a parallel branch.
    pub(crate) fn fork(&self, key: String) -> Self {
        Self {
            turn: Arc::clone(&self.turn),
            session: self.session.fork(),
            states: self.states.clone(),
            frame: self.frame.for_children(),
            interrupts: self.interrupts.fork(),
            spent: self.spent,
            branch: Some(key),
            code: self.code,
            new_timer: None,
        }
    }

    /// Begins work that happens whole or not at all. End it with [`Self::keep_if_ok`].
    pub(crate) fn savepoint(&mut self) -> Undo {
        Undo {
            session: self.session.savepoint(),
            states: self.states.clone(),
        }
    }

    pub(crate) fn keep_if_ok<T>(
        &mut self,
        undo: Option<Undo>,
        result: Result<T, Error>,
    ) -> Result<T, Error> {
        match undo {
            Some(undo) if result.is_ok() => self.session.release(undo.session),
            Some(undo) => {
                self.session.roll_back(undo.session);
                self.states = undo.states;
            }
            None => {}
        }
        result
    }

    pub(super) fn read_document<T>(&self, read: impl FnOnce(&Document) -> T) -> T {
        self.session.ledger().document(read)
    }

    pub(crate) fn step(&self) -> &StepPlan {
        &self.turn.plan.steps[self.frame.step]
    }

    /// The executing step's state, for hooks that take `&self`.
    pub(crate) fn own_state(&self) -> &dyn DynState {
        &**self.states.settled(&self.turn.plan, self.frame.step)
    }

    pub(crate) fn history(&mut self) -> &mut History {
        self.session
            .flow
            .history_mut(&self.turn.plan.steps[self.frame.step].namespace)
    }

    /// The model that [`Cx::set_model`] gave the executing step. If a deploy has since taken its
    /// provider away, it is passed over, since it would fail every turn.
    pub(crate) fn chosen_model(&mut self) -> Option<Model> {
        let model = self.session.flow.models.get(self.step_id())?.clone();
        let providers = &self.turn.runtime.providers;
        if self.step().check_model(&model, providers).is_err() {
            self.warn(format!(
                "The session chose model {model}, whose provider is gone, so the flow's is used"
            ));
            return None;
        }
        Some(model)
    }

    /// Redirects a model that users' code put in place of `served`.
    pub(crate) fn serve_if_changed(&self, request: &mut ModelRequest, served: &Model) {
        if request.model != *served {
            request.model = self.turn.runtime.providers.serving(request.model.clone());
        }
    }

    pub(crate) fn origin(&self) -> Origin {
        Origin {
            session: Some(self.session_id()),
            tenant: self.tenant().map(Into::into),
            owner: self.owner().map(Into::into),
            flow: self.turn.plan.id().into(),
            step: self.step_id().into(),
            context: Context(self.session.flow.context.get().cloned()),
        }
    }

    /// The call as the executing step's memory and the trace may have it.
    pub(crate) fn storable(&self, call: &ToolCall) -> ToolCall {
        match self.step().takes_notes {
            true => call.clone().without_note(),
            false => call.clone(),
        }
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.turn.runtime.limits
    }

    pub(crate) fn model_calls_left(&self) -> usize {
        self.limits()
            .model_calls
            .saturating_sub(self.spent.model_calls)
    }

    /// Whether the step is current or suspended.
    pub(crate) fn is_open(&self, step: &str) -> bool {
        self.session.flow.visit_of(step).is_some()
    }

    pub(crate) fn is_child(&self) -> bool {
        self.frame.level > 1
    }

    pub(crate) fn check_may_complete(&self) -> Result<(), Error> {
        if !self.is_child() {
            return self.check_no_new_timer();
        }
        let message = "Cannot finish the session from a child execution frame. Return a result to the owning step instead.";
        Err(Error::new(ErrorCode::InvalidRoute, message))
    }

    pub(crate) fn visit(&self) -> &Visit {
        self.frame
            .visit
            .as_deref()
            .unwrap_or(&self.session.flow.visit)
    }

    pub(crate) fn visit_mut(&mut self) -> &mut Visit {
        match &mut self.frame.visit {
            Some(childs) => childs,
            None => &mut self.session.flow.visit,
        }
    }

    /// Makes a step the current one, and gives the frame of the one that was.
    pub(crate) fn move_cursor(&mut self, Admitted { step, input }: Admitted) -> Frame {
        let flow = &mut *self.session.flow;
        flow.move_cursor(self.turn.plan.steps[step].def.id());
        flow.visit.input = input;
        std::mem::replace(&mut self.frame, Frame::new(step, 1))
    }

    /// Executes the step that the session's cursor is at, and gives the frame of the one that was.
    pub(crate) fn take_up_cursor(&mut self) -> Result<Frame, Error> {
        let cursor = self.session.flow.cursor();
        let step = self.turn.plan.find_stored(cursor, self.session_id())?;
        Ok(std::mem::replace(&mut self.frame, Frame::new(step, 1)))
    }

    pub(crate) fn record_activation(&mut self) {
        let step = self.step_id();
        self.session.flow.record_activation(self.frame.level, step);
        if !self.is_child() {
            self.note_milestone(Count::Reached(step));
        }
    }

    pub(crate) fn commit_states(&mut self) -> Result<(), Error> {
        let encoded = self.states.encode(&self.turn.plan)?;
        self.store_states(encoded);
        Ok(())
    }

    pub(crate) fn store_states(&mut self, encoded: Encoded) {
        for (step, state) in encoded {
            let def = &self.turn.plan.steps[step].def;
            match def.is_customers {
                true => self.store_customers_state(step, state),
                false => self.session.flow.set_state(def.id(), state),
            }
        }
    }
}
