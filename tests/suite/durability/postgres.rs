//! What only the PostgreSQL store has.

use std::cell::Cell;
use std::sync::Arc;
use std::time::UNIX_EPOCH;

use futures_util::future::{join_all, try_join_all};
use picoflow::prelude::*;
use picoflow::provider::{ModelRequest, Provider, ProviderError, TextSink};
use picoflow::store::backend::{Additions, SessionRecord, Tenants, Total, TotalsQuery};
use picoflow::store::{PostgresStore, SessionSummary, Store};
use picoflow::{SessionId, Status};
use tokio::sync::Barrier;

use super::Scratch;
use super::database::{Database, setting};
use crate::support::*;

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn replicas_that_start_together_make_one_schema_and_refuse_a_newer_one() {
    let database = Database::create().await;
    try_join_all((0..12).map(|_| PostgresStore::connect(&database.url)))
        .await
        .unwrap();
    assert_eq!(
        database
            .sql()
            .await
            .execute("UPDATE picoflow_schema SET version = 99", &[])
            .await
            .unwrap(),
        1
    );
    assert_contains(
        PostgresStore::connect(&database.url).await.unwrap_err(),
        "its schema has version 99",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn reports_that_race_with_saves_and_batches_have_each_finished_save_once() {
    let database = Database::create().await;
    let store = PostgresStore::connect(&database.url).await.unwrap();
    let (begun, finished) = (Cell::new(0i64), Cell::new(0));
    let query = TotalsQuery {
        flow: "Flow",
        tenants: Tenants::All,
        first_day: 0,
        now: UNIX_EPOCH,
    };
    let save_and_report = async |_| {
        for day in 0..25 {
            let id: SessionId = format!("{:032x}", begun.get()).parse().unwrap();
            let summary = SessionSummary::new(id, "Flow", "Step", Status::Running, UNIX_EPOCH);
            let total = |day| Total {
                day,
                variant: "".into(),
                name: "it's \"ü\"".into(),
                ends: None,
                amount: 1,
            };
            let additions = Additions {
                flow: "Flow",
                totals: vec![total(0), total(day + 1)],
            };
            let record =
                SessionRecord::new(summary, 1, "{}".into()).with_additions(Some(additions));
            begun.set(begun.get() + 1);
            store.commit(record).await.unwrap();
            finished.set(finished.get() + 1);
            // That adds a batch up.
            store.expire_counts(UNIX_EPOCH).await.unwrap();

            let least = finished.get();
            let totals = store.totals(&query).await.unwrap();
            let counted = totals.iter().find(|it| it.day == 0).unwrap();
            assert_eq!(counted.name, total(0).name);
            assert!((least..=begun.get()).contains(&counted.amount));
            assert_eq!(
                totals.iter().map(|it| it.amount).sum::<i64>(),
                2 * counted.amount
            );
        }
    };
    join_all((0..8).map(save_and_report)).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn sslmode_means_what_it_does_in_libpq() {
    let database = Database::create().await;
    let connect = async |query: &str| {
        PostgresStore::connect(&format!("{}?{query}", database.direct_url)).await
    };
    let trusted = format!(
        "sslmode=verify-full&sslrootcert={}",
        setting("PICOFLOW_TEST_POSTGRES_CA")
    );
    let ask =
        "SELECT ssl FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = $1";
    for (name, query, is_encrypted) in [
        ("a", "sslmode=disable", false),
        ("b", "", true),
        ("c", "sslmode=require", true),
        ("d", &trusted, true),
    ] {
        let _store = connect(&format!("application_name={name}&{query}"))
            .await
            .unwrap();
        assert_eq!(
            database
                .sql()
                .await
                .query_one(ask, &[&name])
                .await
                .unwrap()
                .get::<_, bool>(0),
            is_encrypted
        );
    }
    let config: tokio_postgres::Config = database.direct_url.parse().unwrap();
    let port = config.get_ports()[0];
    let user = config.get_user().unwrap();
    let name = config.get_dbname().unwrap();
    let pairs = format!(
        "host=127.0.0.1 port={port} user={user} dbname={name} application_name=e sslmode=disable"
    );
    let _store = PostgresStore::connect(&pairs).await.unwrap();
    assert!(
        !database
            .sql()
            .await
            .query_one(ask, &[&"e"])
            .await
            .unwrap()
            .get::<_, bool>(0)
    );
    for strict in [
        "sslmode=verify-full",
        "sslrootcert=system",
        "sslrootcert=system&sslmode=prefer",
    ] {
        assert_contains(connect(strict).await.unwrap_err(), "certificate");
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn the_options_of_hosted_databases_and_a_client_certificate_are_taken() {
    let database = Database::create().await;
    let authority = setting("PICOFLOW_TEST_POSTGRES_CA");
    let file = |name| authority.replace("ca.crt", name);
    let identity = format!(
        "sslcert={}&sslkey={}",
        file("server.crt"),
        file("server.key")
    );
    let query = format!(
        "application_name=f&ssl=true&target_session_attrs=primary&connect_timeout=30&{identity}"
    );
    let _store = PostgresStore::connect(&format!("{}?{query}", database.direct_url))
        .await
        .unwrap();
    let ask = "SELECT client_dn FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'f'";
    assert_eq!(
        database
            .sql()
            .await
            .query_one(ask, &[])
            .await
            .unwrap()
            .get::<_, &str>(0),
        "/CN=server"
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn libpq_variables_fill_in_what_the_url_leaves_out() {
    let database = Database::create().await;
    let scratch = Scratch::new();
    let role = "CREATE ROLE guarded LOGIN SUPERUSER PASSWORD 'hunter2'";
    database.sql().await.batch_execute(role).await.unwrap();
    let url = database.direct_url.replace("postgres@", "guarded@");
    let start = async |variables: &[(&str, &str)]| {
        let mut command = tokio::process::Command::new(env!("CARGO_BIN_EXE_shop-server"));
        // The bad lease ends the program just after its store has opened.
        command
            .arg(&url)
            .arg(&scratch.ledger.0)
            .arg("opened")
            .envs(variables.iter().copied());
        String::from_utf8(command.output().await.unwrap().stderr).unwrap()
    };
    let password = ("PGPASSWORD", "hunter2");
    let strict = ("PGSSLMODE", "verify-full");
    assert_contains(start(&[]).await, "password");
    assert_contains(start(&[password]).await, "InvalidDigit");
    assert_contains(start(&[password, strict]).await, "ertificate");
    assert_contains(
        start(&[
            password,
            strict,
            ("PGSSLROOTCERT", &setting("PICOFLOW_TEST_POSTGRES_CA")),
        ])
        .await,
        "InvalidDigit",
    );
    assert_contains(
        start(&[password, ("PGSSLCRL", "revoked.pem")]).await,
        "PGSSLCRL is set",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn another_role_reads_nothing_until_it_has_a_policy() {
    let database = Database::create().await;
    let store = PostgresStore::connect(&database.url).await.unwrap();
    let model = picoflow_testkit::MockModel::new().says("Hello");
    let engine = builder::<Meeting>(&model).store(store).build().unwrap();
    let session = engine.run(Turn::new("Meeting")).await.unwrap().session();

    let sql = database.sql().await;
    let expose =
        "CREATE ROLE web LOGIN; GRANT ALL ON ALL TABLES IN SCHEMA public TO web; SET ROLE web";
    sql.batch_execute(expose).await.unwrap();
    assert!(
        sql.query("SELECT FROM picoflow_sessions", &[])
            .await
            .unwrap()
            .is_empty()
    );
    let open = "SELECT FROM pg_tables WHERE tablename LIKE 'picoflow%' AND NOT rowsecurity";
    assert!(sql.query(open, &[]).await.unwrap().is_empty());

    let as_web = database.direct_url.replace("postgres@", "web@");
    let refusal = PostgresStore::connect(&as_web)
        .await
        .unwrap_err()
        .to_string();
    let (_, policies) = refusal.split_once("run: ").expect(&refusal);
    sql.batch_execute(&format!("RESET ROLE; {policies}"))
        .await
        .unwrap();
    let store = PostgresStore::connect(&as_web).await.unwrap();
    assert!(store.load(session).await.unwrap().is_some());
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn only_verify_full_checks_the_hosts_name() {
    let database = Database::create().await;
    let url = database.direct_url.replace("127.0.0.1", "other.invalid");
    let authority = setting("PICOFLOW_TEST_POSTGRES_CA");
    let connect = async |mode: &str, roots: &str| {
        let query = format!("hostaddr=127.0.0.1&sslmode={mode}&sslrootcert={roots}");
        PostgresStore::connect(&format!("{url}?{query}")).await
    };
    connect("verify-ca", &authority).await.unwrap();
    assert_contains(
        connect("verify-full", &authority).await.unwrap_err(),
        "not valid for name",
    );
    let stranger = authority.replace("ca.crt", "old.crt");
    assert_contains(
        connect("verify-ca", &stranger).await.unwrap_err(),
        "UnknownIssuer",
    );
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn the_default_mode_takes_a_certificate_of_version_1() {
    let database = Database::create_exclusive().await;
    let old = setting("PICOFLOW_TEST_POSTGRES_CA").replace("ca.crt", "old.crt");
    let connect_after = async |change: &str| {
        let change = format!("ALTER SYSTEM {change}");
        database.sql().await.batch_execute(&change).await.unwrap();
        database.restart().await;
        PostgresStore::connect(&database.direct_url).await.map(drop)
    };
    let by_tls_1_3 = connect_after(&format!("SET ssl_cert_file = '{old}'")).await;
    let by_tls_1_2 = connect_after("SET ssl_max_protocol_version = 'TLSv1.2'").await;
    connect_after("RESET ALL").await.unwrap();
    by_tls_1_3.and(by_tls_1_2).unwrap();
}

/// Answers only once every turn is in its model call.
struct Rendezvous(Arc<Barrier>);

impl Provider for Rendezvous {
    async fn complete(
        &self,
        _: &ModelRequest,
        _: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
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
    let store = PostgresStore::connect(&format!("{}?pool_size=1", database.url))
        .await
        .unwrap();
    let model = Rendezvous(Barrier::new(8).into());
    let engine = Engine::builder()
        .flow::<Meeting>()
        .provider("mock", model)
        .store(store)
        .build()
        .unwrap();
    for reply in join_all((0..8).map(|_| engine.run(Turn::new("Meeting")))).await {
        assert_eq!(reply.unwrap().text(), "Met");
    }
}
