//! Sends a signal. It goes to the session's inbox, and so never waits for a running turn.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use uuid::Uuid;

use super::addressee::{Addressee, work_id};
use crate::data::{SessionId, Status, Timestamp, WorkId};
use crate::document::{Document, Hint, Waiting};
use crate::engine::Engine;
use crate::engine::amend::missing;
use crate::engine::keys::{Party, SessionKey, check_length};
use crate::error::{Error, ErrorCode};
use crate::flow::built_in::TakeOver;
use crate::flow::hand_over::{HandBack, HandOver, StaffMessage};
use crate::flow::plan::Plan;
use crate::flow::signal::Signal;
use crate::flow::tables::{SignalInfo, StepState};
use crate::json;
use crate::store::Store;

/// The ids of picoflow's own signals begin so.
const RESERVED: &str = "picoflow.";
/// Each lost race means that another sender's signal got in, or that the session ended.
const RACES: usize = 256;

/// The session that a signal is for. A [`SessionId`] converts to one.
#[derive(Clone, Debug)]
pub struct Address(Target);

#[derive(Clone, Debug)]
enum Target {
    Session(SessionId),
    Key {
        flow: String,
        key: SessionKey,
        owner: Option<String>,
    },
}

impl Address {
    /// The newest session of `flow` with this [key](crate::Turn::key) and this owner. For a tenant's, send
    /// through [`Tenant::signal`](crate::customers::Tenant::signal).
    pub fn key(flow: impl Into<String>, key: impl Into<String>, owner: Option<&str>) -> Self {
        Self(Target::Key {
            flow: flow.into(),
            key: SessionKey::of_application(key),
            owner: owner.map(Into::into),
        })
    }
}

impl From<SessionId> for Address {
    fn from(session: SessionId) -> Self {
        Self(Target::Session(session))
    }
}

/// A signal that is about to be sent. Await it: once that succeeds, the signal is stored.
#[derive(Debug)]
#[must_use = "a signal is not sent until it is awaited"]
pub struct Sending {
    engine: Engine,
    to: Address,
    signal: String,
    data: Result<Box<RawValue>, Error>,
    id: Option<String>,
    due: Option<Timestamp>,
    author: Author,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Author {
    Application,
    /// JSON from elsewhere, which is trusted no more than a model's.
    Outsider,
    /// It is for the hand-over that is under way.
    Staff,
}

/// A signal that a session has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sent {
    session: SessionId,
    is_repeat: bool,
}

impl Sent {
    /// The session.
    pub fn session(self) -> SessionId {
        self.session
    }

    /// Whether it already knew the signal's [id](Sending::id), so that nothing was added.
    pub fn is_repeat(self) -> bool {
        self.is_repeat
    }
}

impl Engine {
    /// Sends a signal to a session, for a [worker](Self::worker) to hand to its flow.
    ///
    /// One past `Limits::signal_bytes` is `INPUT_TOO_LARGE`, and JSON that is nested more than 100 deep is
    /// `INVALID_REQUEST`.
    ///
    /// ```
    /// # use picoflow::prelude::*;
    /// #[signal]
    /// struct Paid {
    ///     cents: u32,
    /// }
    ///
    /// async fn webhook(engine: &Engine, session: picoflow::SessionId) -> Result<()> {
    ///     engine.signal(session, &Paid { cents: 900 }).id("evt_1Nq3").await?;
    ///     Ok(())
    /// }
    /// ```
    ///
    /// | Error | Cause |
    /// |---|---|
    /// | [`SessionGone`](ErrorCode::SessionGone) | The session has ended, or never was |
    /// | [`SignalNotHandled`](ErrorCode::SignalNotHandled) | Nothing in its flow handles the signal |
    /// | [`TooManySignals`](ErrorCode::TooManySignals) | Too many already wait in it |
    ///
    /// Its strings pass the flow's [redaction](crate::Middleware::redact) before they are stored.
    pub fn signal<S: Signal>(&self, to: impl Into<Address>, signal: &S) -> Sending {
        self.sending(to.into(), S::INFO.id.text, signal, Author::Application)
    }

    /// As [`signal`](Self::signal), by the signal's id or alias. JSON that does not fit its type, or
    /// that would make a [proof](macro@crate::proof), is an [`InvalidRequest`](ErrorCode::InvalidRequest).
    pub fn signal_json(&self, to: impl Into<Address>, signal: &str, data: &Value) -> Sending {
        self.sending(to.into(), signal, data, Author::Outsider)
    }

    fn sending(&self, to: Address, signal: &str, data: &impl Serialize, author: Author) -> Sending {
        Sending {
            engine: self.clone(),
            to,
            signal: signal.into(),
            data: json::encode(data, "The signal"),
            id: None,
            due: None,
            author,
        }
    }
}

impl Sending {
    /// Makes it safe to send again: among a session's signals of this type, an id counts once. It has
    /// 1 to 255 bytes.
    ///
    /// A session knows its newest `Limits::kept_signals` ids, also after it has ended.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Has it wait until `time`.
    pub fn at(mut self, time: SystemTime) -> Self {
        self.due = Some(Timestamp::from(time).after(Duration::ZERO));
        self
    }

    pub(crate) fn by_application(mut self) -> Self {
        self.author = Author::Application;
        self
    }

    pub(super) fn by_staff(mut self) -> Self {
        self.author = Author::Staff;
        self
    }

    pub(super) fn refused_with(mut self, error: Option<Error>) -> Self {
        self.data = error.map_or(self.data, Err);
        self
    }

    async fn send(mut self) -> Result<Sent, Error> {
        let core = Arc::clone(&self.engine.0);
        let _in_flight = core.begin_work()?;
        let store = &core.runtime.store;
        self.check_size()?;
        // So that a post whose answer was lost is recognised.
        self.id.get_or_insert_with(|| Uuid::new_v4().to_string());

        for _ in 0..RACES {
            let session = self.find_session().await?;
            let known = Addressee::read(&self.engine, session).await?;
            let known = known.ok_or_else(|| missing(session))?;
            let (info, data) = self.fit(&known)?;
            let ids: Vec<_> = info.names().map(|name| self.id_as(name, &known)).collect();
            if let Some(session) = self.repeated_in(&known, &ids).await? {
                return Ok(Sent {
                    session,
                    is_repeat: true,
                });
            }
            self.check_welcome(&known)?;
            let signal = Waiting {
                id: ids[0],
                signal: info.id.text.into(),
                data: data.into(),
                due: self.due.unwrap_or_else(|| core.runtime.now()),
                timer: None,
            };
            let body = json::encode(&signal, "The signal")?;
            let (number, body) = (known.last_number() + 1, body.get().as_bytes().into());
            if store.post(session, number, body, true).await? {
                core.runtime.alarm.notify_one();
                return Ok(Sent {
                    session,
                    is_repeat: false,
                });
            }
        }
        let message = "Other signals reached the session first, each time that this one was sent";
        Err(Error::new(ErrorCode::SessionBusy, message))
    }

    fn check_size(&self) -> Result<(), Error> {
        let bytes = self.data.as_ref().map_err(Clone::clone)?.get().len();
        let limits = &self.engine.0.runtime.limits;
        limits.check_signal_bytes("The signal", bytes)?;
        match &self.id {
            Some(id) => check_length("A signal's id", id),
            None => Ok(()),
        }
    }

    async fn find_session(&self) -> Result<SessionId, Error> {
        let core = &self.engine.0;
        let (flow, key, owner) = match &self.to.0 {
            Target::Session(id) => return Ok(*id),
            Target::Key { flow, key, owner } => (flow, key, owner.as_deref()),
        };
        let tenant = self.engine.tenants().name();
        let found = key
            .find(core, core.plan(flow)?, Party { tenant, owner })
            .await?;
        let none = || Error::new(ErrorCode::SessionGone, "No session has that key and owner");
        found.map(|(id, _)| id).ok_or_else(none)
    }

    fn fit(&self, known: &Addressee) -> Result<(&'static SignalInfo, Box<RawValue>), Error> {
        let plan = self.engine.0.plan(&known.document.flow.name)?;
        let mut data = self.data.clone()?;
        if self.signal == TakeOver::INFO.id.text && plan.find_name(HandOver::INFO.id.text).is_none()
        {
            let message = format!(
                "Staff cannot take over a session of flow '{}', which does not list `HandOver`",
                plan.id()
            );
            return Err(Error::new(ErrorCode::SignalNotHandled, message));
        }
        if self.author == Author::Staff && known.hand_over().is_none() {
            return Err(not_handed_over(known.document.id));
        }
        let is_reserved = self.signal.starts_with(RESERVED);
        if self.author == Author::Outsider && is_reserved {
            return Err(Error::invalid("Only staff can send picoflow's own signals"));
        }
        if self.signal == HandBack::INFO.id.text {
            let mut hand_back: HandBack = json::decode(data.get(), "The signal")?;
            hand_back.hand_over = known.hand_over().unwrap_or_default();
            plan.middleware.redact(&mut hand_back.note)?;
            data = json::encode(&hand_back, "The signal")?;
        } else if self.signal == StaffMessage::INFO.id.text {
            let mut message: StaffMessage = json::decode(data.get(), "The signal")?;
            plan.middleware.redact(&mut message.text)?;
            data = json::encode(&message, "The signal")?;
        } else {
            data = redacted(plan, data)?;
        }
        plan.check_depth(&self.signal, &data)?;
        match self.author {
            Author::Outsider => fit_outsiders(plan, &self.signal, data),
            _ => Ok((plan.check_signal(&self.signal, &data)?, data)),
        }
    }

    fn id_as(&self, name: &str, known: &Addressee) -> WorkId {
        match known.hand_back_id() {
            Some(id) if name == HandBack::INFO.id.text => id,
            _ => work_id(name, self.id.as_deref().unwrap_or_default()),
        }
    }

    /// The session that has one of these ids already: this one, or an earlier one of its key.
    async fn repeated_in(
        &self,
        known: &Addressee,
        ids: &[WorkId],
    ) -> Result<Option<SessionId>, Error> {
        for &id in ids {
            if known.has(id) {
                return Ok(Some(known.document.id));
            }
            if let Target::Key { .. } = self.to.0 {
                for earlier in known.document.earlier_with(Hint::of_signal(id)) {
                    let known = Addressee::read(&self.engine, earlier).await?;
                    if known.is_some_and(|known| known.has(id)) {
                        return Ok(Some(earlier));
                    }
                }
            }
        }
        Ok(None)
    }

    fn check_welcome(&self, known: &Addressee) -> Result<(), Error> {
        let Document { id, status, .. } = &*known.document;
        // Staff have a limit of their own, so that waiting signals do not lock them out.
        let is_alike =
            |it: &&Waiting| it.signal.starts_with(RESERVED) == self.signal.starts_with(RESERVED);
        let waiting = known.waiting().filter(is_alike);
        let limit = self.engine.0.runtime.limits.waiting_signals;
        let is_handed_over =
            known.is_handed_over() && known.hand_back_id().is_some_and(|id| !known.has(id));
        if *status != Status::Running {
            let message = format!("Session {id} is {status}, and takes no new signal");
            return Err(Error::new(ErrorCode::SessionGone, message).in_session(*id));
        }
        if self.author == Author::Staff && !is_handed_over {
            return Err(not_handed_over(*id));
        }
        if waiting.count() >= limit {
            let message = format!(
                "Session {id} has as many signals waiting as Limits::waiting_signals, which is {limit}"
            );
            return Err(Error::new(ErrorCode::TooManySignals, message).in_session(*id));
        }
        Ok(())
    }
}

impl IntoFuture for Sending {
    type Output = Result<Sent, Error>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.send())
    }
}

fn redacted(plan: &Plan, data: Box<RawValue>) -> Result<Box<RawValue>, Error> {
    if plan.middleware.0.is_empty() {
        return Ok(data);
    }
    let given: Value = json::decode(data.get(), "The signal")?;
    let mut redacted = given.clone();
    plan.middleware.redact_json(&mut redacted)?;
    // A `Value` rounds very large numbers.
    match redacted == given {
        true => Ok(data),
        false => json::encode(&redacted, "The signal"),
    }
}

/// It is not checked as stored data is, so that it can make no proof.
fn fit_outsiders(
    plan: &Plan,
    signal: &str,
    data: Box<RawValue>,
) -> Result<(&'static SignalInfo, Box<RawValue>), Error> {
    let info = plan.signal(signal)?;
    // Senders write "no data" both ways, and serde takes only one for each type.
    let other_spelling = match data.get() {
        "null" => Some(json::encode(&serde_json::Map::new(), "The signal")?),
        "{}" => Some(json::encode(&(), "The signal")?),
        _ => None,
    };
    match (info.fit(&data), other_spelling) {
        (Ok(()), _) => Ok((info, data)),
        (Err(_), Some(other)) if info.fit(&other).is_ok() => Ok((info, other)),
        (Err(misfit), _) => Err(Error::invalid(misfit.to_string())),
    }
}

fn not_handed_over(id: SessionId) -> Error {
    let message = format!("Session {id} is not handed over to staff");
    Error::new(ErrorCode::NotHandedOver, message).in_session(id)
}
