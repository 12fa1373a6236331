use std::sync::Arc;
use std::time::SystemTime;

use tokio_postgres::{Error, Row};

use super::{PostgresStore, UNSYNCED};
use crate::data::{SessionId, Timestamp};
use crate::store::sql::Statement;
use crate::store::{Claimed, Pending, Queue, Queued, Schedule, StoreError};

impl PostgresStore {
    async fn all<T>(
        &self,
        statement: Statement<'_>,
        read: fn(&Row) -> Result<T, Error>,
    ) -> Result<Vec<T>, StoreError> {
        let rows = self.pool.query(&statement).await?;
        let rows: Result<_, _> = rows.iter().map(read).collect();
        rows.map_err(StoreError::backend)
    }
}

impl Schedule for PostgresStore {
    // If the connection breaks and the statement is sent again, it says `false` of its own row.
    fn post(&self, session: SessionId, number: u64, body: Arc<[u8]>) -> Pending<'_, bool> {
        Box::pin(async move {
            // The session cannot end meanwhile. A save and a delete also lock its row first, so none deadlocks.
            let post = Statement::new("WITH counted AS (")
                .count_post(session, number, " FOR SHARE")
                .then(" RETURNING session) ")
                .put_post(session, number, &body, " FROM counted");
            Ok(self.change(post).await? > 0)
        })
    }

    fn claim<'a>(
        &'a self,
        flows: &'a [&'static str],
        now: SystemTime,
        until: SystemTime,
        limit: u32,
    ) -> Pending<'a, Vec<Claimed>> {
        // As an array, the query runs once and leads the planner to the index.
        let claim = Statement::default().claim(until, |update| {
            update
                .then("= ANY(ARRAY(")
                .due(flows, now, limit)
                .then(" FOR UPDATE SKIP LOCKED))")
                .then(UNSYNCED)
        });
        Box::pin(self.all(claim, claimed))
    }

    fn queued(&self, queue: Queue, after: Option<Queued>, limit: u32) -> Pending<'_, Vec<Queued>> {
        Box::pin(self.all(Statement::queued(queue, after, limit), queued))
    }
}

fn claimed(row: &Row) -> Result<Claimed, Error> {
    let session = SessionId(row.try_get("session")?);
    let flow: String = row.try_get("flow")?;
    let posted: i64 = row.try_get("posted")?;
    Ok(Claimed::new(session, flow, posted.unsigned_abs()))
}

fn queued(row: &Row) -> Result<Queued, Error> {
    let since = Timestamp(row.try_get("since")?);
    let session = SessionId(row.try_get("session")?);
    Ok(Queued::new(since.into(), session))
}
