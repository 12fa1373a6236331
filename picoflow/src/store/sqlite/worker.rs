//! The thread that owns the connection. Loads queue with saves, so a load sees every save before
//! it, even one whose turn was dropped.

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, ToSql, TransactionBehavior};
use tokio::sync::oneshot;

use crate::error::{BoxError, describe};
use crate::store::{SessionRecord, StoreError, sql};

/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);
/// Bounds the time that the first job of a batch waits for the last.
const BATCH_JOBS: usize = 256;

pub(super) enum Job {
    Save(SessionRecord, oneshot::Sender<Result<(), StoreError>>),
    Run(Box<dyn FnOnce(&Connection) + Send>),
}

/// The thread ends when the last sender is dropped.
pub(super) async fn start(path: PathBuf) -> Result<Sender<Job>, BoxError> {
    let ((sender, jobs), (report, opened)) = (mpsc::channel(), oneshot::channel());
    std::thread::Builder::new().name("picoflow-sqlite".into()).spawn(move || match connect(&path) {
        Ok(connection) => {
            let _ = report.send(Ok(sender));
            serve(connection, &jobs);
        }
        Err(cause) => drop(report.send(Err(cause))),
    })?;
    opened.await?
}

fn connect(path: &Path) -> Result<Connection, BoxError> {
    let mut connection = Connection::open(path)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // The switch to WAL does not wait for the busy timeout when two processes make it together.
    let started = Instant::now();
    while let Err(cause) = connection.pragma_update(None, "journal_mode", "WAL") {
        if cause.sqlite_error_code() != Some(ErrorCode::DatabaseBusy) || started.elapsed() > BUSY_TIMEOUT {
            return Err(cause.into());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    // Without `fullfsync`, macOS reports a write that is still in the drive's cache.
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON")?;

    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute(sql::CREATE_VERSION, [])?;
    let version = transaction.query_one(sql::READ_VERSION, [], |row| row.get(0))?;
    transaction.execute_batch(&sql::migration(version, "TEXT", "BLOB")?)?;
    transaction.commit()?;
    Ok(connection)
}

fn serve(mut connection: Connection, jobs: &Receiver<Job>) {
    while let Ok(first) = jobs.recv() {
        let (mut records, mut replies, mut queries) = (Vec::new(), Vec::new(), Vec::new());
        for job in std::iter::once(first).chain(jobs.try_iter().take(BATCH_JOBS)) {
            match job {
                Job::Save(record, reply) => {
                    records.push(record);
                    replies.push(reply);
                }
                Job::Run(query) => queries.push(query),
            }
        }
        if !records.is_empty() {
            match save_together(&mut connection, &records) {
                Ok(results) => replies.into_iter().zip(results).for_each(|(reply, result)| drop(reply.send(result))),
                Err(cause) => {
                    replies.into_iter().for_each(|reply| drop(reply.send(Err(StoreError::backend(describe(&cause))))))
                }
            }
        }
        queries.into_iter().for_each(|query| query(&connection));
    }
}

fn save_together(
    connection: &mut Connection,
    records: &[SessionRecord],
) -> rusqlite::Result<Vec<Result<(), StoreError>>> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut results = Vec::new();
    for record in records {
        results.push(match save(&transaction, record) {
            Ok(rows) => sql::saved(rows as u64),
            // An error such as a full disk ends the transaction. Any other fails only its own record.
            Err(cause) if transaction.is_autocommit() => return Err(cause),
            Err(cause) => Err(StoreError::backend(cause)),
        });
    }
    transaction.commit().map(|()| results)
}

fn save(connection: &Connection, record: &SessionRecord) -> rusqlite::Result<usize> {
    let summary = record.summary();
    let parameters: [&dyn ToSql; 9] = [
        &summary.flow(),
        &summary.step(),
        &summary.status().as_str(),
        &summary.owner().map(str::as_bytes),
        &summary.updated_at.0,
        &record.document(),
        &record.revision().cast_signed(),
        &summary.id().to_string(),
        &record.origin(),
    ];
    match record.revision() {
        1 => connection.prepare_cached(sql::INSERT)?.execute(&parameters[..]),
        _ => connection.prepare_cached(sql::UPDATE)?.execute(&parameters[..8]),
    }
}
