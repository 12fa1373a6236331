//! Runs a statement on a pooled connection, and once more on a new one if the first is unfit.
//!
//! By default statements are unnamed, since a pooler may give each to another connection.

use std::sync::Arc;
use std::time::{Duration, Instant};

use deadpool_postgres::{Manager, Object, Runtime};
use tokio::time::timeout;
use tokio_postgres::error::{Severity, SqlState};
use uuid::Uuid;

use super::cancel::Tag;
use super::settings::Settings;
use super::wire;
use crate::error::BoxError;
use crate::store::StoreError;
use crate::store::sql::{Row, Statement, Written};

/// How long a statement waits for a free connection.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(30);

/// How long the first and second tries may take.
#[derive(Clone, Copy)]
pub(super) struct Timeouts([Duration; 2]);

impl Timeouts {
    /// A connection that a firewall forgot is silent, so the first try is short.
    pub const TURN: Self = Self([Duration::from_secs(5), Duration::from_secs(25)]);
    pub const NONE: Self = Self([Duration::MAX; 2]);
}

/// What is sent to the server.
#[derive(Clone, Copy)]
enum Work<'a> {
    Query(&'a Statement),
    /// The connection keeps its plan.
    Prepared(&'a Statement),
    Script(&'a str),
}

enum Failure {
    /// A new connection would do no better.
    Final(BoxError),
    /// It changed nothing, and may pass: the server is no longer the primary, or met a conflict.
    Undone(BoxError),
    Lost(BoxError),
}

#[derive(Clone)]
pub(crate) struct Pool {
    id: Uuid,
    connections: deadpool_postgres::Pool,
    settings: Arc<Settings>,
}

impl Pool {
    #[cfg(feature = "knowledge")]
    pub fn at(url: &str) -> Result<Self, BoxError> {
        Self::new(Settings::parse(url)?)
    }

    pub(super) fn new(settings: Settings) -> Result<Self, BoxError> {
        let manager = Manager::new(settings.config.clone(), settings.tls.clone());
        let connections = deadpool_postgres::Pool::builder(manager)
            .max_size(settings.pool_size)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(settings.connect_timeout))
            .wait_timeout(Some(QUEUE_TIMEOUT))
            .build()?;
        Ok(Self {
            id: Uuid::new_v4(),
            connections,
            settings: Arc::new(settings),
        })
    }

    pub fn size(&self) -> usize {
        self.connections.status().size
    }

    pub async fn connection(&self) -> Result<Object, BoxError> {
        Ok(self.connections.get().await?)
    }

    pub(super) async fn query(
        &self,
        statement: &Statement,
        timeouts: Timeouts,
    ) -> Result<Written, StoreError> {
        self.run(Work::Query(statement), timeouts).await
    }

    /// For a statement of each turn, whose best plan does not depend on its values.
    pub(super) async fn frequent(&self, statement: &Statement) -> Result<Written, StoreError> {
        let work = match self.settings.prepares {
            true => Work::Prepared(statement),
            false => Work::Query(statement),
        };
        self.run(work, Timeouts::TURN).await
    }

    pub async fn script(&self, text: &str) -> Result<(), StoreError> {
        self.run(Work::Script(text), Timeouts::TURN).await.map(drop)
    }

    async fn run(
        &self,
        work: Work<'_>,
        Timeouts([first, second]): Timeouts,
    ) -> Result<Written, StoreError> {
        let connection = self.connection().await.map_err(StoreError::Backend)?;
        let doubt = match self.try_on(connection, work, first).await {
            Ok(rows) => return Ok(Written { rows, doubt: None }),
            Err(Failure::Final(cause)) => return Err(StoreError::Backend(cause)),
            Err(Failure::Undone(_)) => None,
            Err(Failure::Lost(cause)) => Some(cause),
        };
        let connection = self.new_connection().await.map_err(StoreError::Backend)?;
        match self.try_on(connection, work, second).await {
            Ok(rows) => Ok(Written { rows, doubt }),
            Err(Failure::Final(cause) | Failure::Undone(cause) | Failure::Lost(cause)) => {
                Err(StoreError::Backend(cause))
            }
        }
    }

    /// Closes the older connections that it meets, since what befell one has likely befallen all.
    async fn new_connection(&self) -> Result<Object, BoxError> {
        let now = Instant::now();
        loop {
            let connection = self.connection().await?;
            if Object::metrics(&connection).created >= now {
                return Ok(connection);
            }
            drop(Object::take(connection));
        }
    }

    async fn try_on(
        &self,
        connection: Object,
        work: Work<'_>,
        limit: Duration,
    ) -> Result<Vec<Row>, Failure> {
        let tag = Tag(self.id, Object::id(&connection));
        let mut busy = Busy {
            connection: None,
            tag,
            settings: &self.settings,
        };
        let result = timeout(limit, work.send(busy.connection.insert(connection), tag)).await;
        let result = result.map_err(|_| {
            Failure::Lost(format!("PostgreSQL did not answer within {limit:?}").into())
        })?;
        let result = result.map_err(Failure::from);
        // A script that failed has left its transaction open.
        let is_script = matches!(work, Work::Script(_));
        let is_fit = result.is_ok() || matches!(result, Err(Failure::Final(_))) && !is_script;
        if let (Some(connection), false) = (busy.connection.take(), is_fit) {
            drop(Object::take(connection));
        }
        result
    }
}

impl Work<'_> {
    async fn send(self, client: &Object, tag: Tag) -> Result<Vec<Row>, tokio_postgres::Error> {
        match self {
            Self::Query(statement) | Self::Prepared(statement) => {
                let is_prepared = matches!(self, Self::Prepared(_));
                wire::query(client, tag.on(""), statement, is_prepared).await
            }
            Self::Script(text) => {
                client.batch_execute(&tag.on(text)).await?;
                Ok(Vec::new())
            }
        }
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let passing = [
            SqlState::READ_ONLY_SQL_TRANSACTION,
            SqlState::T_R_SERIALIZATION_FAILURE,
            SqlState::T_R_DEADLOCK_DETECTED,
        ];
        match error.as_db_error() {
            Some(said) if passing.contains(said.code()) => Self::Undone(error.into()),
            Some(said) if said.parsed_severity() == Some(Severity::Error) => {
                Self::Final(error.into())
            }
            _ => Self::Lost(error.into()),
        }
    }
}

/// A connection with a statement under way. If it is dropped so, after a timeout or with its
/// future, the statement is cancelled and the connection closed: the next would queue behind it.
struct Busy<'a> {
    connection: Option<Object>,
    tag: Tag,
    settings: &'a Arc<Settings>,
}

impl Drop for Busy<'_> {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.take() {
            drop(Object::take(connection));
            self.tag.cancel(Arc::clone(self.settings));
        }
    }
}
