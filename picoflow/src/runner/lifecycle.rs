//! The hooks that run when a step is started, restored, entered and left, and the message that it is handed.

use super::{hooks, middleware};
use crate::data::{ContentType, Message};
use crate::document::Arrival;
use crate::error::{Error, ErrorCode};
use crate::flow::cx::Cx;
use crate::flow::step::Start;
use crate::hook::Hook;

/// Runs the hooks that the current step is owed, and says whether they started the session.
pub(super) async fn start_or_restore(cx: &mut Cx, is_repeat: bool) -> Result<bool, Error> {
    cx.drop_sources_of_failed_run();
    let is_new = matches!(cx.session.flow.arrival(), Some(Arrival::Start));
    if is_new {
        Box::pin(start(cx)).await?;
    } else {
        cx.frame.has_listened = !is_arriving(cx);
        restore(cx, is_repeat).await?;
    }
    Ok(is_new)
}

/// Whether a turn was cut off between a move and the step's first pass.
fn is_arriving(cx: &Cx) -> bool {
    matches!(cx.session.flow.arrival(), Some(Arrival::Crossing { .. }))
}

/// Whole or not at all, since the next turn starts again from `on_start`.
async fn start(cx: &mut Cx) -> Result<(), Error> {
    let can_write = hooks::overrides(cx, Hook::OnStart) || hooks::overrides(cx, Hook::OnEnter);
    let undo = can_write.then(|| cx.savepoint());
    let opening = open(cx).await;
    let opening = cx.keep_if_ok(undo, opening)?;
    cx.session.flow.arrive();
    give_message(cx, opening);
    Ok(())
}

async fn open(cx: &mut Cx) -> Result<Option<Message>, Error> {
    let shared = cx.step().def.shared_hooks();
    match hooks::call_if_overridden(cx, Hook::OnStart, |state, cx| shared.on_start(state, cx))
        .await?
    {
        Some(Start::Instead(message)) => Ok(message),
        Some(Start::Enter) | None => {
            enter(cx).await?;
            cross(cx, None, None).await
        }
    }
}

async fn restore(cx: &mut Cx, is_repeat: bool) -> Result<(), Error> {
    let shared = cx.step().def.shared_hooks();
    hooks::call_if_overridden(cx, Hook::OnRestore, |state, cx| {
        shared.on_restore(state, cx)
    })
    .await?;
    if let Some(Arrival::Enter) = cx.session.flow.arrival() {
        Box::pin(enter_again(cx, is_repeat)).await?;
    }
    match cross_if_owed(cx).await {
        Err(error) => Box::pin(cross_without_old_message(cx, error, is_repeat)).await,
        crossed => crossed,
    }
}

/// Runs the `on_enter` that a failed transition left owed. That hook may erase the memory or add to
/// it, so the failed turn's message is set aside meanwhile.
async fn enter_again(cx: &mut Cx, is_repeat: bool) -> Result<(), Error> {
    let undo = cx.savepoint();
    let unanswered = cx.history().unanswered().cloned();
    unanswered
        .iter()
        .for_each(|message| cx.history().remove(message));
    // A repeat does not store its message again, and a tool may already have answered it.
    let repeated = cx
        .user_message()
        .filter(|said| is_repeat && cx.messages().contains(said))
        .cloned();

    let entered = enter(cx).await;
    cx.keep_if_ok(Some(undo), entered)?;
    cx.session.flow.arrive();
    let erased = repeated.filter(|said| !cx.messages().contains(said));
    unanswered
        .or(erased)
        .into_iter()
        .for_each(|message| cx.remember(message));
    Ok(())
}

/// Gives the executing step a message to answer.
pub(super) fn give_message(cx: &mut Cx, message: Option<Message>) {
    if let Some(message) = message.filter(|message| !message.is_empty()) {
        cx.frame.incoming = Some(message.clone());
        cx.remember(message);
    }
}

pub(super) async fn enter(cx: &mut Cx) -> Result<(), Error> {
    let shared = cx.step().def.shared_hooks();
    hooks::call_if_overridden(cx, Hook::OnEnter, |state, cx| shared.on_enter(state, cx))
        .await
        .map(drop)
}

pub(super) async fn exit(cx: &mut Cx) -> Result<(), Error> {
    let shared = cx.step().def.shared_hooks();
    hooks::call_if_overridden(cx, Hook::OnExit, |state, cx| shared.on_exit(state, cx))
        .await
        .map(drop)
}

pub(super) async fn cross_if_owed(cx: &mut Cx) -> Result<(), Error> {
    if !cx.is_child()
        && let Some(Arrival::Crossing { from, message }) = cx.session.flow.arrival()
    {
        let message = cross(cx, message.as_deref().cloned(), Some(from)).await?;
        let message = middleware::on_handed(cx, message).await?;
        cx.session.flow.arrive();
        give_message(cx, message);
    }
    Ok(())
}

/// A message that `on_crossing` fails on would fail every later turn, so a new one replaces it.
async fn cross_without_old_message(
    cx: &mut Cx,
    error: Error,
    is_repeat: bool,
) -> Result<(), Error> {
    let is_replaced =
        !is_repeat && cx.user_message().is_some() && error.code() != ErrorCode::Cancelled;
    if !is_replaced || !cx.session.flow.drop_crossing_message() {
        return Err(error);
    }
    cx.warn(format!("An earlier turn's message was dropped: {error}"));
    cross_if_owed(cx).await
}

async fn cross(
    cx: &Cx,
    message: Option<Message>,
    from: Option<&str>,
) -> Result<Option<Message>, Error> {
    if !hooks::overrides(cx, Hook::OnCrossing) {
        hooks::reach(cx, Hook::OnCrossing);
        return Ok(message);
    }
    let shared = cx.step().def.shared_hooks();
    let work = shared.on_crossing(cx.own_state(), cx, message, from);
    hooks::consult(cx, Hook::OnCrossing, work).await
}

/// The message that the executing step was handed, if it has not dealt with it.
pub(super) fn unanswered(cx: &mut Cx) -> Option<Message> {
    let incoming = cx.frame.incoming.clone();
    incoming.filter(|incoming| cx.history().unanswered() == Some(incoming))
}

pub(super) fn step_content_type(cx: &Cx) -> Option<ContentType> {
    cx.visit()
        .content_type
        .clone()
        .or_else(|| cx.step().def.shared_hooks().content_type(cx.own_state()))
}
