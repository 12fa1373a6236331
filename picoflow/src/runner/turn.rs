//! The order of a user's turn: its input, any approval that it answers, the step's passes, and the reply.

use std::sync::Arc;

use super::approval::{self, Consent, PlainAnswer};
use super::course::Source;
use super::middleware::{self, Stop};
use super::passes::drive;
use super::{approved, bursts, hooks, lifecycle, on_message, owed, reviews, routing};
use crate::data::{Answer, Message, Timestamp};
use crate::document::{Arrival, Receipt};
use crate::error::{Error, ErrorCode};
use crate::flow::cx::{Cx, Site};
use crate::flow::directions::StepRef;
use crate::flow::middleware::{PendingReply, Point};
use crate::hook::Hook;

/// What a turn brings. Its message is not here, but in `cx.user_message()`, where hooks read it.
///
/// It is passed in a box, since each async function on the way would keep two copies.
#[derive(Default)]
pub(crate) struct Input {
    pub consent: Option<Consent>,
    pub receipt: Option<Receipt>,
    /// An earlier attempt at this request stored its input, and did not finish.
    pub is_stored: bool,
    pub stop: Option<Stop>,
    /// Its message, if a newer turn is to answer that.
    pub gives_way: Option<Message>,
    /// The reply goes to the outbox, and so the user would never see an error.
    pub delivers: bool,
    /// Its message was sent no earlier than this.
    pub sent_at: Option<Timestamp>,
}

pub(crate) async fn run_turn(cx: &mut Cx, mut input: Box<Input>) -> Result<Answer, Error> {
    // `restore` may have left a step that waited for a person, and any save would forget that.
    reviews::report_cancelled(cx);
    match input.stop.take() {
        Some(Stop::Failed(error)) if input.delivers && error.code() == ErrorCode::Refused => {
            return Ok(refuse(cx, input.receipt, error.to_string()));
        }
        Some(Stop::Failed(error)) => return Err(error),
        Some(Stop::Refused(reply)) => return Ok(refuse(cx, input.receipt, reply)),
        None => {}
    }
    if let Some(message) = input.gives_way {
        cx.session.ledger().open_receipt(input.receipt);
        drop_gathered(cx);
        return Ok(bursts::give_way(cx, Some(message)));
    }
    // Before any save, which would make the message look early.
    cx.note_sent_at(input.sent_at);
    let is_new = lifecycle::start_or_restore(cx, input.is_stored).await?;
    // Before the input, so that the user's message is the newest.
    owed::retell(cx);

    let delivers = input.delivers;
    let mut route = None;
    if on_message::is_written(cx) {
        route = Box::pin(on_message::route(cx, input.is_stored)).await?;
    }
    let mut answer = None;
    if input.is_stored {
        let held = bursts::take_held(cx);
        held.into_iter().for_each(|message| cx.remember(message));
        cx.frame.incoming = cx.history().unanswered().cloned();
    } else {
        // In a box, since the turn keeps room for it for as long as it waits for the model.
        answer = take_input(cx, input, route.is_some()).await?.map(Box::new);
    }
    if is_new {
        cx.session.checkpoint().await?;
        if let Some(events) = &cx.turn.events {
            events.release();
        }
    }
    if let Some(route) = route {
        answer = Box::pin(routing::follow(cx, route, Source::Hook))
            .await?
            .map(Box::new);
    }
    if answer.is_none() {
        answer = approval::ask_again(cx)?.map(Box::new);
    }
    let answer = match answer {
        Some(answer) => *answer,
        None => match drive(cx).await {
            Err(_) if cx.frame.is_interrupted => match answer_so_far(cx) {
                Some(answer) => answer,
                None => return Ok(bursts::interrupt(cx)),
            },
            Err(error) if delivers && error.code() == ErrorCode::Refused => {
                answer_with_refusal(cx, &error)
            }
            answer => answer?,
        },
    };
    let answer = conclude(cx, answer).await?;
    // Last, since a turn that fails still owes its reply.
    bursts::answer_all(cx);
    Ok(answer)
}

/// Stores the turn's input together with its receipt, so that a repeat of the request adds nothing.
async fn take_input(
    cx: &mut Cx,
    mut input: Box<Input>,
    is_routed: bool,
) -> Result<Option<Answer>, Error> {
    let mut message = cx.user_message().cloned();
    let has_consent = input.consent.is_some();
    // After one that came too early, the question is put again.
    if !has_consent
        && !is_routed
        && let Some(answer) = approval::plain_answer(cx, input.sent_at)
    {
        message = None;
        if let PlainAnswer::InTime(consent) = answer {
            input.consent = Some(consent);
        }
    }
    let has_message = message.is_some();
    // Before the receipt, so that a repeat after its failure brings the message again.
    let message = middleware::on_handed(cx, message).await?;
    cx.session.ledger().open_receipt(input.receipt);
    if !has_consent {
        // `Request::admit` has made them part of the turn's message.
        bursts::take_held(cx);
    }
    drop_gathered(cx);
    let approved = approval::settle(cx, input.consent, has_message);
    // After a failed turn, people send the same message again.
    if let Some(message) = &message {
        cx.history().withdraw(message);
    }
    lifecycle::give_message(cx, message);
    match approved {
        Some(approved) => Box::pin(approved::run(cx, approved)).await,
        None => Ok(None),
    }
}

/// Adds to an answer what only the end of its turn can tell.
pub(super) async fn conclude(cx: &mut Cx, mut answer: Answer) -> Result<Answer, Error> {
    cx.session.asks = answer.approval.is_some();
    if cx.session.asks && middleware::sees(cx, Point::Reply) {
        answer = Box::pin(pass_question(cx, answer)).await?;
    }
    if answer.approval.is_none() && !cx.is_completed() {
        answer.approval = cx.session.flow.approval().cloned();
    }
    reviews::report_cancelled(cx);
    let shared = cx.step().def.shared_hooks();
    answer.completed = hooks::query(cx, Hook::IsEnd, |state| Ok(shared.is_end(state, cx)))?;
    answer.extras = cx.take_reply_extras();
    if !answer.is_silent() {
        cx.visit_mut().data = answer.data().cloned().map(Box::new);
    }
    Ok(answer)
}

/// What a failed turn gathered was for its own reply. What an interrupted one did is for the burst's.
fn drop_gathered(cx: &mut Cx) {
    if !bursts::is_under_way(&cx.session.flow) {
        cx.take_reply_extras();
    }
}

/// No hook runs, and an approval goes on waiting.
fn refuse(cx: &mut Cx, receipt: Option<Receipt>, text: String) -> Answer {
    cx.session.ledger().open_receipt(receipt);
    cx.take_reply_extras();
    Answer {
        text,
        approval: cx.session.flow.approval().cloned(),
        ..Answer::default()
    }
}

/// `None` unless it was the turn's reader that interrupted it.
fn answer_so_far(cx: &mut Cx) -> Option<Answer> {
    let reader = cx.text_reader().filter(|it| it.interruption.is_cancelled());
    let text = reader?.shown();
    Some(say(cx, text))
}

fn answer_with_refusal(cx: &mut Cx, refusal: &Error) -> Answer {
    cx.warn(format!("Middleware refused the turn: {refusal}"));
    cx.gather_data(None);
    say(cx, refusal.to_string())
}

fn say(cx: &mut Cx, text: String) -> Answer {
    cx.remember(Message::assistant(&text));
    Answer {
        text,
        ..Answer::default()
    }
}

/// The engine's own question about an approval is a reply too.
async fn pass_question(cx: &mut Cx, question: Answer) -> Result<Answer, Error> {
    let reply = PendingReply::new(question.text, question.content_type, cx.gathered_data());
    let reply = middleware::on_reply(cx, reply).await?;
    cx.session.asks = !reply.is_refused;
    Ok(Answer {
        approval: question.approval,
        ..cx.answer_with(reply)
    })
}

pub(crate) fn choose_initial_step(cx: &mut Cx) -> Result<(), Error> {
    let plan = Arc::clone(&cx.turn.plan);
    let mut chosen = None;
    if hooks::reach_flow(cx, Hook::InitialStep) {
        let site = Site::Hook(plan.id(), Hook::InitialStep);
        let choice = plan.def.hooks.initial_step(cx);
        chosen = choice
            .map_err(|error| error.into_error(ErrorCode::HookFailed, site))?
            .0;
    }
    // The default is checked too, since the first step listed may take an input.
    let first = || StepRef::Type(plan.steps[0].def.state.id, plan.steps[0].def.info).into();
    cx.move_cursor(plan.admit(&chosen.unwrap_or_else(first))?);
    cx.session.flow.owe(Arrival::Start);
    cx.record_activation();
    Ok(())
}
