//! Brings the tables up to date, one replica at a time.

use tokio_postgres::error::SqlState;
use tokio_postgres::types::FromSqlOwned;
use tokio_postgres::{Client, IsolationLevel, Transaction};

use crate::error::BoxError;
use crate::store::sql::schema;

/// The number is "picoflow" in ASCII.
const LOCK: &str = "SELECT pg_advisory_xact_lock(x'7069636f666c6f77'::bigint)";
const HAS_TABLES: &str = "SELECT to_regclass('picoflow_schema') IS NOT NULL";
const HAS_LEASES: &str = "SELECT EXISTS (SELECT FROM pg_attribute \
    WHERE attrelid = 'picoflow_sessions'::regclass AND attname = 'lease_until')";

/// Returns whether the table has leases.
///
/// It asks before it alters, so that a role that may not alter tables can use existing ones.
pub(super) async fn migrate(client: &mut Client) -> Result<bool, BoxError> {
    let mut transaction = client
        .build_transaction()
        .isolation_level(IsolationLevel::ReadCommitted)
        .start()
        .await?;
    transaction.batch_execute(LOCK).await?;
    if !ask::<bool>(&transaction, HAS_TABLES).await? {
        transaction.batch_execute(schema::CREATE_VERSION).await?;
    }
    let version = ask(&transaction, schema::READ_VERSION).await?;
    transaction
        .batch_execute(&schema::migration(version, "UUID", "BYTEA")?)
        .await?;
    let has_leases = ask(&transaction, HAS_LEASES).await? || add_leases(&mut transaction).await?;
    transaction.commit().await?;
    Ok(has_leases)
}

async fn add_leases(transaction: &mut Transaction<'_>) -> Result<bool, BoxError> {
    let attempt = transaction.savepoint("leases").await?;
    // While this waits for its lock, as behind a backup, every other replica's turns wait too.
    attempt
        .batch_execute("SET LOCAL lock_timeout = '3s'")
        .await?;
    let Err(cause) = attempt.batch_execute(schema::ADD_LEASES).await else {
        attempt.commit().await?;
        return Ok(true);
    };
    let passing = [
        SqlState::INSUFFICIENT_PRIVILEGE,
        SqlState::READ_ONLY_SQL_TRANSACTION,
        SqlState::LOCK_NOT_AVAILABLE,
    ];
    if !cause.code().is_some_and(|code| passing.contains(code)) {
        return Err(cause.into());
    }
    attempt.rollback().await?;
    let cause = crate::error::describe(&cause);
    tracing::warn!(
        cause,
        "the lease columns could not be added, so turns will not queue across replicas"
    );
    Ok(false)
}

async fn ask<T: FromSqlOwned>(transaction: &Transaction<'_>, text: &str) -> Result<T, BoxError> {
    let rows = transaction.query_typed(text, &[]).await?;
    Ok(rows.first().ok_or("PostgreSQL sent no row")?.try_get(0)?)
}
