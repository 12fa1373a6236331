//! What a detour's first step is told, and the way back.

use std::sync::Arc;

use super::course::{self, Admission, Leg, Source};
use super::{calls, hooks, lifecycle, middleware, transition};
use crate::data::{Message, MessageKind, Role};
use crate::error::Error;
use crate::event::{Event, TransitionKind};
use crate::flow::cx::Cx;
use crate::flow::hand_over::HandOver;
use crate::flow::plan::StepPlan;
use crate::flow::route::{Route, stay};
use crate::hook::Hook;

/// The turn has its reply already.
pub(super) struct Replied<'a> {
    pub reply: &'a str,
    /// For the memory of the step that is left, unless that has it.
    pub said: Option<Message>,
}

/// A copy of the user's message, since the suspended step is not done with it.
pub(super) fn opening(cx: &Cx, target: usize) -> Option<Message> {
    let message = cx.frame.incoming.as_ref().or(cx.user_message())?;
    let namespace = &cx.step().namespace;
    let is_shared = cx.turn.plan.steps[target].namespace == *namespace;
    (!is_shared || !has_had(cx, message)).then(|| message.clone())
}

/// Whether the executing step's memory has the message, with nothing said since but that detours ended.
fn has_had(cx: &Cx, message: &Message) -> bool {
    let is_ending = |said: &Message| said.kind() == Some(MessageKind::DetourEnded);
    let mut said = cx
        .messages()
        .iter()
        .filter(|said| said.role() == Role::User);
    // The repeat of a request brings only its own part of a burst.
    let ends_burst = |said: &Message| said.text().ends_with(&format!("\n{}", message.text()));
    said.rfind(|said| !is_ending(said))
        .is_some_and(|said| said == message || ends_burst(said))
}

/// Resumes a suspended step in place of the one that was just left, and admits the route of its `on_return`.
pub(super) async fn resume(
    cx: &mut Cx,
    leg: Box<Leg<'_>>,
    mut replied: Option<Replied<'_>>,
) -> Result<Admission<'static>, Error> {
    let plan = Arc::clone(&cx.turn.plan);
    let origin = &plan.steps[cx.frame.step];
    let Leg {
        keeps,
        mut extras,
        source,
        ..
    } = *leg;
    if let Some(said) = replied.as_mut().and_then(|replied| replied.said.take()) {
        cx.history().push(said);
    }
    let left_by_staff = HandOver::unanswered(cx);
    let given = extras.message.take();
    let unanswered = lifecycle::unanswered(cx).filter(|_| given.is_none());
    unanswered
        .iter()
        .for_each(|message| cx.history().remove(message));

    transition::drop_suspended(cx, keeps).await?;
    cx.session.flow.resume();
    cx.take_up_cursor()?;
    cx.record_activation();
    transition::apply(cx, std::mem::take(&mut extras.edits))?;
    let ending = ending(origin, source, extras.feedback.as_deref());
    course::apply_extras(cx, origin, extras, source, calls::MOVED_ON);
    let from = origin.def.id();
    cx.emit(|| Event::Transition {
        from,
        to: cx.step_id(),
        kind: TransitionKind::Back,
    });

    let has_seen_it = cx.step().namespace == origin.namespace;
    let left_open = left_by_staff
        .into_iter()
        .filter(|it| !has_seen_it && !has_had(cx, it));
    let given = given
        .into_iter()
        .chain(left_open)
        .reduce(Message::followed_by);
    match replied {
        Some(Replied { reply, .. }) => {
            if !has_seen_it {
                tell_exchange(cx, &ending, reply).await?;
            }
            lifecycle::give_message(cx, given);
            let route = on_return(cx, from).await?;
            Leg::admit(cx, route, Source::Hook)
        }
        None => {
            // The detour's copy of a message that the resumed step still has.
            let unanswered = unanswered.filter(|open| has_seen_it || !has_had(cx, open));
            let said = cx.user_message().cloned();
            // A step with no model may have taken the detour in this same turn.
            let waiting = said.clone().filter(|said| cx.history().withdraw(said));
            if !has_seen_it && !cx.history().end_detour(&ending) {
                let mut note = Message::user(format!("[{ending}]"));
                note.kind = Some(MessageKind::DetourEnded);
                cx.remember(note);
            }
            carry_on(cx, from, given.or(unanswered).or(waiting)).await
        }
    }
}

/// Resumes a suspended step for a route that its handler has returned, which wins over that of `on_return`.
/// Call it under a savepoint.
pub(super) async fn cut_short(cx: &mut Cx, depth: usize) -> Result<(), Error> {
    let from = cx.step_id();
    let ending = ending(cx.step(), Source::Hook, None);
    lifecycle::exit(cx).await?;
    transition::drop_suspended(cx, depth + 1).await?;
    cx.session.flow.resume();
    cx.take_up_cursor()?;
    cx.record_activation();
    let (to, kind) = (cx.step_id(), TransitionKind::Back);
    cx.emit(|| Event::Transition { from, to, kind });
    cx.history().end_detour(&ending);
    on_return(cx, from).await.map(drop)
}

fn ending(origin: &StepPlan, source: Source<'_>, feedback: Option<&str>) -> String {
    let mut ending = format!("The detour has ended, in step '{}'", origin.def.id());
    if let Source::Tool([call, ..]) = source {
        ending += &format!(" with {}", call.name());
    }
    match feedback.filter(|feedback| !feedback.trim().is_empty()) {
        Some(feedback) => format!("{ending}. {feedback}"),
        None => ending + ".",
    }
}

/// The user's message, unless the resumed step has had it.
fn news(cx: &Cx) -> Option<Message> {
    let said = cx.user_message();
    said.filter(|said| !has_had(cx, said)).cloned()
}

async fn tell_exchange(cx: &mut Cx, ending: &str, reply: &str) -> Result<(), Error> {
    cx.history().end_detour(ending);
    let question = news(cx);
    let question = middleware::on_handed(cx, question).await?;
    // The question has been answered, so a refusal only keeps it from this step.
    cx.frame.refusal = None;
    question
        .into_iter()
        .for_each(|question| cx.remember(question));
    cx.remember(Message::assistant(reply));
    Ok(())
}

async fn on_return(cx: &mut Cx, from: &'static str) -> Result<Route, Error> {
    let shared = cx.step().def.shared_hooks();
    let route = hooks::call_if_overridden(cx, Hook::OnReturn, |state, cx| {
        shared.on_return(state, cx, from)
    });
    Ok(route.await?.unwrap_or_else(|| stay("")))
}

/// `open` is a message that no step has answered, which also travels on if `on_return` moves.
async fn carry_on(
    cx: &mut Cx,
    from: &'static str,
    open: Option<Message>,
) -> Result<Admission<'static>, Error> {
    let is_open = open.is_some();
    let open = middleware::on_handed(cx, open).await?;
    lifecycle::give_message(cx, open);
    let route = on_return(cx, from).await?;
    let (leg, ending) = Leg::admit(cx, route, Source::Hook)?;
    if !is_open && !leg.moves() {
        let news = news(cx);
        let news = middleware::on_handed(cx, news).await?;
        lifecycle::give_message(cx, news);
    }
    Ok((leg, ending))
}
