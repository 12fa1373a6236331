//! Time, signals and staff, each followed by all that a worker would then do.

use std::panic::Location;
use std::time::{Duration, SystemTime};

use picoflow::__private::working::start_follow_ups;
use picoflow::signals::{Signal, Staff};
use picoflow::{ApprovalId, Engine, Error, SessionId};
use serde_json::Value;

use super::Conversation;
use crate::Outcome;

/// The name that the test's staff act under.
const STAFF: &str = "staff";
/// A timer that keeps setting itself for now would otherwise hang the test.
const MOST_ROUNDS: usize = 100_000;

impl Conversation {
    /// Moves the conversation's clock on, which otherwise stands still. Each timer, expiry, retry and follow-up on
    /// the way happens at its own time, in any of its sessions. It goes on in the session that a follow-up came to.
    #[track_caller]
    pub fn advance(&mut self, time: Duration) -> impl Future<Output = Outcome> {
        let end = self.clock.now() + time;
        self.advance_to(end, Location::caller())
    }

    /// Sends a signal. The reply is the last one that is delivered, also by a follow-up that is due at once, or else is silent.
    #[track_caller]
    pub fn signal(&mut self, signal: &impl Signal) -> impl Future<Output = Outcome> {
        let (now, sent_at) = (self.clock.now(), Location::caller());
        let send = async |engine: &Engine, session| engine.signal(session, signal).await.map(drop);
        self.act_and_wait(now, sent_at, send)
    }

    /// Has staff approve the oldest call that waits for them.
    #[track_caller]
    pub fn staff_approve(&mut self) -> impl Future<Output = Outcome> {
        self.decide(Location::caller(), async |staff, session, id| {
            staff.approve(session, id).await
        })
    }

    /// As [`staff_approve`](Self::staff_approve), with other arguments.
    #[track_caller]
    pub fn staff_approve_with(&mut self, arguments: Value) -> impl Future<Output = Outcome> {
        self.decide(Location::caller(), async |staff, session, id| {
            staff.approve_with(session, id, [arguments]).await
        })
    }

    /// Has staff refuse the oldest call that waits for them.
    #[track_caller]
    pub fn staff_refuse(&mut self, reason: impl Into<String>) -> impl Future<Output = Outcome> {
        self.decide(Location::caller(), async |staff, session, id| {
            staff.refuse(session, id, reason).await
        })
    }

    /// Has staff take the conversation over.
    #[track_caller]
    pub fn take_over(&mut self) -> impl Future<Output = Outcome> {
        self.act(Location::caller(), async |engine, session| {
            engine.staff(STAFF).take_over(session).await
        })
    }

    /// Has staff write to the customer, in a hand-over.
    #[track_caller]
    pub fn staff_say(&mut self, text: impl Into<String>) -> impl Future<Output = Outcome> {
        self.act(Location::caller(), async |engine, session| {
            engine.staff(STAFF).say(session, text).await.map(drop)
        })
    }

    /// Has staff end a hand-over, with a note for the model.
    #[track_caller]
    pub fn hand_back(&mut self, note: impl Into<String>) -> impl Future<Output = Outcome> {
        self.act(Location::caller(), async |engine, session| {
            engine.staff(STAFF).hand_back(session, note).await.map(drop)
        })
    }

    pub(super) async fn decide(
        &mut self,
        sent_at: &'static Location<'static>,
        decide: impl AsyncFnOnce(Staff, SessionId, ApprovalId) -> Result<(), Error>,
    ) -> Outcome {
        let act = async |engine: &Engine, session| {
            let stored = engine.session(session).await?;
            let waiting = stored.and_then(|it| it.staff_approvals().first().map(|it| it.id()));
            let id = waiting.unwrap_or_else(|| panic!("no call waits for staff at {sent_at}"));
            decide(engine.staff(STAFF), session, id).await
        };
        self.act(sent_at, act).await
    }

    pub(super) async fn act(
        &mut self,
        sent_at: &'static Location<'static>,
        act: impl AsyncFnOnce(&Engine, SessionId) -> Result<(), Error>,
    ) -> Outcome {
        let Some(session) = self.sessions.current.or(self.sessions.all.last().copied()) else {
            panic!("the conversation has no session at {sent_at}: send a turn first")
        };
        let engine = self.next_engine();
        let mut outcome = Outcome::pending(session, act(&engine, session).await, sent_at);
        outcome.work(self.engine.insert(engine), session).await;
        self.go_on_from(&outcome);
        outcome
    }

    pub(super) async fn advance_to(
        &mut self,
        end: SystemTime,
        sent_at: &'static Location<'static>,
    ) -> Outcome {
        self.act_and_wait(end, sent_at, async |_, _| Ok(())).await
    }

    async fn act_and_wait(
        &mut self,
        end: SystemTime,
        sent_at: &'static Location<'static>,
        act: impl AsyncFnOnce(&Engine, SessionId) -> Result<(), Error>,
    ) -> Outcome {
        let has_left = self.sessions.current.is_none();
        let mut outcome = self.act(sent_at, act).await;
        let mut has_followed_up = false;
        for _ in 0..MOST_ROUNDS {
            let engine = self.next_engine();
            let engine = &*self.engine.insert(engine);
            // A session that cannot be read has its error in the outcome already.
            let due = self.sessions.next_due(engine).await.unwrap_or_default();
            let Some(due) = due.filter(|due| *due <= end) else {
                self.clock.move_to(end);
                self.stored = outcome.stored().cloned();
                self.approval = outcome.pending_approval();
                if has_left && !has_followed_up {
                    self.new_session();
                }
                return outcome;
            };
            self.clock.move_to(due);
            for session in start_follow_ups(engine).await.unwrap_or_default() {
                self.sessions.go_on_in(session);
                has_followed_up = true;
            }
            // The current one last, so that the outcome is about that.
            for session in self
                .sessions
                .others()
                .into_iter()
                .chain(self.sessions.current)
            {
                outcome.work(engine, session).await;
            }
        }
        panic!("the session has never run out of work that is due at {sent_at}")
    }
}
