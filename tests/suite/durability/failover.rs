//! The PostgreSQL store, when its connections go bad.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, SystemTime};

use picoflow::store::backend::SessionRecord;
use picoflow::store::{Filter, PostgresStore, SessionSummary, Store};
use picoflow::{SessionId, Status};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::sleep;

use super::database::Database;
use crate::support::StoreExt;

fn record(revision: u64) -> SessionRecord {
    let id: SessionId = "7b0890e7-8807-4d8b-b388-c976a382f66f".parse().unwrap();
    SessionRecord::new(
        SessionSummary::new(id, "Flow", "Step", Status::Running, SystemTime::now()),
        revision,
        revision.to_string(),
    )
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn a_read_only_server_is_unhealthy_and_its_connections_are_replaced() {
    let database = Database::create().await;
    let admin = database.sql().await;
    let name = database.direct_url.rsplit('/').next().unwrap();
    let set_read_only = async |is_on: bool| {
        let statement =
            format!("ALTER DATABASE {name} SET default_transaction_read_only = {is_on}");
        admin.batch_execute(&statement).await.unwrap();
    };
    PostgresStore::connect(&database.direct_url).await.unwrap();
    set_read_only(true).await;
    let store = PostgresStore::connect(&database.direct_url).await.unwrap();
    store.check_health().await.unwrap_err();
    // This leaves a read-only connection in the pool.
    store.find_origin("none").await.unwrap();
    set_read_only(false).await;
    store.commit(record(1)).await.unwrap();
    store.check_health().await.unwrap();
}

/// Passes connections on to `url`'s server. Those from before the count last rose get no more answers.
async fn firewall(url: &str, generation: Arc<AtomicUsize>) -> String {
    let server = url.split(['@', '/']).nth(3).unwrap().to_owned();
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = url.replace(&server, &listener.local_addr().unwrap().to_string());
    tokio::spawn(async move {
        loop {
            let (mut from_client, mut to_client) = listener.accept().await.unwrap().0.into_split();
            let (mut from_server, mut to_server) =
                TcpStream::connect(&server).await.unwrap().into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_server).await });
            let born = generation.load(SeqCst);
            let generation = Arc::clone(&generation);
            tokio::spawn(async move {
                let mut buffer = [0; 4096];
                while let Ok(length @ 1..) = from_server.read(&mut buffer).await {
                    if generation.load(SeqCst) == born {
                        let _ = to_client.write_all(&buffer[..length]).await;
                    }
                }
            });
        }
    });
    url
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn a_save_on_a_silent_connection_is_confirmed_on_a_new_one() {
    let database = Database::create().await;
    let generation = Arc::new(AtomicUsize::new(0));
    let store =
        PostgresStore::connect(&firewall(&database.direct_url, Arc::clone(&generation)).await)
            .await
            .unwrap();
    generation.fetch_add(1, SeqCst);
    store.commit(record(1)).await.unwrap();
    store.commit(record(2)).await.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn a_statement_that_times_out_is_cancelled_even_through_pgbouncer() {
    let database = Database::create().await;
    let store = PostgresStore::connect(&database.pooled_url).await.unwrap();
    store.commit(record(1)).await.unwrap();
    let blocker = database.sql().await;
    blocker
        .batch_execute("BEGIN; LOCK picoflow_sessions")
        .await
        .unwrap();

    let watcher = database.sql().await;
    let ask = "SELECT array_agg(pid) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'";
    let waiting = async || {
        watcher
            .query_one(ask, &[])
            .await
            .unwrap()
            .get::<_, Option<Vec<i32>>>(0)
            .unwrap_or_default()
    };
    let watch = async {
        let mut first = Vec::new();
        while first.is_empty() {
            first = waiting().await;
        }
        // The lock is held until the first try is gone, which only a cancel brings about.
        while waiting().await.contains(&first[0]) {
            sleep(Duration::from_millis(50)).await;
        }
        blocker.batch_execute("COMMIT").await.unwrap();
    };
    let both = tokio::time::timeout(Duration::from_secs(120), async {
        tokio::join!(store.commit(record(2)), watch)
    });
    both.await.unwrap().0.unwrap();
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn a_save_that_no_standby_has_confirmed_is_not_reported_as_done() {
    let database = Database::create().await;
    let local = PostgresStore::connect(&database.direct_url).await.unwrap();
    local.commit(record(1)).await.unwrap();
    let url = format!("{}?options=-csynchronous_commit%3Don", database.direct_url);
    let replicated = PostgresStore::connect(&url).await.unwrap();

    let watcher = database.sql().await;
    let ask = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'transactionid'";
    // The second try waits for the first one's row, unless a cancel has let that commit show.
    let second_try_waits = async {
        while watcher.query_one(ask, &[]).await.unwrap().get::<_, i64>(0) == 0 {
            sleep(Duration::from_millis(50)).await;
        }
        sleep(Duration::from_secs(1)).await;
    };
    tokio::select! {
        saved = replicated.commit(record(2)) => panic!("it ended with {saved:?}"),
        () = second_try_waits => {}
    }
    let stored = local.load(record(1).summary().id()).await.unwrap().unwrap();
    assert_eq!(stored, "1");
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn a_purge_goes_on_past_its_first_batch() {
    let database = Database::create().await;
    let store = PostgresStore::connect(&database.url).await.unwrap();
    let save = async |number: u64| {
        let id = format!("7b0890e7-8807-4d8b-b388-{number:012}");
        let summary = SessionSummary::new(
            id.parse().unwrap(),
            "Flow",
            "Step",
            Status::Running,
            SystemTime::now(),
        );
        store
            .commit(SessionRecord::new(summary, 1, "{}".into()))
            .await
    };
    for number in 0..1010 {
        save(number).await.unwrap();
    }
    assert_eq!(store.purge(&Filter::all()).await.unwrap(), 1010);
}
