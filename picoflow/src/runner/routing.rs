//! Follows a route: the transition, what its builders add, and the reply.

use std::sync::Arc;

use super::{Outcome, calls, lifecycle, transition};
use crate::data::{Answer, ContentType, Message, ToolCall};
use crate::document::Arrival;
use crate::error::{Error, ErrorCode};
use crate::flow::cx::Cx;
use crate::flow::plan::StepPlan;
use crate::flow::route::{Directions, Extras, Next, Route};
use crate::limits::within;

/// What returned the route.
#[derive(Clone, Copy)]
pub(super) enum Source<'a> {
    Hook,
    /// `on_response`, with a reply in place of this message. The reply keeps its reasoning.
    Answer(&'a Message),
    /// The handler of these calls.
    Tool(&'a [ToolCall]),
}

pub(super) async fn follow(cx: &mut Cx, route: Route, source: Source<'_>) -> Outcome {
    let target = admit(cx, &route.0, source)?;
    let Directions { next, mut extras } = *route.0;
    if !matches!(source, Source::Tool(_)) {
        extras.message = extras.message.or(extras.feedback.take().map(Message::user));
    }
    match next {
        Next::Stay | Next::Go(_) => carry_on(cx, target, extras, source).await.map(|()| None),
        Next::Reply { text, .. } => reply(cx, text, target, extras, source).await.map(Some),
        Next::Finish { text, .. } => {
            // Refused before anything changes, and then done after `on_enter`, which may fail.
            cx.check_may_complete()?;
            let answer = reply(cx, text, target, extras, source).await?;
            cx.complete()?;
            Ok(Some(answer))
        }
    }
}

/// Refuses a route that cannot be followed, before any hook runs. Gives the step that it moves to.
fn admit(cx: &mut Cx, directions: &Directions, source: Source<'_>) -> Result<Option<usize>, Error> {
    let destination = directions
        .next
        .destination()
        .map(|step| cx.turn.plan.find(step))
        .transpose()?;
    let target = destination.filter(|step| *step != cx.frame.step);
    if let Some(target) = target.filter(|_| cx.is_child()) {
        let target = cx.turn.plan.steps[target].def.id();
        let message = format!(
            "Cannot goto '{target}' from a child execution frame. Return a result to the owning step instead."
        );
        return Err(Error::new(ErrorCode::InvalidRoute, message));
    }
    if let Source::Tool(_) = source {
        let result_bytes = directions.extras.feedback.as_ref().map_or(0, String::len);
        within(
            result_bytes,
            cx.limits().tool_result_bytes,
            "tool_result_bytes",
        )?;
    }
    // A logic step that stays calls no model, so nothing else would bound it.
    if target.is_some() || matches!(source, Source::Hook) && !directions.next.replies() {
        cx.spent.transitions += 1;
        within(cx.spent.transitions, cx.limits().transitions, "transitions")?;
    }
    Ok(target)
}

/// The turn goes on, in this step or in `target`.
async fn carry_on(
    cx: &mut Cx,
    target: Option<usize>,
    mut extras: Extras,
    source: Source<'_>,
) -> Result<(), Error> {
    let plan = Arc::clone(&cx.turn.plan);
    let origin = &plan.steps[cx.frame.step];
    let message = extras.message.take();
    let passes_on = target.is_some() && message.is_none();
    let incoming = cx.frame.incoming.clone().filter(|_| passes_on);
    let unanswered = incoming.filter(|incoming| cx.history().unanswered() == Some(incoming));

    arrive(cx, origin, target, unanswered.as_ref(), extras, source).await?;
    if target.is_none() {
        lifecycle::hand_over(cx, message);
        return Ok(());
    }
    let message = message.or(unanswered).map(Box::new);
    cx.session.progress.owe(Arrival::Crossing {
        from: origin.def.id().into(),
        message,
    });
    cx.session.checkpoint().await
}

/// The turn ends, at this step or at `target`.
async fn reply(
    cx: &mut Cx,
    text: String,
    target: Option<usize>,
    mut extras: Extras,
    source: Source<'_>,
) -> Result<Answer, Error> {
    let plan = Arc::clone(&cx.turn.plan);
    let origin = &plan.steps[cx.frame.step];
    let message = extras.message.take();
    // Before the move, since the reply is the origin's.
    let content_type = extras
        .content_type
        .take()
        .or_else(|| step_content_type(cx))
        .unwrap_or_default();
    arrive(cx, origin, target, None, extras, source).await?;

    let said = match source {
        Source::Answer(said) => said.clone().with_text(&text),
        Source::Hook | Source::Tool(_) => Message::assistant(&text),
    };
    cx.session
        .progress
        .history_mut(&origin.namespace)
        .push(said);
    if cx.step().namespace != origin.namespace {
        cx.remember(Message::assistant(&text));
    }
    lifecycle::hand_over(cx, message);
    Ok(Answer {
        text,
        content_type,
        ..Answer::default()
    })
}

/// Moves if there is a `target`, and then applies what the builders added.
async fn arrive(
    cx: &mut Cx,
    origin: &StepPlan,
    target: Option<usize>,
    crossing: Option<&Message>,
    extras: Extras,
    source: Source<'_>,
) -> Result<(), Error> {
    match target {
        Some(target) => Box::pin(transition::run(cx, target, crossing, extras.edits)).await?,
        None => transition::apply(cx, extras.edits)?,
    }
    let visit = cx.visit_mut();
    visit.prompt = extras.prompt.or(visit.prompt.take());
    visit.content_type = extras.content_type.or(visit.content_type.take());

    // Last, so that the model is never told of a move that then failed.
    if let Source::Tool(answered) = source {
        let result = extras
            .feedback
            .filter(|feedback| !feedback.trim().is_empty());
        calls::answer(
            cx,
            origin,
            answered,
            result.as_deref().unwrap_or(calls::DONE),
        );
    }
    Ok(())
}

pub(super) fn step_content_type(cx: &Cx) -> Option<ContentType> {
    cx.visit()
        .content_type
        .clone()
        .or_else(|| cx.step().def.shared_hooks().content_type(cx.own_state()))
}
