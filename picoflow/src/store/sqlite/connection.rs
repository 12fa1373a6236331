//! Opens the file, and runs statements on it.

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::types::{Assign, ValueRef};
use rusqlite::{Connection, ErrorCode, ToSql, TransactionBehavior, params_from_iter};

use crate::error::BoxError;
use crate::store::sql::migrations::{Migrations, READ_VERSION, pending};
use crate::store::sql::{Cell, Row, Statement, Value, Write};

const MIGRATIONS: Migrations = [
    include_str!("migrations/1-sessions.sql"),
    include_str!("migrations/2-rows-and-agendas.sql"),
    include_str!("migrations/3-blocked-jobs.sql"),
    include_str!("migrations/4-customers-and-reports.sql"),
];

/// How long to wait for another process's write.
const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// More than turns and listings use.
const CACHED_STATEMENTS: usize = 64;

pub(super) fn open(path: &Path) -> Result<Connection, BoxError> {
    let mut connection = Connection::open(path)?;
    // Before the first write, since SQLite gives its other files this one's mode.
    #[cfg(unix)]
    if let Some(file) = connection.path().filter(|file| !file.is_empty()) {
        keep_from_others(file)?;
    }
    connection.busy_timeout(BUSY_TIMEOUT)?;
    // The switch to WAL does not wait for the busy timeout when two processes make it together.
    let started = Instant::now();
    while let Err(cause) = connection.pragma_update(None, "journal_mode", "WAL") {
        if cause.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
            || started.elapsed() > BUSY_TIMEOUT
        {
            return Err(cause.into());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    connection.pragma_update(None, "synchronous", "FULL")?;
    // Without it, macOS reports a write that is still in the drive's cache.
    connection.pragma_update(None, "fullfsync", true)?;
    // On for every write, or a session's earlier revisions would outlive it in free pages.
    connection.pragma_update(None, "secure_delete", true)?;
    connection.set_prepared_statement_cache_capacity(CACHED_STATEMENTS);
    migrate(&mut connection)?;
    Ok(connection)
}

/// Takes away what the usual umask lets everyone do. A file that its owner has shared with only a group
/// stays so. It opens no file, since closing one would drop the locks of this process's other connections.
#[cfg(unix)]
fn keep_from_others(database: &str) -> std::io::Result<()> {
    use std::fs::{Permissions, metadata, set_permissions};
    use std::io::ErrorKind::{NotFound, PermissionDenied};
    use std::os::unix::fs::PermissionsExt;

    for suffix in ["", "-wal", "-shm"] {
        let file = format!("{database}{suffix}");
        let narrowed = metadata(&file).and_then(|found| {
            let is_new = found.len() == 0 && suffix.is_empty();
            match is_new || found.permissions().mode() & 0o007 != 0 {
                true => set_permissions(&file, Permissions::from_mode(0o600)),
                false => Ok(()),
            }
        });
        match narrowed {
            // Another user's file is theirs to share.
            Err(cause) if matches!(cause.kind(), NotFound | PermissionDenied) => {}
            narrowed => narrowed?,
        }
    }
    Ok(())
}

fn migrate(connection: &mut Connection) -> Result<(), BoxError> {
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Not `table_exists`, which may answer from before the lock was taken.
    let has_table = |name| {
        transaction
            .prepare("SELECT 1 FROM sqlite_schema WHERE name = ?")?
            .exists([name])
    };
    let version = match has_table("picoflow_schema")? {
        true => transaction.query_one(READ_VERSION, [], |row| row.get(0))?,
        false => 0,
    };
    // Release 0.1.1 made the second migration's changes, and left the version at 1.
    let least = 2 * i32::from(has_table("picoflow_agenda")?);
    if let Some(sql) = pending(&MIGRATIONS, least.max(version))? {
        transaction.execute_batch(&sql)?;
    }
    Ok(transaction.commit()?)
}

/// If it fails or gives no row, all of it is undone, and nothing else of its transaction.
pub(super) fn write(connection: &Connection, write: &Write) -> rusqlite::Result<Vec<Row>> {
    let run = |statement| query(connection, statement);
    if write.before.is_none() && write.after.is_empty() {
        return run(&write.main);
    }
    let apply = || {
        write.before.as_ref().map(run).transpose()?;
        let rows = run(&write.main)?;
        if !rows.is_empty() {
            write.after.iter().try_for_each(|it| run(it).map(drop))?;
        }
        Ok(rows)
    };
    let command = |text| connection.prepare_cached(text)?.execute([]);
    command("SAVEPOINT work")?;
    let rows = apply();
    if rows.is_err() && connection.is_autocommit() {
        return rows;
    }
    if !rows.as_ref().is_ok_and(|rows| !rows.is_empty()) {
        command("ROLLBACK TO work")?;
    }
    command("RELEASE work").and(rows)
}

pub(super) fn query(connection: &Connection, statement: &Statement) -> rusqlite::Result<Vec<Row>> {
    let mut prepared = connection.prepare_cached(&statement.text)?;
    let columns = prepared.column_count();
    let cells = |row: &rusqlite::Row<'_>| {
        let cells = (0..columns).map(|column| cell(row, column));
        cells.collect::<Result<_, _>>().map(Row::new)
    };
    let values = params_from_iter(&statement.values);
    prepared.query_map(values, cells)?.collect()
}

fn cell(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<Cell> {
    Ok(match row.get_ref(column)? {
        ValueRef::Null => Cell::Null,
        ValueRef::Blob(bytes) => Cell::Bytes(bytes.into()),
        ValueRef::Text(_) => Cell::Text(row.get(column)?),
        _ => Cell::Number(row.get(column)?),
    })
}

/// Moves the write-ahead log, which holds old revisions, into the file. It gives way to a reader after
/// `patience`, and says whether the log is empty.
pub(super) fn empty_log(connection: &Connection, patience: Duration) -> rusqlite::Result<bool> {
    connection.busy_timeout(patience)?;
    let was_busy = connection.query_one("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0));
    connection.busy_timeout(BUSY_TIMEOUT)?;
    was_busy.map(|was_busy: bool| !was_busy)
}

impl ToSql for Value {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        match self {
            Self::Text(text) => text.to_sql(place),
            Self::Bytes(bytes) => bytes.as_deref().to_sql(place),
            Self::Number(number) => number.to_sql(place),
            Self::Id(id) => id.to_string().into_sql(place),
            #[cfg(feature = "postgres")]
            Self::NumberArray(_) | Self::BytesArray(_) => Err(rusqlite::Error::InvalidQuery),
        }
    }
}

#[cfg(test)]
mod tests {
    use rusqlite::StatementStatus;

    use super::*;
    use crate::data::Status;
    use crate::error::ErrorCode;
    use crate::store::{Filter, Page, SqliteStore, sql};

    /// The instructions that SQLite runs for each kind of listing.
    fn work(sessions: u32) -> Vec<i32> {
        let connection = open(Path::new(":memory:")).unwrap();
        let fill = "WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < ?)
            INSERT INTO picoflow_sessions (id, owner, flow, step, status, failure, failed_revision, revision, updated_at, document)
            SELECT n, CAST(n / 30 AS BLOB), iif(n < 50, 'Rare', n % 2), n % 3, 'running', iif(n % 5, '', 'CANCELLED'), 1, 1, n, ''
            FROM numbers";
        connection.execute(fill, [sessions]).unwrap();
        let filters = [
            Filter::all(),
            Filter::all().with_owner("1"),
            Filter::all().with_flow("Rare"),
            Filter::all().with_flow("1").with_step("2"),
            Filter::all().with_status(Status::Aborted),
        ];
        let page = &Page::first(10);
        let mut work = Vec::new();
        for filter in &filters {
            for failed in [None, Some(None), Some(Some(ErrorCode::Cancelled))] {
                let filter = failed
                    .into_iter()
                    .fold(filter.clone(), Filter::with_failure);
                let statement = sql::list::<SqliteStore>(&filter, page);
                let mut prepared = connection.prepare(&statement.text).unwrap();
                let rows = prepared.query_map(params_from_iter(&statement.values), |_| Ok(()));
                rows.unwrap().for_each(Result::unwrap);
                work.push(prepared.get_status(StatementStatus::VmStep));
            }
        }
        work
    }

    #[test]
    fn a_listing_does_no_more_work_in_a_larger_table() {
        let (small, large) = (work(1000), work(10_000));
        let is_flat = small
            .iter()
            .zip(&large)
            .all(|(small, large)| *large < 2 * small);
        assert!(is_flat, "{small:?} grew to {large:?}");
    }
}
