//! Lists and purges sessions in pages, at a cost that does not grow with the table.
//!
//! A session's *kind* is its failure, status, flow and step. One index orders each kind by time. A
//! listing hops through that index from kind to kind, and merges the newest of those that match. An
//! index for each condition would cost every save more, and still be slow for two together. A second index
//! orders each tenant's share of a kind.

use super::{Driver, Row, Statement, Value};
use crate::data::{SessionId, Timestamp};
use crate::store::{Filter, Page, SessionSummary, StoreError, Tenants};

const COLUMNS: &str = "SELECT id, flow, step, status, updated_at, owner, tenant, nullif(failure, '') FROM picoflow_sessions";
/// How many sessions a purge looks at before other work may go ahead.
pub const PURGE_ROWS: u32 = 500;

/// A session's place in the order of times.
pub type Position = (Timestamp, SessionId);

pub fn list<D: Driver>(filter: &Filter, page: &Page) -> Statement {
    let of_kind = of_kind(filter);
    let on_page = indexed(filter)
        .join("", of_tenants(filter.tenants()))
        .join("", compared("<", page.after));
    let tenant = filter.tenants().name();
    let index = tenant.map_or("picoflow_sessions_kind", |_| "picoflow_sessions_tenant");
    let query = match filter.owner().is_some() || of_kind.text.is_empty() && tenant.is_none() {
        true => Statement::new(COLUMNS)
            .join(" WHERE TRUE", of_kind)
            .join("", on_page),
        false => Statement::new(D::KINDS)
            .join(
                ", wanted AS MATERIALIZED (SELECT * FROM kinds WHERE TRUE",
                of_kind,
            )
            .then(") ")
            .then(COLUMNS)
            .join(
                " WHERE ",
                D::is_newest_of_wanted(index, on_page, page.size()),
            ),
    };
    query.with(" ORDER BY updated_at DESC, id DESC LIMIT ", page.size())
}

pub fn summary(mut row: Row) -> Result<SessionSummary, StoreError> {
    let id = row.take()?;
    let flow: String = row.take()?;
    let step: String = row.take()?;
    let status = row.take::<String>()?.parse().map_err(StoreError::backend)?;
    let updated_at: Timestamp = row.take()?;
    let summary = SessionSummary::new(id, flow, step, status, updated_at.into());
    Ok(summary
        .with_owner(row.take()?)
        .with_tenant(row.take()?)
        .with_failure(row.take()?))
}

/// Where the next batch of a purge ends, unless it is the last.
///
/// Batches go from old to new, so that a session which is saved meanwhile is in a later one.
pub fn end_of_batch(filter: &Filter, after: Option<Position>, size: u32) -> Statement {
    Statement::new("SELECT updated_at, id FROM picoflow_sessions")
        .join(" WHERE TRUE", indexed(filter))
        .join("", compared(">", after))
        .with(" ORDER BY updated_at, id LIMIT 1 OFFSET ", size - 1)
}

pub fn purge(filter: &Filter, after: Option<Position>, last: Option<Position>) -> Statement {
    let is_idle = " AND NOT EXISTS (SELECT 1 FROM picoflow_agenda \
        WHERE session = picoflow_sessions.id AND coalesce(due, staff, parked, blocked) IS NOT NULL)";
    Statement::new("DELETE FROM picoflow_sessions")
        .join(" WHERE TRUE", indexed(filter))
        .join("", of_kind(filter))
        .join("", of_tenants(filter.tenants()))
        .join("", compared(">", after))
        .join("", compared("<=", last))
        .then(if filter.is_erasure() { "" } else { is_idle })
        .then(" RETURNING id")
}

/// The conditions that an index in the order of times serves.
fn indexed(filter: &Filter) -> Statement {
    let as_bytes = |owner: &str| Value::Bytes(Some(owner.as_bytes().into()));
    Statement::default()
        .with_each(" AND owner = ", filter.owner().map(as_bytes))
        .with_each(" AND updated_at < ", filter.updated_before)
}

pub fn of_tenants(tenants: &Tenants) -> Statement {
    match tenants {
        Tenants::All => Statement::default(),
        Tenants::Only(None) => Statement::new(" AND tenant IS NULL"),
        // No tenant holds NUL, and PostgreSQL would refuse it.
        Tenants::Only(Some(tenant)) if tenant.contains('\0') => {
            Statement::default().with(" AND tenant = ", "")
        }
        Tenants::Only(Some(tenant)) => Statement::default().with(" AND tenant = ", &**tenant),
    }
}

fn of_kind(filter: &Filter) -> Statement {
    let texts = [
        (" AND flow = ", filter.flow()),
        (" AND step = ", filter.step()),
        (" AND status = ", filter.status().map(|it| it.as_str())),
        // Not as a bare column, or SQLite would prefer the index of kinds to an owner's.
        (
            " AND failure || '' = ",
            filter.failure().flatten().map(|it| it.as_str()),
        ),
    ];
    let any_failure = filter.failure().map_or("", |_| " AND failure <> ''");
    let add = |conditions: Statement, (condition, text): (&str, Option<&str>)| match text {
        // No id holds NUL, and PostgreSQL would refuse it.
        Some(text) if text.contains('\0') => conditions.then(" AND FALSE"),
        Some(text) => conditions.with(condition, text),
        None => conditions,
    };
    texts.into_iter().fold(Statement::new(any_failure), add)
}

fn compared(operator: &str, position: Option<Position>) -> Statement {
    let Some((time, id)) = position else {
        return Statement::default();
    };
    Statement::new(" AND (updated_at, id) ")
        .then(operator)
        .with(" (", time)
        .with(", ", id)
        .then(")")
}
