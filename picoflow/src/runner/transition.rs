//! Moves the cursor, whole or not at all, so that enters and exits pair up.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use serde_json::value::RawValue;

use super::{hooks, lifecycle};
use crate::data::Message;
use crate::document::Arrival;
use crate::error::Error;
use crate::event::{Event, TransitionKind};
use crate::flow::cx::Cx;
use crate::flow::directions::StateEdit;
use crate::flow::plan::Admitted;
use crate::hook::Hook;

pub(super) async fn stay(
    cx: &mut Cx,
    input: Option<Arc<RawValue>>,
    keeps: usize,
    edits: Vec<StateEdit>,
) -> Result<(), Error> {
    if cx.session.flow.suspended().len() > keeps {
        let undo = cx.savepoint();
        let dropped = Box::pin(drop_suspended(cx, keeps))
            .await
            .and_then(|()| apply(cx, edits));
        cx.keep_if_ok(Some(undo), dropped)?;
    } else {
        apply(cx, edits)?;
    }
    match input {
        Some(input) if cx.is_child() => cx.visit_mut().input = Some(input),
        Some(input) => cx.session.flow.replace_input(input),
        None => {}
    }
    Ok(())
}

/// Runs `on_exit`. Take the savepoint for the rest of the move after this.
pub(super) async fn leave(cx: &mut Cx) -> Result<(), Error> {
    lifecycle::exit(cx).await?;
    // This is also what a crash in the next step's hook leaves.
    if hooks::overrides(cx, Hook::OnEnter) {
        cx.session.flow.owe(Arrival::Enter);
    }
    Ok(())
}

/// Leaves or suspends the executing step for another, and takes `crossing` out of its memory.
///
/// If a detour or `on_exit` fails, nothing has happened. If anything fails after `on_exit`, the origin
/// is current again, and is owed its own `on_enter`.
pub(super) async fn move_to(
    cx: &mut Cx,
    kind: TransitionKind,
    to: Admitted,
    keeps: usize,
    crossing: Option<&Message>,
    edits: Vec<StateEdit>,
) -> Result<(), Error> {
    if kind == TransitionKind::Go {
        leave(cx).await?;
    }
    let drops = cx.session.flow.suspended().len() > keeps;
    let has_hook = cx.turn.plan.steps[to.step]
        .def
        .body
        .hooks
        .has(Hook::OnEnter);
    let undo = (drops || has_hook || !edits.is_empty()).then(|| cx.savepoint());
    if drops && let Err(error) = Box::pin(drop_suspended(cx, keeps)).await {
        return cx.keep_if_ok(undo, Err(error));
    }
    // Before `on_enter`, which may erase a shared namespace or add to it.
    if let Some(message) = crossing {
        cx.history().remove(message);
    }
    if kind == TransitionKind::Detour {
        cx.session.flow.suspend();
    }
    let from = cx.step_id();
    let left = cx.move_cursor(to);
    cx.record_activation();
    let entered = lifecycle::enter(cx).await.and_then(|()| apply(cx, edits));
    if let Err(error) = cx.keep_if_ok(undo, entered) {
        cx.frame = left;
        return Err(error);
    }
    let to = cx.step_id();
    cx.emit(|| Event::Transition { from, to, kind });
    Ok(())
}

/// Leaves the suspended steps above the first `keeps`, innermost first. Call it under a savepoint.
pub(super) async fn drop_suspended(cx: &mut Cx, keeps: usize) -> Result<(), Error> {
    for depth in (keeps..cx.session.flow.suspended().len()).rev() {
        // Its `on_exit` finds its own input and form.
        cx.session.flow.swap_with_suspended();
        let current = cx.take_up_cursor()?;
        let exited = lifecycle::exit(cx).await;
        cx.frame = current;
        cx.session.flow.swap_with_suspended();
        exited?;
        cx.session.flow.keep_suspended(depth);
    }
    Ok(())
}

/// Makes all of the edits, or none.
pub(super) fn apply(cx: &mut Cx, edits: Vec<StateEdit>) -> Result<(), Error> {
    if edits.is_empty() {
        return Ok(());
    }
    let applied = edits.into_iter().try_for_each(|edit| {
        let step = cx.find_state(&edit.step)?;
        let state = cx.states.write(&cx.turn.plan, step)?;
        catch_unwind(AssertUnwindSafe(|| (edit.apply)(state))).map_err(|panic| {
            Error::panicked(
                format_args!("An edit of step '{}'", edit.step.name()),
                &*panic,
            )
        })
    });
    applied.inspect_err(|_| cx.states.roll_back())?;
    cx.commit_states()
}
