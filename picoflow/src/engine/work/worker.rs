use std::collections::HashMap;
use std::fmt;
use std::future::pending;
use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::{Either, join_all, select};
use tokio::task::JoinSet;
use tokio::time::{Instant, timeout_at};

use super::attend::Claim;
use super::{Attendance, Courier, Delivery};
use crate::data::SessionId;
use crate::engine::Engine;
use crate::error::{Error, Result};

/// Fires timers, handles signals, acts on what staff decide, and delivers the replies. Run one on
/// each replica: they share the work through the store.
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
    courier: Courier,
    /// With their aliases, which a session keeps until its next turn.
    flows: Arc<[&'static str]>,
}

/// The sessions that a worker is seeing to. Each has one task, however often it is claimed.
#[derive(Default)]
struct Busy {
    tasks: JoinSet<SessionId>,
    /// Each with a claim that came while its task ran.
    sessions: HashMap<SessionId, Option<Claim>>,
}

impl Engine {
    /// A worker that gives `deliver` each reply that no caller waits for: at least once, and in order
    /// for each session. After an error it tries again, and in the end [parks](Self::parked) the reply.
    ///
    /// If your clients read the [transcript](Self::journal) instead, `deliver` need only return `Ok(())`.
    pub fn worker<Sending>(
        &self,
        deliver: impl Fn(Delivery) -> Sending + Send + Sync + 'static,
    ) -> Result<Worker, Error>
    where
        Sending: Future<Output = Result<()>> + Send + 'static,
    {
        self.store().needed_schedule("A worker")?;
        Ok(Worker {
            engine: self.clone(),
            courier: Courier::new(deliver),
            flows: self.0.flows.keys().copied().collect(),
        })
    }
}

impl Worker {
    /// Works until the engine [shuts down](Engine::shutdown), which waits for what it has begun. It
    /// outlasts any failure of the store.
    pub async fn run(self) {
        let core = &self.engine.0;
        let _in_flight = core.turns.token();
        let limits = &core.runtime.limits;
        let mut busy = Busy::default();
        while !core.turns.is_closed() {
            let room = limits.worker_sessions - busy.sessions.len() as u32;
            let claimed = self.claim(room).await.unwrap_or_else(|error| {
                tracing::warn!(cause = %error, "the worker could not ask the store what is due");
                Vec::new()
            });
            let is_behind = claimed.len() as u32 == room;
            for (session, claim) in claimed {
                busy.start(&self, session, claim);
            }

            let next_poll = Instant::now() + limits.worker_interval;
            let mut alarm = pin!(timeout_at(next_poll, core.runtime.timing.alarm.notified()));
            // With a backlog it claims in batches, since a claim for each would double the store's work.
            let low_water = limits.worker_sessions as usize * 3 / 4;
            loop {
                let has_rung = matches!(
                    select(pin!(busy.finish_one(&self)), &mut alarm).await,
                    Either::Right(_)
                );
                if has_rung || is_behind && busy.sessions.len() <= low_water {
                    break;
                }
            }
        }
        while !busy.sessions.is_empty() {
            busy.finish_one(&self).await;
        }
    }

    /// Works until nothing is due, and says how many times it saw to a session. It suits a test, or a
    /// host that runs no lasting process.
    pub async fn run_due(&self) -> Result<usize, Error> {
        let core = &self.engine.0;
        let _in_flight = core.turns.token();
        let mut count = 0;
        loop {
            core.check_open()?;
            let claimed = self.claim(core.runtime.limits.worker_sessions).await?;
            if claimed.is_empty() {
                return Ok(count);
            }
            count += claimed.len();
            join_all(
                claimed
                    .into_iter()
                    .map(|(session, claim)| self.attend(session, claim)),
            )
            .await;
        }
    }

    /// If this worker dies, its sessions are due again when their leases would have run out.
    async fn claim(&self, limit: u32) -> Result<Vec<(SessionId, Claim)>, Error> {
        if limit == 0 {
            return Ok(Vec::new());
        }
        let runtime = &self.engine.0.runtime;
        let now = runtime.timing.now();
        let until = now.after(runtime.limits.lease);
        let schedule = runtime.store.needed_schedule("A worker")?;
        let claimed = schedule
            .claim(&self.flows, now.into(), until.into(), limit)
            .await?;
        let claim = |posted| Claim { posted, at: now };
        Ok(claimed
            .iter()
            .map(|it| (it.session(), claim(it.posted())))
            .collect())
    }

    async fn attend(&self, session: SessionId, claim: Claim) {
        let mut attendance = Attendance::of(&self.engine, session);
        attendance.courier = Some(&self.courier);
        attendance.claim = Some(claim);
        let outcome = AssertUnwindSafe(attendance.lock_and_run())
            .catch_unwind()
            .await;
        let outcome = outcome.unwrap_or_else(|panic| Err(Error::panicked("The worker", &*panic)));
        if let Err(error) = outcome {
            // The message may quote the conversation.
            let cause = self
                .engine
                .0
                .runtime
                .traces_content
                .then(|| error.to_string());
            tracing::warn!(code = %error.code(), %session, cause, "a worker's task failed");
        }
    }
}

impl Busy {
    fn start(&mut self, worker: &Worker, session: SessionId, claim: Claim) {
        if let Some(again) = self.sessions.get_mut(&session) {
            *again = Some(claim);
            return;
        }
        self.sessions.insert(session, None);
        let worker = worker.clone();
        self.tasks.spawn(async move {
            worker.attend(session, claim).await;
            session
        });
    }

    /// With none running, it never ends.
    async fn finish_one(&mut self, worker: &Worker) {
        match self.tasks.join_next().await {
            Some(Ok(session)) => {
                if let Some(again) = self.sessions.remove(&session).flatten() {
                    self.start(worker, session, again);
                }
            }
            // Only the runtime's own end cancels a task.
            Some(Err(_)) => self.sessions.clear(),
            None => pending().await,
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
