//! Decides what a request is: a new session, the next turn of a stored one, or a repeat.

use std::pin::pin;
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::RawValue;
use tracing::Span;

use super::locks::{Key, Place};
use super::{Core, Turn, boundary, input};
use crate::data::{Reply, SessionId, Status, digest};
use crate::error::{Error, ErrorCode};
use crate::event::{Event, EventQueue};
use crate::flow::cx::{Cx, Interrupts, Site, States, TurnScope};
use crate::flow::plan::Plan;
use crate::flow::restore::{Restore, StoredSession};
use crate::hook::Hook;
use crate::runner::lifecycle::Input;
use crate::session::document::{Arrival, Document, Envelope, Receipt};
use crate::session::ledger::Ledger;
use crate::store::{Store, StoreError};
use crate::{json, telemetry};

pub(super) struct Request<'a> {
    core: &'a Core,
    plan: &'a Arc<Plan>,
    turn: Turn,
    context: Option<Box<RawValue>>,
    /// The receipt that this request leaves, if it has an id.
    receipt: Option<Receipt>,
    interrupts: Interrupts,
    events: Option<Arc<EventQueue>>,
    span: &'a Span,
}

impl<'a> Request<'a> {
    pub fn new(
        core: &'a Core,
        plan: &'a Arc<Plan>,
        mut turn: Turn,
        events: Option<Arc<EventQueue>>,
        span: &'a Span,
    ) -> Result<Self, Error> {
        let context = std::mem::replace(&mut turn.context, Ok(None))?;
        input::check(&turn, context.as_deref(), core.runtime.limits.message_bytes)?;
        let receipt = match turn.request_id.take() {
            Some(id) => Some(Receipt { id, digest: input::digest(&turn)?, reply: None, abandoned: false }),
            None => None,
        };
        let mut interrupts = Interrupts::default();
        interrupts.cancel = turn.cancel.take();
        interrupts.clock = events.as_ref().map(|events| events.clock.clone()).unwrap_or_default();
        Ok(Self { core, plan, turn, context, receipt, interrupts, events, span })
    }

    /// Each path is boxed, so that a turn allocates only the one that it takes.
    pub async fn run(&self) -> Result<Reply, Error> {
        if let Some(id) = self.turn.session
            && let Some(reply) = Box::pin(self.try_session(id)).await?
        {
            return Ok(reply);
        }
        if self.turn.consent.is_some() {
            return Err(not_pending());
        }
        Box::pin(self.begin()).await
    }

    /// Starts a session, unless an earlier attempt at this request already has.
    async fn begin(&self) -> Result<Reply, Error> {
        let Some(receipt) = &self.receipt else { return self.start(None).await };
        let named = self.turn.session.map(|id| id.to_string()).unwrap_or_default();
        let owner = self.turn.owner.as_ref().map(|owner| format!("={owner}")).unwrap_or_default();
        let origin_under = |flow: &str| digest(&[flow, &owner, &named, &receipt.id]);
        let origin = origin_under(self.plan.id());
        let _place = self.lock(Key::Origin(origin.clone())).await?;
        let find =
            async |origin: &str| self.core.runtime.store.find_origin(origin).await.map_err(StoreError::into_error);
        let mut found = find(&origin).await?;
        // The first attempt may have reached a replica from before the flow was renamed.
        for alias in self.plan.def.info.aliases {
            if found.is_none() {
                found = find(&origin_under(alias)).await?;
            }
        }
        let id = match found {
            Some(id) => id,
            None => match self.start(Some(origin.clone())).await {
                // Another replica began the same request first.
                Err(error) if error.code() == ErrorCode::SessionConflict => {
                    let Some(winner) = find(&origin).await? else { return Err(error) };
                    return self.replay_after_conflict(winner).await.ok_or(error.in_session(winner));
                }
                other => return other,
            },
        };
        let reply = Box::pin(self.try_origin(id)).await?;
        reply.ok_or_else(|| {
            Error::new(ErrorCode::RequestIdReused, "The request id started a session, and its reply is no longer kept")
        })
    }

    async fn try_origin(&self, id: SessionId) -> Result<Option<Reply>, Error> {
        let _place = self.lock(Key::Session(id)).await?;
        let Some((document, length)) = self.load(id).await? else { return Ok(None) };
        // The context is content only here: a turn that names its session cannot set one.
        let given = self.context.as_deref().map_or("{}", RawValue::get);
        if json::decode::<Value>(given, "The context")?
            != json::decode::<Value>(document.flow.context_json(), "The context")?
        {
            return Err(reused());
        }
        // With no receipt, either no turn has got anywhere, or this one's was dropped long ago.
        let is_forgotten =
            self.own_receipt(&document)?.is_none() && document.requests.len() >= self.core.runtime.limits.kept_requests;
        if is_forgotten { Ok(None) } else { self.resume(document, length).await }
    }

    /// `None` if the session cannot take the turn, so that a new one should start.
    async fn try_session(&self, id: SessionId) -> Result<Option<Reply>, Error> {
        let attempt = async {
            let _place = self.lock(Key::Session(id)).await?;
            match self.load(id).await? {
                Some((document, length)) => self.resume(document, length).await,
                None => Ok(None),
            }
        };
        attempt.await.map_err(|error| error.in_session(id))
    }

    async fn lock(&self, key: Key) -> Result<Place<'a>, Error> {
        let place = pin!(self.core.locks.acquire(key, self.core.runtime.limits.queued_turns));
        self.interrupts.run("The turn", place).await?
    }

    /// The document and its length, unless it is absent or someone else's.
    async fn load(&self, id: SessionId) -> Result<Option<(Box<Document>, usize)>, Error> {
        let Some(json) = self.core.runtime.store.load(id).await.map_err(StoreError::into_error)? else {
            return Ok(None);
        };
        let document = Box::new(Document::decode(id, &json)?);
        if document.owner.is_some() && document.owner != self.turn.owner {
            return Ok(None);
        }
        let (stored, flow) = (&*document.flow.name, self.plan.def.info);
        if stored != flow.id && !flow.aliases.contains(&stored) {
            let message = format!("Session {id} belongs to flow '{stored}', not to '{}'", flow.id);
            return Err(Error::new(ErrorCode::SessionFlowMismatch, message));
        }
        Ok(Some((document, json.len())))
    }

    fn own_receipt<'d>(&self, document: &'d Document) -> Result<Option<&'d Receipt>, Error> {
        let Some(own) = &self.receipt else { return Ok(None) };
        match document.requests.iter().find(|stored| stored.id == own.id) {
            Some(stored) if stored.digest != own.digest => Err(reused()),
            stored => Ok(stored),
        }
    }

    async fn replay_after_conflict(&self, id: SessionId) -> Option<Reply> {
        self.receipt.as_ref()?;
        let (document, _) = self.load(id).await.ok()??;
        Some(Reply::new(id, self.own_receipt(&document).ok()??.reply.clone()?))
    }

    async fn resume(&self, document: Box<Document>, length: usize) -> Result<Option<Reply>, Error> {
        let (id, receipt) = (document.id, self.own_receipt(&document)?);
        if let Some(answer) = receipt.and_then(|receipt| receipt.reply.clone()) {
            self.announce(id);
            return Ok(Some(Reply::new(id, answer)));
        }
        if receipt.is_some_and(|receipt| receipt.abandoned) {
            return Err(abandoned("a later turn has taken the session").in_session(id));
        }
        // The unfinished turn may be the one that completed the session.
        let (is_stored, completed) = (receipt.is_some(), document.status == Status::Completed);
        let takes_turn = document.status == Status::Running || is_stored && completed;
        let Some(mut document) = (if takes_turn { self.restore(document).await? } else { None }) else {
            // In a new session, its finished effects would run again.
            return if is_stored { Err(abandoned("its session has ended").in_session(id)) } else { Ok(None) };
        };
        let pending = document.flow.approval.as_ref().map(|approval| approval.id());
        if !is_stored && self.turn.consent.as_ref().is_some_and(|consent| Some(consent.approval) != pending) {
            return Err(not_pending());
        }

        let envelope = std::mem::take(&mut document.flow);
        let cursor = self.plan.find_name(&envelope.current_step).ok_or_else(|| {
            let (step, flow) = (&envelope.current_step, self.plan.id());
            let message = format!(
                "Session {id} is at step '{step}', which flow '{flow}' lacks. Add an alias, or move it in `restore`"
            );
            Error::new(ErrorCode::SessionUnreadable, message)
        })?;
        let states = States::load(self.plan, &envelope, id)?;
        let mut cx = Cx::new(
            self.scope(id, Ledger::new(document, None, length)),
            envelope,
            states,
            cursor,
            self.interrupts.clone(),
        );
        cx.completed = completed;
        self.announce(id);
        cx.emit_detail(|| Event::HookFired { owner: self.plan.id(), hook: Hook::Restore });
        match boundary::run(&mut cx, self.input(is_stored)).await {
            Err(error) if error.code() == ErrorCode::SessionConflict => {
                Box::pin(self.replay_after_conflict(id)).await.map(Some).ok_or(error)
            }
            reply => reply.map(Some),
        }
    }

    /// Brings a stored document up to the flow's present names and version, unless the flow rejects it.
    async fn restore(&self, mut document: Box<Document>) -> Result<Option<Box<Document>>, Error> {
        let (flow, stored) = (&self.plan.def, document.flow.version);
        if stored > flow.info.version {
            let (id, name, version) = (document.id, flow.info.id, flow.info.version);
            let message =
                format!("Session {id} is from version {stored} of flow '{name}', and this is version {version}");
            return Err(Error::new(ErrorCode::SessionTooNew, message));
        }
        self.plan.resolve_aliases(&mut document);
        if flow.body.hooks.has(Hook::Restore) {
            let (site, mut session) = (Site::Hook(flow.info.id, Hook::Restore), StoredSession(document));
            let choice = self.interrupts.run(site, flow.hooks.restore(&mut session)).await?;
            if choice.map_err(|error| error.into_error(ErrorCode::HookFailed, site))? == Restore::Reject {
                return Ok(None);
            }
            document = session.0;
            self.plan.resolve_aliases(&mut document);
        }
        document.flow.version = flow.info.version;
        Ok(Some(document))
    }

    async fn start(&self, origin: Option<String>) -> Result<Reply, Error> {
        let id = SessionId::random();
        let _place = self.lock(Key::Session(id)).await?;
        let envelope = Envelope {
            name: self.plan.id().into(),
            version: self.plan.def.info.version,
            current_step: self.plan.steps[0].def.id().into(),
            arrival: Some(Arrival::Start),
            context: self.context.clone().map(Arc::from),
            ..Envelope::default()
        };
        let ledger = Ledger::new(Document::new(id, self.turn.owner.clone(), Envelope::default()).into(), origin, 0);
        let mut cx = Cx::new(self.scope(id, ledger), envelope, States::new(self.plan), 0, self.interrupts.clone());
        self.announce(id);
        boundary::choose_initial_step(&mut cx)?;
        boundary::run(&mut cx, self.input(false)).await
    }

    fn scope(&self, session: SessionId, ledger: Ledger) -> TurnScope {
        TurnScope {
            runtime: Arc::clone(&self.core.runtime),
            plan: Arc::clone(self.plan),
            session,
            owner: { ledger.document().owner.clone() },
            user_message: self.turn.message.clone(),
            ledger,
            events: self.events.clone(),
            effect_gates: Default::default(),
        }
    }

    fn input(&self, is_stored: bool) -> Input {
        Input { consent: self.turn.consent.clone(), receipt: self.receipt.clone(), is_stored }
    }

    fn announce(&self, session: SessionId) {
        telemetry::record_session(self.span, session);
        if let Some(events) = &self.events {
            events.push(Event::Started(session));
        }
    }
}

fn not_pending() -> Error {
    Error::new(ErrorCode::ApprovalNotPending, "The session is not waiting for that approval")
}

fn abandoned(why: &str) -> Error {
    let message = format!("The request did not finish, and {why}. Part of it may have taken effect");
    Error::new(ErrorCode::RequestAbandoned, message)
}

fn reused() -> Error {
    Error::new(ErrorCode::RequestIdReused, "The request id was already used for a turn with other content")
}
