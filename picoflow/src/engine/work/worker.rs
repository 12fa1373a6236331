use std::fmt;
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{join4, select};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::{Deliverer, Delivery, JobLoop};
use crate::data::SessionId;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::store::{Queue, Store, Tenants};

/// The waits between looks at the blocked jobs. An old replica may block more while a deploy lasts.
const FIRST_WAIT: Duration = Duration::from_mins(1);
const LONGEST_WAIT: Duration = Duration::from_hours(24);
/// The wait between looks for follow-ups, in worker intervals.
const FOLLOW_UP_INTERVALS: u32 = 4;
const BLOCKED_PAGE: u32 = 256;

/// Fires timers, handles signals, runs follow-ups, acts on what staff decide, and delivers the replies. It also
/// ends idle sessions, and deletes [old](crate::EngineBuilder::keep_for) ones. Run one on
/// each replica: they share the work through the store.
///
/// A worker asks the store every `Limits::worker_interval`, and at once for what its own engine stores. It sees to
/// `Limits::worker_sessions` at a time, so a slow one holds up no other. If it dies, another takes its sessions over
/// after `Limits::lease`.
///
/// A failure is retried after `Limits::worker_retry_delay`, and then after twice as long each time. No wait exceeds a
/// minute. A handler that fails holds back the session's later signals. A reply that the model still owes holds back
/// only later replies. After `Limits::worker_attempts` tries, the work is *parked*. A session that cannot be read is
/// tried again after each `Limits::lease`, and logs a warning.
///
/// In a rolling deploy, a signal or an approved tool that a replica lacks is tried again, by whichever replica comes. A
/// release that adds a handler wakes the signals that waited for one.
///
/// ```
/// # use picoflow::prelude::*;
/// # async fn send_sms(to: &str, text: &str) -> std::io::Result<()> { Ok(()) }
/// fn start(engine: &Engine) -> Result<()> {
///     let worker = engine.worker(async |delivery| {
///         let number = delivery.key().ok_or("the session has no number")?;
///         Ok(send_sms(number, delivery.reply().text()).await?)
///     })?;
///     tokio::spawn(worker.run());
///     Ok(())
/// }
/// ```
#[derive(Clone)]
#[must_use = "a worker does nothing until it is run"]
pub struct Worker {
    engine: Engine,
    deliverer: Deliverer,
    flows: Arc<[&'static str]>,
    /// Apart from each other, so that deliveries which hang hold up no timer.
    turns: Arc<Semaphore>,
    deliveries: Arc<Semaphore>,
    has_woken: Arc<AtomicBool>,
}

/// What one look at the store gave.
#[derive(Clone, Copy, Default)]
struct Claim {
    sessions: usize,
    /// The worker had no room for more.
    is_full: bool,
}

impl Engine {
    /// A worker that gives `deliver` each reply that no caller waits for: at least once, and in order
    /// for each session. After an error it tries again, and in the end [parks](Self::parked) the reply.
    /// [`Error::retry_later`] sets the wait. [`Error::refused`] cancels the reply instead, and the session records why.
    ///
    /// If your clients read the [transcript](Self::journal) instead, `deliver` need only return `Ok(())`.
    pub fn worker<Sending>(
        &self,
        deliver: impl Fn(Delivery) -> Sending + Send + Sync + 'static,
    ) -> Result<Worker, Error>
    where
        Sending: Future<Output = Result<()>> + Send + 'static,
    {
        let sessions = self.0.runtime.limits.worker_sessions as usize;
        let permits = || Arc::new(Semaphore::new(sessions));
        Ok(Worker {
            engine: self.clone(),
            deliverer: Deliverer::new(deliver),
            flows: self.0.flow_names().into(),
            turns: permits(),
            deliveries: permits(),
            has_woken: Arc::default(),
        })
    }
}

impl Worker {
    /// Works until the engine [shuts down](Engine::shutdown), which waits for what it has begun. It
    /// outlasts any failure of the store.
    pub async fn run(self) {
        let core = &self.engine.0;
        let _in_flight = core.turns.token();
        let mut tasks = JoinSet::new();
        let claim = async {
            while !core.turns.is_closed() {
                let claim = self.claim(&mut tasks).await.unwrap_or_else(|error| {
                    tracing::warn!(cause = %error, "the worker could not ask the store what is due");
                    Claim::default()
                });
                self.wait_to_claim(claim, pending()).await;
            }
        };
        let beside = join4(
            self.keep_waking(),
            self.keep_recovering(),
            self.keep_following_up(),
            self.keep_deleting(),
        );
        select(pin!(claim), pin!(beside)).await;
        tasks.join_all().await;
    }

    /// Works until nothing is due, and says how many times it saw to a session. It suits a test, or a
    /// host that runs no lasting process.
    pub async fn run_due(&self) -> Result<usize, Error> {
        let _in_flight = self.engine.0.turns.token();
        if !self.has_woken.load(Relaxed) {
            self.wake_blocked().await?;
        }
        self.engine.recover_queued().await?;
        self.engine.finish_queued().await;
        let mut count = 0;
        loop {
            count += self.run_due_sessions().await?;
            if self.engine.0.start_follow_ups().await?.0.is_empty() {
                return self.engine.0.delete_old().await.map(|()| count);
            }
        }
    }

    async fn run_due_sessions(&self) -> Result<usize, Error> {
        let mut tasks = JoinSet::new();
        let mut count = 0;
        loop {
            let claim = match self.claim(&mut tasks).await {
                Ok(Claim { sessions: 0, .. }) if tasks.is_empty() => return Ok(count),
                Ok(claim) => claim,
                Err(error) => {
                    tasks.join_all().await;
                    return Err(error);
                }
            };
            count += claim.sessions;
            let all_done = async { while tasks.join_next().await.is_some() {} };
            self.wait_to_claim(claim, all_done).await;
        }
    }

    /// Until the next poll, until this engine stores something that is due, or until `sooner`.
    async fn wait_to_claim(&self, claim: Claim, sooner: impl Future<Output = ()>) {
        let runtime = &self.engine.0.runtime;
        let limits = &runtime.limits;
        let woken = async {
            match claim.is_full {
                // With a backlog it claims in batches, since a claim for each would double the store's work.
                true => drop(
                    self.turns
                        .acquire_many(limits.worker_sessions.div_ceil(4))
                        .await,
                ),
                false => runtime.alarm.notified().await,
            }
        };
        let _ = timeout(limits.worker_interval, select(pin!(sooner), pin!(woken))).await;
    }

    /// If this worker dies, they are due again after one lease.
    async fn claim(&self, tasks: &mut JoinSet<()>) -> Result<Claim, Error> {
        self.engine.0.check_open()?;
        while tasks.try_join_next().is_some() {}
        let free = self.turns.available_permits() as u32;
        let room = Arc::clone(&self.turns).try_acquire_many_owned(free);
        let Some(mut room) = room.ok().filter(|_| free > 0) else {
            return Ok(Claim {
                sessions: 0,
                is_full: true,
            });
        };
        let runtime = &self.engine.0.runtime;
        let now = runtime.now();
        let until = now.after(runtime.limits.lease);
        let claimed = runtime
            .store
            .claim(&self.flows, now.into(), until.into(), free)
            .await?;
        for (session, permit) in claimed.iter().zip(std::iter::from_fn(|| room.split(1))) {
            tasks.spawn(self.clone().see_to(*session, permit));
        }
        Ok(Claim {
            sessions: claimed.len(),
            is_full: claimed.len() == free as usize,
        })
    }

    async fn see_to(self, session: SessionId, permit: OwnedSemaphorePermit) {
        let outcome = AssertUnwindSafe(self.run_jobs(session, permit))
            .catch_unwind()
            .await;
        let outcome = outcome.unwrap_or_else(|panic| Err(Error::panicked("The worker", &*panic)));
        if let Err(error) = outcome {
            // The message may quote the conversation.
            let may_quote = self.engine.0.runtime.traces_content;
            let cause = may_quote.then(|| error.to_string());
            tracing::warn!(code = %error.code(), %session, cause, "a worker's task failed");
        }
    }

    async fn run_jobs(
        &self,
        session: SessionId,
        turn_permit: OwnedSemaphorePermit,
    ) -> Result<(), Error> {
        let core = &self.engine.0;
        let limits = &core.runtime.limits;
        // Before the jobs, since the save of one's reply also reserves its delivery.
        let may_deliver = timeout(limits.worker_interval, self.deliveries.acquire())
            .await
            .ok();
        let mut jobs = JobLoop::of(&self.engine, session);
        jobs.is_claimed = true;
        jobs.reserves_delivery_for = Some(match may_deliver {
            Some(_) => core.time_to_deliver(),
            // That puts the reply off until the calls that are under way have ended.
            None => limits.delivery_timeout,
        });
        let ran = jobs.lock_and_run().await;
        drop(turn_permit);
        match jobs.reserved.filter(|_| may_deliver.is_some()) {
            Some(reserved) => ran.and(self.deliverer.deliver_all(core, reserved).await),
            None => ran,
        }
    }

    async fn keep_following_up(&self) {
        let core = &self.engine.0;
        loop {
            let started = core.start_follow_ups().await.inspect_err(|error| {
                tracing::warn!(cause = %error, "the worker could not ask the store for follow-ups");
            });
            if !started.is_ok_and(|(_, has_more)| has_more) {
                let interval = core.runtime.limits.worker_interval;
                sleep(interval.saturating_mul(FOLLOW_UP_INTERVALS)).await;
            }
        }
    }

    async fn keep_recovering(&self) {
        loop {
            if let Err(error) = self.engine.recover_queued().await {
                tracing::warn!(cause = %error, "the worker could not ask the store for queued turns");
            }
            sleep(self.engine.0.runtime.limits.lease / 3).await;
        }
    }

    async fn keep_deleting(&self) {
        let core = &self.engine.0;
        loop {
            if let Err(error) = core.delete_old().await {
                tracing::warn!(cause = %error, "the worker could not delete what is old");
            }
            sleep(core.retention_interval()).await;
        }
    }

    async fn keep_waking(&self) {
        let mut wait = FIRST_WAIT;
        loop {
            if let Err(error) = self.wake_blocked().await {
                tracing::warn!(cause = %error, "the worker could not ask the store what is blocked");
            }
            sleep(wait).await;
            wait = LONGEST_WAIT.min(wait * 2);
        }
    }

    /// Makes each blocked job due that this release of its flow has a handler for.
    async fn wake_blocked(&self) -> Result<(), Error> {
        let mut after = None;
        loop {
            let page = self
                .engine
                .store()
                .queued(Queue::Blocked, &Tenants::All, after, BLOCKED_PAGE)
                .await?;
            for queued in &page {
                // Whatever is wrong with one session, its own next turn reports it.
                if let Ok(Some(session)) = self.engine.session(queued.session()).await
                    && self.flows.contains(&session.flow())
                    && session.jobs().due_event().is_some()
                {
                    let _ = self.engine.amend(session.id(), |_| Ok(())).await;
                }
            }
            after = page.last().copied();
            if page.len() < BLOCKED_PAGE as usize {
                self.has_woken.store(true, Relaxed);
                return Ok(());
            }
        }
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker")
            .field("flows", &self.flows)
            .finish_non_exhaustive()
    }
}
