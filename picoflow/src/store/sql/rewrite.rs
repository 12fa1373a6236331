//! [`Store::rewrite`](crate::store::Store::rewrite). A cursor is a letter for its table, and the last key that was done.

use std::sync::Arc;

use futures_util::{StreamExt, TryFutureExt, TryStreamExt, stream};

use super::{Driver, Durability, Statement, Value, Write, rows};
use crate::data::SessionId;
use crate::store::{Rewrite, Shelf, StoreError, Stored};

const BATCH: u32 = 256;
/// A row may be a file.
const ROWS_AT_ONCE: u32 = 64;
const WRITES_AT_ONCE: usize = 64;

const SESSIONS: &str = "s";
const CUSTOMERS: &str = "c";
const COUNTS: &str = "n";

pub async fn batch(
    driver: &impl Driver,
    cursor: &str,
    edit: &Rewrite,
) -> Result<Option<String>, StoreError> {
    let mut batch = Batch {
        driver,
        edit,
        updates: Vec::new(),
    };
    let (table, after) = cursor.split_at_checked(1).unwrap_or((SESSIONS, ""));
    let (last, next_table) = match table {
        SESSIONS => (batch.sessions(after).await?, Some(CUSTOMERS)),
        CUSTOMERS => (batch.customers(after).await?, Some(COUNTS)),
        _ => (batch.counts(after).await?, None),
    };
    batch.flush().await?;
    let next = last.map(|last| [table, &last].concat());
    let next = next.or(next_table.map(Into::into));
    if next.is_none() {
        driver.erase_deleted().await?;
    }
    Ok(next)
}

/// The next batch of a table's rows, in the order of the column `key`.
fn page(select: &str, key: &str, after: impl Into<Value>) -> Statement {
    Statement::new(select)
        .with(&format!(" WHERE {key} > "), after)
        .with(&format!(" ORDER BY {key} LIMIT "), BATCH)
}

struct Batch<'a, D> {
    driver: &'a D,
    edit: &'a Rewrite,
    updates: Vec<Statement>,
}

/// Each of a table's methods gives the last key that it came to, unless there was none.
impl<D: Driver> Batch<'_, D> {
    async fn sessions(&mut self, after: &str) -> Result<Option<String>, StoreError> {
        let after = after.parse().unwrap_or(SessionId(uuid::Uuid::nil()));
        let select = "SELECT id, document, owner, origin FROM picoflow_sessions";
        let mut last = None;
        for mut row in self.driver.read(page(select, "id", after)).await? {
            let id: SessionId = row.take()?;
            let document = Value::Text(row.take()?);
            let owner = Value::Bytes(row.take::<Option<Vec<u8>>>()?.map(Into::into));
            let columns = [
                ("document", Stored::Document(id), document),
                ("owner", Stored::Lookup, owner),
                ("origin", Stored::Lookup, Value::Text(row.take()?)),
            ];
            let place = Statement::default().with("id = ", id);
            self.update("picoflow_sessions", place, columns)?;
            last = Some(id);
        }
        if let Some(last) = last {
            self.tags(after, last).await?;
            self.rows(after, last).await?;
        }
        Ok(last.map(|last| last.to_string()))
    }

    async fn tags(&mut self, after: SessionId, last: SessionId) -> Result<(), StoreError> {
        let select = Statement::new("SELECT session, tag FROM picoflow_tags")
            .with(" WHERE session > ", after)
            .with(" AND session <= ", last);
        for mut row in self.driver.read(select).await? {
            let place = Statement::default().with("session = ", row.take::<SessionId>()?);
            let columns = [("tag", Stored::Lookup, Value::Text(row.take()?))];
            self.update("picoflow_tags", place, columns)?;
        }
        Ok(())
    }

    async fn rows(&mut self, after: SessionId, last: SessionId) -> Result<(), StoreError> {
        let mut from = Statement::default().with("session > ", after);
        loop {
            let select = Statement::default()
                .join("SELECT session, CAST(shelf AS BIGINT) AS number, key, body FROM picoflow_rows WHERE ", from.clone())
                .with(" AND session <= ", last)
                .with(" ORDER BY session, shelf, key LIMIT ", ROWS_AT_ONCE);
            let found = self.driver.read(select).await?;
            let is_last = found.len() < ROWS_AT_ONCE as usize;
            for mut row in found {
                let session: SessionId = row.take()?;
                let shelf = u8::try_from(row.take::<u64>()?)
                    .ok()
                    .and_then(Shelf::numbered);
                let shelf =
                    shelf.ok_or_else(|| StoreError::backend("a row is on an unknown shelf"))?;
                let key: Arc<[u8]> = row.take::<Vec<u8>>()?.into();
                let stored = Stored::Row(session, shelf, rows::key_of(&key));
                let body = Value::Bytes(Some(row.take::<Vec<u8>>()?.into()));
                let place = Statement::default()
                    .with("(", session)
                    .with(", ", shelf)
                    .with(", ", key)
                    .then(")");
                from = Statement::default().join("(session, shelf, key) > ", place.clone());
                let place = Statement::default().join("(session, shelf, key) = ", place);
                self.update("picoflow_rows", place, [("body", stored, body)])?;
            }
            self.flush().await?;
            if is_last {
                return Ok(());
            }
        }
    }

    async fn customers(&mut self, after: &str) -> Result<Option<String>, StoreError> {
        let select = "SELECT id, body, customer, owner, key FROM picoflow_customers";
        let mut last = None;
        for mut row in self.driver.read(page(select, "id", after)).await? {
            let id: String = row.take()?;
            let columns = [
                ("id", Stored::Lookup, (*id).into()),
                ("body", Stored::Customer(&id), Value::Text(row.take()?)),
                ("customer", Stored::Lookup, Value::Text(row.take()?)),
                ("owner", Stored::Lookup, Value::Text(row.take()?)),
                ("key", Stored::Lookup, Value::Text(row.take()?)),
            ];
            let place = Statement::default().with("id = ", &*id);
            self.update("picoflow_customers", place, columns)?;
            last = Some(id);
        }
        Ok(last)
    }

    async fn counts(&mut self, after: &str) -> Result<Option<String>, StoreError> {
        let select = "SELECT key FROM picoflow_tallies";
        let mut last = None;
        for mut row in self.driver.read(page(select, "key", after)).await? {
            let key: String = row.take()?;
            let columns = [("key", Stored::Lookup, (*key).into())];
            self.update("picoflow_tallies", Statement::new("TRUE"), columns)?;
            last = Some(key);
        }
        Ok(last)
    }

    /// Plans to set the columns that the edit changes, if those still have the values that it was given.
    fn update<const N: usize>(
        &mut self,
        table: &str,
        mut condition: Statement,
        columns: [(&str, Stored<'_>, Value); N],
    ) -> Result<(), StoreError> {
        let mut update = Statement::new("UPDATE ").then(table);
        for (name, stored, old) in columns {
            let Some(new) = self.edited(stored, &old)? else {
                continue;
            };
            let separator = if update.values.is_empty() {
                " SET "
            } else {
                ", "
            };
            update = update.then(separator).then(name).with(" = ", new);
            condition = condition.then(" AND ").then(name).with(" = ", old);
        }
        if !update.values.is_empty() {
            self.updates
                .push(update.join(" WHERE ", condition).then(" RETURNING ''"));
        }
        Ok(())
    }

    fn edited(&self, stored: Stored<'_>, value: &Value) -> Result<Option<Value>, StoreError> {
        Ok(match value {
            Value::Bytes(Some(bytes)) => {
                (self.edit)(stored, bytes)?.map(|new| Value::Bytes(Some(new.into())))
            }
            Value::Text(Some(text)) => {
                let new = (self.edit)(stored, text.as_bytes())?.map(String::from_utf8);
                new.transpose()
                    .map_err(StoreError::backend)?
                    .map(|new| Value::Text(Some(new)))
            }
            _ => None,
        })
    }

    /// Each by itself, so that none holds a lock while it waits for another.
    async fn flush(&mut self) -> Result<(), StoreError> {
        let driver = self.driver;
        let write = |update| {
            driver
                .write(Write::new(update, Durability::Unsynced))
                .map_ok(drop)
        };
        let updates = stream::iter(std::mem::take(&mut self.updates)).map(Ok);
        updates.try_for_each_concurrent(WRITES_AT_ONCE, write).await
    }
}
