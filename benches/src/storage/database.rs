//! A database of the benchmark's own, and what it says of itself.

use std::time::Duration;

use picoflow::Result;
use picoflow::store::{AnyStore, open};
use tempfile::TempDir;
use tokio_postgres::{Client, NoTls};

pub struct Database {
    pub store: AnyStore,
    url: String,
    kind: Kind,
}

#[expect(clippy::large_enum_variant, reason = "there is one of these at a time")]
enum Kind {
    Sqlite {
        sql: rusqlite::Connection,
        _folder: TempDir,
    },
    Postgres {
        sql: Client,
        server: Client,
        name: String,
    },
}

/// What PostgreSQL has done for connections that have closed.
pub struct ServerWork {
    /// On all of its databases.
    pub cpu: Duration,
    pub transactions: i64,
    /// Of its write-ahead log, which all of its databases share.
    pub syncs: i64,
}

/// Linux counts a process's time in these.
const TICK: Duration = Duration::from_millis(10);
/// How long a backend may take to report and exit.
const EXIT_TIME: Duration = Duration::from_secs(2);

/// A field of `/proc/PID/stat`, by its number in the manual.
fn process_field(process: u32, number: usize) -> Result<u32> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
    Ok(stat
        .split(' ')
        .nth(number - 1)
        .ok_or("its stat is short")?
        .parse()?)
}

async fn connect(url: &str) -> Result<Client> {
    let (client, connection) = tokio_postgres::connect(url, NoTls).await?;
    tokio::spawn(connection);
    Ok(client)
}

impl Database {
    pub async fn create(server: &str) -> Result<Self> {
        if server == "sqlite" {
            // The system's temporary folder may be in memory.
            let folder = tempfile::tempdir_in(env!("CARGO_MANIFEST_DIR"))?;
            let path = folder.path().join("sessions.db");
            let url = format!("sqlite:{}", path.display());
            let store = open(&url).await?;
            let sql = rusqlite::Connection::open(path)?;
            let kind = Kind::Sqlite {
                sql,
                _folder: folder,
            };
            return Ok(Self { store, url, kind });
        }
        let name = format!("picoflow_bench_{}", fastrand::u32(..));
        let (server, options) = server.split_once('?').unwrap_or((server, ""));
        let url = format!("{server}/{name}");
        let server = connect(server).await?;
        server
            .batch_execute(&format!("CREATE DATABASE {name}"))
            .await?;
        let sql = connect(&url).await?;
        let url = format!("{url}?{options}");
        Ok(Self {
            store: open(&url).await?,
            url,
            kind: Kind::Postgres { sql, server, name },
        })
    }

    pub async fn remove(self) -> Result<()> {
        if let Kind::Postgres { server, name, .. } = self.kind {
            server
                .batch_execute(&format!("DROP DATABASE {name} WITH (FORCE)"))
                .await?;
        }
        Ok(())
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    pub async fn server_work(&self) -> Result<Option<ServerWork>> {
        const PARENT: usize = 4;
        const CHILDRENS_USER_TIME: usize = 16;
        const CHILDRENS_SYSTEM_TIME: usize = 17;
        let Kind::Postgres { sql, .. } = &self.kind else {
            return Ok(None);
        };
        tokio::time::sleep(EXIT_TIME).await;
        let counts = "SELECT pg_backend_pid(), xact_commit, wal_sync FROM pg_stat_database, pg_stat_wal \
            WHERE datname = current_database()";
        let row = sql.query_one(counts, &[]).await?;
        let server = process_field(row.get::<_, i32>(0).unsigned_abs(), PARENT)?;
        let ticks = process_field(server, CHILDRENS_USER_TIME)?
            + process_field(server, CHILDRENS_SYSTEM_TIME)?;
        Ok(Some(ServerWork {
            cpu: TICK * ticks,
            transactions: row.get(1),
            syncs: row.get(2),
        }))
    }

    /// As another replica would.
    pub async fn connect(&self) -> Result<AnyStore> {
        Ok(open(&self.url).await?)
    }

    /// The processes that serve the store's connections.
    pub async fn backends(&self) -> Result<Vec<u32>> {
        let Kind::Postgres { sql, .. } = &self.kind else {
            return Ok(Vec::new());
        };
        let others = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() \
            AND backend_type = 'client backend' AND pid <> pg_backend_pid()";
        let rows = sql.query(others, &[]).await?;
        Ok(rows
            .iter()
            .map(|row| row.get::<_, i32>(0).unsigned_abs())
            .collect())
    }

    /// Gives each session a timer of flow `Alarm`. The oldest `due` are due, and the others in 2096.
    pub async fn add_timers(&self, due: u32) -> Result<()> {
        let insert = format!(
            "INSERT INTO picoflow_agenda (session, flow, posted, due) SELECT id, 'Alarm', 0,
                 CASE WHEN updated_at < {due} THEN 0 ELSE 4000000000000 + updated_at END FROM picoflow_sessions"
        );
        self.execute(&insert).await
    }

    pub async fn execute(&self, statements: &str) -> Result<()> {
        match &self.kind {
            Kind::Sqlite { sql, .. } => sql.execute_batch(statements)?,
            Kind::Postgres { sql, .. } => sql.batch_execute(statements).await?,
        }
        Ok(())
    }

    pub async fn drop_tables(&self) -> Result<()> {
        let statements: String = match &self.kind {
            Kind::Sqlite { sql, .. } => {
                let drops = "SELECT group_concat('DROP TABLE ' || name, ';') FROM sqlite_schema WHERE type = 'table'";
                sql.query_row(drops, [], |row| row.get(0))?
            }
            Kind::Postgres { .. } => "DROP SCHEMA public CASCADE; CREATE SCHEMA public".into(),
        };
        self.execute(&statements).await
    }

    /// So far: all that this process wrote to files, or PostgreSQL to its log.
    pub async fn bytes_written(&self) -> Result<i64> {
        if let Kind::Postgres { sql, .. } = &self.kind {
            let position = "SELECT (pg_current_wal_insert_lsn() - '0/0')::bigint";
            return Ok(sql.query_one(position, &[]).await?.get(0));
        }
        let counters = std::fs::read_to_string("/proc/self/io")?;
        let written = counters
            .lines()
            .find_map(|line| line.strip_prefix("wchar: "));
        Ok(written.ok_or("/proc/self/io has no wchar")?.parse()?)
    }

    /// The pages of its tables and indexes, free space included.
    pub async fn bytes_stored(&self) -> Result<i64> {
        Ok(match &self.kind {
            Kind::Sqlite { sql, .. } => {
                let size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size";
                sql.query_row(size, [], |row| row.get(0))?
            }
            Kind::Postgres { sql, .. } => {
                let size = "SELECT pg_total_relation_size('picoflow_sessions') + pg_total_relation_size('picoflow_rows')";
                sql.query_one(size, &[]).await?.get(0)
            }
        })
    }

    /// What autovacuum would do in time.
    pub async fn settle(&self) -> Result<()> {
        if let Kind::Postgres { sql, .. } = &self.kind {
            sql.batch_execute("VACUUM ANALYZE").await?;
        }
        Ok(())
    }

    /// Of 4 flows and 5 steps, with 200 for each owner. One in 5 is running, and one in 11 has failed.
    /// Only the oldest 100 are of flow `Rare`, and aborted.
    pub async fn add_sessions(&self, count: u64) -> Result<()> {
        let insert = |id: &str, owner: &str| {
            format!(
                "WITH RECURSIVE numbers(n) AS (VALUES (0) UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {count})
                INSERT INTO picoflow_sessions (id, owner, flow, step, status, failure, failed_revision, revision, updated_at, document)
                SELECT {id}, {owner},
                    CASE WHEN n < 100 THEN 'Rare' ELSE 'Flow' || (n % 4) END, 'Step' || (n / 4 % 5),
                    CASE WHEN n < 100 THEN 'aborted' WHEN n / 20 % 5 = 0 THEN 'running' ELSE 'completed' END,
                    CASE WHEN n % 11 = 0 THEN 'TOOL_FAILED' ELSE '' END, CASE WHEN n % 11 = 0 THEN 1 END, 1, n, '{{}}'
                FROM numbers"
            )
        };
        match &self.kind {
            Kind::Sqlite { sql, .. } => {
                let id = "printf('%s-0000-4000-8000-%012d', lower(hex(randomblob(4))), n)";
                sql.execute_batch(&insert(id, "CAST('user' || (n / 200) AS BLOB)"))?
            }
            Kind::Postgres { sql, .. } => {
                sql.batch_execute(&insert("gen_random_uuid()", "('user' || n / 200)::bytea"))
                    .await?
            }
        }
        Ok(())
    }
}
