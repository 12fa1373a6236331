//! The statements on `picoflow_agenda`. It is apart from the sessions, so that one with no agenda pays nothing.

use super::{Driver, Statement, listing};
use crate::data::{SessionId, Timestamp};
use crate::store::{Agenda, Queue, Queued, SessionSummary, Tenants};

pub fn save<D: Driver>(session: &SessionSummary, agenda: Agenda) -> Statement {
    Statement::new("INSERT INTO picoflow_agenda AS kept (session, flow, due, posted, staff, parked, blocked, aging)")
        .with(" SELECT ", session.id())
        .with(", ", session.flow())
        .with(", ", agenda.due)
        .with(", ", agenda.taken)
        .with(", ", agenda.staff)
        .with(", ", agenda.parked)
        .with(", ", agenda.blocked)
        .with(", ", agenda.aging)
        .then(" WHERE ")
        .then(D::IF_APPLIED)
        .then(
            " ON CONFLICT (session) DO UPDATE SET \
             flow = excluded.flow, staff = excluded.staff, parked = excluded.parked, blocked = excluded.blocked, \
             aging = excluded.aging, \
             due = CASE WHEN kept.posted > excluded.posted AND kept.due <= coalesce(excluded.due, kept.due) \
             THEN kept.due ELSE excluded.due END, \
             posted = CASE WHEN kept.posted > excluded.posted THEN kept.posted ELSE excluded.posted END",
        )
}

/// Gives a row if `number` is new. A post that is `due` also needs the session to run.
///
/// It locks the session's row first, as a commit and a delete do, so that none of them deadlocks.
pub fn count_post<D: Driver>(session: SessionId, number: u64, due: Option<Timestamp>) -> Statement {
    Statement::new("INSERT INTO picoflow_agenda AS kept (session, flow, due, posted)")
        .with(" SELECT id, flow, ", due).with(", ", number)
        .with(" FROM picoflow_sessions WHERE id = ", session)
        .then(due.map_or("", |_| " AND status = 'running'"))
        .then(D::FOR_SHARE)
        .then(" ON CONFLICT (session) DO UPDATE SET due = coalesce(excluded.due, kept.due), posted = excluded.posted")
        .then(" WHERE kept.posted < excluded.posted RETURNING session")
}

pub fn due<D: Driver>(flows: &[&str], now: Timestamp, limit: u32) -> Statement {
    // As a value and not a join, so that the planner starts from the index of times.
    let lease_until = "(SELECT lease_until FROM picoflow_sessions WHERE id = session)";
    Statement::new("SELECT session FROM picoflow_agenda")
        .with(" WHERE due <= ", now)
        .then(" AND flow IN (NULL")
        .with_each(", ", flows.iter().copied())
        .then(&format!(") AND coalesce({lease_until}, 0) <= {}", D::NOW))
        .with(" ORDER BY due LIMIT ", limit)
}

pub fn claim<D: Driver>(due: Statement, until: Timestamp) -> Statement {
    let [among, end] = D::AMONG;
    Statement::default()
        .with("UPDATE picoflow_agenda SET due = ", until)
        .then(" WHERE session ")
        .join(among, due)
        .then(D::SKIP_LOCKED)
        .then(end)
        .then(" RETURNING session")
}

pub fn queued(queue: Queue, tenants: &Tenants, after: Option<Queued>, limit: u32) -> Statement {
    let column = match queue {
        Queue::Due => "due",
        Queue::Staff => "staff",
        Queue::Parked => "parked",
        Queue::Blocked => "blocked",
        Queue::Aging => "aging",
    };
    let mut statement = Statement::new(&format!(
        "SELECT {column}, session FROM picoflow_agenda WHERE {column} IS NOT NULL"
    ));
    if let Some(after) = after {
        statement = statement
            .with(&format!(" AND ({column}, session) > ("), after.since)
            .with(", ", after.session())
            .then(")");
    }
    if *tenants != Tenants::All {
        // As a value and not a join, so that the planner starts from the queue.
        let of_session = " AND (SELECT TRUE FROM picoflow_sessions WHERE id = session";
        statement = statement
            .join(of_session, listing::of_tenants(tenants))
            .then(")");
    }
    statement.with(" ORDER BY 1, 2 LIMIT ", limit)
}
