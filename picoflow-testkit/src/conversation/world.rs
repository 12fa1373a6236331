//! Time, signals and staff, each followed by all that a worker would then do.

use std::panic::Location;
use std::time::{Duration, SystemTime};

use picoflow::__private::working::next_due;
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
    /// Moves the conversation's clock on, which otherwise stands still. Each timer, expiry and retry on
    /// the way happens at its own time.
    #[track_caller]
    pub fn advance(&mut self, time: Duration) -> impl Future<Output = Outcome> {
        let end = self.clock.now() + time;
        self.advance_to(end, Location::caller())
    }

    /// Sends a signal. The reply is the last one that is delivered, or else is silent.
    #[track_caller]
    pub fn signal(&mut self, signal: &impl Signal) -> impl Future<Output = Outcome> {
        self.act(Location::caller(), async |engine, session| {
            engine.signal(session, signal).await.map(drop)
        })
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
        let Some(session) = self.session else {
            panic!("the conversation has no session at {sent_at}: send a turn first")
        };
        let engine = self.next_engine();
        let mut outcome = Outcome::pending(session, act(&engine, session).await, sent_at);
        outcome.work(self.engine.insert(engine), session).await;
        self.approval = outcome.pending_approval();
        outcome
    }

    pub(super) async fn advance_to(
        &mut self,
        end: SystemTime,
        sent_at: &'static Location<'static>,
    ) -> Outcome {
        let mut outcome = self.act(sent_at, async |_, _| Ok(())).await;
        for _ in 0..MOST_ROUNDS {
            let stored = outcome.stored().map(|it| (it.id(), next_due(it)));
            let Some((session, Some(due))) = stored.filter(|(_, due)| *due <= Some(end)) else {
                self.clock.move_to(end);
                self.approval = outcome.pending_approval();
                return outcome;
            };
            self.clock.move_to(due);
            let engine = self.next_engine();
            outcome.work(self.engine.insert(engine), session).await;
        }
        panic!("the session has never run out of work that is due at {sent_at}")
    }
}
