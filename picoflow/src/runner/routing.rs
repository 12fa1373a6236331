//! Follows a route: the transition, the builders' effects, and the reply.

use std::sync::Arc;

use super::{Outcome, calls, lifecycle};
use crate::data::Answer;
use crate::data::{ContentType, Message, ToolCall};
use crate::error::{Error, ErrorCode};
use crate::event::Event;
use crate::flow::cx::{Cx, Frame};
use crate::flow::route::{Directions, Route, StateEdit};
use crate::limits::within;
use crate::session::document::Arrival;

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
    let Directions { reply, completes, destination, mut feedback, prompt, mut message, content_type, edits } = *route.0;
    let turn = Arc::clone(&cx.turn);
    let origin = cx.frame.step;
    let target = destination.map_or(Ok(origin), |step| turn.plan.find(&step))?;
    let moves = target != origin;
    if moves && cx.is_child() {
        let target = turn.plan.steps[target].def.id();
        let message =
            format!("Cannot goto '{target}' from a child execution frame. Return a result to the owning step instead.");
        return Err(Error::new(ErrorCode::InvalidRoute, message));
    }
    if let Source::Tool(_) = source {
        within(feedback.as_ref().map_or(0, String::len), cx.limits().tool_result_bytes, "tool_result_bytes")?;
    }
    // A logic step that stays calls no model, so nothing else would bound it.
    if moves || matches!(source, Source::Hook) && reply.is_none() {
        cx.spent.transitions += 1;
        within(cx.spent.transitions, cx.limits().transitions, "transitions")?;
    }
    if completes && cx.is_child() {
        cx.complete()?;
    }

    let reply_type = reply.as_ref().map(|_| content_type.clone().or_else(|| step_content_type(cx)).unwrap_or_default());
    let incoming = cx.frame.incoming.take();
    if moves {
        Box::pin(transition(cx, target)).await?;
    }
    apply(cx, edits)?;
    cx.completed |= completes;
    let visit = cx.visit_mut();
    visit.prompt = prompt.or(visit.prompt.take());
    visit.content_type = content_type.filter(|_| reply.is_none()).or(visit.content_type.take());

    let origin = &turn.plan.steps[origin];
    match source {
        Source::Tool(answered) => {
            let result = feedback.take().filter(|feedback| !feedback.trim().is_empty());
            calls::answer(cx, origin, answered, result.as_deref().unwrap_or(calls::DONE));
        }
        Source::Hook | Source::Answer(_) => message = message.or(feedback.map(Message::user)),
    }

    if let Some((text, content_type)) = reply.zip(reply_type) {
        let said = match source {
            Source::Answer(said) => said.clone().with_text(&text),
            Source::Hook | Source::Tool(_) => Message::assistant(&text),
        };
        cx.envelope.history_mut(&origin.namespace).push(said);
        if cx.step().namespace != origin.namespace {
            cx.remember(Message::assistant(&text));
        }
        lifecycle::hand_over(cx, message);
        return Ok(Some(Answer { text, content_type, ..Answer::default() }));
    }
    if moves {
        let unanswered = || incoming.filter(|incoming| cx.envelope.history_mut(&origin.namespace).withdraw(incoming));
        let message = message.or_else(unanswered).map(Box::new);
        cx.envelope.arrival = Some(Arrival::Crossing { from: origin.def.id().into(), message });
        cx.checkpoint().await?;
    } else {
        cx.frame.incoming = incoming;
        lifecycle::hand_over(cx, message);
    }
    Ok(None)
}

pub(super) fn step_content_type(cx: &Cx) -> Option<ContentType> {
    cx.visit().content_type.clone().or_else(|| cx.step().def.shared_hooks().content_type(cx.own_state()))
}

/// All or nothing. The stored cursor moves only after `on_enter`, since an effect in that hook
/// saves the session, and a crash must not leave it at a step that was half entered.
async fn transition(cx: &mut Cx, target: usize) -> Result<(), Error> {
    lifecycle::exit(cx).await?;
    let (from, completed, activations) = (cx.step_id(), cx.completed, cx.envelope.sequence.len());
    let left = std::mem::replace(&mut cx.frame, Frame::new(target, 1));
    cx.record_activation();
    if let Err(error) = lifecycle::enter(cx).await {
        cx.envelope.sequence.truncate(activations);
        (cx.frame, cx.completed) = (left, completed);
        return Err(error);
    }
    cx.move_cursor(target);
    cx.emit(|| Event::Transition { from, to: cx.step_id() });
    Ok(())
}

pub(super) fn apply(cx: &mut Cx, edits: Vec<StateEdit>) -> Result<(), Error> {
    if edits.is_empty() {
        return Ok(());
    }
    let plan = &cx.turn.plan;
    let applied = edits.into_iter().try_for_each(|edit| cx.states.write(plan, plan.find(&edit.step)?).map(edit.apply));
    applied.inspect_err(|_| cx.states.roll_back())?;
    cx.commit_states()
}
