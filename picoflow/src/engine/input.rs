//! What a turn may carry, and what makes two turns the same.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::Turn;
use super::keys::check_length;
use crate::data::{self, Message, Role};
use crate::error::{Error, ErrorCode};
use crate::flow::middleware::Chain;
use crate::json;
use crate::limits::check_name;
use crate::runner::Consent;

/// Checks and redacts a turn, and takes its context out. Call it before anything keeps the turn's text, or a hash of it.
pub(super) fn prepare(
    turn: &mut Turn,
    middleware: &Chain,
    limit: usize,
) -> Result<Option<Arc<RawValue>>, Error> {
    let mut context = std::mem::replace(&mut turn.context, Ok(None))?;
    check(turn, context.as_deref(), limit)?;
    redact(turn, context.as_mut(), middleware)?;
    Ok(context.map(Arc::from))
}

fn check(turn: &Turn, context: Option<&RawValue>, limit: usize) -> Result<(), Error> {
    let invalid = |message: &str| Err(Error::invalid(message));
    let denial = turn
        .consent
        .as_ref()
        .map(|consent| consent.denial.as_deref());
    if let Some(id) = &turn.request_id {
        check_length("A request id", id)?;
    }
    if let Some(tenant) = &turn.tenant {
        check_name("A tenant's name", tenant)?;
    }
    if let Some(address) = &turn.address {
        check_name("A session key", address)?;
    }
    if let Some(way) = &turn.via {
        check_name("A turn's `via`", way)?;
    }
    if let Some(key) = &turn.key {
        key.check(turn.owner.as_deref())?;
    }
    if turn.message.is_some() && denial == Some(None) {
        return invalid("A turn that approves a call cannot also carry a message");
    }
    let message = turn.message.as_ref();
    if message.is_some_and(|message| message.role() != Role::User) {
        return invalid("A turn's message must be a user's");
    }
    let sizes = [
        ("message", message.map_or(0, Message::stored_bytes)),
        ("context", context.map_or(0, |context| context.get().len())),
        ("author", turn.author.as_ref().map_or(0, String::len)),
        ("reason", denial.flatten().map_or(0, str::len)),
    ];
    match sizes.into_iter().find(|(_, bytes)| *bytes > limit) {
        Some((what, bytes)) => Err(Error::new(
            ErrorCode::InputTooLarge,
            format!("The {what} has {bytes} bytes, and the limit is {limit}"),
        )),
        None => Ok(()),
    }
}

fn redact(
    turn: &mut Turn,
    context: Option<&mut Box<RawValue>>,
    middleware: &Chain,
) -> Result<(), Error> {
    if turn.place.is_some() {
        return Ok(());
    }
    if let Some(context) = context.filter(|_| turn.has_clients_config) {
        let mut entries: serde_json::Value = json::decode(context.get(), "The context")?;
        middleware.redact_json(&mut entries["config"])?;
        *context = json::encode(&entries, "The context")?;
    }
    if let Some(message) = turn.message.take() {
        let redacted = middleware.redact_message(message)?;
        turn.message = Some(redacted).filter(|message| !message.is_empty());
    }
    let denial = turn.consent.as_mut().and_then(|it| it.denial.as_mut());
    denial.map_or(Ok(()), |reason| middleware.redact(reason))
}

/// Sessions store it, so what goes into it must never change.
pub(super) fn digest(
    message: Option<&Message>,
    consent: Option<&Consent>,
) -> Result<String, Error> {
    let consent = consent.map(|consent| (consent.approval, &consent.denial));
    let content = json::encode(&(message, consent), "The turn")?;
    Ok(data::digest(&[content.get()]))
}

#[cfg(feature = "server")]
impl super::Engine {
    /// Fails as `turn` would for what it carries, and changes nothing.
    pub(crate) fn check(&self, turn: &Turn) -> Result<(), Error> {
        self.0.check_open()?;
        let context = turn.context.as_ref().map_err(Clone::clone)?;
        check(turn, context.as_deref(), self.message_bytes())
    }
}
