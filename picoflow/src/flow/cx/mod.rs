//! The turn's context: what hooks and tools see, and what the runners work on.

mod effect;
mod internal;
mod interrupts;
mod invalid_calls;
mod runtime;
mod states;

use std::any::TypeId;
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

pub use effect::Effect;
pub(crate) use internal::Site;
pub(crate) use interrupts::Interrupts;
pub(crate) use invalid_calls::InvalidCalls;
pub(crate) use runtime::{Providers, Runtime};
pub(crate) use states::{Running, States, unique};

use super::plan::Plan;
use super::route::StepRef;
use super::tables::{StepState, downcast, downcast_mut};
use crate::data::{Diagnostic, Message, Model, SessionId};
use crate::error::{Error, ErrorCode};
use crate::event::{Event, EventQueue};
use crate::json;
use crate::session::document::{Envelope, Visit};
use crate::session::ledger::Ledger;

/// A hook's or tool's way to the session: other steps' state, memory, context and services.
pub struct Cx {
    pub(crate) turn: Arc<TurnScope>,
    pub(crate) envelope: Envelope,
    pub(crate) states: States,
    pub(crate) frame: Frame,
    /// The index of the envelope's current step.
    pub(crate) cursor: usize,
    pub(crate) fork: Option<Fork>,
    pub(crate) interrupts: Interrupts,
    pub(crate) completed: bool,
    /// Not yet in the ledger, so that branches' warnings can be merged in request order.
    pub(crate) warnings: Vec<Diagnostic>,
    pub(crate) spent: Spent,
}

/// What all branches of a turn share.
pub(crate) struct TurnScope {
    pub runtime: Arc<Runtime>,
    pub plan: Arc<Plan>,
    pub session: SessionId,
    pub owner: Option<String>,
    pub user_message: Option<Message>,
    pub ledger: Ledger,
    pub events: Option<Arc<EventQueue>>,
    pub effect_gates: parking_lot::Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
}

/// The step that is executing: the current step, or a child.
#[derive(Default)]
pub(crate) struct Frame {
    pub step: usize,
    pub level: usize,
    /// A child's. The current step's is in the envelope.
    pub visit: Visit,
    /// The message that this step was last handed in this turn.
    pub incoming: Option<Message>,
    /// The model had not answered the history when this turn's message came, as after a failed turn.
    pub follows_unanswered: bool,
    pub alternate: Option<Model>,
    pub invalid_calls: InvalidCalls,
}

pub(crate) struct Fork {
    pub key: String,
    /// The session at the outermost fork. A branch saves this, since its own changes are private.
    pub envelope: Arc<Envelope>,
}

/// What the turn has used of its limits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub model_calls: usize,
    pub transitions: usize,
    pub branches: usize,
    /// A summariser that is down is not asked again at each pass.
    pub summary_failed: bool,
}

impl Cx {
    /// The state of step `S`. A step that was never touched has its default.
    ///
    /// A child sees its caller as it was at the call. In a hook that has `&mut self`, asking for
    /// the step's own state is an error.
    pub fn state<S: StepState>(&self) -> Result<&S, Error> {
        let plan = &self.turn.plan;
        Ok(downcast(self.states.read(plan, plan.find(&StepRef::of::<S>())?)?))
    }

    /// The state of step `S`, to change. A step that is running a hook, a tool or a child is an error.
    pub fn state_mut<S: StepState>(&mut self) -> Result<&mut S, Error> {
        let plan = &self.turn.plan;
        Ok(downcast_mut(self.states.write(plan, plan.find(&StepRef::of::<S>())?)?))
    }

    /// The context that the session's first turn gave, as any type that fits it. With none given,
    /// it is an empty object.
    pub fn context<T: DeserializeOwned>(&self) -> Result<T, Error> {
        json::decode(self.envelope.context_json(), "The context")
    }

    /// The [service](crate::EngineBuilder::service) of type `T`.
    pub fn service<T: Send + Sync + 'static>(&self) -> Result<Arc<T>, Error> {
        let service = self.turn.runtime.services.get(&TypeId::of::<T>());
        service.and_then(|service| Arc::clone(service).downcast().ok()).ok_or_else(|| {
            let message =
                format!("The engine has no service `{}`. Add it with .service(..)", std::any::type_name::<T>());
            Error::new(ErrorCode::ServiceMissing, message)
        })
    }

    /// The session's id.
    pub fn session_id(&self) -> SessionId {
        self.turn.session
    }

    /// The [owner](crate::Turn::owner) that the session is bound to.
    pub fn owner(&self) -> Option<&str> {
        self.turn.owner.as_deref()
    }

    /// The id of the step that is executing, which in a child is not the current step.
    pub fn step_id(&self) -> &'static str {
        self.step().def.id()
    }

    /// The key of the innermost parallel branch that this runs in.
    pub fn branch_key(&self) -> Option<&str> {
        self.fork.as_ref().map(|fork| &*fork.key)
    }

    /// The message that this turn came with.
    pub fn user_message(&self) -> Option<&Message> {
        self.turn.user_message.as_ref()
    }

    /// The executing step's memory.
    pub fn messages(&self) -> &[Message] {
        self.envelope.messages(&self.step().namespace)
    }

    /// The memory of any namespace.
    pub fn messages_in(&self, namespace: &str) -> &[Message] {
        self.envelope.messages(namespace)
    }

    /// Appends to the executing step's memory. An empty message is left out.
    pub fn remember(&mut self, message: impl Into<Message>) {
        self.history().push(message.into());
    }

    /// Empties the executing step's memory, also for steps that share its namespace.
    pub fn erase_memory(&mut self) {
        self.envelope.memory.remove(&self.turn.plan.steps[self.frame.step].namespace);
    }

    /// Sets the model of step `S` for the rest of the session. `None` restores its configured one.
    pub fn set_model<S: StepState>(&mut self, model: Option<Model>) -> Result<(), Error> {
        let step = &self.turn.plan.steps[self.turn.plan.find(&StepRef::of::<S>())?];
        let Some(model) = model else {
            self.envelope.models.remove(step.def.id());
            return Ok(());
        };
        self.check_model(step, &model)?;
        self.envelope.models.insert(step.def.id().into(), model);
        Ok(())
    }

    /// Completes the session, and lets this turn run to its end. It is undone if the hook or tool
    /// that calls it fails. In a child it is an error.
    pub fn complete(&mut self) -> Result<(), Error> {
        if self.is_child() {
            let message =
                "Cannot finish the session from a child execution frame. Return a result to the owning step instead.";
            return Err(Error::new(ErrorCode::InvalidRoute, message));
        }
        self.completed = true;
        Ok(())
    }

    /// Whether this turn has completed the session.
    pub fn is_completed(&self) -> bool {
        self.completed
    }

    /// Records a warning in the session.
    pub fn warn(&mut self, message: impl Into<String>) {
        let (step, message) = (self.step_id(), message.into());
        self.emit_detail(|| Event::Warning { step, message: message.clone() });
        self.warnings.push(Diagnostic::new(step, None, message));
    }
}

impl fmt::Debug for Cx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cx").field("session", &self.turn.session).field("step", &self.step_id()).finish_non_exhaustive()
    }
}
