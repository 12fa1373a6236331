//! What only the SQLite store has.

use std::path::Path;
use std::time::SystemTime;

use futures_util::FutureExt;
use futures_util::future::try_join_all;
use picoflow::server::Api;
use picoflow::store::backend::SessionRecord;
use picoflow::store::{Filter, SessionSummary, SqliteStore, Store};
use picoflow::{SessionId, Status};
use picoflow_tests::shop;
use rusqlite::Connection;

use super::Scratch;
use crate::support::*;

fn id(number: u32) -> SessionId {
    format!("{number:032x}").parse().unwrap()
}

fn record(number: u32, flow: &'static str, revision: u64, document: &str) -> SessionRecord {
    let summary = SessionSummary::new(id(number), flow, "Step", Status::Running, SystemTime::now());
    SessionRecord::new(summary, revision, document.into())
}

async fn open(scratch: &Scratch) -> (SqliteStore, Connection) {
    let path = scratch.folder.path().join("sessions.db");
    (
        SqliteStore::open(&path).await.unwrap(),
        Connection::open(path).unwrap(),
    )
}

fn is_on_disk(folder: &Path, text: &str) -> bool {
    let files =
        ["sessions.db", "sessions.db-wal"].map(|name| std::fs::read(folder.join(name)).unwrap());
    files
        .iter()
        .any(|bytes| String::from_utf8_lossy(bytes).contains(text))
}

#[tokio::test]
async fn a_purge_or_delete_leaves_no_revision_in_the_file_or_its_log() {
    let scratch = Scratch::new();
    let (store, _) = open(&scratch).await;
    for (number, flow) in [(1, "Purged"), (2, "Deleted")] {
        store
            .commit(record(
                number,
                flow,
                1,
                &format!("{flow} secret ").repeat(5000),
            ))
            .await
            .unwrap();
        store
            .commit(record(number, flow, 2, &format!("{flow} secret")))
            .await
            .unwrap();
    }
    store
        .purge(&Filter::all().with_flow("Purged"))
        .await
        .unwrap();
    assert!(!is_on_disk(scratch.folder.path(), "Purged secret"));
    assert!(is_on_disk(scratch.folder.path(), "Deleted secret"));
    store.delete(id(2)).await.unwrap();
    assert!(!is_on_disk(scratch.folder.path(), "Deleted secret"));
}

#[tokio::test]
async fn a_save_goes_ahead_of_a_long_purge() {
    let scratch = Scratch::new();
    let (store, connection) = open(&scratch).await;
    let flow = |number| if number % 10 == 0 { "Kept" } else { "Old" };
    try_join_all((0..3000).map(|number| store.commit(record(number, flow(number), 1, "{}"))))
        .await
        .unwrap();
    let old = Filter::all().with_flow("Old");
    let mut purge = Box::pin(store.purge(&old));
    assert!(purge.as_mut().now_or_never().is_none());
    store.commit(record(0, "Kept", 2, "{}")).await.unwrap();
    let count = || {
        connection
            .query_one("SELECT count(*) FROM picoflow_sessions", [], |row| {
                row.get::<_, i64>(0)
            })
            .unwrap()
    };
    assert!(count() > 2000);
    assert_eq!((purge.await.unwrap(), count()), (2700, 300));
}

#[tokio::test]
async fn health_fails_while_the_file_takes_no_writes() {
    let scratch = Scratch::new();
    let (store, connection) = open(&scratch).await;
    let url = serve(Api::new(shop::engine(store, &scratch.ledger)).router()).await;
    let status = async || {
        client()
            .get(format!("{url}/ai/health"))
            .send()
            .await
            .unwrap()
            .status()
    };
    connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    assert_eq!(status().await, 503);
    connection.execute_batch("COMMIT").unwrap();
    assert_eq!(status().await, 200);
}

#[cfg(unix)]
#[tokio::test]
async fn only_its_owner_can_read_a_new_file_or_one_that_everyone_could() {
    use std::os::unix::fs::PermissionsExt;

    for is_old in [false, true] {
        let scratch = Scratch::new();
        let file = |suffix| scratch.folder.path().join(format!("sessions.db{suffix}"));
        if is_old {
            std::fs::copy(fixture("format-2/sessions.sqlite"), file("")).unwrap();
            std::fs::set_permissions(file(""), PermissionsExt::from_mode(0o644)).unwrap();
        }
        let (store, _) = open(&scratch).await;
        store.commit(record(1, "Flow", 1, "{}")).await.unwrap();
        let mode = |suffix| file(suffix).metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!(["", "-wal", "-shm"].map(mode), [0o600; 3]);
    }
}

#[tokio::test]
async fn deleted_text_leaves_the_log_once_a_reader_has_gone() {
    let scratch = Scratch::new();
    let (store, reader) = open(&scratch).await;
    store
        .commit(record(1, "Flow", 1, "a secret"))
        .await
        .unwrap();
    reader
        .execute_batch("BEGIN; SELECT count(*) FROM picoflow_sessions")
        .unwrap();
    store.delete(id(1)).await.unwrap();
    assert!(is_on_disk(scratch.folder.path(), "a secret"));

    reader.execute_batch("COMMIT").unwrap();
    let erased = async {
        while is_on_disk(scratch.folder.path(), "a secret") {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), erased)
        .await
        .unwrap();
}
