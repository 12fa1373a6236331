//! Runs the handlers of signals.

use std::sync::Arc;

use super::course::{Leg, Source};
use super::{detours, hooks, routing};
use crate::data::{Answer, WorkId};
use crate::document::{Barrier, Waiting};
use crate::error::{Error, ErrorCode};
use crate::flow::cx::{Cx, Site};
use crate::flow::hand_over::HandOver;
use crate::flow::route::Route;
use crate::flow::tables::StepState;
use crate::journaling::Fact;
use crate::json;

/// What a handler made of its signal.
pub(super) enum Heard {
    /// It returned no route.
    Quietly,
    GoesOn,
    Answered(Answer),
}

/// The signal's removal, its handler and the route's move happen whole, or not at all.
pub(super) async fn handle(cx: &mut Cx, id: WorkId) -> Result<Heard, Error> {
    // `on_restore` may have cancelled it.
    let Some(signal) = &cx.session.flow.signals().find(|it| it.id == id).cloned() else {
        return Ok(Heard::Quietly);
    };
    cx.turn.plan.check_signal(&signal.signal, &signal.data)?;
    let data = json::decode(signal.data.get(), "The signal")?;
    let incoming = cx.frame.incoming.clone();
    let undo = cx.savepoint();
    let attempt = attempt(cx, signal).await;
    let (heard, moves) = match cx.keep_if_ok(Some(undo), attempt) {
        Ok(done) => done,
        Err(error) => {
            cx.take_up_cursor()?;
            cx.frame.incoming = incoming;
            cx.frame.has_listened = true;
            return Err(error);
        }
    };
    cx.session.note(Fact::Signalled {
        signal: signal.signal.clone(),
        data,
        timer: signal.timer.clone(),
    });
    cx.session.prevent_rewind(Barrier::Signal);
    cx.spent.has_news |= matches!(heard, Heard::GoesOn);
    routing::after_route(cx, moves);
    Ok(heard)
}

/// Also says whether the cursor moved.
async fn attempt(cx: &mut Cx, signal: &Waiting) -> Result<(Heard, bool), Error> {
    cx.session.flow.mailbox_mut().remove(signal.id);
    let suspended = suspended_handler(cx, signal);
    let route = match suspended {
        Some(depth) => run_suspended_handler(cx, signal, depth).await?,
        None => run_handler(cx, signal).await?,
    };
    let Some(route) = route else {
        return Ok((Heard::Quietly, false));
    };
    if let Some(depth) = suspended {
        detours::cut_short(cx, depth).await?;
    }
    let (leg, ending) = Leg::admit(cx, route, Source::Hook)?;
    let moves = leg.moves();
    if !moves && ending.is_none() && cx.step_id() == HandOver::INFO.id.text {
        return Ok((keep_for_suspended_step(cx, leg).await?, false));
    }
    let answer = routing::travel(cx, leg, ending).await?;
    Ok((
        answer.map_or(Heard::GoesOn, Heard::Answered),
        moves || suspended.is_some(),
    ))
}

/// The depth of the innermost suspended step that handles the signal, if the current one does not.
fn suspended_handler(cx: &Cx, signal: &Waiting) -> Option<usize> {
    let plan = &cx.turn.plan;
    let handles = |step| plan.handler(step, &signal.signal).is_some();
    let mut suspended = cx.session.flow.suspended().iter();
    let depth = suspended.rposition(|it| plan.find_name(&it.step).is_some_and(handles));
    depth.filter(|_| !handles(cx.frame.step))
}

/// The handler finds its step's own input, form and memory.
async fn run_suspended_handler(
    cx: &mut Cx,
    signal: &Waiting,
    depth: usize,
) -> Result<Option<Route>, Error> {
    cx.session.flow.swap_with(depth);
    let detour = cx.take_up_cursor()?;
    let route = run_handler(cx, signal).await;
    cx.frame = detour;
    cx.session.flow.swap_with(depth);
    route
}

async fn run_handler(cx: &mut Cx, signal: &Waiting) -> Result<Option<Route>, Error> {
    let plan = Arc::clone(&cx.turn.plan);
    // `restore` or `on_restore` may have moved the session since the signal was picked.
    let Some((method, owner)) = plan.handler(cx.frame.step, &signal.signal) else {
        let (step, signal) = (cx.step_id(), &signal.signal);
        let message = format!("Step '{step}' does not handle signal '{signal}'");
        return Err(Error::new(ErrorCode::SignalNotHandled, message));
    };
    let limited = cx.interrupts.with_timeout(cx.limits().tool_timeout);
    let outer = std::mem::replace(&mut cx.interrupts, limited);
    let route = hooks::run(cx, Site::Signal(&signal.signal), owner, |state, cx| {
        (method.handler)(state, cx, signal.data.get())
    })
    .await;
    cx.interrupts = outer;
    route
}

/// No model runs in a hand-over, so what a handler asks to have said waits with the step that will resume.
async fn keep_for_suspended_step(cx: &mut Cx, mut leg: Box<Leg<'_>>) -> Result<Heard, Error> {
    let news = leg.extras.message.take();
    routing::travel(cx, leg, None).await?;
    let plan = Arc::clone(&cx.turn.plan);
    if let Some((news, resumed)) = news.zip(cx.session.flow.suspended().last()) {
        let step = plan.find_stored(&resumed.step, cx.session_id())?;
        let memory = cx.session.flow.history_mut(&plan.steps[step].namespace);
        memory.push(news);
        memory.acknowledge();
    }
    Ok(Heard::Quietly)
}
