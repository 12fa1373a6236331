//! What lets a worker find the sessions that have work, and staff those that wait for them.

use std::sync::Arc;
use std::time::SystemTime;

use super::Pending;
use crate::data::{SessionId, Timestamp};

/// A capability that a store offers through [`Store::schedule`](super::Store::schedule). It needs
/// [`Leases`](super::Leases) and [`Shelves`](super::Shelves) too.
///
/// The store keeps each session's [`Agenda`], and the highest number that was *posted* to it. Three
/// more duties are part of a save's atomic step:
/// - A record's [agenda](super::SessionRecord::agenda) replaces the stored one. If a number above its
///   [`taken`](Agenda::taken) was posted, the session is due at once. A record with none changes neither.
/// - A first save takes the origin away from its [predecessor](super::SessionRecord::predecessor), if
///   that has the same one.
/// - Deleting or purging a session deletes its agenda.
///
/// `picoflow_testkit::check_schedule` tests an implementation against this contract.
pub trait Schedule: Send + Sync {
    /// Atomically and durably puts a row on the session's [inbox](super::Shelf::Inbox), and makes the
    /// session due at once. It needs no lease, and changes no revision.
    ///
    /// It says `false`, and changes nothing, if the session is missing or not running, or if `number` is
    /// not above every number that was posted or taken.
    fn post(&self, session: SessionId, number: u64, body: Arc<[u8]>) -> Pending<'_, bool>;

    /// Picks at most `limit` sessions of these flows that are due by `now`, earliest first, and in the
    /// same atomic step makes them due at `until`. That need not be durable.
    fn claim<'a>(
        &'a self,
        flows: &'a [&'static str],
        now: SystemTime,
        until: SystemTime,
        limit: u32,
    ) -> Pending<'a, Vec<Claimed>>;

    /// The first `limit` sessions of a queue that sort above `after`, by time and then by id.
    fn queued(&self, queue: Queue, after: Option<Queued>, limit: u32) -> Pending<'_, Vec<Queued>>;
}

/// What a session waits for, as of one save. Times are kept to the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Agenda {
    pub(crate) due: Option<Timestamp>,
    pub(crate) taken: u64,
    pub(crate) staff: Option<Timestamp>,
    pub(crate) parked: Option<Timestamp>,
}

impl Agenda {
    /// An agenda that is in no queue.
    pub fn new(due: Option<SystemTime>, taken: u64) -> Self {
        Self {
            due: due.map(Into::into),
            taken,
            ..Self::default()
        }
    }

    /// Puts it in a queue.
    pub fn queued_since(mut self, queue: Queue, time: SystemTime) -> Self {
        match queue {
            Queue::Staff => self.staff = Some(time.into()),
            Queue::Parked => self.parked = Some(time.into()),
        }
        self
    }

    /// When a worker should next look at the session.
    pub fn due(self) -> Option<SystemTime> {
        self.due.map(Into::into)
    }

    /// The highest posted number that the document has taken in.
    pub fn taken(self) -> u64 {
        self.taken
    }

    /// Since when the session is in `queue`, if it is.
    pub fn since(self, queue: Queue) -> Option<SystemTime> {
        let since = match queue {
            Queue::Staff => self.staff,
            Queue::Parked => self.parked,
        };
        since.map(Into::into)
    }
}

/// Sessions that wait for a person. The list is final, since a store must keep each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    /// A tool call waits for staff to approve it.
    Staff,
    /// A signal, turn or reply was given up on.
    Parked,
}

/// A session's place in a [`Queue`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Queued {
    pub(crate) since: Timestamp,
    session: SessionId,
}

impl Queued {
    /// The time is kept to the millisecond.
    pub fn new(since: SystemTime, session: SessionId) -> Self {
        Self {
            since: since.into(),
            session,
        }
    }

    /// Since when it waits.
    pub fn since(self) -> SystemTime {
        self.since.into()
    }

    /// The session.
    pub fn session(self) -> SessionId {
        self.session
    }
}

/// A session that was due.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claimed {
    session: SessionId,
    flow: String,
    posted: u64,
}

impl Claimed {
    /// `posted` is the highest number that was posted to the session, or that it has taken.
    pub fn new(session: SessionId, flow: impl Into<String>, posted: u64) -> Self {
        Self {
            session,
            flow: flow.into(),
            posted,
        }
    }

    /// The session.
    pub fn session(&self) -> SessionId {
        self.session
    }

    /// Its flow's id.
    pub fn flow(&self) -> &str {
        &self.flow
    }

    /// The highest number that was posted to it, or that it has taken.
    pub fn posted(&self) -> u64 {
        self.posted
    }
}
