//! Decides what a request is: a new session, the next turn of a stored one, or a repeat.

mod first_turn;

use std::pin::pin;
use std::sync::Arc;

use serde_json::value::RawValue;
use tracing::Span;

use super::lease::Hold;
use super::locks::{Key, Place};
use super::{Core, Turn, boundary, input, stored};
use crate::data::{Reply, SessionId, Status, digest};
use crate::document::{Document, Receipt};
use crate::error::{Error, ErrorCode};
use crate::event::{Event, EventQueue};
use crate::flow::cx::{Cx, Interrupts, TurnScope};
use crate::flow::plan::Plan;
use crate::hook::Hook;
use crate::journaling::{Baseline, Opening, Recorder};
use crate::runner::lifecycle::Input;
use crate::session::{Ledger, OpenSession, Saved};
use crate::store::split::Loaded;
use crate::telemetry;

pub(super) struct Request<'a> {
    core: &'a Core,
    plan: &'a Arc<Plan>,
    turn: Turn,
    context: Option<Arc<RawValue>>,
    /// The receipt that this request leaves, if it has an id.
    receipt: Option<Receipt>,
    interrupts: Interrupts,
    events: Option<Arc<EventQueue>>,
    span: &'a Span,
}

/// How a request came by its session.
#[derive(Clone, Copy, PartialEq)]
enum Found {
    ById,
    /// An earlier attempt at this request began it.
    ByOrigin,
}

impl<'a> Request<'a> {
    pub fn new(
        core: &'a Core,
        plan: &'a Arc<Plan>,
        mut turn: Turn,
        events: Option<Arc<EventQueue>>,
        span: &'a Span,
    ) -> Result<Self, Error> {
        let context = std::mem::replace(&mut turn.context, Ok(None))?.map(Arc::from);
        input::check(&turn, context.as_deref(), core.runtime.limits.message_bytes)?;
        let receipt = match turn.request_id.take() {
            Some(id) => Some(Receipt::new(id, input::digest(&turn)?)),
            None => None,
        };
        let mut interrupts = Interrupts::default();
        interrupts.cancel = turn.cancel.take();
        interrupts.clock = events
            .as_ref()
            .map(|events| events.clock.clone())
            .unwrap_or_default();
        Ok(Self {
            core,
            plan,
            turn,
            context,
            receipt,
            interrupts,
            events,
            span,
        })
    }

    /// Each path is boxed, so that a turn allocates only the one that it takes.
    pub async fn run(&self) -> Result<Reply, Error> {
        if let Some(id) = self.turn.session
            && let Some(reply) = Box::pin(self.try_session(id, Found::ById)).await?
        {
            return Ok(reply);
        }
        if self.turn.needs_session {
            return Err(Error::new(
                ErrorCode::SessionGone,
                "The session is missing or over",
            ));
        }
        if self.turn.consent.is_some() {
            return Err(not_pending());
        }
        Box::pin(self.begin()).await
    }

    /// `None` if the session cannot take the turn, so that a new one should start.
    async fn try_session(&self, id: SessionId, found: Found) -> Result<Option<Reply>, Error> {
        let attempt = async {
            // The lock comes first, so that only one turn of this process asks for the lease.
            let _place = self.lock(Key::Session(id)).await?;
            let mut hold = Hold::new(self.core, id);
            self.interrupts.run("The turn", pin!(hold.take())).await??;
            let reply = match self.load(id).await {
                Ok(Some(stored)) => self.resume(stored, found, &mut hold).await,
                absent => absent.map(|_| None),
            };
            hold.give_up().await;
            reply
        };
        // Whoever sent other content under a first turn's id is not told its session.
        let is_stranger =
            |error: &Error| found == Found::ByOrigin && error.code() == ErrorCode::RequestIdReused;
        attempt.await.map_err(|error| {
            if is_stranger(&error) {
                error
            } else {
                error.in_session(id)
            }
        })
    }

    async fn lock(&self, key: Key) -> Result<Place<'a>, Error> {
        let place = pin!(
            self.core
                .locks
                .acquire(key, self.core.runtime.limits.queued_turns)
        );
        self.interrupts.run("The turn", place).await?
    }

    async fn load(&self, id: SessionId) -> Result<Option<Saved>, Error> {
        stored::load(self.core, id, self.plan, self.turn.owner.as_deref()).await
    }

    fn own_receipt<'d>(&self, document: &'d Document) -> Result<Option<&'d Receipt>, Error> {
        let Some(own) = &self.receipt else {
            return Ok(None);
        };
        match document.receipts.iter().find(|stored| stored.id == own.id) {
            Some(stored) if stored.digest != own.digest => Err(reused()),
            stored => Ok(stored),
        }
    }

    /// The reply that another replica has stored for this request, if it has.
    async fn replay(&self, id: SessionId) -> Option<Reply> {
        self.receipt.as_ref()?;
        let stored = self.load(id).await.ok()??;
        Some(Reply::new(
            id,
            self.own_receipt(&stored.loaded.document)
                .ok()??
                .reply
                .clone()?,
        ))
    }

    async fn resume(
        &self,
        stored: Saved,
        found: Found,
        hold: &mut Hold<'_>,
    ) -> Result<Option<Reply>, Error> {
        let Saved {
            loaded: Loaded {
                mut document,
                layout,
            },
            baseline,
        } = stored;
        let id = document.id;
        if found == Found::ByOrigin && self.is_forgotten(&document)? {
            return Ok(None);
        }
        let is_stored = match self.own_receipt(&document)? {
            Some(Receipt {
                reply: Some(answer),
                ..
            }) => {
                self.announce(id);
                return Ok(Some(Reply::new(id, answer.clone())));
            }
            Some(Receipt {
                abandoned: true, ..
            }) => return Err(abandoned("a later turn has taken the session")),
            unfinished => unfinished.is_some(),
        };

        let recorder = self.recorder(&document, baseline, is_stored)?;
        // The unfinished turn may be the one that completed the session.
        let takes_turn =
            document.status == Status::Running || is_stored && document.status == Status::Completed;
        let restored = match takes_turn {
            true => {
                hold.during(pin!(stored::restore(document, self.plan, &self.interrupts)))
                    .await?
            }
            false => None,
        };
        document = match restored {
            Some(document) => document,
            // In a new session, its finished effects would run again.
            None if is_stored => return Err(abandoned("its session has ended")),
            None => return Ok(None),
        };
        let pending = document.progress.approval().map(|approval| approval.id());
        if !is_stored
            && self
                .turn
                .consent
                .as_ref()
                .is_some_and(|consent| Some(consent.approval) != pending)
        {
            return Err(not_pending());
        }

        let is_at_start = document.journal.is_some() && document.progress.has_no_initial_step();
        let mut cx = self.open(self.ledger(Loaded { document, layout }, recorder, hold))?;
        if is_at_start {
            boundary::choose_initial_step(&mut cx)?;
        }
        self.announce(id);
        cx.emit_detail(|| Event::HookFired {
            owner: self.plan.id(),
            hook: Hook::Restore,
        });
        match self.run_turn(&mut cx, hold, is_stored).await {
            Err(lost) if lost.code() == ErrorCode::SessionConflict => {
                Box::pin(self.replay(id)).await.map(Some).ok_or(lost)
            }
            Err(error) => Err(error),
            Ok(reply) => {
                self.keep_for_next_turn(cx);
                Ok(Some(reply))
            }
        }
    }

    fn recorder(
        &self,
        document: &Document,
        known: Option<Baseline>,
        is_stored: bool,
    ) -> Result<Option<Recorder>, Error> {
        let Some(level) = self.core.runtime.journal else {
            return Ok(None);
        };
        let mut recorder = Recorder::open(level, document, known).map_err(Document::unwritable)?;
        let opening = Opening {
            message: self.turn.message.as_ref(),
            author: self.turn.author.as_deref().or(self.turn.owner.as_deref()),
            request: self
                .receipt
                .as_ref()
                .map(|receipt| digest(&[&receipt.id, &receipt.digest])),
            is_stored,
        };
        recorder.begin_turn(opening, document.journal.as_ref());
        Ok(Some(recorder))
    }

    /// Call it after a reply, and under the session's lock.
    fn keep_for_next_turn(&self, cx: Cx) {
        if !cx.is_completed()
            && let Some(saved) = cx.session.into_saved()
        {
            self.core.cache.put(saved);
        }
    }

    fn ledger(&self, loaded: Loaded, recorder: Option<Recorder>, hold: &Hold<'_>) -> Ledger {
        let runtime = &self.core.runtime;
        Ledger::new(
            loaded,
            recorder,
            runtime.store.clone(),
            Arc::clone(&runtime.limits),
            hold.lease(),
        )
    }

    fn open(&self, ledger: Ledger) -> Result<Cx, Error> {
        let scope = TurnScope {
            runtime: Arc::clone(&self.core.runtime),
            plan: Arc::clone(self.plan),
            user_message: self.turn.message.clone(),
            events: self.events.clone(),
        };
        Cx::open(scope, OpenSession::new(ledger), self.interrupts.clone())
    }

    async fn run_turn(
        &self,
        cx: &mut Cx,
        hold: &mut Hold<'_>,
        is_stored: bool,
    ) -> Result<Reply, Error> {
        let input = Input {
            consent: self.turn.consent.clone(),
            receipt: self.receipt.clone(),
            is_stored,
        };
        let reply = hold.during(pin!(boundary::run(cx, input))).await;
        if cx.session.ledger().has_ended() {
            hold.forget();
        }
        reply
    }

    fn announce(&self, session: SessionId) {
        telemetry::record_session(self.span, session);
        if let Some(events) = &self.events {
            events.start(session);
        }
    }
}

fn not_pending() -> Error {
    Error::new(
        ErrorCode::ApprovalNotPending,
        "The session is not waiting for that approval",
    )
}

fn abandoned(why: &str) -> Error {
    let message =
        format!("The request did not finish, and {why}. Part of it may have taken effect");
    Error::new(ErrorCode::RequestAbandoned, message)
}

fn reused() -> Error {
    Error::new(
        ErrorCode::RequestIdReused,
        "The request id was already used for a turn with other content",
    )
}
