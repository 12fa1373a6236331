//! Finds a history that the provider takes, when it refuses the one that there is.
//!
//! Each change is tried in a request first, and is kept only if that is answered. So a bad new message,
//! or a bad setting, costs no history.

use std::cmp::Reverse;

use super::compaction;
use super::recovery::Failure;
use super::refused::{Cause, MESSAGE, RESULT};
use crate::data::{Message, Role};
use crate::error::Error;
use crate::flow::cx::Cx;

/// How many messages are tried alone, which spares their neighbours. A refused request costs little.
const LONE_SUSPECTS: usize = 8;
/// After those, each try leaves out this many times as many messages as the last.
const GROWTH: usize = 4;

/// The outer error ends the turn. The inner one is open to recovery.
pub(super) type Asked<T> = Result<Result<T, Failure>, Error>;

/// A chat step's request, or a decision step's.
pub(super) trait Asking: Send {
    type Answer: Send;

    /// Makes every attempt that the step's budget allows.
    fn ask(&mut self, cx: &mut Cx) -> impl Future<Output = Asked<Self::Answer>> + Send;

    fn messages(&self, cx: &Cx) -> Vec<Message>;

    fn set_messages(&mut self, messages: Vec<Message>);
}

/// Takes the request, since it shares the history, which could not change without a copy.
pub(super) async fn ask<A: Asking>(cx: &mut Cx, mut asking: A) -> Asked<A::Answer> {
    let answer = match asking.ask(cx).await? {
        Err(failure) if failure.cause().is_some() => {
            Box::pin(search(cx, &mut asking, failure)).await?
        }
        answer => answer,
    };
    if answer.is_ok() && was_refused(cx) {
        cx.history().was_refused = false;
    }
    Ok(answer)
}

fn was_refused(cx: &Cx) -> bool {
    cx.session
        .progress
        .history(&cx.step().namespace)
        .is_some_and(|history| history.was_refused)
}

async fn search<A: Asking>(cx: &mut Cx, asking: &mut A, mut failure: Failure) -> Asked<A::Answer> {
    let messages = asking.messages(cx);
    if failure.cause() == Some(Cause::Overflow)
        && messages.starts_with(cx.messages())
        && let Some(cut) = compaction::cut_after_overflow(cx).await?
    {
        asking.set_messages(cut.applied_to(&messages));
        match asking.ask(cx).await? {
            Ok(answer) => {
                cut.keep(cx);
                return Ok(Ok(answer));
            }
            Err(again) => failure = again,
        }
    }

    // A first refusal is most likely the newest input's fault, and recovery takes that out.
    let Some(cause) = failure.cause().filter(|_| was_refused(cx)) else {
        return Ok(Err(failure));
    };
    let suspects = suspects(cx, &messages, cause);
    for group in groups(&suspects) {
        if cx.model_calls_left() == 0 {
            break;
        }
        let mut tried = messages.clone();
        group
            .iter()
            .for_each(|(index, note)| tried[*index] = note.clone());
        asking.set_messages(tried);
        match asking.ask(cx).await? {
            Ok(answer) => {
                leave_out(cx, &messages, group);
                return Ok(Ok(answer));
            }
            Err(again) if again.cause().is_some() => {}
            Err(unrelated) => return Ok(Err(unrelated)),
        }
    }
    Ok(Err(failure))
}

/// What each try leaves out. The last is all of them.
fn groups<T>(suspects: &[T]) -> Vec<&[T]> {
    let mut groups: Vec<_> = suspects.chunks(1).take(LONE_SUSPECTS).collect();
    let mut count = 1;
    while count < suspects.len() {
        count = suspects.len().min(count * GROWTH);
        groups.push(&suspects[..count]);
    }
    groups
}

/// The older messages by their index, the likeliest first, each with what would stand in for it.
fn suspects(cx: &Cx, messages: &[Message], cause: Cause) -> Vec<(usize, Message)> {
    let is_new =
        |last: &&Message| [cx.frame.incoming.as_ref(), cx.user_message()].contains(&Some(*last));
    let newest = messages.last().filter(is_new);
    let older = &messages[..messages.len() - usize::from(newest.is_some())];
    let older_bytes: usize = older.iter().map(Message::stored_bytes).sum();
    if cause == Cause::Overflow && newest.is_some_and(|newest| newest.stored_bytes() > older_bytes)
    {
        return Vec::new();
    }

    // The provider took all that came before its last answer, so a fault is seldom far back.
    let notes = older.iter().map(stand_in).enumerate().rev();
    let mut suspects: Vec<_> = notes
        .filter(|(index, note)| *note != older[*index])
        .collect();
    match cause {
        Cause::Blocked => {}
        Cause::Overflow => suspects.sort_by_key(|(index, _)| Reverse(older[*index].stored_bytes())),
        Cause::Invalid => suspects.sort_by_key(|(index, _)| older[*index].attachments().is_empty()),
    }
    suspects
}

/// A message with the same place in the history, and none of the content.
fn stand_in(message: &Message) -> Message {
    match message.role() {
        Role::User => Message::user(MESSAGE),
        Role::Tool => message.clone().with_text(RESULT),
        Role::Assistant => {
            let mut note = Message::assistant(if message.calls().is_empty() {
                MESSAGE
            } else {
                ""
            });
            note.calls = message.calls().to_vec();
            note.calls
                .iter_mut()
                .for_each(|call| call.arguments = "{}".into());
            note
        }
    }
}

fn leave_out(cx: &mut Cx, messages: &[Message], left_out: &[(usize, Message)]) {
    for (index, note) in left_out {
        let original = &messages[*index];
        if cx.messages().get(*index) == Some(original) {
            cx.history().replace(*index, note.clone());
            continue;
        }
        // A decision may judge the memory of other steps.
        for history in cx.session.progress.histories_mut() {
            if let Some(found) = history.messages().iter().rposition(|each| each == original) {
                history.replace(found, note.clone());
            }
        }
    }
    cx.warn(format!(
        "The provider kept refusing the history, so {} of its messages were removed",
        left_out.len()
    ));
}
