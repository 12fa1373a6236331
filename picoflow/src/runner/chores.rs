//! A turn that no caller has asked for.

use super::lifecycle::{self, Input};
use super::signals::{self, Heard};
use super::{bursts, drive, reviews};
use crate::data::{Answer, WorkId};
use crate::document::{Chore, Owed};
use crate::error::Error;
use crate::flow::cx::Cx;

pub(crate) async fn run(cx: &mut Cx, chore: Chore) -> Result<Answer, Error> {
    if let Chore::Resume(_) = chore {
        if let Some(held) = bursts::with_held(&cx.session.progress, None) {
            cx.turn.user_message.get_or_init(|| held);
        }
        return lifecycle::run_turn(cx, Input::default()).await;
    }
    lifecycle::restore(cx, true).await?;
    cx.frame.has_listened = true;
    hold_unfinished_message(cx);
    let gathered = cx.take_beside();

    let answer = match begin(cx, chore).await? {
        Some(answer) => answer,
        None => drive(cx).await?,
    };
    let answer = lifecycle::conclude(cx, answer).await?;
    cx.session.progress.mailbox_mut().remove(chore.id());
    if cx.is_completed() {
        cx.session.ledger().open_receipt(None);
    }
    cx.session.progress.beside = gathered;
    Ok(answer)
}

async fn begin(cx: &mut Cx, chore: Chore) -> Result<Option<Answer>, Error> {
    if let Chore::Review(id) = chore {
        owe_reply(cx, chore.id());
        return reviews::conclude(cx, id).await;
    }
    let mut signals = cx.session.progress.signals().iter();
    // `on_restore` may have cancelled it.
    let Some(signal) = signals.find(|signal| signal.id == chore.id()).cloned() else {
        return Ok(Some(Answer::default()));
    };
    match signals::handle(cx, &signal).await? {
        Heard::Quietly => Ok(Some(Answer::default())),
        Heard::Answered(answer) => Ok(Some(answer)),
        Heard::GoesOn => {
            owe_reply(cx, signal.id);
            cx.session.checkpoint().await.map(|()| None)
        }
    }
}

/// If the rest of this turn fails, a worker takes it up again.
fn owe_reply(cx: &mut Cx, id: WorkId) {
    let due = cx.session.ledger().now();
    cx.session.progress.mailbox_mut().owed = Some(Owed { id, due });
}

/// A repeat of a request that did not finish must still find its message unanswered.
fn hold_unfinished_message(cx: &mut Cx) {
    if cx.session.ledger().has_open_receipt()
        && let Some(message) = cx.history().unanswered().cloned()
    {
        cx.frame.incoming = None;
        cx.history().withdraw(&message);
        cx.session.progress.mailbox_mut().hold(message);
    }
}
