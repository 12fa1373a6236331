//! The turn's context: what hooks and tools see, and what the runners work on.

mod answers;
mod customer;
mod effect;
mod follow_ups;
mod frame;
mod internal;
mod interrupts;
mod invalid_calls;
mod outcomes;
mod reply_extras;
mod report;
mod states;
mod tally;
mod timers;
mod visit;

use std::fmt;
use std::sync::Arc;

use serde::de::DeserializeOwned;

pub use effect::Effect;
pub use follow_ups::FollowUp;
pub(crate) use frame::{FormCall, Frame, Site, Spent, TurnScope};
pub(crate) use interrupts::Interrupts;
pub(crate) use invalid_calls::InvalidCalls;
pub(crate) use states::{Encoded, Running, States};
pub use tally::Tally;

use super::directions::StepRef;
use super::tables::{StepState, downcast, downcast_mut};
use crate::data::{Diagnostic, Message, Model, SessionId, Usage, WorkId};
use crate::document::Barrier;
use crate::error::{Error, ErrorCode};
use crate::event::Event;
use crate::journaling::Fact;
use crate::json;
use crate::session::OpenSession;

/// A hook's or tool's way to the session: other steps' state, memory, context and services.
///
/// ```
/// # use picoflow::prelude::*;
/// # #[step] struct AskName { name: String }
/// # #[step] impl Step for AskName { fn prompt(&self, _cx: &Cx) -> &str { "Ask for a name." } }
/// # #[step] struct Confirm;
/// #[step]
/// impl Step for Confirm {
///     fn prompt(&self, cx: &Cx) -> Result<String> {
///         Ok(format!("Ask {} to confirm the booking.", cx.state::<AskName>()?.name))
///     }
/// }
/// ```
pub struct Cx {
    pub(crate) turn: Arc<TurnScope>,
    pub(crate) session: OpenSession,
    pub(crate) states: States,
    pub(crate) frame: Frame,
    pub(crate) interrupts: Interrupts,
    pub(crate) spent: Spent,
    /// The key of the innermost parallel branch.
    pub(crate) branch: Option<String>,
    code: Option<effect::Code>,
    /// The last timer that the running hook or tool, or else the one whose route is being followed, has set.
    new_timer: Option<WorkId>,
}

impl Cx {
    /// The state of step `S`, or the [`#[state]`](macro@crate::state) `S`. One that was never touched has
    /// its default.
    ///
    /// A child sees its caller as it was at the call. In a hook that has `&mut self`, asking for
    /// the step's own state is an error.
    pub fn state<S: StepState>(&self) -> Result<&S, Error> {
        let step = self.find_state(&StepRef::of::<S>())?;
        Ok(downcast(self.states.read(&self.turn.plan, step)?))
    }

    /// The state of step `S`, to change. A step that is running a hook, a tool or a child is an error.
    pub fn state_mut<S: StepState>(&mut self) -> Result<&mut S, Error> {
        let step = self.find_state(&StepRef::of::<S>())?;
        Ok(downcast_mut(self.states.write(&self.turn.plan, step)?))
    }

    /// The context that the session's first turn gave, as any type that fits it. With none given,
    /// it is an empty object.
    pub fn context<T: DeserializeOwned>(&self) -> Result<T, Error> {
        json::decode(self.session.flow.context.json(), "The context")
    }

    /// The [service](crate::EngineBuilder::service) of type `T`.
    pub fn service<T: ?Sized + Send + Sync + 'static>(&self) -> Result<Arc<T>, Error> {
        self.turn.runtime.services.get().cloned().ok_or_else(|| {
            let message = format!(
                "The engine has no service `{}`. Add it with .service(..)",
                std::any::type_name::<T>()
            );
            Error::new(ErrorCode::ServiceMissing, message)
        })
    }

    /// The session's id.
    pub fn session_id(&self) -> SessionId {
        self.session.ledger().id
    }

    /// The [owner](crate::Turn::owner) that the session is bound to.
    pub fn owner(&self) -> Option<&str> {
        self.session.ledger().owner.as_deref()
    }

    /// The id of the session's flow.
    pub fn flow_id(&self) -> &'static str {
        self.turn.plan.id()
    }

    /// The id of the step that is executing, which in a child is not the current step.
    pub fn step_id(&self) -> &'static str {
        self.step().def.id()
    }

    /// The key of the innermost parallel branch that this runs in.
    pub fn branch_key(&self) -> Option<&str> {
        self.branch.as_deref()
    }

    /// The message that this turn came with, as the engine's and the flow's
    /// [middleware](crate::Middleware::on_input) left it.
    pub fn user_message(&self) -> Option<&Message> {
        self.turn.user_message.get()
    }

    /// Whether a call of the current step, or of a suspended one, waits for staff or for the turn that acts
    /// on their decision. Leaving its step cancels it, unless that ends the session.
    pub fn awaits_staff(&self) -> bool {
        self.session.flow.reviews().next().is_some()
    }

    /// In a tool that waited for [staff](crate::Engine::staff), the name of whoever approved the call.
    pub fn approver(&self) -> Option<&str> {
        self.frame.approver.as_deref()
    }

    /// The tokens that the session has used so far, those of decisions included.
    pub fn usage(&self) -> Usage {
        self.session.ledger().usage()
    }

    /// The executing step's memory.
    pub fn messages(&self) -> &[Message] {
        self.session.flow.messages(&self.step().namespace)
    }

    /// The memory of any namespace.
    pub fn messages_in(&self, namespace: &str) -> &[Message] {
        self.session.flow.messages(namespace)
    }

    /// Appends to the executing step's memory. An empty message is left out.
    pub fn remember(&mut self, message: impl Into<Message>) {
        self.history().push(message.into());
    }

    /// Empties the executing step's memory, also for steps that share its namespace.
    pub fn erase_memory(&mut self) {
        self.session
            .flow
            .erase_memory(&self.turn.plan.steps[self.frame.step].namespace);
    }

    /// Sets the model of step `S` for the rest of the session. `None` restores its configured one.
    pub fn set_model<S: StepState>(&mut self, model: Option<Model>) -> Result<(), Error> {
        let step = &self.turn.plan.steps[self.turn.plan.find(&StepRef::of::<S>())?];
        let Some(model) = model else {
            self.session.flow.models.remove(step.def.id());
            return Ok(());
        };
        step.check_model(&model, &self.turn.runtime.providers)?;
        self.session.flow.models.insert(step.def.id().into(), model);
        Ok(())
    }

    /// Completes the session, and lets this turn run to its end. It is undone if the hook or tool
    /// that calls it fails. In a child it is an error.
    pub fn complete(&mut self) -> Result<(), Error> {
        self.check_may_complete()?;
        self.session.set_completed(true);
        Ok(())
    }

    /// Whether this turn has completed the session.
    pub fn is_completed(&self) -> bool {
        self.session.is_completed()
    }

    /// Records a warning in the session.
    pub fn warn(&mut self, message: impl Into<String>) {
        let step = self.step_id();
        let message = message.into();
        self.emit_detail(|| Event::Warning {
            step,
            message: message.clone(),
        });
        self.trace(|| Fact::Warning {
            message: message.clone(),
        });
        self.session.warn(Diagnostic::new(step, None, message));
    }

    /// Forbids a [rewind](crate::journal::Journal::rewind) to before this turn, as a count of wrong
    /// codes needs. It holds even if the turn then fails.
    pub fn prevent_rewind(&self) {
        self.session.prevent_rewind(Barrier::Step);
    }
}

impl fmt::Debug for Cx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Cx")
            .field("session", &self.session_id())
            .field("step", &self.step_id())
            .finish_non_exhaustive()
    }
}
