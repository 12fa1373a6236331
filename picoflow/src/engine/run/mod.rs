//! Runs a turn: finds its session, takes the lease, tells a repeat from a new request, and lets the input in.

mod first_turn;
mod keyed;
mod queue;
mod repeats;
mod request;
mod screening;
mod tickets;

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{BoxFuture, Either, select};
use tracing::Instrument;

use crate::data::{Approval, Reply, SessionId, Status};
use crate::document::{Jobs, Receipt};
use crate::engine::lease::LeaseGuard;
use crate::engine::slots::Key;
use crate::engine::{Engine, JobLoop, Turn, boundary, stored};
use crate::error::{Error, ErrorCode};
use crate::event::{Event, EventQueue};
use crate::flow::config::Bursts;
use crate::flow::cx::{Cx, TurnScope};
use crate::hook::Hook;
use crate::runner::turn::Input;
use crate::session::{Activity, Ledger, OpenSession, Recipient, Saved};
use crate::store::Predecessor;
use crate::telemetry;
use queue::warn_of_failed_job;
use repeats::abandoned;
use request::{Found, Request};

impl Engine {
    /// Runs one turn, and returns its reply once the session is saved.
    ///
    /// A turn that fails is recorded in the session, and the next one resumes it. Dropping the
    /// future leaves the session unlocked, as of its last save.
    ///
    /// # Failures
    ///
    /// | What happened | What the session keeps |
    /// |---|---|
    /// | A hook or tool returned an error, panicked, timed out or was cancelled | Its effects, and what earlier ones wrote |
    /// | `on_exit`, `on_enter` or a route's edit failed | None of the transition |
    /// | The model was unreachable, throttled or misnamed, or gave no usable answer | The user's message. If no tool or transition followed it, sending it again does not double it. A request id covers every case. |
    /// | The provider refused a message or a tool's result, or it overflowed the context | Not that input, since it would fail every later turn too. This also holds when a recovery hook replies. |
    /// | A save failed, or the turn's future was dropped | Its last save |
    ///
    /// No input jams a session, and no stored message is changed to mend one. When a provider blocks a request or finds
    /// it invalid, the turn's own input is taken back. A signal's news stays, since nobody would send it again.
    ///
    /// The fault may lie further back, as in a file that a logic step took. So at the next refusal in a row, the engine
    /// asks without the new input. Only if that is refused too does it search the older messages, by halves. The one
    /// that it finds stays stored, later requests have a note in its place, and the session gets a warning. These
    /// requests count towards `Limits::model_calls`. A history that is merely too long is shortened.
    ///
    /// # Leases
    ///
    /// A turn holds a lease on its session, renews it while it runs, and gives it up when it ends or is dropped. It
    /// holds no connection for that, and syncs no disk. Leases run out by the database's clock.
    ///
    /// | When | Result |
    /// |---|---|
    /// | Another replica holds the session | The turn waits for up to `Limits::lease_wait`, and then fails with `SESSION_BUSY` |
    /// | The holder is killed, or is paused, as by a stream that nobody reads | Others wait for at most `Limits::lease` |
    /// | A paused holder wakes after another has taken over | It can save nothing, and gets `SESSION_CONFLICT` |
    /// | A turn gives up its wait | Those behind it on other replicas go on after a second |
    ///
    /// Turns keep their order, unless they came within a moment of each other, or one stalls for a second while it
    /// waits.
    pub fn run(&self, turn: Turn) -> impl Future<Output = Result<Reply, Error>> + Send + '_ {
        // Erased, or the compiler would walk the whole engine to prove a caller's future `Send`.
        Box::pin(self.run_with(Box::new(turn), None)) as BoxFuture<'_, _>
    }

    pub(super) async fn run_with(
        &self,
        turn: Box<Turn>,
        events: Option<Arc<EventQueue>>,
    ) -> Result<Reply, Error> {
        let _in_flight = self.0.begin_work()?;
        let plan = self.plan(&turn.flow)?;
        let span = telemetry::turn(plan.id());
        let started = self.0.runtime.start_timing();
        let reply = match Request::new(&self.0, plan, turn, events, &span) {
            Ok(ref request) => request.run().instrument(span.clone()).await,
            Err(error) => Err(error),
        };
        self.0
            .runtime
            .observe_turn(plan.id(), started, reply.as_ref().err());
        reply.inspect_err(|error| {
            telemetry::record_error(&span, error.code());
            if self.0.runtime.traces_content {
                tracing::error!(parent: &span, cause = %error, "a turn failed");
            }
        })
    }
}

impl Request<'_> {
    /// Each path is boxed, so that a turn allocates only the one that it takes.
    async fn run(&self) -> Result<Reply, Error> {
        if let Some(key) = &self.turn.key {
            return Box::pin(self.by_key(key)).await;
        }
        if let Some(id) = self.turn.session
            && let Some(reply) = Box::pin(self.try_session(id, Found::ById)).await?
        {
            return Ok(reply);
        }
        self.check_may_start()?;
        match &self.turn.request_id {
            Some(request) => Box::pin(self.start_or_repeat(request)).await,
            None => Box::pin(self.start(Box::default())).await,
        }
    }

    fn check_may_start(&self) -> Result<(), Error> {
        if self.turn.needs_session {
            return Err(Error::new(
                ErrorCode::SessionGone,
                "The session is missing or over",
            ));
        }
        if self.turn.consent.is_some() {
            return Err(not_pending());
        }
        Ok(())
    }

    /// `None` if the session cannot take the turn, so that a new one should start.
    async fn try_session(&self, id: SessionId, found: Found<'_>) -> Result<Option<Reply>, Error> {
        let attempt = async {
            // The lock comes first, so that only one turn of this process asks for the lease.
            let _locked = self.lock(Key::Session(id)).await?;
            let mut guard = self.lease_guard(id);
            let reply = match self.acquire(&mut guard, found).await {
                Ok(Some(leased)) => self.resume(leased.saved, found, &mut guard).await,
                absent => absent.map(|_| None),
            };
            match reply {
                Ok(None) => self.pass_over(&mut guard).await,
                _ => {
                    self.withdraw_ticket(id).await;
                    guard.give_up().await;
                }
            }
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

    async fn resume(
        &self,
        mut saved: Saved,
        found: Found<'_>,
        guard: &mut LeaseGuard<'_>,
    ) -> Result<Option<Reply>, Error> {
        let (id, revision) = (saved.document.id, saved.document.revision);
        if found == Found::ByOrigin {
            self.check_is_first_request(&saved.document)?;
        }
        let earlier = self.earlier_receipt(&saved.document).cloned().map(Box::new);
        let earlier = earlier.as_deref();
        // With middleware, the content can be compared only once that has run.
        let repeated = match earlier {
            Some(earlier) if !self.has_screens() => self.repeat(id, earlier, found, None)?,
            None if matches!(found, Found::UnderKey(_)) => {
                Box::pin(self.earlier_reply(&saved.document)).await?
            }
            _ => None,
        };
        if repeated.is_some() {
            return Ok(repeated);
        }

        let queued = self.queued_record().await?;
        let customer = saved.customer.take();
        // Before `restore`, so that the journal records what that changes.
        let recorder = self.core.recorder(&mut saved)?;
        let Some(saved) = self.restore(saved, earlier, guard).await? else {
            *self.passed_over.lock() = Some(Predecessor::new(id, revision));
            return Ok(None);
        };
        let ledger = self.core.ledger(saved, recorder, Some(guard.held.clone()));
        let mut cx = self.open(ledger.settling(queued))?;
        let screened = self.screen(&mut cx, guard, customer).await?;
        if let Some(earlier) = earlier
            && let Some(reply) = self.repeat(id, earlier, found, screened.stop.as_ref())?
        {
            return Ok(Some(reply));
        }
        let input = self.admit(&mut cx, screened, earlier.is_some())?;
        self.announce(id);
        // Only now, since a stream must begin with its session, and a repeat reports no hook.
        cx.emit_detail(|| Event::HookFired {
            owner: self.plan.id(),
            hook: Hook::Restore,
        });
        match self.run_turn(&mut cx, guard, input).await {
            Err(lost) if lost.code() == ErrorCode::SessionConflict => {
                Box::pin(self.replay(id)).await.map(Some).ok_or(lost)
            }
            Err(error) => Err(error),
            Ok(reply) => {
                self.after_reply(cx).await;
                Ok(Some(reply))
            }
        }
    }

    /// Brings the session up to its flow as that is today. `None` if it cannot take a new request.
    async fn restore(
        &self,
        saved: Saved,
        earlier: Option<&Receipt>,
        guard: &LeaseGuard<'_>,
    ) -> Result<Option<Saved>, Error> {
        let status = saved.document.status;
        // The unfinished turn may be the one that completed the session.
        let is_repeatable = |earlier: &Receipt| status == Status::Completed || !earlier.is_open();
        let mut restored = None;
        if status == Status::Running || earlier.is_some_and(is_repeatable) {
            let restore = pin!(stored::restore(saved, self.plan, &self.interrupts));
            restored = guard.during(restore).await?;
        }
        match (restored, earlier, &self.turn.consent) {
            (None, Some(Receipt { reply: Some(_), .. }), _) => {
                let message =
                    "The request was answered, and the flow has since rejected its session";
                Err(Error::new(ErrorCode::SessionGone, message))
            }
            // In a new session, its finished effects would run again.
            (None, Some(_), _) => Err(abandoned("its session has ended")),
            (Some(saved), None, Some(consent))
                if saved.document.flow.approval().map(Approval::id) != Some(consent.approval) =>
            {
                Err(not_pending())
            }
            (restored, ..) => Ok(restored),
        }
    }

    /// Call it under the session's lock. The reply's step may have signals that waited for it.
    async fn after_reply(&self, cx: Cx) {
        let id = cx.session_id();
        let has_due_event = |jobs: Jobs<'_>| jobs.due_event().is_some();
        let is_behind = cx.session.flow.mailbox().is_some() && cx.session.jobs(has_due_event);
        if !cx.is_completed()
            && let Some(saved) = cx.session.into_saved()
        {
            self.core.slots.cache(saved);
        }
        if is_behind {
            let mut jobs = JobLoop::new(self.core, id);
            jobs.interrupts.cancel.clone_from(&self.interrupts.cancel);
            warn_of_failed_job(id, Box::pin(jobs.run_if_free(self.queue())).await);
        }
    }

    fn open(&self, mut ledger: Ledger) -> Result<Cx, Error> {
        ledger.activity = Activity::Turn;
        if let Some(way) = &self.turn.via {
            ledger.set_via(way);
        }
        let burst = self
            .burst
            .as_ref()
            .filter(|_| self.turn.bursts(self.plan.bursts) == Bursts::Interrupt);
        let scope = TurnScope {
            runtime: Arc::clone(&self.core.runtime),
            plan: Arc::clone(self.plan),
            user_message: Default::default(),
            events: self.events.clone(),
            newer: burst.map(|burst| Arc::clone(&burst.newer)),
            is_unasked: false,
            follows_reply: Default::default(),
            is_repeat: ledger.document(|it| self.earlier_receipt(it).is_some()),
            request: self.identity().map_or_else(Default::default, Into::into),
        };
        let mut session = OpenSession::new(ledger);
        self.remove_tickets(&mut session);
        Cx::open(scope, session, self.interrupts.clone())
    }

    async fn run_turn(
        &self,
        cx: &mut Cx,
        guard: &mut LeaseGuard<'_>,
        input: Box<Input>,
    ) -> Result<Reply, Error> {
        let to = match self.turn.delivers {
            true => Recipient::Both,
            false => Recipient::Caller,
        };
        let watch = match cx.turn.newer {
            Some(_) => Either::Left(Box::pin(self.watch_for_newer_messages(cx.session_id()))),
            None => Either::Right(std::future::pending()),
        };
        let reply = match guard
            .during(select(pin!(boundary::run(cx, input, to)), watch))
            .await
        {
            Either::Left((reply, _)) => reply,
        };
        guard.note_saves(cx.session.ledger());
        reply
    }
}

fn not_pending() -> Error {
    Error::new(
        ErrorCode::ApprovalNotPending,
        "The session is not waiting for that approval",
    )
}
