//! Databases on the server of `tests/with-postgres`.

use tokio::sync::{Semaphore, SemaphorePermit};

const SHARES: u32 = 1000;
/// A test that restarts the server takes all of it.
static SERVER: Semaphore = Semaphore::const_new(SHARES as usize);

pub fn setting(name: &str) -> String {
    std::env::var(name)
        .unwrap_or_else(|_| panic!("{name} is not set: run this test under tests/with-postgres"))
}

async fn connect(url: &str) -> tokio_postgres::Client {
    let (client, connection) = tokio_postgres::connect(url, tokio_postgres::NoTls)
        .await
        .unwrap();
    tokio::spawn(connection);
    client
}

/// An empty database of one test's own.
pub struct Database {
    /// Either of the next two. `PICOFLOW_TEST_POOLED=1` chooses PgBouncer.
    pub url: String,
    pub direct_url: String,
    pub pooled_url: String,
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
        let share = SERVER.acquire_many(shares).await.unwrap();
        let server = setting("PICOFLOW_TEST_POSTGRES");
        let name = format!("test_{}", fastrand::u64(..));
        connect(&server)
            .await
            .batch_execute(&format!("CREATE DATABASE {name}"))
            .await
            .unwrap();
        let direct_url = format!("{server}/{name}");
        let pooled_url = format!("{}/{name}", setting("PICOFLOW_TEST_PGBOUNCER"));
        let url = if std::env::var_os("PICOFLOW_TEST_POOLED").is_some() {
            &pooled_url
        } else {
            &direct_url
        };
        Self {
            url: url.clone(),
            direct_url,
            pooled_url,
            _share: share,
        }
    }

    pub async fn sql(&self) -> tokio_postgres::Client {
        connect(&self.direct_url).await
    }

    /// Stops the server with no shutdown, so that it comes back through crash recovery.
    pub async fn restart(&self) {
        let restart = setting("PICOFLOW_TEST_POSTGRES_RESTART");
        assert!(
            tokio::process::Command::new("sh")
                .args(["-c", &restart])
                .status()
                .await
                .unwrap()
                .success()
        );
    }
}
