//! Takes a session's lease in the order in which turns came, on any replica, and after the jobs that are due.
//!
//! A turn that finds the lease held posts a ticket with its time to the inbox. Whoever gets the lease
//! gives it up again if an earlier ticket waits. With no contention, nothing is posted or read.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::{Either, select};
use tokio::time::{Instant, sleep};

use super::request::{Found, Request};
use crate::data::{SessionId, WorkId};
use crate::document::{Document, Ticket, Waiting};
use crate::engine::JobLoop;
use crate::engine::lease::{Backoff, LeaseGuard, Leased, Tried};
use crate::engine::slots::{Key, Locked};
use crate::error::Error;
use crate::session::{KeepLease, read_inbox};

/// A turn that waits asks four times a second, so one that leaves the session free for so long is gone.
const NO_SHOW: Duration = Duration::from_secs(1);

/// Turns that come closer together than this have no order.
const MOMENT: Duration = Duration::from_millis(25);

/// A turn's wait for its session.
#[derive(Default)]
struct Wait {
    backoff: Backoff,
    has_posted: bool,
    /// It has run the jobs that were due since it last took the lease.
    has_caught_up: bool,
    /// No-shows that the other turns are yet to be told of.
    gone: Vec<WorkId>,
    /// The ticket ahead and the session's revision, and since when both have been so.
    ahead: Option<((WorkId, u64), Instant)>,
}

impl<'a> Request<'a> {
    /// Waits for the turns that came earlier in this process.
    pub(super) async fn lock(&self, key: Key) -> Result<Locked<'a>, Error> {
        let locked = self.core.join(key)?;
        self.queue.get_or_init(|| Arc::clone(&locked.queue));
        self.has_waited.fetch_or(locked.queue.is_awaited(), Relaxed);
        let (wait, keep_place) = (pin!(locked.wait()), pin!(self.keep_place()));
        match self
            .interrupts
            .run("The turn", select(wait, keep_place))
            .await?
        {
            Either::Left((locked, _)) => Ok(locked),
        }
    }

    /// The turn ahead may leave without passing the lease on, and then only a ticket keeps this one's place.
    async fn keep_place(&self) -> Infallible {
        let mut posted_to = None;
        loop {
            sleep(MOMENT).await;
            let contended = *self.queue().contended.lock();
            if let Some(session) = contended.filter(|_| contended != posted_to)
                && let Ok(true) = Box::pin(self.post_ticket(session)).await
            {
                posted_to = contended;
            }
        }
    }

    /// For a session that cannot take the turn. Whoever has its lease next may start the next session of the key.
    pub(super) async fn pass_over(&self, guard: &mut LeaseGuard<'_>) {
        if self.turn.key.is_some() && self.arrived.after(MOMENT) < self.core.runtime.now() {
            *self.queue().contended.lock() = Some(guard.session);
            // Without a ticket the turn only loses its place.
            let _ = Box::pin(self.post_ticket(guard.session)).await;
        }
        // It is not passed on, since the turn that waits here may not come to this session.
        guard.release().await;
    }

    /// `None` if the session is absent, or not this request's.
    pub(super) async fn acquire(
        &self,
        guard: &mut LeaseGuard<'a>,
        found: Found<'_>,
    ) -> Result<Option<Leased>, Error> {
        match self.try_acquire(guard, found).await? {
            Tried::Leased(leased) if self.is_first(&leased) => Ok(Some(leased)),
            Tried::Missing => Ok(None),
            contended => Box::pin(self.wait_in_line(guard, found, contended)).await,
        }
    }

    /// A session that is not this request's counts as missing.
    async fn try_acquire(
        &self,
        guard: &mut LeaseGuard<'a>,
        found: Found<'_>,
    ) -> Result<Tried, Error> {
        let tried = self.unless_cancelled(guard.try_acquire()).await?;
        let Tried::Leased(leased) = &tried else {
            return Ok(tried);
        };
        let has_lost_key =
            matches!(found, Found::UnderKey(origin) if leased.origin.as_deref() != Some(origin));
        let is_own = !has_lost_key && self.may_have(&leased.saved)?;
        Ok(if is_own { tried } else { Tried::Missing })
    }

    /// A repeat came before all that waits now.
    fn is_first(&self, leased: &Leased) -> bool {
        let document = &leased.saved.document;
        let is_alone = !self.has_due_jobs(leased) && document.flow.tickets().next().is_none();
        is_alone || self.earlier_receipt(document).is_some()
    }

    fn has_due_jobs(&self, leased: &Leased) -> bool {
        let document = &leased.saved.document;
        let has_due_event = || {
            let jobs = document.jobs(Some(&**self.plan), self.core.runtime.now());
            jobs.due_event().is_some()
        };
        let may_have_jobs = document.flow.mailbox().is_some() || self.plan.idle_limit.is_some();
        leased.has_inbox() || may_have_jobs && has_due_event()
    }

    async fn wait_in_line(
        &self,
        guard: &mut LeaseGuard<'a>,
        found: Found<'_>,
        mut tried: Tried,
    ) -> Result<Option<Leased>, Error> {
        let mut wait = Wait::default();
        loop {
            match tried {
                Tried::Missing => return Ok(None),
                Tried::Held => self.step_back(guard, &mut wait).await?,
                Tried::Leased(leased) => {
                    let document = &leased.saved.document;
                    if self.earlier_receipt(document).is_some() {
                        return Ok(Some(leased));
                    }
                    let tickets = self.tickets_of(&leased, &wait).await?;
                    let is_next = self.is_next(&tickets, document, &mut wait);
                    // Or a turn that still waits for one would itself look like a no-show.
                    for gone in wait.gone.drain(..).filter(|_| !is_next) {
                        let _ = self.post(guard.session, gone, Ticket::Withdrawn).await;
                    }
                    if !wait.has_caught_up && self.has_due_jobs(&leased) {
                        self.catch_up(guard, leased).await;
                        wait.has_caught_up = true;
                    } else if is_next {
                        self.note_newer_messages(tickets.iter());
                        return Ok(Some(leased));
                    } else {
                        self.core.slots.cache(leased.saved);
                        self.step_back(guard, &mut wait).await?;
                    }
                }
            }
            tried = self.try_acquire(guard, found).await?;
        }
    }

    /// Catching up may leave some in the inbox, as when the session is of a newer version of the flow.
    async fn tickets_of(&self, leased: &Leased, wait: &Wait) -> Result<Vec<Waiting>, Error> {
        let Document { id, flow, .. } = &*leased.saved.document;
        let posted = match wait.has_caught_up && leased.has_inbox() {
            true => read_inbox(&self.core.runtime.store, *id, flow.taken()).await?,
            false => Vec::new(),
        };
        Ok(flow.tickets_with(&posted))
    }

    /// Runs the turns that a worker would. Their replies go to the outbox, and their failures are not this request's.
    async fn catch_up(&self, guard: &mut LeaseGuard<'_>, leased: Leased) {
        let mut jobs = JobLoop::new(self.core, guard.session);
        jobs.interrupts.cancel.clone_from(&self.interrupts.cancel);
        jobs.keeps_lease = KeepLease::Always;
        let ran = Box::pin(jobs.run(guard, leased, self.arrived)).await;
        warn_of_failed_job(guard.session, ran);
    }

    /// The ticket goes first, so that the turn ahead sees this one behind it.
    async fn step_back(&self, guard: &mut LeaseGuard<'a>, wait: &mut Wait) -> Result<(), Error> {
        wait.has_caught_up = false;
        self.has_waited.store(true, Relaxed);
        *self.queue().contended.lock() = Some(guard.session);
        self.unless_cancelled(async {
            if !wait.has_posted {
                // Without a ticket the turn only loses its place.
                wait.has_posted = self.post_ticket(guard.session).await.unwrap_or(false);
            }
            guard.release().await;
            wait.backoff.pause(self.core).await
        })
        .await
    }

    fn is_next(&self, tickets: &[Waiting], document: &Document, wait: &mut Wait) -> bool {
        let is_earlier = |it: &&Waiting| it.id != self.ticket() && it.due <= self.arrived;
        let mut earlier = tickets.iter().take_while(is_earlier);
        let Some(ticket) = earlier.find(|it| self.is_waiting(it, &document.receipts)) else {
            return true;
        };
        // Time in which another turn had the session does not count against the ticket.
        let ahead = (ticket.id, document.revision);
        wait.ahead.take_if(|(seen, _)| *seen != ahead);
        let (_, since) = wait.ahead.get_or_insert_with(|| (ahead, Instant::now()));
        if since.elapsed() < NO_SHOW {
            return false;
        }
        self.ticket.lock().no_shows.push(ticket.id);
        wait.gone.push(ticket.id);
        self.is_next(tickets, document, wait)
    }
}

pub(super) fn warn_of_failed_job(session: SessionId, ran: Result<(), Error>) {
    if let Err(error) = ran {
        tracing::warn!(code = %error.code(), %session, "a job that was due has failed");
    }
}
