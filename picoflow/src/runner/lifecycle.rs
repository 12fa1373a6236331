//! The order of a turn: starting or restoring, crossing, and taking the user's input.

use std::pin::pin;
use std::sync::Arc;

use super::approval::{self, Consent};
use super::{drive, hooks};
use crate::data::Answer;
use crate::data::{Message, keep_newest};
use crate::error::{Error, ErrorCode};
use crate::flow::cx::{Cx, Site};
use crate::flow::step::Start;
use crate::hook::Hook;
use crate::session::document::{Arrival, Receipt};

/// What a turn brings, besides its message.
pub(crate) struct Input {
    pub consent: Option<Consent>,
    pub receipt: Option<Receipt>,
    /// An earlier attempt at this request stored its input, and did not finish.
    pub is_stored: bool,
}

pub(crate) fn choose_initial_step(cx: &mut Cx) -> Result<(), Error> {
    let plan = Arc::clone(&cx.turn.plan);
    if hooks::reach_flow(cx, Hook::InitialStep) {
        let site = Site::Hook(plan.id(), Hook::InitialStep);
        let chosen = plan.def.hooks.initial_step(cx).map_err(|error| error.into_error(ErrorCode::HookFailed, site))?;
        if let Some(step) = chosen.0 {
            cx.move_cursor(plan.find(&step)?);
        }
    }
    cx.record_activation();
    Ok(())
}

pub(crate) async fn run_turn(cx: &mut Cx, input: Input) -> Result<Answer, Error> {
    let shared = cx.step().def.shared_hooks();
    let is_new = matches!(cx.envelope.arrival, Some(Arrival::Start));
    if is_new {
        Box::pin(start(cx)).await?;
    } else {
        hooks::call_if_overridden(cx, Hook::OnRestore, |state, cx| shared.on_restore(state, cx)).await?;
        if let Err(error) = cross_if_owed(cx).await {
            Box::pin(cross_without_old_message(cx, error, input.is_stored)).await?;
        }
    }

    let mut answer = None;
    if input.is_stored {
        cx.frame.incoming = cx.history().unanswered().cloned();
    } else {
        answer = take_input(cx, input, is_new).await?;
    }
    if is_new {
        cx.checkpoint().await?;
    }
    let mut answer = match answer.or_else(|| approval::ask_again(cx)) {
        Some(answer) => answer,
        None => drive(cx).await?,
    };
    let shared = cx.step().def.shared_hooks();
    answer.completed = hooks::query(cx, Hook::IsEnd, |state| Ok(shared.is_end(state, cx)))?;
    Ok(answer)
}

async fn start(cx: &mut Cx) -> Result<(), Error> {
    let shared = cx.step().def.shared_hooks();
    let opening = match hooks::call_if_overridden(cx, Hook::OnStart, |state, cx| shared.on_start(state, cx)).await? {
        Some(Start::Instead(message)) => message,
        Some(Start::Enter) | None => {
            enter(cx).await?;
            cross(cx, None, None).await?
        }
    };
    cx.envelope.arrival = None;
    hand_over(cx, opening);
    Ok(())
}

/// Stores the turn's input together with its receipt, so that a repeat of the request adds nothing.
async fn take_input(cx: &mut Cx, input: Input, is_new: bool) -> Result<Option<Answer>, Error> {
    {
        let requests = &mut cx.turn.ledger.document().requests;
        if let Some(unfinished) = requests.last_mut().filter(|receipt| receipt.is_open()) {
            unfinished.abandoned = true;
        }
        requests.extend(input.receipt);
        keep_newest(requests, cx.turn.runtime.limits.kept_requests);
    }
    let message = cx.turn.user_message.clone();
    let approved = approval::settle(cx, input.consent, message.is_some());
    // After a failed turn, people send the same message again.
    if let Some(message) = &message {
        cx.history().withdraw(message);
        cx.frame.follows_unanswered = !is_new && cx.history().awaits_model();
    }
    hand_over(cx, message);
    match approved {
        Some(calls) => Box::pin(approval::run(cx, calls)).await,
        None => Ok(None),
    }
}

/// Gives the executing step a message to answer.
pub(super) fn hand_over(cx: &mut Cx, message: Option<Message>) {
    if let Some(message) = message.filter(|message| !message.is_empty()) {
        cx.frame.incoming = Some(message.clone());
        cx.remember(message);
    }
}

pub(super) async fn enter(cx: &mut Cx) -> Result<(), Error> {
    let shared = cx.step().def.shared_hooks();
    hooks::call_if_overridden(cx, Hook::OnEnter, |state, cx| shared.on_enter(state, cx)).await.map(drop)
}

pub(super) async fn exit(cx: &mut Cx) -> Result<(), Error> {
    let shared = cx.step().def.shared_hooks();
    hooks::call_if_overridden(cx, Hook::OnExit, |state, cx| shared.on_exit(state, cx)).await.map(drop)
}

pub(super) async fn cross_if_owed(cx: &mut Cx) -> Result<(), Error> {
    if !cx.is_child()
        && let Some(Arrival::Crossing { from, message }) = &cx.envelope.arrival
    {
        let message = cross(cx, message.as_deref().cloned(), Some(from)).await?;
        cx.envelope.arrival = None;
        hand_over(cx, message);
    }
    Ok(())
}

/// A message that `on_crossing` fails on would fail every later turn, so a new one replaces it.
async fn cross_without_old_message(cx: &mut Cx, error: Error, is_repeat: bool) -> Result<(), Error> {
    let is_replaced = !is_repeat && cx.user_message().is_some() && error.code() != ErrorCode::Cancelled;
    match &mut cx.envelope.arrival {
        Some(Arrival::Crossing { message: message @ Some(_), .. }) if is_replaced => *message = None,
        _ => return Err(error),
    }
    cx.warn(format!("An earlier turn's message was dropped: {error}"));
    cross_if_owed(cx).await
}

async fn cross(cx: &Cx, message: Option<Message>, from: Option<&str>) -> Result<Option<Message>, Error> {
    if !hooks::reach(cx, Hook::OnCrossing) {
        return Ok(message);
    }
    let site = Site::Hook(cx.step_id(), Hook::OnCrossing);
    let work = cx.step().def.shared_hooks().on_crossing(cx.own_state(), cx, message, from);
    cx.interrupts.run(site, pin!(work)).await?.map_err(|error| error.into_error(ErrorCode::HookFailed, site))
}
