use std::sync::Arc;
use std::time::SystemTime;

use rusqlite::{Connection, Row};

use super::SqliteStore;
use super::connection::{all, atomically, execute, first};
use super::worker::Durability;
use crate::data::{SessionId, Timestamp};
use crate::error::BoxError;
use crate::store::sql::Statement;
use crate::store::{Claimed, Pending, Queue, Queued, Schedule};

impl Schedule for SqliteStore {
    fn post(&self, session: SessionId, number: u64, body: Arc<[u8]>) -> Pending<'_, bool> {
        let post = move |connection: &Connection| {
            let count = Statement::default().count_post(session, number, "");
            let put = Statement::default().put_post(session, number, &body, "");
            atomically(connection, || match execute(connection, &count)? {
                0 => Ok(0),
                _ => execute(connection, &put),
            })
        };
        Box::pin(async { Ok(self.worker.write(Durability::Synced, post).await? > 0) })
    }

    fn claim<'a>(
        &'a self,
        flows: &'a [&'static str],
        now: SystemTime,
        until: SystemTime,
        limit: u32,
    ) -> Pending<'a, Vec<Claimed>> {
        let flows = flows.to_vec();
        // Not as a write, since an idle worker must not take the lock from other processes.
        Box::pin(self.worker.read(move |connection| {
            if first::<String>(connection, &Statement::default().due(&flows, now, 1))?.is_none() {
                return Ok(Vec::new());
            }
            let claim = Statement::default().claim(until, |update| {
                update.then("IN (").due(&flows, now, limit).then(")")
            });
            connection.execute_batch(Durability::Unsynced.pragma())?;
            all(connection, &claim, claimed)
        }))
    }

    fn queued(&self, queue: Queue, after: Option<Queued>, limit: u32) -> Pending<'_, Vec<Queued>> {
        Box::pin(self.worker.read(move |connection| {
            all(connection, &Statement::queued(queue, after, limit), queued)
        }))
    }
}

fn session(row: &Row<'_>) -> Result<SessionId, BoxError> {
    Ok(row.get_ref("session")?.as_str()?.parse()?)
}

fn claimed(row: &Row<'_>) -> Result<Claimed, BoxError> {
    let flow: String = row.get("flow")?;
    let posted: i64 = row.get("posted")?;
    Ok(Claimed::new(session(row)?, flow, posted.unsigned_abs()))
}

fn queued(row: &Row<'_>) -> Result<Queued, BoxError> {
    let since = Timestamp(row.get("since")?);
    Ok(Queued::new(since.into(), session(row)?))
}
