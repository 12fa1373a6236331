use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;
use serde_json::value::RawValue;

use super::keys::{Party, SessionKey};
use super::line::Place;
use crate::cancel::CancelToken;
use crate::data::{ApprovalId, Message, SessionId, Timestamp};
use crate::error::Error;
use crate::flow::config::Bursts;
use crate::json;
use crate::runner::Consent;

/// One request to a flow.
///
/// ```
/// let turn = picoflow::Turn::new("Booking").message("A table for two").request_id("0b6f3c1e-91d7");
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Turn {
    pub(super) flow: String,
    pub(super) session: Option<SessionId>,
    pub(super) key: Option<SessionKey>,
    /// The key of a session that no key finds.
    pub(super) address: Option<String>,
    pub(super) via: Option<String>,
    /// Set if it was [enqueued](crate::Engine::enqueue), which has redacted it.
    pub(super) place: Option<Arc<Place>>,
    pub(super) needs_session: bool,
    pub(super) delivers: bool,
    pub(super) message: Option<Message>,
    pub(super) context: Result<Option<Box<RawValue>>, Error>,
    pub(super) tenant: Option<String>,
    pub(super) owner: Option<String>,
    pub(super) sent_at: Option<Timestamp>,
    pub(super) author: Option<String>,
    pub(super) request_id: Option<String>,
    /// The server made the request id, so no earlier attempt had it.
    pub(super) is_first_attempt: bool,
    /// The context's `config` came over HTTP.
    pub(super) has_clients_config: bool,
    /// Only a chat client's turn has one.
    pub(super) run: Option<String>,
    pub(super) consent: Option<Consent>,
    pub(super) cancel: Option<CancelToken>,
}

impl Turn {
    /// A turn of the flow with this id or alias. With no message, the flow speaks first.
    pub fn new(flow: impl Into<String>) -> Self {
        let flow = flow.into();
        Self {
            flow,
            session: None,
            key: None,
            address: None,
            via: None,
            place: None,
            needs_session: false,
            delivers: false,
            message: None,
            context: Ok(None),
            tenant: None,
            owner: None,
            sent_at: None,
            author: None,
            request_id: None,
            is_first_attempt: false,
            has_clients_config: false,
            run: None,
            consent: None,
            cancel: None,
        }
    }

    /// Continues a session. With `None`, or an id that is missing, completed, aborted or rejected
    /// by the flow, a new one starts. A turn with a [request id](Self::request_id) may be a retry, so for
    /// it a missing session is [`SessionGone`](crate::ErrorCode::SessionGone).
    ///
    /// | The turn names | Result |
    /// |---|---|
    /// | A running session | It resumes |
    /// | None, or one that is missing, completed, aborted or rejected by `restore` | A new session starts |
    /// | One that is bound to another `Turn::owner` or tenant | It looks absent, so a new session starts |
    /// | One of another of the engine's flows | `SESSION_FLOW_MISMATCH` |
    /// | One from a newer picoflow or flow version, or with a flow or step that this release lacks | `SESSION_TOO_NEW`, and it is untouched |
    /// | One whose state no longer decodes, or whose step a higher `version` has removed | `SESSION_UNREADABLE`, and it is untouched |
    pub fn session(mut self, id: impl Into<Option<SessionId>>) -> Self {
        self.session = id.into();
        self
    }

    /// Continues a session, and never starts one: where [`session`](Self::session) would, the error
    /// is [`SessionGone`](crate::ErrorCode::SessionGone).
    pub fn existing_session(mut self, id: SessionId) -> Self {
        self.needs_session = true;
        self.session(id)
    }

    /// Continues the flow's live session for this key and [owner](Self::owner), or starts it. However
    /// many replicas ask at once, there is one. It wins over [`session`](Self::session).
    ///
    /// A key has 1 to 255 bytes, such as `sms:+15550100`. Whoever can name it gets the session, so
    /// take it only from a source that you have checked.
    ///
    /// A request id or a signal's id that an earlier session of the key took still counts as a repeat, for about the
    /// newest `Limits::kept_requests`. So a gateway that posts "bye" twice starts no second conversation.
    pub fn key(mut self, key: impl Into<String>) -> Self {
        self.key = Some(SessionKey::of_application(key));
        self
    }

    /// Gives a new session this key for its deliveries, its follow-ups and an erasure, but does not find one by it.
    /// Use it for an address that anyone can claim, such as a caller's number.
    pub fn reachable_at(mut self, key: impl Into<String>) -> Self {
        self.address = Some(key.into());
        self
    }

    /// Names the way that the message came, in 1 to 255 bytes: which gateway, say, and which of your numbers. The session
    /// and its follow-ups keep the newest, for [`Delivery::via`](crate::signals::Delivery::via).
    pub fn via(mut self, way: impl Into<String>) -> Self {
        self.via = Some(way.into());
        self
    }

    /// With no owner, such a key must be too long to guess, and finds none of the application's sessions.
    #[cfg(feature = "server")]
    pub(crate) fn clients_key(mut self, key: String, needs_session: bool) -> Self {
        self.key = Some(SessionKey {
            text: key,
            is_clients: true,
        });
        self.needs_session = needs_session;
        self
    }

    /// Also gives the reply to the [worker](crate::Engine::worker)'s delivery function, in order with
    /// the session's other replies. Use it where nobody reads the response, as with an SMS webhook.
    pub fn deliver(mut self) -> Self {
        self.delivers = true;
        self
    }

    /// Sets what the user says. White space alone counts as no message.
    pub fn message(mut self, message: impl Into<Message>) -> Self {
        self.message = Some(message.into()).filter(|message| !message.is_empty());
        self
    }

    /// Sets the session's [context](crate::Cx::context). Only a session's first turn can.
    pub fn context(mut self, context: &impl Serialize) -> Self {
        self.context = json::encode(context, "The context").map(Some);
        self
    }

    /// Names the business that the session belongs to, in 1 to 255 bytes. Each of the session's turns must name it: to
    /// any other the session looks absent. Keys, owners, customers and tallies all count within their tenant.
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// Says when the user sent the message, if a gateway knows. The default is when the engine gets it. A plain
    /// [yes](crate::FlowConfig::answers) from before its question approves nothing.
    pub fn sent_at(mut self, time: SystemTime) -> Self {
        self.sent_at = Some(time.into());
        self
    }

    /// Names who is asking. A session that starts with an owner looks absent to every other turn.
    pub fn owner(mut self, owner: impl Into<String>) -> Self {
        self.owner = Some(owner.into());
        self
    }

    /// Names who wrote the message, or answered the approval, in the [journal](crate::journal).
    /// The default is the [owner](Self::owner). It grants nothing.
    pub fn author(mut self, author: impl Into<String>) -> Self {
        self.author = Some(author.into());
        self
    }

    /// Makes the turn safe to repeat: the same id returns the stored reply, or resumes the turn if
    /// it did not finish. The same id with other content is an error.
    ///
    /// It has 1 to 255 bytes, and counts within the turn's session, key or [owner](Self::owner). With none
    /// of them it finds a session as a [key](Self::key) does, so make it yourself, as a UUID.
    ///
    /// | The id was seen before, and | Result |
    /// |---|---|
    /// | Its turn finished | The stored reply, with no model call. This holds for a session's first turn and its last. |
    /// | Its turn did not finish | The turn resumes, and its message is not stored twice |
    /// | Its turn did not finish, and a later turn has taken the session, or it was aborted or rejected | `REQUEST_ABANDONED`. What the turn had saved stays, so show the conversation before asking again. |
    /// | The message differs, or the context of a turn that names no session | `REQUEST_ID_REUSED` |
    ///
    /// A session keeps the newest `Limits::kept_requests` ids.
    pub fn request_id(mut self, id: impl Into<String>) -> Self {
        self.request_id = Some(id.into());
        self
    }

    /// Sets a request id that the journal keeps, so that a client's message can be found there again.
    #[cfg(feature = "server")]
    pub(crate) fn labelled(mut self, request_id: String, run: String) -> Self {
        self.run = Some(run);
        self.request_id(request_id)
    }

    #[cfg(feature = "server")]
    pub(crate) fn with_random_request_id(mut self) -> Self {
        self.is_first_attempt = true;
        self.request_id(uuid::Uuid::new_v4())
    }

    #[cfg(feature = "server")]
    pub(crate) fn with_clients_config(mut self) -> Self {
        self.has_clients_config = true;
        self
    }

    /// Runs the calls of a pending [`Approval`](crate::Approval). Such a turn has no message.
    pub fn approve(mut self, approval: ApprovalId) -> Self {
        self.consent = Some(Consent {
            approval,
            denial: None,
        });
        self
    }

    /// Refuses the calls of a pending [`Approval`](crate::Approval). The model is told the reason.
    pub fn deny(mut self, approval: ApprovalId, reason: impl Into<String>) -> Self {
        self.consent = Some(Consent {
            approval,
            denial: Some(reason.into()),
        });
        self
    }

    /// `chosen` is the flow's own choice.
    pub(super) fn bursts(&self, chosen: Option<Bursts>) -> Bursts {
        chosen.unwrap_or(match self.place {
            Some(_) => Bursts::Interrupt,
            None => Bursts::Queue,
        })
    }

    pub(super) fn party(&self) -> Party<'_> {
        Party {
            tenant: self.tenant.as_deref(),
            owner: self.owner.as_deref(),
        }
    }

    /// Stops the turn when `token` is cancelled.
    pub fn cancel_on(mut self, token: CancelToken) -> Self {
        self.cancel = Some(token);
        self
    }
}
