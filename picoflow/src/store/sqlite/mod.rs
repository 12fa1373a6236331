mod worker;

use std::path::Path;
use std::sync::mpsc::Sender;

use rusqlite::types::Value;
use rusqlite::{Connection, OptionalExtension, Params, params_from_iter};
use tokio::sync::oneshot;

use super::sql::{self, Parameter, Statement};
use super::{Filter, Page, SessionRecord, SessionSummary, Store, StoreError};
use crate::data::SessionId;
use crate::error::{BoxError, Error, ErrorCode};
use worker::Job;

/// Sessions in a SQLite file, in WAL mode and fully synced. Clones share one connection.
///
/// A save returns once it is on disk; saves that wait together share one commit. Several processes
/// on one machine can use the same file.
#[derive(Clone, Debug)]
pub struct SqliteStore(Sender<Job>);

impl SqliteStore {
    /// Opens the file, and creates it and its tables if they are missing.
    pub async fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        if path.as_os_str().is_empty() {
            return Err(Error::config("A SQLite store needs the path of a file"));
        }
        let failed = |cause| {
            Error::caused_by(
                ErrorCode::StoreFailed,
                format_args!("The SQLite store {} cannot be opened", path.display()),
                cause,
            )
        };
        worker::start(path.to_owned()).await.map(Self).map_err(failed)
    }

    async fn submit<T>(
        &self,
        job: impl FnOnce(oneshot::Sender<Result<T, StoreError>>) -> Job,
    ) -> Result<T, StoreError> {
        let (reply, result) = oneshot::channel();
        // If the worker is gone, the job is dropped with its sender, which the next line reports.
        let _ = self.0.send(job(reply));
        result.await.map_err(|_| StoreError::backend("the SQLite thread has stopped"))?
    }

    async fn run<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T, BoxError> + Send + 'static,
    ) -> Result<T, StoreError> {
        self.submit(|reply| {
            Job::Run(Box::new(|connection| drop(reply.send(query(connection).map_err(StoreError::Backend)))))
        })
        .await
    }
}

impl Store for SqliteStore {
    async fn load(&self, id: SessionId) -> Result<Option<String>, StoreError> {
        self.run(move |connection| {
            Ok(connection.prepare_cached(sql::LOAD)?.query_one([id.to_string()], |row| row.get(0)).optional()?)
        })
        .await
    }

    async fn save(&self, record: SessionRecord) -> Result<(), StoreError> {
        self.submit(|reply| Job::Save(record, reply)).await
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>, StoreError> {
        let origin = origin.to_owned();
        self.run(|connection| {
            let id: Option<String> =
                connection.prepare_cached(sql::FIND_ORIGIN)?.query_one([origin], |row| row.get(0)).optional()?;
            Ok(id.map(|id| id.parse()).transpose()?)
        })
        .await
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>, StoreError> {
        let Statement { text, parameters } = Statement::list(filter, page);
        self.run(move |connection| {
            let mut statement = connection.prepare_cached(&text)?;
            let rows = statement.query_and_then(bind(parameters), |row| {
                let columns = (row.get(1)?, row.get(2)?, row.get(3)?, row.get(4)?, row.get(5)?);
                Ok(sql::summary(row.get::<_, String>(0)?.parse()?, columns)?)
            });
            rows?.collect()
        })
        .await
    }

    async fn delete(&self, id: SessionId) -> Result<bool, StoreError> {
        self.run(move |connection| Ok(connection.prepare_cached(sql::DELETE)?.execute([id.to_string()])? > 0)).await
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        let Statement { text, parameters } = Statement::purge(filter);
        self.run(move |connection| Ok(connection.execute(&text, bind(parameters))? as u64)).await
    }
}

fn bind(parameters: Vec<Parameter>) -> impl Params {
    params_from_iter(parameters.into_iter().map(|parameter| match parameter {
        Parameter::Text(text) => Value::Text(text),
        Parameter::Bytes(bytes) => Value::Blob(bytes),
        Parameter::Number(number) => Value::Integer(number),
        Parameter::Id(id) => Value::Text(id.to_string()),
    }))
}
