//! Takes input that a provider refused out of the history, where it would fail every later turn.

use super::compaction::is_summary;
use crate::data::{Message, Role};
use crate::flow::cx::Cx;
use crate::flow::recovery::{LlmError, LlmErrorKind};
use crate::provider::ProviderErrorKind;

const MESSAGE: &str = "[A message was removed here, since it could not be processed.]";
const RESULT: &str = "The call ran, but its result was too long or was refused, and has been removed.";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Cause {
    /// The text was blocked, or did not fit.
    Content,
    /// The request was invalid. That may be an attachment's fault, or else a setting's.
    Form,
}

impl Cause {
    pub fn of(error: &LlmError) -> Option<Self> {
        let LlmErrorKind::Provider(cause) = error.kind() else { return None };
        match cause.kind() {
            ProviderErrorKind::ContextOverflow => Some(Self::Content),
            ProviderErrorKind::InvalidRequest => Some(Self::Form),
            _ => None,
        }
    }
}

/// For a turn that fails. If its message is gone, so is its receipt, and a repeat adds it again.
pub(super) fn withdraw(cx: &mut Cx, cause: Cause) {
    let Some(withdrawn) = remove(cx, cause).filter(|_| !cx.is_child()) else { return };
    let Some(sent) = cx.user_message() else { return };
    // `on_crossing` may have rewritten what was sent.
    let is_last_said = |messages: &[Message]| messages.iter().rfind(|said| said.role() == Role::User) == Some(sent);
    if *sent == withdrawn || !cx.envelope.memory.values().any(|history| is_last_said(history.messages())) {
        cx.turn.ledger.document().requests.pop_if(|receipt| receipt.is_open());
    }
}

/// For a turn that a recovery hook answers. A note stands in for the message, so that the reply follows something.
pub(super) fn redact(cx: &mut Cx, cause: Cause) {
    if remove(cx, cause).is_some() {
        cx.remember(MESSAGE);
    }
}

/// Returns the step's incoming message, if that was removed.
fn remove(cx: &mut Cx, cause: Cause) -> Option<Message> {
    let incoming = cx.frame.incoming.take().filter(|message| cx.history().withdraw(message));
    // The model has not accepted what a failed turn left behind either.
    if incoming.is_none() || cx.frame.follows_unanswered {
        let is_suspect = |left: &Message| match cause {
            Cause::Content => !is_summary(left),
            Cause::Form => !left.attachments().is_empty(),
        };
        let mut removed = cx.history().withdraw_unanswered(is_suspect);
        if cause == Cause::Content {
            removed += cx.history().replace_unanswered_results(RESULT);
        }
        if removed > 0 {
            cx.warn(format!("The provider refused the request, so {removed} unanswered messages were removed"));
        }
    }
    incoming
}
