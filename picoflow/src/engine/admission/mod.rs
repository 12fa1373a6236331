//! Decides what a request is: a new session, the next turn of a stored one, or a repeat.

mod first_turn;
mod repeats;
mod screening;

use std::pin::pin;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::value::RawValue;
use tracing::Span;

use super::lease::Hold;
use super::locks::{Key, Place};
use super::{Core, Turn, boundary, input, stored};
use crate::data::{Reply, SessionId, Status};
use crate::document::{Document, Receipt};
use crate::error::{Error, ErrorCode};
use crate::event::{Event, EventQueue};
use crate::flow::cx::{Cx, Interrupts, TurnScope};
use crate::flow::plan::Plan;
use crate::hook::Hook;
use crate::journaling::{Baseline, Recorder};
use crate::runner::lifecycle::Input;
use crate::session::{Ledger, OpenSession, Saved};
use crate::store::split::Loaded;
use crate::telemetry;
use repeats::abandoned;

pub(super) struct Request<'a> {
    core: &'a Core,
    plan: &'a Arc<Plan>,
    turn: Turn,
    context: Option<Arc<RawValue>>,
    /// Of the content, if the request has an id. With middleware it is known only once that has run.
    digest: Mutex<Option<String>>,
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
        let mut interrupts = Interrupts::default();
        interrupts.cancel = turn.cancel.take();
        interrupts.clock = events
            .as_ref()
            .map(|events| events.clock.clone())
            .unwrap_or_default();
        let request = Self {
            core,
            plan,
            turn,
            context,
            digest: Mutex::default(),
            interrupts,
            events,
            span,
        };
        if !request.has_screens() {
            request.note_digest(request.turn.message.as_ref(), request.turn.consent.as_ref())?;
        }
        Ok(request)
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
        let earlier = self.earlier(&document).cloned();
        let is_stored = earlier.is_some();
        // With middleware, the content can be compared only once that has run.
        if let Some(earlier) = earlier.as_ref().filter(|_| !self.has_screens())
            && let Some(answer) = self.repeat(earlier, found, None)?
        {
            self.announce(id);
            return Ok(Some(Reply::new(id, answer)));
        }
        let recorder = self.recorder(&document, baseline)?;
        // The unfinished turn may be the one that completed the session.
        let is_repeatable =
            |earlier: &Receipt| document.status == Status::Completed || !earlier.is_open();
        let takes_turn =
            document.status == Status::Running || earlier.as_ref().is_some_and(is_repeatable);
        let restored = match takes_turn {
            true => {
                hold.during(pin!(stored::restore(document, self.plan, &self.interrupts)))
                    .await?
            }
            false => None,
        };
        document = match restored {
            Some(document) => document,
            None if earlier
                .as_ref()
                .is_some_and(|earlier| earlier.reply.is_some()) =>
            {
                let message =
                    "The request was answered, and the flow has since rejected its session";
                return Err(Error::new(ErrorCode::SessionGone, message));
            }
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

        let mut cx = self.open(self.ledger(Loaded { document, layout }, recorder, hold))?;
        let screened = self.screen(&mut cx, hold).await?;
        if let Some(earlier) = &earlier
            && let Some(answer) = self.repeat(earlier, found, screened.stop.as_ref())?
        {
            self.announce(id);
            return Ok(Some(Reply::new(id, answer)));
        }
        let input = self.admit(&mut cx, screened, is_stored)?;
        self.announce(id);
        cx.emit_detail(|| Event::HookFired {
            owner: self.plan.id(),
            hook: Hook::Restore,
        });
        match self.run_turn(&mut cx, hold, input).await {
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
    ) -> Result<Option<Recorder>, Error> {
        let open = |level| Recorder::open(level, document, known).map_err(Document::unwritable);
        self.core.runtime.journal.map(open).transpose()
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
            user_message: Default::default(),
            events: self.events.clone(),
        };
        Cx::open(scope, OpenSession::new(ledger), self.interrupts.clone())
    }

    async fn run_turn(
        &self,
        cx: &mut Cx,
        hold: &mut Hold<'_>,
        input: Input,
    ) -> Result<Reply, Error> {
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
