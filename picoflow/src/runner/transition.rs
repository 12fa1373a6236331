//! Moves the cursor, whole or not at all, so that enters and exits pair up.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{hooks, lifecycle};
use crate::data::Message;
use crate::document::Arrival;
use crate::error::Error;
use crate::event::Event;
use crate::flow::cx::Cx;
use crate::flow::route::StateEdit;
use crate::hook::Hook;

/// Leaves the executing step for `target`, and takes `crossing` out of its memory.
///
/// If `on_exit` fails, nothing has happened. If `on_enter` or an edit fails, the origin is current
/// again, and is owed its own `on_enter`.
pub(super) async fn run(
    cx: &mut Cx,
    target: usize,
    crossing: Option<&Message>,
    edits: Vec<StateEdit>,
) -> Result<(), Error> {
    let undo = hooks::overrides(cx, Hook::OnExit).then(|| cx.savepoint());
    let exited = lifecycle::exit(cx).await;
    cx.keep_if_ok(undo, exited)?;

    // Owed before the savepoint, which is also what a crash in `on_enter` leaves.
    if hooks::overrides(cx, Hook::OnEnter) {
        cx.session.progress.owe(Arrival::Enter);
    }
    let can_fail =
        cx.turn.plan.steps[target].def.body.hooks.has(Hook::OnEnter) || !edits.is_empty();
    let undo = can_fail.then(|| cx.savepoint());

    // Before `on_enter`, which may erase a shared namespace or add to it.
    if let Some(message) = crossing {
        cx.history().remove(message);
    }
    let from = cx.step_id();
    let left = cx.move_cursor(target);
    cx.record_activation();
    let entered = lifecycle::enter(cx).await.and_then(|()| apply(cx, edits));
    if let Err(error) = cx.keep_if_ok(undo, entered) {
        cx.frame = left;
        return Err(error);
    }
    cx.emit(|| Event::Transition {
        from,
        to: cx.step_id(),
    });
    Ok(())
}

/// Makes all of the edits, or none.
pub(super) fn apply(cx: &mut Cx, edits: Vec<StateEdit>) -> Result<(), Error> {
    if edits.is_empty() {
        return Ok(());
    }
    let plan = &cx.turn.plan;
    let applied = edits.into_iter().try_for_each(|edit| {
        let state = cx.states.write(plan, plan.find(&edit.step)?)?;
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
