//! Calls into users' code, with their state checked out and their failures contained.

use std::any::Any;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::error::{Error, ErrorCode, Result};
use crate::event::Event;
use crate::flow::cx::{Cx, Running, Site, unique};
use crate::hook::Hook;

/// Reports that the executing step has reached `hook`, and says whether it overrides it.
pub(super) fn reach(cx: &Cx, hook: Hook) -> bool {
    cx.emit_detail(|| Event::HookFired { owner: cx.step_id(), hook });
    cx.step().def.body.hooks.has(hook)
}

/// As [`reach`], for the flow.
pub(super) fn reach_flow(cx: &Cx, hook: Hook) -> bool {
    cx.emit_detail(|| Event::HookFired { owner: cx.turn.plan.id(), hook });
    cx.turn.plan.def.body.hooks.has(hook)
}

/// Calls a hook of the executing step that takes `&self` and does not wait.
pub(super) fn query<T>(cx: &Cx, hook: Hook, query: impl FnOnce(&dyn Any) -> Result<T>) -> Result<T, Error> {
    reach(cx, hook);
    query(cx.own_state()).map_err(|error| error.into_error(ErrorCode::HookFailed, Site::Hook(cx.step_id(), hook)))
}

/// Calls a hook of the executing step that takes `&mut self`.
pub(super) async fn call<T>(
    cx: &mut Cx,
    hook: Hook,
    start: impl for<'a> FnOnce(&'a mut dyn Any, &'a mut Cx) -> BoxFuture<'a, Result<T>>,
) -> Result<T, Error> {
    reach(cx, hook);
    run(cx, Site::Hook(cx.step_id(), hook), Some(cx.frame.step), start).await
}

/// As [`call`], but gives `None` if the step does not override the hook.
pub(super) async fn call_if_overridden<T>(
    cx: &mut Cx,
    hook: Hook,
    start: impl for<'a> FnOnce(&'a mut dyn Any, &'a mut Cx) -> BoxFuture<'a, Result<T>>,
) -> Result<Option<T>, Error> {
    if !reach(cx, hook) {
        return Ok(None);
    }
    Box::pin(run(cx, Site::Hook(cx.step_id(), hook), Some(cx.frame.step), start)).await.map(Some)
}

/// Calls a hook of the flow, or gives `None` if the flow does not override it.
pub(super) async fn call_flow<T>(
    cx: &mut Cx,
    hook: Hook,
    start: impl for<'a> FnOnce(&'a mut Cx) -> BoxFuture<'a, Result<T>>,
) -> Result<Option<T>, Error> {
    if !reach_flow(cx, hook) {
        return Ok(None);
    }
    run(cx, Site::Hook(cx.turn.plan.id(), hook), None, |_, cx| start(cx)).await.map(Some)
}

/// Runs users' code on a copy of the state of step `owner`.
///
/// If the code returns, even with an error, what it wrote is kept. If it panics or is interrupted,
/// its writes may be half done, and are dropped.
pub(super) async fn run<T>(
    cx: &mut Cx,
    site: Site<'_>,
    owner: Option<usize>,
    start: impl for<'a> FnOnce(&'a mut dyn Any, &'a mut Cx) -> BoxFuture<'a, Result<T>>,
) -> Result<T, Error> {
    let (turn, interrupts, depth) = (Arc::clone(&cx.turn), cx.interrupts.clone(), cx.states.running.len());
    let (mut copy, was_completed) = (None, cx.completed);
    if let Some(step) = owner {
        cx.states.ensure_idle(&turn.plan, step)?;
        copy = Some((step, cx.states.settled(&turn.plan, step).duplicate()));
        cx.states.running.push(Running { step, snapshot: None });
    }
    let mut no_state = ();
    let work = start(copy.as_mut().map_or(&mut no_state, |(_, state)| unique(state)), cx);
    let returned = interrupts.run(site, work).await;
    cx.states.running.truncate(depth);
    if !matches!(returned, Ok(Ok(_))) {
        cx.completed = was_completed;
    }

    let returned = returned.inspect_err(|_| cx.states.roll_back())?;
    if let Some((step, state)) = copy {
        cx.states.replace(&turn.plan, step, state);
    }
    let committed = cx.commit_states();
    let code = if matches!(site, Site::Tool(_)) { ErrorCode::ToolFailed } else { ErrorCode::HookFailed };
    let value = returned.map_err(|error| error.into_error(code, site))?;
    committed.map(|()| value)
}
