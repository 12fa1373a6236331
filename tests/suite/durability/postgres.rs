//! What only the PostgreSQL store has.

use std::sync::Arc;

use futures_util::future::{join_all, try_join_all};
use picoflow::prelude::*;
use picoflow::provider::{ModelRequest, Provider, ProviderError, TextSink};
use picoflow::store::PostgresStore;
use tokio::sync::{Barrier, Semaphore, SemaphorePermit};

use crate::support::*;

const SHARES: u32 = 1000;
/// A test that restarts the server takes all of it.
static SERVER: Semaphore = Semaphore::const_new(SHARES as usize);

fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run this test under tests/with-postgres"))
}

/// An empty database of one test's own.
pub struct Database {
    pub url: String,
    _share: SemaphorePermit<'static>,
}

impl Database {
    pub async fn create() -> Self {
        Self::with_shares(1).await
    }

    pub async fn create_exclusive() -> Self {
        Self::with_shares(SHARES).await
    }

    async fn with_shares(shares: u32) -> Self {
        let (server, name) = (setting("PICOFLOW_TEST_POSTGRES"), format!("test_{}", fastrand::u64(..)));
        let mut database = Self { url: server.clone(), _share: SERVER.acquire_many(shares).await.unwrap() };
        database.sql().await.batch_execute(&format!("CREATE DATABASE {name}")).await.unwrap();
        database.url = format!("{server}/{name}");
        database
    }

    pub async fn sql(&self) -> tokio_postgres::Client {
        let (client, connection) = tokio_postgres::connect(&self.url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }

    /// Stops the server with no shutdown, so that it comes back through crash recovery.
    pub async fn restart(&self) {
        let restart = setting("PICOFLOW_TEST_POSTGRES_RESTART");
        assert!(tokio::process::Command::new("sh").args(["-c", &restart]).status().await.unwrap().success());
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn replicas_that_start_together_make_one_schema_and_refuse_a_newer_one() {
    let database = Database::create().await;
    try_join_all((0..12).map(|_| PostgresStore::connect(&database.url))).await.unwrap();
    assert_eq!(database.sql().await.execute("UPDATE picoflow_schema SET version = 2", &[]).await.unwrap(), 1);
    assert_contains(PostgresStore::connect(&database.url).await.unwrap_err(), "its schema has version 2");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn sslmode_means_what_it_does_in_libpq() {
    let database = Database::create().await;
    let connect = async |query: &str| PostgresStore::connect(&format!("{}?{query}", database.url)).await;
    let trusted = format!("sslmode=verify-full&sslrootcert={}", setting("PICOFLOW_TEST_POSTGRES_CA"));
    let ask = "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = $1";
    for (name, query, is_encrypted) in
        [("a", "sslmode=disable", false), ("b", "", true), ("c", "sslmode=require", true), ("d", &trusted, true)]
    {
        let _store = connect(&format!("application_name={name}&{query}")).await.unwrap();
        assert_eq!(database.sql().await.query_one(ask, &[&name]).await.unwrap().get::<_, bool>(0), is_encrypted);
    }
    let config: tokio_postgres::Config = database.url.parse().unwrap();
    let (port, user, name) = (config.get_ports()[0], config.get_user().unwrap(), config.get_dbname().unwrap());
    let pairs = format!("host=127.0.0.1 port={port} user={user} dbname={name} application_name=e sslmode=disable");
    let _store = PostgresStore::connect(&pairs).await.unwrap();
    assert!(!database.sql().await.query_one(ask, &[&"e"]).await.unwrap().get::<_, bool>(0));
    assert_contains(connect("sslmode=verify-full").await.unwrap_err(), "certificate");
}

/// Answers only once every turn is in its model call.
struct Rendezvous(Arc<Barrier>);

impl Provider for Rendezvous {
    async fn complete(&self, _: &ModelRequest, _: TextSink<'_>) -> Result<ModelResponse, ProviderError> {
        self.0.wait().await;
        Ok(ModelResponse::new("Met"))
    }
}

chat_step!(Wait);
flow_of!(Meeting: Wait);

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn no_connection_is_held_during_a_model_call() {
    let database = Database::create().await;
    let store = PostgresStore::connect(&format!("{}?pool_size=1", database.url)).await.unwrap();
    let model = Rendezvous(Barrier::new(8).into());
    let engine = Engine::builder().flow::<Meeting>().provider("mock", model).store(store).build().unwrap();
    for reply in join_all((0..8).map(|_| engine.run(Turn::new("Meeting")))).await {
        assert_eq!(reply.unwrap().text(), "Met");
    }
}
