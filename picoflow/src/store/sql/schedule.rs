//! The statements of [`Schedule`](crate::store::Schedule).

use std::time::SystemTime;

use super::{Parameter, Statement};
use crate::data::{SessionId, Status, Timestamp};
use crate::store::{Agenda, Queue, Queued, SessionRecord, Shelf};

impl<'a> Statement<'a> {
    /// `source` ends the query for the new row, which it may leave empty.
    pub fn save_agenda(self, record: &'a SessionRecord, agenda: Agenda, source: &str) -> Self {
        let time = |time: Option<Timestamp>| Parameter::MaybeNumber(time.map(|time| time.0));
        self.then("INSERT INTO picoflow_agenda AS kept (session, flow, due, posted, staff, parked)")
            .with(" SELECT ", record.summary().id())
            .with(", ", record.summary().flow())
            .with(", ", time(agenda.due))
            .with(", ", agenda.taken)
            .with(", ", time(agenda.staff))
            .with(", ", time(agenda.parked))
            .then(source)
            .then(
                " WHERE TRUE ON CONFLICT (session) DO UPDATE SET \
                 flow = excluded.flow, staff = excluded.staff, parked = excluded.parked, \
                 due = CASE WHEN kept.posted > excluded.posted THEN 0 ELSE excluded.due END, \
                 posted = CASE WHEN kept.posted > excluded.posted THEN kept.posted ELSE excluded.posted END",
            )
    }

    /// Frees the record's origin for its insert.
    pub fn take_over(self, record: &'a SessionRecord, predecessor: SessionId) -> Self {
        self.with(
            "UPDATE picoflow_sessions SET origin = NULL WHERE id = ",
            predecessor,
        )
        .with(" AND origin = ", Parameter::Text(record.origin()))
    }

    /// Changes one row if the session runs and `number` is new. `locking` ends the query for the session.
    pub fn count_post(self, session: SessionId, number: u64, locking: &str) -> Self {
        self.then("INSERT INTO picoflow_agenda AS kept (session, flow, due, posted)")
            .with(" SELECT id, flow, 0, ", number)
            .with(" FROM picoflow_sessions WHERE id = ", session)
            .with(" AND status = ", Status::Running.as_str())
            .then(locking)
            .then(" ON CONFLICT (session) DO UPDATE SET due = 0, posted = excluded.posted")
            .then(" WHERE kept.posted < excluded.posted")
    }

    /// `source` ends the query for the new row, which it may leave empty.
    pub fn put_post(self, session: SessionId, number: u64, body: &'a [u8], source: &str) -> Self {
        self.then("INSERT INTO picoflow_rows (session, shelf, key, body)")
            .with(" SELECT ", session)
            .with(", ", Shelf::Inbox)
            .with(", ", u128::from(number))
            .with(", ", Parameter::Bytes(Some(body)))
            .then(source)
    }

    pub fn due(self, flows: &[&'a str], now: SystemTime, limit: u32) -> Self {
        let due = self
            .then("SELECT session FROM picoflow_agenda")
            .with(" WHERE due <= ", Timestamp::from(now).0)
            .then(" AND flow IN (NULL");
        (flows.iter())
            .fold(due, |due, flow| due.with(", ", *flow))
            .with(") ORDER BY due LIMIT ", i64::from(limit))
    }

    /// `due` adds the query that picks the sessions.
    pub fn claim(self, until: SystemTime, due: impl FnOnce(Self) -> Self) -> Self {
        let update = self.with(
            "UPDATE picoflow_agenda SET due = ",
            Timestamp::from(until).0,
        );
        due(update.then(" WHERE session ")).then(" RETURNING session, flow, posted")
    }

    pub fn queued(queue: Queue, after: Option<Queued>, limit: u32) -> Self {
        let column = match queue {
            Queue::Staff => "staff",
            Queue::Parked => "parked",
        };
        let mut statement = Self::new(&format!(
            "SELECT {column} AS since, session FROM picoflow_agenda WHERE {column} IS NOT NULL"
        ));
        if let Some(after) = after {
            statement = statement
                .with(&format!(" AND ({column}, session) > ("), after.since.0)
                .with(", ", after.session())
                .then(")");
        }
        statement.with(" ORDER BY 1, 2 LIMIT ", i64::from(limit))
    }
}
