//! The thread that owns the connection. Reads queue with writes, so a load sees every save before
//! it, even one whose turn was dropped.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, TransactionBehavior};
use tokio::sync::oneshot;

use super::reserve::Reserve;
use super::{connection, totals};
use crate::error::{BoxError, describe};
use crate::store::StoreError;
use crate::store::sql::{Durability, Row, Statement, Write};

/// Bounds the time that the first job of a batch waits for the last.
const BATCH_JOBS: usize = 256;
/// How long a deletion waits for another process's read. A backup tool may never end its own.
const READER_TIMEOUT: Duration = Duration::from_millis(100);
/// How often it then looks whether the reader has gone.
const READER_POLL: Duration = Duration::from_millis(250);

/// How often it looks whether the database has grown enough to need a reserve.
const BATCHES_BETWEEN_LOOKS: u64 = 64;

type Reply<T> = oneshot::Sender<Result<T, StoreError>>;

// Most jobs are writes, and a box would cost each an allocation.
#[allow(clippy::large_enum_variant)]
pub(super) enum Job {
    /// It runs in a transaction, which it may share with others.
    Write(Write, Reply<Vec<Row>>),
    Read(Statement, Reply<Vec<Row>>),
    /// Removes what was deleted from the log: now or, if another process reads, as soon as that ends.
    EmptyLog(Reply<()>),
}

/// The thread ends when the last clone is dropped.
#[derive(Clone, Debug)]
pub(super) struct Worker(Sender<Job>);

impl Worker {
    pub async fn start(path: PathBuf) -> Result<Self, BoxError> {
        let (sender, jobs) = mpsc::channel();
        let (report, opened) = oneshot::channel();
        let work = move || match connection::open(&path) {
            Ok(connection) => {
                let _ = report.send(Ok(Self(sender)));
                serve(connection, Reserve::beside(&path), &jobs);
            }
            Err(cause) => drop(report.send(Err(cause))),
        };
        std::thread::Builder::new()
            .name("picoflow-sqlite".into())
            .spawn(work)?;
        opened.await?
    }

    pub async fn submit<T>(&self, job: impl FnOnce(Reply<T>) -> Job) -> Result<T, StoreError> {
        let (reply, result) = oneshot::channel();
        // If the thread is gone, the job is dropped with its sender, which the next line reports.
        let _ = self.0.send(job(reply));
        result
            .await
            .map_err(|_| StoreError::backend("the SQLite thread has stopped"))?
    }
}

fn serve(mut connection: Connection, mut reserve: Reserve, jobs: &Receiver<Job>) {
    // The last process may have stopped while a reader kept deleted text in the log.
    let mut empties_log_at = Some(Instant::now());
    for batches in 0u64.. {
        if batches % BATCHES_BETWEEN_LOOKS == 0 {
            reserve.keep();
        }
        if empties_log_at.is_some_and(|time| time <= Instant::now()) {
            let is_empty = connection::empty_log(&connection, Duration::ZERO).unwrap_or(false);
            empties_log_at = (!is_empty).then(|| Instant::now() + READER_POLL);
        }
        let first = match jobs.recv_timeout(empties_log_at.map_or(Duration::MAX, |_| READER_POLL)) {
            Ok(first) => first,
            Err(RecvTimeoutError::Timeout) => continue,
            Err(RecvTimeoutError::Disconnected) => return,
        };
        let batch = std::iter::once(first).chain(jobs.try_iter().take(BATCH_JOBS));
        for reply in run_batch(&mut connection, &mut reserve, batch) {
            let is_empty = connection::empty_log(&connection, READER_TIMEOUT);
            empties_log_at = (is_empty != Ok(true)).then(|| Instant::now() + READER_POLL);
            let _ = reply.send(is_empty.map(drop).map_err(StoreError::backend));
        }
    }
}

/// Returns those who wait for the log to be emptied.
fn run_batch(
    connection: &mut Connection,
    reserve: &mut Reserve,
    batch: impl Iterator<Item = Job>,
) -> Vec<Reply<()>> {
    let mut writes = Vec::new();
    let mut replies = Vec::new();
    let mut queries = Vec::new();
    let mut erasers = Vec::new();
    for job in batch {
        match job {
            Job::Write(write, reply) if write.deletes => {
                let _ = reply.send(delete(connection, reserve, write));
            }
            Job::Write(write, reply) => {
                writes.push(write);
                replies.push(reply);
            }
            Job::Read(query, reply) => queries.push((query, reply)),
            Job::EmptyLog(reply) => erasers.push(reply),
        }
    }
    if !writes.is_empty() {
        let results = write_together(connection, &writes).unwrap_or_else(|cause| {
            let failure = |_| Err(StoreError::backend(describe(&cause)));
            replies.iter().map(failure).collect()
        });
        for (reply, result) in replies.into_iter().zip(results) {
            let _ = reply.send(result);
        }
    }
    for (query, reply) in queries {
        let _ = reply.send(connection::query(connection, &query).map_err(StoreError::backend));
    }
    erasers
}

/// In a transaction of its own, which gets the reserve if the disk is full.
fn delete(
    connection: &mut Connection,
    reserve: &mut Reserve,
    write: Write,
) -> Result<Vec<Row>, StoreError> {
    let write = [write];
    let mut results = write_together(connection, &write);
    if (results.as_ref()).is_err_and(|cause| cause.sqlite_error_code() == Some(ErrorCode::DiskFull))
    {
        reserve.spend();
        results = connection::empty_log(connection, READER_TIMEOUT)
            .and_then(|_| write_together(connection, &write));
    }
    results.map_err(StoreError::backend)?.remove(0)
}

fn write_together(
    connection: &mut Connection,
    writes: &[Write],
) -> rusqlite::Result<Vec<Result<Vec<Row>, StoreError>>> {
    let is_synced = writes.iter().any(|it| it.durability == Durability::Synced);
    let synchronous = if is_synced { "FULL" } else { "NORMAL" };
    connection.pragma_update(None, "synchronous", synchronous)?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let mut results = Vec::new();
    let mut applied = Vec::new();
    for write in writes {
        let result = match connection::write(&transaction, write) {
            // An error such as a full disk ends the transaction. Any other fails only its own write.
            Err(cause) if transaction.is_autocommit() => return Err(cause),
            result => result.map_err(StoreError::backend),
        };
        if result.as_ref().is_ok_and(|rows| !rows.is_empty()) {
            applied.push(write);
        }
        results.push(result);
    }
    totals::add(&transaction, &applied)?;
    transaction.commit().map(|()| results)
}
