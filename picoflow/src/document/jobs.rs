//! All that waits in a session, as one list of jobs, and the rules for which goes next.
//!
//! Each job is stored with what it must be undone with: a signal or timer with the state, an approval with
//! its step's input, and a delivery with nothing. Only this file reads them together.

use std::time::Duration;

use uuid::Uuid;

use super::{Document, FlowState, JobFailure, Next, Review, StoredStep, Waiting};
use crate::data::{Status, Timestamp, WorkId};
use crate::error::Error;

/// What the rules need to know of a flow.
pub(crate) trait Handlers: Send + Sync {
    /// Whether the flow handles `signal`, but not while `step` is current.
    fn waits(&self, step: &str, signal: &str) -> bool;

    /// What it was called before any rename.
    fn first_id(&self) -> &'static str;

    fn is_handed_over(&self, flow: &FlowState) -> bool;

    /// For how long a session may be idle. One that is handed over has no limit.
    fn idle_limit(&self, flow: &FlowState) -> Option<Duration>;

    /// Adds a session's changes of a customer's state, from `before` to `after`, to what another has `stored`.
    fn merge(
        &self,
        stored: &StoredStep,
        before: Option<&StoredStep>,
        after: &StoredStep,
    ) -> Result<StoredStep, Error>;
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Job {
    pub id: WorkId,
    pub kind: JobKind,
    /// Its place in the order. A retry does not change it.
    pub time: Timestamp,
    pub state: JobState,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum JobKind {
    Signal,
    Timer,
    /// Calls that wait for staff, and then for the turn that acts on the outcome.
    Approval,
    /// One of those three left its reply to be made.
    Reply,
    /// The newest turn of a burst has not answered.
    Burst,
    Delivery,
    /// The end of a session in which nothing else waits. It is not stored, and cannot fail.
    Idle,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum JobState {
    DueAt(Timestamp),
    /// It waits for staff, for its step to be current, or for the reply ahead of it.
    Blocked,
    ParkedSince(Timestamp),
}

impl Job {
    pub fn due(self) -> Option<Timestamp> {
        match self.state {
            JobState::DueAt(time) => Some(time),
            _ => None,
        }
    }

    pub fn is_due(self, now: Timestamp) -> bool {
        self.due().is_some_and(|due| due <= now)
    }

    pub fn parked_since(self) -> Option<Timestamp> {
        match self.state {
            JobState::ParkedSince(time) => Some(time),
            _ => None,
        }
    }

    /// What must wait for something else is still parked if it was given up on.
    fn only_if(self, may_run: bool) -> Self {
        match may_run || self.parked_since().is_some() {
            true => self,
            false => self.with(JobState::Blocked),
        }
    }

    fn parked_if(self, can_never_run: bool) -> Self {
        match can_never_run && self.parked_since().is_none() {
            true => self.with(JobState::ParkedSince(self.time)),
            false => self,
        }
    }

    fn with(self, state: JobState) -> Self {
        Self { state, ..self }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Jobs<'a> {
    pub document: &'a Document,
    pub flow: &'a FlowState,
    /// `None` if the engine lacks the session's flow, or its version.
    pub handlers: Option<&'a dyn Handlers>,
    pub now: Timestamp,
}

impl<'a> Jobs<'a> {
    pub fn all(self) -> impl Iterator<Item = Job> {
        self.events().chain(self.reply()).chain(self.deliveries())
    }

    pub fn get(self, id: WorkId) -> Option<Job> {
        self.all().find(|job| job.id == id)
    }

    pub fn failure(self, id: WorkId) -> Option<&'a JobFailure> {
        self.document.failures.iter().find(|it| it.id == id)
    }

    /// The next job that takes a turn. It may not be due yet.
    ///
    /// A reply that is owed goes first, since its job came earlier. While it waits for a retry, it holds back
    /// only the deliveries behind it.
    pub fn next_turn(self) -> Option<Job> {
        let candidates = self.reply().into_iter().chain(self.next_event());
        let due = candidates.filter(|job| job.due().is_some());
        due.min_by_key(|job| job.due().max(Some(self.now)))
    }

    /// The earliest signal, timer or decision that can run. While it waits for a retry, so do the later ones,
    /// or a hold would run out ahead of the payment that came in time.
    pub fn next_event(self) -> Option<Job> {
        let runnable = self.events().filter(|job| job.due().is_some());
        let Some(next) = runnable.min_by_key(|job| job.time) else {
            return self.idle_end();
        };
        let ahead = self.suspended_signal_before(next);
        Some(ahead.unwrap_or(next))
    }

    pub fn due_event(self) -> Option<Job> {
        self.next_event().filter(|job| job.is_due(self.now))
    }

    pub fn next_delivery(self) -> Option<Job> {
        self.deliveries().next()
    }

    /// The reply that is owed, or that of a burst.
    pub fn reply(self) -> Option<Job> {
        let owed = self.flow.owed_reply()?;
        let kind = match owed.is_for_burst {
            true => JobKind::Burst,
            false => JobKind::Reply,
        };
        let job = self.job(owed.id, kind, owed.due);
        Some(job.parked_if(self.document.status == Status::Aborted))
    }

    /// When a worker should next look at the session.
    pub fn due(self) -> Option<Timestamp> {
        let next = [self.next_turn(), self.next_delivery()];
        // An approval leaves the list of staff when it expires, also while its step is suspended.
        let expiries = self.open_approvals().filter_map(|it| it.expires_at);
        let deletion = self.is_left_to_delete().then_some(Timestamp::EPOCH);
        let jobs = next.into_iter().flatten().filter_map(Job::due);
        jobs.chain(expiries).chain(deletion).min()
    }

    pub fn staff_since(self) -> Option<Timestamp> {
        self.open_approvals().map(|it| it.asked_at).min()
    }

    pub fn parked_since(self) -> Option<Timestamp> {
        self.all().filter_map(Job::parked_since).min()
    }

    pub fn blocked_since(self) -> Option<Timestamp> {
        let is_open = |job: &Job| self.open_approvals().any(|it| job.id == it.id.into());
        let blocked = self.events().filter(|job| job.state == JobState::Blocked);
        blocked
            .filter(|job| !is_open(job))
            .map(|job| job.time)
            .min()
    }

    /// Whether its client has ended it, and nothing is owed any more.
    pub fn is_left_to_delete(self) -> bool {
        self.document.is_discarded && self.all().next().is_none()
    }

    /// Call it only if no signal, timer or decision can run.
    fn idle_end(self) -> Option<Job> {
        let limit = self.handlers?.idle_limit(self.flow)?;
        let is_busy =
            self.open_approvals().next().is_some() || self.reply().and_then(Job::due).is_some();
        let active_at = self.document.active_at.unwrap_or(self.document.updated_at);
        let job = self.job(WorkId(Uuid::nil()), JobKind::Idle, active_at.after(limit));
        (self.document.status == Status::Running && !is_busy).then_some(job)
    }

    fn open_approvals(self) -> impl Iterator<Item = &'a Review> {
        let reviews = self.flow.reviews().map(|(_, review)| review);
        reviews.filter(move |it| it.is_open(self.now) && self.document.status != Status::Aborted)
    }

    fn job(self, id: WorkId, kind: JobKind, time: Timestamp) -> Job {
        let state = match self.failure(id).map(|failure| failure.next) {
            None => JobState::DueAt(time),
            Some(Next::RetryAt(retry)) => JobState::DueAt(retry),
            Some(Next::ParkedSince(since)) => JobState::ParkedSince(since),
        };
        Job {
            id,
            kind,
            time,
            state,
        }
    }

    /// At equal times, a decision goes ahead of a signal.
    fn events(self) -> impl Iterator<Item = Job> {
        let approvals = (self.flow.reviews()).map(move |(step, it)| self.approval(step, it));
        let stranded = self.flow.stranded().iter();
        let stranded = stranded.map(move |it| self.approval("", it).parked_if(true));
        let signals = self.flow.signals().filter_map(move |it| self.signal(it));
        approvals.chain(stranded).chain(signals)
    }

    /// The end of a session cancels its timers, and parks its signals.
    fn signal(self, signal: &Waiting) -> Option<Job> {
        let has_ended = self.document.status != Status::Running;
        let kind = match signal.is_timer() {
            true if has_ended => return None,
            true => JobKind::Timer,
            false => JobKind::Signal,
        };
        let job = self.job(signal.id, kind, signal.due).parked_if(has_ended);
        // It could replace the input of an earlier one, which has yet to be told.
        let is_behind_reply = signal.is_follow_up() && self.reply().and_then(Job::due).is_some();
        Some(job.only_if(!is_behind_reply && !self.waits(self.flow.cursor(), signal)))
    }

    /// After the session's end, a suspended step's runs too, since that never resumes. No code runs after an abort.
    fn approval(self, step: &str, review: &Review) -> Job {
        let status = self.document.status;
        let outcome_at = review.due();
        let time = outcome_at.filter(|_| status != Status::Aborted);
        let job = self.job(
            review.id.into(),
            JobKind::Approval,
            time.unwrap_or(review.asked_at),
        );
        let is_heard = step == self.flow.cursor() || status == Status::Completed;
        job.parked_if(status == Status::Aborted)
            .only_if(outcome_at.is_some() && is_heard)
    }

    /// Only the oldest can go, so a parked one holds back the others.
    fn deliveries(self) -> impl Iterator<Item = Job> {
        let outbox = &self.document.outbox;
        let is_owed = self.reply().is_some_and(|reply| reply.due().is_some());
        let owed = self.flow.owed_reply().filter(|_| is_owed);
        let is_held = outbox.len() <= owed.map_or(0, |owed| owed.later_replies);
        outbox.iter().enumerate().map(move |(index, reply)| {
            let job = self.job(reply.id, JobKind::Delivery, reply.at);
            // Another replica's clock may be ahead, and a new reply is due all the same.
            let due = job.due().map(|due| match self.failure(job.id) {
                Some(_) => due,
                None => due.min(self.now),
            });
            let due = due.map(|due| due.max(self.document.sending_until.unwrap_or(due)));
            let job = due.map_or(job, |due| job.with(JobState::DueAt(due)));
            job.only_if(index == 0 && !is_held)
        })
    }

    /// A timer may end the session or drop a suspended step, so that step first gets its earlier signals.
    fn suspended_signal_before(self, timer: Job) -> Option<Job> {
        let due = timer.due().filter(|_| timer.kind == JobKind::Timer)?;
        let mut earlier = self.flow.signals().take_while(|it| it.id != timer.id);
        earlier.find_map(|signal| {
            let mut suspended = self.flow.suspended().iter();
            let is_heard = !signal.is_timer() && suspended.any(|it| !self.waits(&it.step, signal));
            let job = self.job(signal.id, JobKind::Signal, signal.due);
            let own_due = job.due().filter(|_| is_heard)?;
            Some(job.with(JobState::DueAt(own_due.max(due))))
        })
    }

    fn waits(self, step: &str, signal: &Waiting) -> bool {
        (self.handlers).is_some_and(|flow| flow.waits(step, &signal.signal))
    }
}

impl Document {
    /// For a document that no turn has taken apart.
    pub fn jobs<'a>(&'a self, handlers: Option<&'a dyn Handlers>, now: Timestamp) -> Jobs<'a> {
        Jobs {
            document: self,
            flow: &self.flow,
            handlers,
            now,
        }
    }
}
