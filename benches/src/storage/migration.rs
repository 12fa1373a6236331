//! How long the tables of an earlier release take to migrate, during which no turn runs.

use std::time::Instant;

use picoflow::Result;
use picoflow::store::{Filter, Page, Store};
use serde_json::{Value, json};

use super::Database;

const SESSIONS: u32 = 1_000_000;
const DOCUMENT_BYTES: usize = 1000;

macro_rules! first_two {
    ($database:literal) => {
        [
            include_str!(concat!(
                "../../../picoflow/src/store/",
                $database,
                "/migrations/1-sessions.sql"
            )),
            include_str!(concat!(
                "../../../picoflow/src/store/",
                $database,
                "/migrations/2-rows-and-agendas.sql"
            )),
        ]
    };
}

pub async fn run(server: &str) -> Result<Value> {
    Ok(json!({
        "ms_from_0.1.0": milliseconds(server, false).await?,
        "ms_from_0.1.1": milliseconds(server, true).await?,
    }))
}

async fn milliseconds(server: &str, has_agendas: bool) -> Result<u128> {
    let ([first, second], id, owner) = match server {
        "sqlite" => (
            first_two!("sqlite"),
            "printf('%08d-0000-4000-8000-000000000000', n)",
            "CAST('user' || (n / 3) AS BLOB)",
        ),
        _ => (
            first_two!("postgres"),
            "gen_random_uuid()",
            "('user' || n / 3)::bytea",
        ),
    };
    let database = Database::create(server).await?;
    database.drop_tables().await?;
    database.execute(first).await?;
    let document = r#""x":"y","#.repeat(DOCUMENT_BYTES / 8);
    let fill = format!(
        "WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < {SESSIONS})
        INSERT INTO picoflow_sessions (id, owner, flow, step, status, revision, updated_at, document)
        SELECT {id}, {owner}, 'Flow', 'Step' || (n % 7), CASE WHEN n % 5 = 0 THEN 'running' ELSE 'completed' END,
            1, n, CASE WHEN n % 2 = 0 THEN '{{\"keyed\":{{\"key\":\"sms:' || n || '\"}},' ELSE '' END || '{document}' FROM numbers"
    );
    database.execute(&fill).await?;
    if has_agendas {
        let agendas = "INSERT INTO picoflow_agenda (session, flow, posted) SELECT id, flow, 0 FROM picoflow_sessions";
        database.execute(second).await?;
        database.execute(agendas).await?;
    }
    database.execute("ANALYZE").await?;

    let started = Instant::now();
    let store = database.connect().await?;
    let elapsed = started.elapsed();
    assert_eq!(
        store.list(&Filter::all(), &Page::first(20)).await?.len(),
        20
    );
    database.remove().await?;
    Ok(elapsed.as_millis())
}
