//! Follows a route: the move, what its builders add, and the reply.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::course::{self, Leg, Outcome, Source, Way};
use super::detours::{self, Replied};
use super::{calls, lifecycle, middleware, reviews, transition};
use crate::data::{CallResult, Message};
use crate::document::Arrival;
use crate::error::Error;
use crate::event::TransitionKind;
use crate::flow::cx::{Cx, Frame};
use crate::flow::directions::Ending;
use crate::flow::middleware::PendingReply;
use crate::flow::route::Route;

pub(super) async fn follow(cx: &mut Cx, route: Route, source: Source<'_>) -> Outcome {
    let (leg, ending) = Leg::admit(cx, route, source)?;
    let moves = leg.moves();
    let answer = travel(cx, leg, ending).await?;
    after_route(cx, moves);
    if moves && answer.is_none() {
        cx.session.checkpoint().await?;
    }
    Ok(answer)
}

/// Call it once a route can no longer be undone, and before it is saved.
pub(super) fn after_route(cx: &mut Cx, moves: bool) {
    if !cx.is_child() {
        reviews::report_cancelled(cx);
        cx.settle_sources();
    }
    if moves && cx.turn.is_unasked {
        // A request that did not finish was for another step.
        cx.session.ledger().open_receipt(None);
    }
}

/// As [`follow`], with no save.
pub(super) async fn travel(cx: &mut Cx, mut leg: Box<Leg<'_>>, ending: Option<Ending>) -> Outcome {
    let data = leg.extras.data.take().transpose()?;
    let Some(Ending {
        reply: text,
        finishes,
        waits,
    }) = ending
    else {
        return carry_on(cx, leg, data).await;
    };
    // Before the move, since the reply is the origin's.
    let content_type = leg
        .extras
        .content_type
        .take()
        .or_else(|| lifecycle::step_content_type(cx));
    let reply = PendingReply::new(
        text,
        content_type.unwrap_or_default(),
        data.or_else(|| cx.gathered_data()),
    );
    let reply = match waits && reply.data.is_none() {
        true => reply,
        false => middleware::on_reply(cx, reply).await?,
    };
    let author = leg.extras.author.take();
    let said = match leg.source {
        Source::Answer(said) => said.clone().with_text(&reply.text),
        Source::Hook | Source::Tool(_) => Message::assistant(&reply.text),
    };
    let shows_form = leg.extras.shows_form && !reply.is_refused;
    move_after_reply(cx, leg, &reply.text, Some(said)).await?;
    if shows_form {
        cx.visit_mut().filling().was_shown = true;
    }
    // After `on_enter`, which may fail.
    if finishes {
        cx.complete()?;
    }
    if author.is_some() && !reply.is_refused && !cx.is_child() {
        cx.session.flow.extras.get_or_insert_default().author = author;
    }
    Ok(Some(cx.answer_with(reply)))
}

/// The turn goes on, in this step or in another.
async fn carry_on(cx: &mut Cx, mut leg: Box<Leg<'_>>, data: Option<Value>) -> Outcome {
    if data.is_some() {
        cx.gather_data(data);
    }
    let from = cx.step_id();
    let moves = leg.moves();
    let (message, crossing) = match &leg.way {
        Way::Back => return come_back(cx, leg, None).await,
        Way::Stay(_) => (leg.extras.message.take(), None),
        Way::Go(_) => {
            let given = leg.extras.message.take();
            let unanswered = lifecycle::unanswered(cx).filter(|_| given.is_none());
            (given, unanswered)
        }
        Way::Detour(to) => {
            let given = leg.extras.message.take();
            (given.or_else(|| detours::opening(cx, to.step)), None)
        }
    };
    arrive(cx, leg, crossing.as_ref()).await?;
    if !moves {
        lifecycle::give_message(cx, message);
        return Ok(None);
    }
    cx.session.flow.owe(Arrival::Crossing {
        from: from.into(),
        message: message.or(crossing).map(Box::new),
    });
    Ok(None)
}

/// Gives `reply` to the memory of each step on the way. The origin's gets `said`, unless it has it.
async fn move_after_reply(
    cx: &mut Cx,
    mut leg: Box<Leg<'_>>,
    reply: &str,
    said: Option<Message>,
) -> Result<(), Error> {
    if let Way::Back = leg.way {
        let replied = Replied { reply, said };
        return come_back(cx, leg, Some(replied)).await.map(drop);
    }
    let plan = Arc::clone(&cx.turn.plan);
    let origin = &plan.steps[cx.frame.step];
    let message = leg.extras.message.take();
    arrive(cx, leg, None).await?;
    if let Some(said) = said {
        cx.session.flow.history_mut(&origin.namespace).push(said);
    }
    if cx.step().namespace != origin.namespace {
        cx.remember(Message::assistant(reply));
    }
    lifecycle::give_message(cx, message);
    Ok(())
}

/// Makes any move but one back, and then applies what the builders added.
async fn arrive(cx: &mut Cx, leg: Box<Leg<'_>>, crossing: Option<&Message>) -> Result<(), Error> {
    let plan = Arc::clone(&cx.turn.plan);
    let origin = &plan.steps[cx.frame.step];
    let Leg {
        way,
        keeps,
        mut extras,
        source,
    } = *leg;
    let edits = std::mem::take(&mut extras.edits);
    let result = match way {
        Way::Go(to) => {
            let kind = TransitionKind::Go;
            Box::pin(transition::move_to(cx, kind, to, keeps, crossing, edits)).await?;
            calls::MOVED_ON
        }
        Way::Detour(to) => {
            let kind = TransitionKind::Detour;
            Box::pin(transition::move_to(cx, kind, to, keeps, None, edits)).await?;
            CallResult::SUSPENDED
        }
        Way::Stay(input) => {
            transition::stay(cx, input, keeps, edits).await?;
            calls::NO_RESULT
        }
        Way::Back => unreachable!("both callers hand this to `come_back`"),
    };
    course::apply_extras(cx, origin, extras, source, result);
    Ok(())
}

/// Leaves the executing step, resumes a suspended one, and follows the route of its `on_return`.
///
/// It fails as a transition does: after `on_exit`, the origin is current again and is owed `on_enter`.
fn come_back<'a>(
    cx: &'a mut Cx,
    leg: Box<Leg<'a>>,
    replied: Option<Replied<'a>>,
) -> BoxFuture<'a, Outcome> {
    Box::pin(async {
        let origin = cx.frame.step;
        transition::leave(cx).await?;
        let undo = cx.savepoint();
        let outcome = follow_return(cx, leg, replied).await;
        if outcome.is_err() {
            cx.frame = Frame::new(origin, 1);
        }
        cx.keep_if_ok(Some(undo), outcome)
    })
}

async fn follow_return(cx: &mut Cx, leg: Box<Leg<'_>>, replied: Option<Replied<'_>>) -> Outcome {
    let reply = replied.as_ref().map(|replied| replied.reply);
    let (mut leg, ending) = detours::resume(cx, leg, replied).await?;
    let Some(reply) = reply else {
        return travel(cx, leg, ending).await;
    };
    if ending.is_some() {
        // It was for a reply that is not sent.
        leg.extras.content_type = None;
    }
    move_after_reply(cx, leg, reply, None).await?;
    if ending.is_some_and(|ending| ending.finishes) {
        cx.complete()?;
    }
    Ok(None)
}
