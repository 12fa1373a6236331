//! The webhooks for a message that has come, and for what became of one that was sent.

use axum::extract::rejection::QueryRejection;
use axum::extract::{Path, Query, State};
use axum::response::Response;
use serde::Deserialize;

use super::api::{OPTED_OUT, WHATSAPP};
use super::webhook::{Refusal, Webhook, twiml};
use super::{Twilio, media};
use crate::messaging::{Incoming, Keyword, OptOuts};
use crate::{ErrorCode, SessionId, signal};

/// The signal that a session gets when Twilio reports that a text did not arrive. A flow need not handle it.
#[signal(id = "twilio.Undelivered")]
#[derive(Debug)]
pub struct Undelivered {
    /// Twilio's error code, such as 30003 for a phone that cannot be reached.
    pub code: Option<u32>,
}

#[derive(Deserialize)]
pub(super) struct StatusOf {
    session: SessionId,
}

pub(super) async fn receive(
    State(twilio): State<Twilio>,
    Path(flow): Path<String>,
    webhook: Webhook,
) -> Result<Response, Refusal> {
    // A status callback that was pointed here is no message.
    if webhook
        .get("MessageStatus")
        .is_some_and(|status| !status.starts_with("receiv"))
    {
        return Ok(twiml(""));
    }
    let id = webhook.require("MessageSid")?;
    let (from, to) = (webhook.require("From")?, webhook.require("To")?);
    let line = twilio.line_for(&flow, to)?;
    if from.starts_with(WHATSAPP) {
        twilio.api().open_window(to, from).await?;
    }
    // Twilio has answered that one itself.
    if webhook.get("OptOutType") == Some("HELP") {
        return Ok(twiml(""));
    }
    let message = media::message_of(&webhook, twilio.api()).await;
    let incoming = Incoming::new(id, from, to, message);
    let incoming = line.tenant.into_iter().fold(incoming, Incoming::tenant);
    let incoming = line.context.into_iter().fold(incoming, Incoming::context);
    let incoming = keyword_of(&webhook, from)
        .into_iter()
        .fold(incoming, Incoming::keyword);
    twilio.messaging.receive(&flow, incoming).await?;
    Ok(twiml(""))
}

/// Twilio acts on these itself, and tells the customer so. On WhatsApp it does not, and "cancel" is about a booking.
fn keyword_of(webhook: &Webhook, from: &str) -> Option<Keyword> {
    let of_sms = webhook.get("Body").filter(|_| !from.starts_with(WHATSAPP));
    let word = webhook.get("OptOutType").or(of_sms)?;
    match &*word.trim().to_ascii_uppercase() {
        "STOP" | "CANCEL" | "END" | "QUIT" | "REVOKE" => Some(Keyword::Stop),
        "START" | "YES" => Some(Keyword::Start),
        _ => None,
    }
}

pub(super) async fn note_status(
    State(twilio): State<Twilio>,
    address: Result<Query<StatusOf>, QueryRejection>,
    webhook: Webhook,
) -> Result<Response, Refusal> {
    let has_failed = matches!(webhook.get("MessageStatus"), Some("failed" | "undelivered"));
    let Some(session) = address.ok().filter(|_| has_failed).map(|it| it.session) else {
        return Ok(twiml(""));
    };
    let code = webhook.get("ErrorCode").and_then(|code| code.parse().ok());
    tracing::warn!(%session, code, "Twilio could not deliver a text");
    if code == Some(OPTED_OUT)
        && let Some(line) = twilio.api().line(webhook.require("From")?)
    {
        let opt_outs = OptOuts::new(&twilio.engine, line.tenant.as_deref());
        opt_outs.add(webhook.require("To")?).await?;
    }
    let sending = twilio.engine.signal(session, &Undelivered { code });
    match sending.id(webhook.require("MessageSid")?).await {
        Err(error)
            if ![ErrorCode::SignalNotHandled, ErrorCode::SessionGone].contains(&error.code()) =>
        {
            Err(error.into())
        }
        _ => Ok(twiml("")),
    }
}
