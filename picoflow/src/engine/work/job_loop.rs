//! Runs the jobs that are due in one session. Whoever holds its lease does this: a caller, or a worker.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use tracing::Instrument;

use super::delivery::{Deliverer, Reserved};
use crate::data::{SessionId, Timestamp, WorkId};
use crate::document::{Arrival, Job, JobKind, Jobs};
use crate::engine::lease::{LeaseGuard, Leased, Tried};
use crate::engine::slots::Key;
use crate::engine::{Core, Engine, boundary, stored};
use crate::error::{Error, ErrorCode};
use crate::event::EventQueue;
use crate::flow::cx::{Cx, Interrupts, TurnScope};
use crate::flow::plan::Plan;
use crate::journaling::{Fact, Opening};
use crate::queue::TurnLock;
use crate::session::{Activity, HeldLease, KeepLease, Ledger, OpenSession, Saved, read_inbox};
use crate::telemetry;

/// After this many, a worker lets the session's own turns have their chance.
const JOBS_AT_A_STRETCH: usize = 32;

pub(crate) struct JobLoop<'a> {
    core: &'a Core,
    session: SessionId,
    pub events: Option<Arc<EventQueue>>,
    pub(in crate::engine) interrupts: Interrupts,
    /// A worker has put the session off, and must say when it is due again.
    pub(super) is_claimed: bool,
    /// For how long to reserve a delivery that is due. With none, replies stay in the outbox.
    pub(super) reserves_delivery_for: Option<Duration>,
    /// A timer to fire ahead of its time.
    pub(super) early: Option<WorkId>,
    pub(super) reserved: Option<Reserved>,
    pub(in crate::engine) keeps_lease: KeepLease,
}

/// What is known of the inbox.
struct Inbox {
    /// The highest number that had been posted when the lease was taken.
    posted: u64,
    /// All that was posted before this time has been taken in, or is counted in `posted`.
    seen_at: Timestamp,
}

impl<'a> JobLoop<'a> {
    pub fn of(engine: &'a Engine, session: SessionId) -> Self {
        Self::new(&engine.0, session)
    }

    pub(in crate::engine) fn new(core: &'a Core, session: SessionId) -> Self {
        Self {
            core,
            session,
            events: None,
            interrupts: Interrupts::default(),
            is_claimed: false,
            reserves_delivery_for: None,
            early: None,
            reserved: None,
            keeps_lease: KeepLease::WhileDue,
        }
    }

    /// As a worker would, but with no claim, and until nothing is due.
    pub async fn run_and_deliver(&mut self, deliverer: &Deliverer) -> Result<(), Error> {
        self.reserves_delivery_for = Some(self.core.time_to_deliver());
        let mut outcome = Ok(());
        for _ in 0..self.core.most_jobs() {
            outcome = outcome.and(self.lock_and_run().await);
            let Some(reserved) = self.reserved.take() else {
                break;
            };
            outcome = outcome.and(deliverer.deliver_all(self.core, reserved).await);
        }
        outcome
    }

    pub(super) async fn lock_and_run(&mut self) -> Result<(), Error> {
        if self.is_claimed {
            let place = self.core.join(Key::Session(self.session))?.wait().await;
            return self.run_if_free(&place.queue).await;
        }
        let seen_at = self.core.runtime.now();
        let (_locked, guard, leased) = self.core.wait_for(self.session).await?;
        self.run_while_due(guard, leased, seen_at).await
    }

    /// Call it under the session's lock. If another replica has the lease, that does what is due.
    pub(in crate::engine) async fn run_if_free(
        &mut self,
        queue: &Arc<TurnLock>,
    ) -> Result<(), Error> {
        let seen_at = self.core.runtime.now();
        let mut guard = LeaseGuard::new(self.core, self.session, queue);
        let leased = match guard.try_acquire().await? {
            Tried::Leased(leased) => Some(leased),
            Tried::Held | Tried::Missing => None,
        };
        self.run_while_due(guard, leased, seen_at).await
    }

    async fn run_while_due(
        &mut self,
        mut guard: LeaseGuard<'_>,
        leased: Option<Leased>,
        seen_at: Timestamp,
    ) -> Result<(), Error> {
        let ran = match leased {
            Some(leased) => self.run(&mut guard, leased, seen_at).await,
            None => Ok(()),
        };
        guard.give_up().await;
        ran
    }

    /// `seen_at` is a time before the lease was taken. The error is that of the first job to fail.
    pub(in crate::engine) async fn run(
        &mut self,
        guard: &mut LeaseGuard<'_>,
        leased: Leased,
        seen_at: Timestamp,
    ) -> Result<(), Error> {
        let (mut saved, posted) = (leased.saved, leased.posted);
        let document = &saved.document;
        stored::check_version(document, self.core.plan(&document.flow.name)?)?;
        if document.is_discarded && self.core.delete_if_done(self.session).await? {
            guard.forget();
            return Ok(());
        }
        let mut inbox = Inbox { posted, seen_at };
        let most = if self.is_claimed {
            JOBS_AT_A_STRETCH
        } else {
            self.core.most_jobs()
        };
        let mut first_failure = None;
        for count in 1..=most {
            if self.is_claimed && (count == most || self.core.turns.is_closed()) {
                self.keeps_lease = KeepLease::No;
            }
            let ran = guard
                .during(pin!(self.next(saved, &guard.held, &mut inbox)))
                .await?;
            let Some((session, failure)) = ran else { break };
            let has_failed = failure.is_some();
            first_failure = first_failure.or(failure);
            if session.ledger().has_ended() {
                guard.note_saves(session.ledger());
                self.reserved = Reserved::or_cache(self.core, session, has_failed);
                break;
            }
            // After a failure, what was saved may be less than what is here.
            let next = match session.into_saved().filter(|_| !has_failed) {
                Some(saved) => Some(saved),
                None => stored::load(self.core, self.session).await?,
            };
            let Some(next) = next else { break };
            saved = next;
        }
        first_failure.map_or(Ok(()), Err)
    }

    /// Makes one save, unless there is nothing to do. A failure comes with the session if it was recorded.
    async fn next(
        &self,
        saved: Saved,
        lease: &HeldLease,
        inbox: &mut Inbox,
    ) -> Result<Option<(OpenSession, Option<Error>)>, Error> {
        let document = &saved.document;
        let handlers = self.core.handlers(document);
        let jobs = document.jobs(handlers.as_deref(), self.core.runtime.now());
        let has_delivery = self.reserves_delivery_for.is_some()
            && jobs.next_delivery().is_some_and(|it| it.is_due(jobs.now));
        // A reply that is ready does not wait for a later job.
        let job = self.pick(jobs).filter(|_| !has_delivery);

        let taken = document.flow.taken();
        let mut posted = Vec::new();
        // A signal that came in time must not lose to a timer.
        if inbox.posted > taken || job.and_then(Job::due) > Some(inbox.seen_at) {
            inbox.seen_at = jobs.now;
            posted = read_inbox(&self.core.runtime.store, self.session, taken).await?;
        }
        let has_posts = inbox.posted > taken || !posted.is_empty();
        match job {
            Some(job) if !has_posts && job.kind == JobKind::Idle => {
                let mut session = self.open(saved, lease)?;
                session.note(Fact::WentIdle);
                session.end();
                return session.save_edit().await.map(|()| Some((session, None)));
            }
            Some(job) if !has_posts => {
                return Box::pin(self.turn(job, saved, lease)).await.map(Some);
            }
            None if !has_posts && !has_delivery && !self.is_claimed => {
                self.core.slots.cache(saved);
                return Ok(None);
            }
            _ => {}
        }

        // A save of its own, so that a job's failure is counted even if nothing else of its turn can be kept.
        let mut session = self.open(saved, lease)?;
        session.receive(posted);
        // A document that was put back from a copy may lag behind rows that are gone.
        let mailbox = session.flow.mailbox_mut();
        mailbox.taken = mailbox.taken.max(inbox.posted);
        session.save_edit().await?;
        Ok(Some((session, None)))
    }

    fn pick(&self, jobs: Jobs<'_>) -> Option<Job> {
        let is_cancelled = self.interrupts.check("A job").is_err();
        if is_cancelled || self.is_claimed && self.core.turns.is_closed() {
            return None;
        }
        let early = self
            .early
            .and_then(|id| jobs.get(id).filter(|_| jobs.failure(id).is_none()));
        jobs.next_turn()
            .filter(|job| job.is_due(jobs.now))
            .or(early)
    }

    fn open(&self, saved: Saved, lease: &HeldLease) -> Result<OpenSession, Error> {
        let ledger = self.core.ledger_beside_turns(saved, Some(lease.clone()))?;
        Ok(self.with_terms(ledger))
    }

    fn with_terms(&self, mut ledger: Ledger) -> OpenSession {
        ledger.keeps_lease = self.keeps_lease;
        ledger.is_claimed = self.is_claimed;
        ledger.reserves_delivery_for = self
            .reserves_delivery_for
            .filter(|_| !self.core.turns.is_closed());
        OpenSession::new(ledger)
    }

    /// What this replica cannot run fails as any job does. So it is tried again, by whichever replica
    /// comes, and is parked only if none has taken it by the last try.
    async fn turn(
        &self,
        job: Job,
        saved: Saved,
        lease: &HeldLease,
    ) -> Result<(OpenSession, Option<Error>), Error> {
        let plan = self.core.plan(&saved.document.flow.name)?;
        let span = telemetry::turn(plan.id());
        telemetry::record_session(&span, self.session);
        let runtime = &self.core.runtime;
        let started = runtime.start_timing();
        let mut cx = match self.begin(job, saved, lease, plan).await {
            Ok(cx) => cx,
            Err(error) => {
                runtime.observe_turn(plan.id(), started, Some(&error));
                let saved = stored::load(self.core, self.session).await?;
                let saved = saved.ok_or_else(|| error.clone())?;
                let mut session = self.open(saved, lease)?;
                session.fail_job(job.id, &error).await?;
                return Ok((session, Some(error)));
            }
        };
        let failure = boundary::run_job(&mut cx, job)
            .instrument(span.clone())
            .await
            .err();
        runtime.observe_turn(plan.id(), started, failure.as_ref());
        if let Some(error) = &failure {
            telemetry::record_error(&span, error.code());
        }
        match cx.session.ledger().failed_save().await {
            Some(unsaved) => Err(unsaved),
            None => Ok((cx.session, failure)),
        }
    }

    async fn begin(
        &self,
        job: Job,
        mut saved: Saved,
        lease: &HeldLease,
        plan: &Arc<Plan>,
    ) -> Result<Cx, Error> {
        let mut recorder = self.core.recorder(&mut saved)?;
        let customer = saved.customer.take();
        let rejected = || Error::new(ErrorCode::SessionGone, "The flow has rejected the session");
        let restored = stored::restore(saved, plan, &self.interrupts).await?;
        let saved = restored.ok_or_else(rejected)?;
        let is_unasked = job.kind != JobKind::Burst;
        if let Some(recorder) = recorder.as_mut().filter(|_| is_unasked) {
            recorder.pass_open_request();
        }
        let mut ledger = self.core.ledger(saved, recorder, Some(lease.clone()));
        ledger.activity = Activity::Turn;
        ledger.begin_turn(Opening::default);
        let scope = TurnScope {
            runtime: Arc::clone(&self.core.runtime),
            plan: Arc::clone(plan),
            user_message: Default::default(),
            events: self.events.clone(),
            newer: None,
            is_unasked,
            is_repeat: false,
            follows_reply: Default::default(),
            request: Default::default(),
        };
        let session = self.with_terms(ledger);
        let mut cx = Cx::open(scope, session, self.interrupts.clone())?;
        if cx.needs_customer() {
            cx.load_customer(customer).await?;
        }
        // A follow-up began it, its only message was refused, or its first turn was rewound.
        if let Some(Arrival::Choose) = cx.session.flow.arrival() {
            boundary::choose_initial_step(&mut cx)?;
        }
        plan.admit_stored(&cx.session.flow, self.session)?;
        Ok(cx)
    }
}

impl Core {
    /// A session's signals, staff's messages, timers and approvals each have that limit.
    fn most_jobs(&self) -> usize {
        self.runtime
            .limits
            .waiting_signals
            .saturating_mul(4)
            .max(JOBS_AT_A_STRETCH)
    }
}
