mod connection;

use std::fmt;
use std::time::Duration;

use deadpool_postgres::{Manager, Object, Pool, Runtime};
use tokio::time::timeout;
use tokio_postgres::Row;
use tokio_postgres::types::ToSql;

use super::sql::{self, Parameter, Statement};
use super::{Filter, Page, SessionRecord, SessionSummary, Store, StoreError};
use crate::data::SessionId;
use crate::error::{BoxError, Error, ErrorCode};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For the statements of a turn. A purge may take as long as it needs.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(30);
/// "picoflow" in ASCII: the advisory lock under which one replica at a time checks the schema.
const SCHEMA_LOCK: i64 = 0x7069_636f_666c_6f77;

type Parameters<'a> = [&'a (dyn ToSql + Sync)];

/// Sessions in PostgreSQL, for any number of replicas. Clones share one pool.
///
/// A connection is held for one statement, and never during a model call.
#[derive(Clone)]
pub struct PostgresStore(Pool);

impl PostgresStore {
    /// Connects, and creates the tables `picoflow_sessions` and `picoflow_schema` if they are missing.
    ///
    /// The URL is libpq's. As there, `sslmode=prefer` (the default) and `require` encrypt without
    /// checking the server's certificate. `verify-full`, `verify-ca` or an `sslrootcert` file check
    /// its chain and host name. `pool_size` sets the most connections, 16 by default.
    pub async fn connect(url: &str) -> Result<Self, Error> {
        let connection::Settings { config, tls, pool_size } = connection::Settings::parse(url)?;
        let pool = Pool::builder(Manager::new(config, tls)).max_size(pool_size).runtime(Runtime::Tokio1);
        let pool = pool.create_timeout(Some(CONNECT_TIMEOUT)).wait_timeout(Some(STATEMENT_TIMEOUT));
        let open = async {
            let store = Self(pool.build()?);
            store.migrate().await.map(|()| store)
        };
        open.await
            .map_err(|cause| Error::caused_by(ErrorCode::StoreFailed, "The PostgreSQL store cannot be opened", cause))
    }

    async fn migrate(&self) -> Result<(), BoxError> {
        let mut client = self.0.get().await?;
        let transaction =
            client.build_transaction().isolation_level(tokio_postgres::IsolationLevel::ReadCommitted).start().await?;
        transaction.execute("SELECT pg_advisory_xact_lock($1)", &[&SCHEMA_LOCK]).await?;
        // Asked first, so that a role that may not create tables can use existing ones.
        if transaction.query_one("SELECT to_regclass('picoflow_schema') IS NULL", &[]).await?.try_get(0)? {
            transaction.batch_execute(sql::CREATE_VERSION).await?;
        }
        let version = transaction.query_one(sql::READ_VERSION, &[]).await?.try_get(0)?;
        transaction.batch_execute(&sql::migration(version, "UUID", "BYTEA")?).await?;
        Ok(transaction.commit().await?)
    }

    async fn query(&self, text: &str, parameters: &Parameters<'_>) -> Result<Vec<Row>, StoreError> {
        let client = self.0.get().await.map_err(StoreError::backend)?;
        let rows =
            timeout(STATEMENT_TIMEOUT, async { client.query(&client.prepare_cached(text).await?, parameters).await })
                .await;
        release(client, rows)
    }

    async fn execute(&self, text: &str, parameters: &Parameters<'_>, limit: Duration) -> Result<u64, StoreError> {
        let client = self.0.get().await.map_err(StoreError::backend)?;
        let rows =
            timeout(limit, async { client.execute(&client.prepare_cached(text).await?, parameters).await }).await;
        release(client, rows)
    }

    async fn first<T: for<'a> tokio_postgres::types::FromSql<'a>>(
        &self,
        text: &str,
        key: &(dyn ToSql + Sync),
    ) -> Result<Option<T>, StoreError> {
        self.query(text, &[key]).await?.first().map(|row| row.try_get(0)).transpose().map_err(StoreError::backend)
    }
}

/// A connection that did not answer leaves the pool, since the next statement would queue behind it.
fn release<T>(
    client: Object,
    result: Result<Result<T, tokio_postgres::Error>, tokio::time::error::Elapsed>,
) -> Result<T, StoreError> {
    let result = result.map_err(|_| {
        drop(Object::take(client));
        StoreError::backend(format!("PostgreSQL did not answer within {STATEMENT_TIMEOUT:?}"))
    });
    result?.map_err(StoreError::backend)
}

impl Store for PostgresStore {
    async fn load(&self, id: SessionId) -> Result<Option<String>, StoreError> {
        self.first(sql::LOAD, &id.0).await
    }

    async fn save(&self, record: SessionRecord) -> Result<(), StoreError> {
        let (summary, id) = (record.summary(), record.summary().id());
        let parameters: &Parameters = &[
            &summary.flow(),
            &summary.step(),
            &summary.status().as_str(),
            &summary.owner().map(str::as_bytes),
            &summary.updated_at.0,
            &record.document(),
            &record.revision().cast_signed(),
            &id.0,
            &record.origin(),
        ];
        let (text, parameters) =
            if record.revision() == 1 { (sql::INSERT, parameters) } else { (sql::UPDATE, &parameters[..8]) };
        sql::saved(self.execute(text, parameters, STATEMENT_TIMEOUT).await?)
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>, StoreError> {
        Ok(self.first(sql::FIND_ORIGIN, &origin).await?.map(SessionId))
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>, StoreError> {
        let statement = Statement::list(filter, page);
        let read = |row: &Row| {
            Ok((row.try_get(0)?, (row.try_get(1)?, row.try_get(2)?, row.try_get(3)?, row.try_get(4)?, row.try_get(5)?)))
        };
        let summary = |row| {
            let (id, columns) = read(row).map_err(|cause: tokio_postgres::Error| StoreError::backend(cause))?;
            sql::summary(SessionId(id), columns)
        };
        self.query(&statement.text, &bind(&statement)).await?.iter().map(summary).collect()
    }

    async fn delete(&self, id: SessionId) -> Result<bool, StoreError> {
        Ok(self.execute(sql::DELETE, &[&id.0], STATEMENT_TIMEOUT).await? > 0)
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        let statement = Statement::purge(filter);
        self.execute(&statement.text, &bind(&statement), Duration::MAX).await
    }
}

fn bind(statement: &Statement) -> Vec<&(dyn ToSql + Sync)> {
    let parameters = statement.parameters.iter().map(|parameter| match parameter {
        Parameter::Text(text) => text as &(dyn ToSql + Sync),
        Parameter::Bytes(bytes) => bytes,
        Parameter::Number(number) => number,
        Parameter::Id(id) => &id.0,
    });
    parameters.collect()
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore").field("connections", &self.0.status().size).finish_non_exhaustive()
    }
}
