mod cancel;
mod migration;
mod pool;
mod settings;
mod tls;
mod totals;
mod wire;

use std::fmt;

use super::sql::{
    Driver, OR_REPLACE, Row, Statement, Value, Write, Written, insert_probe, stored_key,
};
use super::{RowChange, StoreError};
use crate::data::SessionId;
use crate::error::{BoxError, Error, ErrorCode};
pub(crate) use pool::Pool;
use pool::Timeouts;
use settings::Settings;

/// Sessions in PostgreSQL, for any number of replicas. Clones share one pool.
///
/// A connection is held for one statement, and never during a model call.
///
/// It needs the feature `postgres`.
///
/// ```no_run
#[doc = include_str!("../../doc_engine.txt")]
/// let store = picoflow::store::PostgresStore::connect("postgres://app@localhost/bookings").await?;
/// let engine = Engine::builder().flow::<Booking>().provider("openai", provider).store(store).build()?;
/// # Ok(()) }
/// ```
///
/// # Options
///
/// | In the URL | Or else | Meaning |
/// |---|---|---|
/// | The password | `PGPASSWORD` | |
/// | `sslmode` | `PGSSLMODE` | As in libpq, `prefer` (the default) and `require` do not check the certificate. `verify-ca` checks its chain, and `verify-full` its host name too. A certificate that is checked must be of X.509 version 3. `ssl=true` means `require`. |
/// | `sslrootcert` | `PGSSLROOTCERT` | A file of authorities to check against. `system` uses the machine's, as the `verify` modes do by default. That demands TLS, and checks the host name. |
/// | `sslcert`, `sslkey` | `PGSSLCERT`, `PGSSLKEY` | The client's certificate and unencrypted key, as PEM |
/// | `channel_binding` | `PGCHANNELBINDING` | As in libpq |
/// | `target_session_attrs` | `PGTARGETSESSIONATTRS` | `primary` is taken as `read-write`, which is the default with several hosts |
/// | `connect_timeout` | `PGCONNECT_TIMEOUT` | Seconds for each host, 10 by default |
/// | `pool_size` | | The most connections, 16 by default. A statement waits 30 s for one. |
/// | `prepared_statements` | | With `true`, the server plans a turn's statements once for each connection, which is faster. Leave it off behind a pooler that lacks prepared statements, such as PgBouncer before 1.21. |
///
/// tokio-postgres's own options also work, such as `application_name`, `options` and `keepalives_idle`. Any other is an
/// error. So are `PGSSLCRL`, `PGSSLCRLDIR` and `PGREQUIREAUTH`, whose checks picoflow cannot make. No other variable or
/// file is read: the URL alone names the host, user and database.
///
/// # Failures and roles
///
/// It is tested with PostgreSQL 15, on the same machine. It works through PgBouncer in transaction mode. If a
/// connection breaks, turns read-only or is silent for 5 s, the statement is cancelled and sent once more on a new one,
/// which gets 25 s. So is one that met a deadlock. A commit that waits for a synchronous standby is never cancelled,
/// since it would then show although the standby lacks it. A purge works in batches, with no time limit.
///
/// The tables have row-level security, so a role that does not own them reads nothing, whatever it was granted. If you
/// connect as such a role, the error has the `CREATE POLICY` statements that it needs.
#[derive(Clone)]
pub struct PostgresStore {
    pool: Pool,
}

impl PostgresStore {
    /// Connects, and creates or migrates its tables. Their names start with `picoflow_`.
    ///
    /// The URL has libpq's form, with the options that [`PostgresStore`] lists.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        Self::open(Settings::parse(url)?).await.map_err(|cause| {
            Error::caused_by(
                ErrorCode::StoreFailed,
                "The PostgreSQL store cannot be opened",
                cause,
            )
        })
    }

    async fn open(settings: Settings) -> Result<Self, BoxError> {
        let pool = Pool::new(settings)?;
        migration::migrate(&mut **pool.connection().await?).await?;
        Ok(Self { pool })
    }
}

impl Driver for PostgresStore {
    const NOW: &str = "(date_part('epoch', clock_timestamp()) * 1000)::bigint";
    const IF_APPLIED: &str = "EXISTS (TABLE main)";
    // The parts of a `WITH` have no order, unless one reads another.
    const AFTER_BEFORE: &str = " || (SELECT left('', count(*)::int) FROM before)";
    const FOR_SHARE: &str = " FOR SHARE";
    const FOR_UPDATE: &str = " FOR UPDATE";
    const SKIP_LOCKED: &str = " FOR UPDATE SKIP LOCKED";
    // As an array, the subquery runs once and leads the planner to the index.
    const AMONG: [&str; 2] = ["= ANY(ARRAY(", "))"];
    const WRITES_LOCK_ALL: bool = false;
    const TOTALS: &str = totals::ALL;
    const KINDS: &str = "WITH RECURSIVE kinds AS (
        (SELECT failure, status, flow, step FROM picoflow_sessions ORDER BY 1, 2, 3, 4 LIMIT 1)
        UNION ALL
        SELECT next.* FROM kinds, LATERAL (
            SELECT failure, status, flow, step FROM picoflow_sessions
            WHERE (failure, status, flow, step) > (kinds.failure, kinds.status, kinds.flow, kinds.step)
            ORDER BY 1, 2, 3, 4 LIMIT 1) next)";

    fn is_newest_of_wanted(_: &str, conditions: Statement, size: u32) -> Statement {
        let of_each_kind = "id IN (SELECT id FROM wanted, LATERAL (SELECT updated_at, id FROM picoflow_sessions
            WHERE (failure, status, flow, step) = (wanted.failure, wanted.status, wanted.flow, wanted.step)";
        Statement::default()
            .join(of_each_kind, conditions)
            // No other index has this order of nulls, so the planner cannot take one by mistake.
            .with(" ORDER BY updated_at DESC NULLS LAST, id DESC LIMIT ", size)
            .with(") newest ORDER BY updated_at DESC, id DESC LIMIT ", size)
            .then(")")
    }

    fn change_rows(session: SessionId, changes: Vec<RowChange>) -> Vec<Statement> {
        let (puts, removals): (Vec<_>, Vec<_>) = changes.iter().partition(|it| it.body.is_some());
        let put = (!puts.is_empty()).then(|| put_rows(session, &puts));
        let remove = (!removals.is_empty()).then(|| remove_rows(session, &removals));
        put.into_iter().chain(remove).collect()
    }

    async fn read(&self, query: Statement) -> Result<Vec<Row>, StoreError> {
        Ok(self.pool.query(&query, Timeouts::TURN).await?.rows)
    }

    async fn write(&self, write: Write) -> Result<Written, StoreError> {
        if write.additions.is_some() {
            totals::add_up_now_and_then(&self.pool);
        }
        match write.deletes {
            true => self.pool.query(&wire::as_one(write), Timeouts::NONE).await,
            false => self.pool.frequent(&wire::as_one(write)).await,
        }
    }

    async fn settle_totals(&self) {
        totals::add_up(&self.pool).await;
    }

    /// Only a vacuum can.
    async fn erase_deleted(&self) -> Result<(), StoreError> {
        Ok(())
    }

    async fn probe(&self) -> Result<(), StoreError> {
        // Random text, since PostgreSQL would compress any other.
        let filler = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 300))";
        let insert = insert_probe(SessionId::random(), filler);
        self.pool
            .script(&format!("BEGIN; {insert}; ROLLBACK"))
            .await
    }
}

fn put_rows(session: SessionId, rows: &[&RowChange]) -> Statement {
    let dates = rows.iter().map(|row| row.date.map(|date| date.0));
    let bodies = rows.iter().filter_map(|row| row.body.clone());
    Statement::new("INSERT INTO picoflow_rows (session, shelf, key, date, body)")
        .with(" SELECT ", session)
        .with(", * FROM unnest(", shelves(rows))
        .with(", ", keys(rows))
        .with(", ", Value::NumberArray(dates.collect()))
        .with(", ", Value::BytesArray(bodies.collect()))
        .then(") WHERE ")
        .then(PostgresStore::IF_APPLIED)
        .then(OR_REPLACE)
}

fn remove_rows(session: SessionId, rows: &[&RowChange]) -> Statement {
    Statement::new("DELETE FROM picoflow_rows WHERE ")
        .then(PostgresStore::IF_APPLIED)
        .with(" AND session = ", session)
        // These two conditions lead the planner to the index.
        .with(" AND shelf = ANY(", shelves(rows))
        .with(") AND key = ANY(", keys(rows))
        .with(
            ") AND (shelf, key) IN (SELECT * FROM unnest(",
            shelves(rows),
        )
        .with(", ", keys(rows))
        .then("))")
}

fn shelves(rows: &[&RowChange]) -> Value {
    let numbers = rows.iter().map(|row| Some(row.shelf().number().into()));
    Value::NumberArray(numbers.collect())
}

fn keys(rows: &[&RowChange]) -> Value {
    Value::BytesArray(rows.iter().map(|row| stored_key(row.key())).collect())
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore")
            .field("connections", &self.pool.size())
            .finish_non_exhaustive()
    }
}
