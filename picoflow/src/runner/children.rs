//! Runs a step inside another, without moving the cursor.

use std::any::Any;
use std::sync::Arc;

use super::child::run_child;
use super::join;
use crate::data::Message;
use crate::error::Error;
use crate::flow::cx::{Cx, Frame, Interrupts};
use crate::flow::directions::Destination;
use crate::flow::input::TakesInput;
use crate::flow::parallel::{BranchResult, Parallel};
use crate::flow::tables::{Caller, DynState, RegisteredStep, parse_output};

/// Runs other steps as children, from a hook or tool of any step, flow or tool set.
///
/// A child runs `on_enter`, its whole model and tool loop, and then `on_exit`, also if it fails.
/// It reads its caller's state as it is at the call. `stay` and `direct` work in it; `go`, `finish`
/// and tools that need approval are errors.
///
/// A child cannot change its caller's state, and its text is never streamed. `on_exit` also runs if the turn is
/// cancelled.
///
/// ```
/// # use picoflow::prelude::*;
/// # #[step] struct Translate;
/// # #[step] impl Step for Translate { fn prompt(&self, _cx: &Cx) -> &str { "Translate to French." } }
/// # #[step] struct Desk;
/// # #[step] impl Step for Desk {
/// # fn prompt(&self, _cx: &Cx) -> &str { "Help the guest." }
/// /// Put a notice into French.
/// #[tool]
/// async fn in_french(&mut self, cx: &mut Cx, notice: String) -> Result<Route> {
///     Ok(direct(self.run_step::<Translate>(cx, notice).await?))
/// }
/// # }
/// ```
pub trait RunSteps: Caller {
    /// Runs step `S` on `message`, and returns its reply or structured output. Its state and memory
    /// are kept.
    fn run_step<S: RegisteredStep>(
        &self,
        cx: &mut Cx,
        message: impl Into<Message>,
    ) -> impl Future<Output = Result<S::Returns, Error>> + Send {
        run_one::<S>(cx, self.snapshot(), Destination::of::<S>(), message.into())
    }

    /// As [`run_step`](Self::run_step), for a step that [takes an input](TakesInput).
    fn run_step_with<S: TakesInput>(
        &self,
        cx: &mut Cx,
        input: S::Input,
        message: impl Into<Message>,
    ) -> impl Future<Output = Result<S::Returns, Error>> + Send {
        run_one::<S>(
            cx,
            self.snapshot(),
            Destination::with::<S>(input),
            message.into(),
        )
    }

    /// Runs branches concurrently, and returns their results in request order.
    ///
    /// Each branch works on private copies. At the join its memory is dropped, and if it succeeded,
    /// the fields that it changed on its own step are published. Two branches may change one field
    /// only if that has a `#[reduce(..)]`; otherwise nothing is published, and the error is
    /// [`BranchConflict`](crate::ErrorCode::BranchConflict).
    fn run_steps(
        &self,
        cx: &mut Cx,
        parallel: Parallel,
    ) -> impl Future<Output = Result<Vec<BranchResult>, Error>> + Send {
        let caller = self.snapshot();
        async move {
            Box::pin(join::fork_and_join(
                ChildScope::begin(cx, caller)?.cx,
                parallel,
            ))
            .await
        }
    }
}

impl<T: Caller> RunSteps for T {}

async fn run_one<S: RegisteredStep>(
    cx: &mut Cx,
    caller: Option<Arc<dyn DynState>>,
    child: Destination,
    message: Message,
) -> Result<S::Returns, Error> {
    let child = cx.turn.plan.admit(&child)?;
    let text = run_child(ChildScope::begin(cx, caller)?.cx, child, message).await?;
    parse_output(text, S::INFO.id.text)
}

/// Lends the caller's state to its children, and puts the frame back afterwards: also when users'
/// code drops the future, as a timeout does.
struct ChildScope<'a> {
    cx: &'a mut Cx,
    frame: Frame,
    interrupts: Interrupts,
    running: usize,
    lender: Option<usize>,
    was_pinned: bool,
}

impl<'a> ChildScope<'a> {
    fn begin(cx: &'a mut Cx, caller: Option<Arc<dyn DynState>>) -> Result<Self, Error> {
        // The child's failure must not roll back what the caller wrote to other steps.
        cx.commit_states()?;
        let caller_type = caller.as_deref().map(|state| (state as &dyn Any).type_id());
        let steps = &cx.turn.plan.steps;
        let lender = cx.states.running.iter().position(|running| {
            running.snapshot.is_none() && Some(steps[running.step].def.state.id) == caller_type
        });
        if let Some(lender) = lender {
            cx.states.running[lender].snapshot = caller;
        }
        let stand_in = cx.frame.for_children();
        let frame = std::mem::replace(&mut cx.frame, stand_in);
        let was_pinned = cx.session.is_pinned();
        Ok(Self {
            frame,
            interrupts: cx.interrupts.clone(),
            running: cx.states.running.len(),
            lender,
            was_pinned,
            cx,
        })
    }
}

impl Drop for ChildScope<'_> {
    fn drop(&mut self) {
        let cx = &mut *self.cx;
        std::mem::swap(&mut cx.frame, &mut self.frame);
        std::mem::swap(&mut cx.interrupts, &mut self.interrupts);
        cx.states.roll_back();
        cx.states.running.truncate(self.running);
        if !self.was_pinned {
            cx.session.unpin();
        }
        if let Some(lender) = self.lender {
            cx.states.running[lender].snapshot = None;
        }
    }
}
