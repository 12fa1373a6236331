//! The statements on `picoflow_sessions`, which also holds each session's lease.

use super::{Driver, Statement, Value, customers};
use crate::data::SessionId;
use crate::store::{Lease, SessionRecord, Stamp};

/// The `lease_until` of a lease that was given up. It is as wide as a time, so that SQLite takes
/// the next lease in place and does not write the document again.
const GIVEN_UP: i64 = -(1 << 40);

const SAVED_COLUMNS: &str = "flow, step, status, owner, failure, updated_at, revision, document";
const LEASE_COLUMNS: &str = "lease_holder, lease_number, lease_until";

pub fn head(id: SessionId, known: Option<Stamp>) -> Statement {
    Statement::default()
        .join("SELECT ", document_unless(known))
        .with(" FROM picoflow_sessions WHERE id = ", id)
}

pub const STAMPS_AT_ONCE: usize = 256;

/// It repeats ids up to a power of two, so that few statements are prepared.
pub fn stamps(ids: &[SessionId]) -> Statement {
    let padded = ids.iter().cycle().take(ids.len().next_power_of_two());
    Statement::new("SELECT id, revision, updated_at FROM picoflow_sessions WHERE id IN (NULL")
        .with_each(", ", padded.copied())
        .then(")")
}

pub fn find(id: SessionId) -> Statement {
    Statement::default().with("SELECT id FROM picoflow_sessions WHERE id = ", id)
}

pub fn find_origin(origin: &str) -> Statement {
    Statement::default().with("SELECT id FROM picoflow_sessions WHERE origin = ", origin)
}

pub fn delete(id: SessionId) -> Statement {
    Statement::default()
        .with("DELETE FROM picoflow_sessions WHERE id = ", id)
        .then(" RETURNING id")
}

/// Gives the document, the origin and the highest posted number, unless the lease was not taken.
pub fn acquire<D: Driver>(id: SessionId, lease: Lease, known: Option<Stamp>) -> Statement {
    Statement::new("UPDATE picoflow_sessions SET (")
        .then(LEASE_COLUMNS)
        .join(") = (", lease_values::<D>(lease))
        .with(") WHERE id = ", id)
        .with(" AND CASE WHEN lease_holder = ", lease.holder())
        .with(" THEN lease_number < ", lease.number())
        .join(" OR ", is_valid(lease))
        .then(" ELSE coalesce(lease_until, 0) <= ")
        .then(D::NOW)
        .join(" END RETURNING ", document_unless(known))
        .with(
            ", origin, (SELECT posted FROM picoflow_agenda WHERE session = ",
            id,
        )
        .then(")")
}

pub fn renew<D: Driver>(id: SessionId, lease: Lease) -> Statement {
    Statement::default()
        .join(
            "UPDATE picoflow_sessions SET lease_until = ",
            end_of::<D>(lease),
        )
        .with(" WHERE id = ", id)
        .join(" AND ", is_valid(lease))
        .then(" RETURNING id")
}

/// Gives a row unless it is a conflict.
pub fn save<D: Driver>(record: &SessionRecord) -> Statement {
    let save = match record.revision() {
        1 => insert::<D>(record),
        _ => update::<D>(record),
    };
    save.then(" RETURNING id")
}

/// Frees the record's origin for its insert, if it has a predecessor.
pub fn take_origin<D: Driver>(record: &SessionRecord) -> Option<Statement> {
    let predecessor = record.predecessor()?;
    let free = Statement::new("UPDATE picoflow_sessions SET origin = NULL")
        .with(" WHERE id = ", predecessor.session())
        .with(" AND revision = ", predecessor.revision())
        .with(" AND origin = ", origin(record))
        .join("", customers::as_expected::<D>(record));
    Some(free.then(" RETURNING id"))
}

/// Gives a row if the record is the stored one. It is a write, so that it waits until any standby has that too.
pub fn confirm(record: &SessionRecord) -> Statement {
    Statement::new("UPDATE picoflow_sessions SET revision = revision")
        .with(" WHERE id = ", record.summary().id())
        .with(" AND revision = ", record.revision())
        .with(" AND document = ", record.document())
        .then(" RETURNING id")
}

/// Inserts a row that no other connection must see. It spans pages, so a full disk refuses it.
pub fn insert_probe(id: SessionId, filler: &str) -> String {
    format!(
        "INSERT INTO picoflow_sessions (id, flow, step, status, revision, updated_at, document) \
         VALUES ('{id}', '', '', '', 0, 0, {filler}) RETURNING id"
    )
}

fn insert<D: Driver>(record: &SessionRecord) -> Statement {
    let lease = record.lease().map_or_else(
        || Statement::new("NULL, NULL, NULL"),
        |lease| lease_values::<D>(lease),
    );
    Statement::new(&format!(
        "INSERT INTO picoflow_sessions (id, tenant, origin, {SAVED_COLUMNS}, {LEASE_COLUMNS})"
    ))
    .with(" SELECT ", record.summary().id())
    .with(", ", Value::Text(record.summary().tenant().map(Into::into)))
    .with(", ", origin(record))
    .then(record.predecessor().map_or("", |_| D::AFTER_BEFORE))
    .join(", ", saved_values(record))
    .join(", ", lease)
    .join(" WHERE TRUE", customers::as_expected::<D>(record))
    .then(" ON CONFLICT DO NOTHING")
}

fn update<D: Driver>(record: &SessionRecord) -> Statement {
    let set = Statement::new("UPDATE picoflow_sessions SET (")
        .then(SAVED_COLUMNS)
        .join(") = (", saved_values(record));
    let set = match record.lease() {
        Some(lease) => set
            .join("), lease_until = ", end_of::<D>(lease))
            .join(" WHERE ", is_valid(lease)),
        None => set
            .then(") WHERE coalesce(lease_until, 0) <= ")
            .then(D::NOW),
    };
    set.with_each(" AND origin = ", record.origin())
        .with(" AND id = ", record.summary().id())
        .with(" AND revision + 1 = ", record.revision())
        .join("", customers::as_expected::<D>(record))
}

fn origin(record: &SessionRecord) -> Value {
    Value::Text(record.origin().map(Into::into))
}

fn saved_values(record: &SessionRecord) -> Statement {
    let summary = record.summary();
    let owner = summary.owner().map(|owner| owner.as_bytes().into());
    Statement::default()
        .with("", summary.flow())
        .with(", ", summary.step())
        .with(", ", summary.status().as_str())
        .with(", ", Value::Bytes(owner))
        .with(", ", summary.failure().unwrap_or_default())
        .with(", ", summary.updated_at)
        .with(", ", record.revision())
        .with(", ", record.document())
}

/// It is null if the session is unchanged.
fn document_unless(known: Option<Stamp>) -> Statement {
    match known {
        Some(known) => Statement::default()
            .with("CASE WHEN revision <> ", known.revision)
            .with(" OR updated_at <> ", known.updated_at)
            .then(" THEN document END"),
        None => Statement::new("document"),
    }
}

fn lease_values<D: Driver>(lease: Lease) -> Statement {
    Statement::default()
        .with("", lease.holder())
        .with(", ", lease.number())
        .join(", ", end_of::<D>(lease))
}

fn is_valid(lease: Lease) -> Statement {
    Statement::default()
        .with("lease_holder = ", lease.holder())
        .with(" AND lease_number = ", lease.number())
        .then(" AND lease_until > 0")
}

fn end_of<D: Driver>(lease: Lease) -> Statement {
    if lease.time().is_zero() {
        return Statement::default().with("", GIVEN_UP);
    }
    let milliseconds = u32::try_from(lease.time().as_millis()).unwrap_or(u32::MAX);
    Statement::new(D::NOW).with(" + ", milliseconds)
}
