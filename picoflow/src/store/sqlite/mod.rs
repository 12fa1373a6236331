mod connection;
mod reserve;
mod totals;
mod worker;

use std::path::Path;

use super::sql::{
    Driver, Durability, OR_REPLACE, Row, Statement, Write, Written, insert_probe, stored_key,
};
use super::{RowChange, StoreError};
use crate::data::SessionId;
use crate::error::{Error, ErrorCode};
use worker::{Job, Worker};

/// Sessions in a SQLite file, in WAL mode and fully synced. Clones share one connection.
///
/// A save returns once it is on disk; saves that wait together share one commit. Several processes
/// on one machine can use the same file.
///
/// It needs the feature `sqlite`.
///
/// A purge works in batches, and turns go on between them. A purge or delete overwrites the text in the file and
/// empties the WAL, at once or when another process stops reading. Beside a file of 16 MiB or more stands a `.reserve`
/// of 8 MiB, which a purge spends if the disk is full.
///
/// ```
#[doc = include_str!("../../doc_engine.txt")]
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// let store = picoflow::store::SqliteStore::open(folder.join("sessions.db")).await?;
/// let engine = Engine::builder().flow::<Booking>().provider("openai", provider).store(store).build()?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct SqliteStore {
    worker: Worker,
}

impl SqliteStore {
    /// Opens the file, and creates or migrates it. A new file, or one that everyone
    /// can read, gets the mode 0600.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.as_os_str().is_empty() {
            return Err(Error::config("A SQLite store needs the path of a file"));
        }
        let worker = Worker::start(path.to_owned()).await.map_err(|cause| {
            let message = format!("The SQLite store {} cannot be opened", path.display());
            Error::caused_by(ErrorCode::StoreFailed, message, cause)
        })?;
        Ok(Self { worker })
    }
}

impl Driver for SqliteStore {
    const NOW: &str = "CAST(unixepoch('subsec') * 1000 AS INTEGER)";
    // Statements run one by one, and only one connection writes.
    const IF_APPLIED: &str = "TRUE";
    const AFTER_BEFORE: &str = "";
    const FOR_SHARE: &str = "";
    const FOR_UPDATE: &str = "";
    const SKIP_LOCKED: &str = "";
    const AMONG: [&str; 2] = ["IN (", ")"];
    const WRITES_LOCK_ALL: bool = true;
    // It seeks past a kind only with the time in the row value, and with no column's affinity there.
    const KINDS: &str = "WITH RECURSIVE kinds AS (
        SELECT failure, status, flow, step FROM picoflow_sessions WHERE rowid = (
            SELECT rowid FROM picoflow_sessions ORDER BY failure, status, flow, step LIMIT 1)
        UNION ALL
        SELECT next.failure, next.status, next.flow, next.step FROM kinds, picoflow_sessions next
        WHERE next.rowid = (
            SELECT rowid FROM picoflow_sessions
            WHERE (failure, status, flow, step, updated_at)
                > (+kinds.failure, +kinds.status, +kinds.flow, +kinds.step, 9223372036854775807)
            ORDER BY failure, status, flow, step LIMIT 1))";

    /// SQLite stops the join's inner loop once a kind has no newer session.
    fn is_newest_of_wanted(index: &str, conditions: Statement, size: u32) -> Statement {
        Statement::new("rowid IN (SELECT picoflow_sessions.rowid FROM wanted CROSS JOIN picoflow_sessions INDEXED BY ")
            .then(index)
            .join(" USING (failure, status, flow, step) WHERE TRUE", conditions)
            .with(" ORDER BY updated_at DESC, id DESC LIMIT ", size)
            .then(")")
    }

    fn change_rows(session: SessionId, changes: Vec<RowChange>) -> Vec<Statement> {
        changes
            .into_iter()
            .map(|it| change_row(session, it))
            .collect()
    }

    async fn read(&self, query: Statement) -> Result<Vec<Row>, StoreError> {
        self.worker.submit(|reply| Job::Read(query, reply)).await
    }

    async fn write(&self, write: Write) -> Result<Written, StoreError> {
        let rows = self.worker.submit(|reply| Job::Write(write, reply)).await?;
        Ok(Written { rows, doubt: None })
    }

    async fn erase_deleted(&self) -> Result<(), StoreError> {
        self.worker.submit(Job::EmptyLog).await
    }

    async fn probe(&self) -> Result<(), StoreError> {
        let id = SessionId::random();
        let insert = Statement::new(&insert_probe(id, "hex(zeroblob(8192))"));
        let delete = Statement::default().with("DELETE FROM picoflow_sessions WHERE id = ", id);
        let mut write = Write::new(insert, Durability::Unsynced);
        write.after.push(delete);
        self.write(write).await.map(drop)
    }
}

fn change_row(session: SessionId, change: RowChange) -> Statement {
    let (shelf, key) = (change.shelf(), stored_key(change.key()));
    match change.body {
        Some(body) => Statement::new("INSERT INTO picoflow_rows (session, shelf, key, date, body)")
            .with(" VALUES (", session)
            .with(", ", shelf)
            .with(", ", key)
            .with(", ", change.date)
            .with(", ", body)
            .then(")")
            .then(OR_REPLACE),
        None => Statement::default()
            .with("DELETE FROM picoflow_rows WHERE session = ", session)
            .with(" AND shelf = ", shelf)
            .with(" AND key = ", key),
    }
}
