//! A save and its rows are one statement, so they take one round trip and need no transaction.

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use tokio_postgres::Row;
use tokio_postgres::types::{ToSql, Type};

use super::PostgresStore;
use crate::data::SessionId;
use crate::error::BoxError;
use crate::store::sql::{Parameter, Statement, Tables, key_of, stored_key};
use crate::store::{
    Head, Pending, RowChange, Rows, SessionRecord, Shelf, Shelves, Stamp, StoreError,
};

impl Shelves for PostgresStore {
    fn head(&self, session: SessionId, known: Option<Stamp>) -> Pending<'_, Option<Head>> {
        Box::pin(async move {
            let found: Option<Option<String>> = self.first(Statement::head(session, known)).await?;
            Ok(found.map(|document| document.map_or(Head::Unchanged, Head::Document)))
        })
    }

    fn rows(
        &self,
        session: SessionId,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> Pending<'_, Rows> {
        Box::pin(async move {
            let rows = self
                .pool
                .query(&Statement::rows(session, shelf, &keys, limit))
                .await?;
            let rows: Result<_, _> = rows.iter().map(keyed_body).collect();
            rows.map_err(StoreError::Backend)
        })
    }

    fn commit(&self, record: SessionRecord, changes: Vec<RowChange>) -> Pending<'_, ()> {
        Box::pin(async move {
            self.save_by(save_with(&record, &changes, &self.tables), &record)
                .await
        })
    }

    fn expire(&self, time: SystemTime) -> Pending<'_, u64> {
        Box::pin(async move {
            let mut expired = 0;
            loop {
                // A locked row is being dated anew, or deleted.
                match self
                    .change(Statement::expire(time, " FOR UPDATE SKIP LOCKED"))
                    .await?
                {
                    0 => return Ok(expired),
                    rows => expired += rows,
                }
            }
        })
    }
}

pub(super) fn save_whole<'a>(record: &'a SessionRecord, tables: &Tables) -> Statement<'a> {
    saved(record, tables)
        .then(", removed AS (DELETE FROM picoflow_rows WHERE session = (TABLE saved)")
        .of_document()
        .then(") TABLE saved")
}

fn save_with<'a>(
    record: &'a SessionRecord,
    changes: &'a [RowChange],
    tables: &Tables,
) -> Statement<'a> {
    if changes.is_empty() && record.agenda().is_none() && record.predecessor().is_none() {
        return Statement::default().save(record, tables);
    }
    let (puts, removals): (Vec<_>, Vec<_>) =
        changes.iter().partition(|change| change.body().is_some());
    let shelves = |rows: &[_]| {
        array(rows, Type::INT2_ARRAY, |row| {
            i16::from(row.shelf().number())
        })
    };
    let keys = |rows: &[_]| array(rows, Type::BYTEA_ARRAY, |row| stored_key(row.key()));

    let mut statement = saved(record, tables);
    if !removals.is_empty() {
        statement = statement
            .then(", removed AS (DELETE FROM picoflow_rows WHERE session = (TABLE saved)")
            // The first two conditions lead the planner to the index.
            .with(" AND shelf = ANY(", shelves(&removals))
            .with(") AND key = ANY(", keys(&removals))
            .with(
                ") AND (shelf, key) IN (SELECT * FROM unnest(",
                shelves(&removals),
            )
            .with(", ", keys(&removals))
            .then(")))");
    }
    if !puts.is_empty() {
        let dates = array(&puts, Type::INT8_ARRAY, |row| row.date.map(|date| date.0));
        statement = statement
            .then(", put AS (INSERT INTO picoflow_rows (session, shelf, key, date, body)")
            .with(" SELECT * FROM saved, unnest(", shelves(&puts))
            .with(", ", keys(&puts))
            .with(", ", dates)
            .with(", ", array(&puts, Type::BYTEA_ARRAY, RowChange::body))
            .then(")")
            .then(Statement::OR_REPLACE)
            .then(")");
    }
    statement.then(" TABLE saved")
}

/// Begins a statement in which `saved` has the session's id, unless the save is a conflict.
fn saved<'a>(record: &'a SessionRecord, tables: &Tables) -> Statement<'a> {
    let saved = match record.predecessor() {
        // The origin reads `freed`, since only that makes the update come before the insert.
        Some(predecessor) => Statement::new("WITH freed AS (")
            .take_over(record, predecessor)
            .then(" RETURNING id), saved AS (")
            .insert(
                record,
                tables,
                " || (SELECT left('', count(*)::int) FROM freed)",
            ),
        None => Statement::new("WITH saved AS (").save(record, tables),
    }
    .then(" RETURNING id)");
    match record.agenda().filter(|_| tables.has_agenda) {
        Some(agenda) => saved
            .then(", planned AS (")
            .save_agenda(record, agenda, " FROM saved")
            .then(")"),
        None => saved,
    }
}

fn array<'a, T: ToSql + Send + Sync + 'a>(
    rows: &[&'a RowChange],
    of: Type,
    value: fn(&'a RowChange) -> T,
) -> Parameter<'a> {
    let values: Vec<T> = rows.iter().copied().map(value).collect();
    Parameter::Array(Box::new(values), of)
}

fn keyed_body(row: &Row) -> Result<(u128, Arc<[u8]>), BoxError> {
    let body: &[u8] = row.try_get("body")?;
    Ok((key_of(row.try_get("key")?), body.into()))
}
