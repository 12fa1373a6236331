//! Takes the newest input out of the history when a provider refuses it, since it would fail every
//! later turn. [`super::relief`] deals with older input.

use super::summary::is_summary;
use crate::data::{Message, Role};
use crate::flow::cx::Cx;
use crate::provider::{ProviderError, ProviderErrorKind};

pub(super) const MESSAGE: &str = "[A message was removed here, since it could not be processed.]";
pub(super) const RESULT: &str =
    "The call ran, but its result was too long or was refused, and has been removed.";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    Blocked,
    Overflow,
    /// That may be an attachment's fault, or else a setting's.
    Invalid,
}

impl Cause {
    pub fn of(error: &ProviderError) -> Option<Self> {
        match error.kind() {
            ProviderErrorKind::Blocked => Some(Self::Blocked),
            ProviderErrorKind::ContextOverflow => Some(Self::Overflow),
            ProviderErrorKind::InvalidRequest => Some(Self::Invalid),
            _ => None,
        }
    }
}

/// Remembers the refusal, so that a second one in a row casts doubt on the older messages.
pub(super) fn note(cx: &mut Cx) {
    cx.history().was_refused = true;
}

/// For a turn that fails. If its message is gone, so is its receipt, and a repeat adds it again.
pub(super) fn withdraw(cx: &mut Cx, cause: Cause) {
    if let Some(withdrawn) = remove(cx, cause) {
        drop_receipt(cx, &withdrawn);
    }
}

fn drop_receipt(cx: &mut Cx, withdrawn: &Message) {
    let Some(sent) = cx.user_message().filter(|_| !cx.is_child()) else {
        return;
    };
    // `on_crossing` may have rewritten what was sent.
    let is_last_said = |namespace| {
        cx.messages_in(namespace)
            .iter()
            .rfind(|said| said.role() == Role::User)
            == Some(sent)
    };
    if sent == withdrawn || !cx.session.progress.namespaces().any(is_last_said) {
        cx.session.ledger().drop_open_receipt();
    }
}

/// For a turn that a recovery hook answers. A note stands in for the message, so that the reply follows something.
pub(super) fn redact(cx: &mut Cx, cause: Cause) -> Option<Message> {
    remove(cx, cause).inspect(|_| cx.remember(MESSAGE))
}

/// The hook's reply failed too. A repeat of the request must bring the message, and not answer the note.
pub(super) fn withdraw_redacted(cx: &mut Cx, redacted: &Message) {
    cx.history().withdraw(&Message::user(MESSAGE));
    drop_receipt(cx, redacted);
}

/// Returns the step's incoming message, if that was removed.
fn remove(cx: &mut Cx, cause: Cause) -> Option<Message> {
    note(cx);
    let incoming = cx
        .frame
        .incoming
        .take()
        .filter(|message| cx.history().withdraw(message));
    // The model has not accepted what a failed turn left behind either.
    if incoming.is_none() || cx.frame.follows_unanswered {
        let is_suspect = |left: &Message| match cause {
            Cause::Blocked | Cause::Overflow => !is_summary(left),
            Cause::Invalid => !left.attachments().is_empty(),
        };
        let mut removed = cx.history().withdraw_unanswered(is_suspect);
        if cause != Cause::Invalid {
            removed += cx.history().replace_unanswered_results(RESULT);
        }
        if removed > 0 {
            cx.warn(format!(
                "The provider refused the request, so {removed} unanswered messages were removed"
            ));
        }
    }
    incoming
}
