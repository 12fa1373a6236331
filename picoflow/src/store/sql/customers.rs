//! The statements on `picoflow_customers` and `picoflow_tags`.

use super::{Driver, Row, Statement, Value};
use crate::data::{SessionId, Timestamp};
use crate::store::{CustomerChanges, CustomerQuery, CustomerRecord, SessionRecord, StoreError};

const CONTENT: &str = "version, customer, owner, key, flow, due, body";

pub fn tagged(tag: &str) -> Statement {
    Statement::default().with("SELECT session FROM picoflow_tags WHERE tag = ", tag)
}

pub fn find(query: &CustomerQuery) -> Statement {
    let select = Statement::new("SELECT id, ")
        .then(CONTENT)
        .then(" FROM picoflow_customers WHERE ");
    match query {
        CustomerQuery::Id(id) => select.with("id = ", &**id),
        CustomerQuery::Tagged(tag) => select
            .with("customer = ", &**tag)
            .with(" OR owner = ", &**tag)
            .with(" OR key = ", &**tag),
        CustomerQuery::Due { flows, by, limit } => select
            .with("due <= ", Timestamp::from(*by))
            .then(" AND flow IN (NULL")
            .with_each(", ", flows.iter().copied())
            .with(") ORDER BY due LIMIT ", *limit),
    }
}

pub fn record(mut row: Row) -> Result<CustomerRecord, StoreError> {
    let (id, version) = (row.take()?, row.take()?);
    let tags = [row.take()?, row.take()?, row.take()?];
    let (flow, due): (Option<String>, Option<Timestamp>) = (row.take()?, row.take()?);
    Ok(CustomerRecord {
        id,
        version,
        tags,
        due: flow.zip(due.map(Into::into)),
        body: row.take()?,
    })
}

/// Two more columns for a query: the record's version and body.
pub fn columns_of(id: &str) -> Statement {
    Statement::default()
        .with(", (SELECT version FROM picoflow_customers WHERE id = ", id)
        .with("), (SELECT body FROM picoflow_customers WHERE id = ", id)
        .then(")")
}

/// Gives a row if it was put.
pub fn put(record: &CustomerRecord, replaces: Option<u64>) -> Statement {
    let put = match replaces {
        None => insert(record, "TRUE").then(" ON CONFLICT DO NOTHING"),
        Some(version) => Statement::new("UPDATE picoflow_customers SET (")
            .then(CONTENT)
            .join(") = (", content(record))
            .with(") WHERE id = ", &*record.id)
            .with(" AND version = ", version),
    };
    put.then(" RETURNING id")
}

pub fn delete(id: &str) -> Statement {
    Statement::default().with("DELETE FROM picoflow_customers WHERE id = ", id)
}

/// The conditions of a save, each after an `AND`.
pub fn as_expected<D: Driver>(record: &SessionRecord) -> Statement {
    let expected = record.customers().into_iter().flat_map(|it| &it.expected);
    expected.fold(Statement::default(), |conditions, (id, version)| {
        conditions
            .with(
                " AND EXISTS (SELECT 1 FROM picoflow_customers WHERE id = ",
                &**id,
            )
            .with(" AND version = ", *version)
            .then(D::FOR_UPDATE)
            .then(")")
    })
}

/// For [`Write::after`](super::Write::after).
pub fn change<D: Driver>(session: SessionId, changes: &CustomerChanges) -> Vec<Statement> {
    let tag = |tag: &String| {
        Statement::new("INSERT INTO picoflow_tags (session, tag)")
            .with(" SELECT ", session)
            .with(", ", &**tag)
            .then(" WHERE ")
            .then(D::IF_APPLIED)
            .then(" ON CONFLICT DO NOTHING")
    };
    let put = |record| {
        insert(record, D::IF_APPLIED)
            .then(" ON CONFLICT (id) DO UPDATE SET (")
            .then(CONTENT)
            .then(") = (excluded.")
            .then(&CONTENT.replace(", ", ", excluded."))
            .then(")")
    };
    let remove = |id: &String| delete(id).then(" AND ").then(D::IF_APPLIED);
    let tags = changes.tags.iter().map(tag);
    tags.chain(changes.put.iter().map(put))
        .chain(changes.removed.iter().map(remove))
        .collect()
}

fn insert(record: &CustomerRecord, condition: &str) -> Statement {
    Statement::new("INSERT INTO picoflow_customers (id, ")
        .then(CONTENT)
        .with(") SELECT ", &*record.id)
        .join(", ", content(record))
        .then(" WHERE ")
        .then(condition)
}

fn content(record: &CustomerRecord) -> Statement {
    let (flow, due) = record.due.clone().unzip();
    Statement::default()
        .with("", record.version)
        .with_each(", ", record.tags.clone().map(Value::Text))
        .with(", ", Value::Text(flow))
        .with(", ", due.map(Timestamp::from))
        .with(", ", &*record.body)
}
