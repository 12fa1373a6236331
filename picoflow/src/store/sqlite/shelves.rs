use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use rusqlite::{Connection, Row};

use super::SqliteStore;
use super::connection::{all, execute, first};
use super::worker::Durability;
use crate::data::SessionId;
use crate::error::BoxError;
use crate::store::sql::{Parameter, Statement, key_of};
use crate::store::{Head, Pending, RowChange, Rows, SessionRecord, Shelf, Shelves, Stamp};

impl Shelves for SqliteStore {
    fn head(&self, session: SessionId, known: Option<Stamp>) -> Pending<'_, Option<Head>> {
        Box::pin(self.worker.read(move |connection| {
            let found: Option<Option<String>> =
                first(connection, &Statement::head(session, known))?;
            Ok(found.map(|document| document.map_or(Head::Unchanged, Head::Document)))
        }))
    }

    fn rows(
        &self,
        session: SessionId,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> Pending<'_, Rows> {
        Box::pin(self.worker.read(move |connection| {
            let statement = Statement::rows(session, shelf, &keys, limit);
            Ok(Rows::from_iter(all(connection, &statement, keyed_body)?))
        }))
    }

    fn commit(&self, record: SessionRecord, changes: Vec<RowChange>) -> Pending<'_, ()> {
        let id = record.summary().id();
        let has_changes = !changes.is_empty();
        let apply = move |connection: &Connection| {
            changes
                .iter()
                .try_for_each(|change| execute(connection, &statement_of(id, change)).map(drop))
        };
        Box::pin(self.save_with(record, has_changes.then_some(apply)))
    }

    fn expire(&self, time: SystemTime) -> Pending<'_, u64> {
        let batch =
            move |connection: &Connection| execute(connection, &Statement::expire(time, ""));
        Box::pin(async move {
            let mut expired = 0;
            loop {
                let started = Instant::now();
                match self.worker.write(Durability::Synced, batch).await? {
                    0 => return self.erase_deleted(expired).await,
                    rows => expired += rows,
                }
                // As between the batches of a purge.
                tokio::time::sleep(started.elapsed() / 2).await;
            }
        })
    }
}

fn statement_of(session: SessionId, change: &RowChange) -> Statement<'_> {
    match change.body() {
        Some(body) => Statement::new("INSERT INTO picoflow_rows (session, shelf, key, date, body)")
            .with(" VALUES (", session)
            .with(", ", change.shelf())
            .with(", ", change.key())
            .with(", ", Parameter::MaybeNumber(change.date.map(|date| date.0)))
            .with(", ", Parameter::Bytes(Some(body)))
            .then(")")
            .then(Statement::OR_REPLACE),
        None => Statement::default()
            .with("DELETE FROM picoflow_rows WHERE session = ", session)
            .with(" AND shelf = ", change.shelf())
            .with(" AND key = ", change.key()),
    }
}

fn keyed_body(row: &Row<'_>) -> Result<(u128, Arc<[u8]>), BoxError> {
    let key = key_of(row.get_ref("key")?.as_bytes()?);
    Ok((key, row.get_ref("body")?.as_bytes()?.into()))
}
