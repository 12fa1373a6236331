//! Format 2. Its fixtures are what a release stored, and are never made again.

mod flow;
mod resume;

use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use picoflow::journal::Level;
use picoflow::prelude::*;
use picoflow::signals::Delivery;
use picoflow::store::{AnyStore, Filter, Page, Store, open};
use picoflow::{EngineBuilder, Reply, SessionId};
use serde_json::{Value, json};

use super::{Database, Scratch, assert_fits_schema};
use crate::support::*;
use flow::*;

/// An engine whose clock starts at the time of the fixtures.
struct Rig {
    engine: Engine,
    outages: Outages,
    effects: Log,
    now: Arc<Mutex<SystemTime>>,
}

impl Rig {
    fn on(store: AnyStore, setup: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Self {
        let (outages, effects) = (Outages::default(), Log::default());
        let now = Arc::new(Mutex::new(SystemTime::UNIX_EPOCH + HOUR * 499_200));
        let clock = Arc::clone(&now);
        let builder = Engine::builder()
            .flow::<Spa>()
            .provider("mock", Puppet(outages.clone()))
            .store(store)
            .service(outages.clone())
            .service(effects.clone())
            .clock(move || *clock.lock());
        Self {
            engine: setup(builder).build().unwrap(),
            outages,
            effects,
            now,
        }
    }

    async fn say(&self, owner: &str, id: SessionId, message: &str) -> Reply {
        let turn = turn(owner, id).message(message);
        self.engine.run(turn).await.unwrap()
    }

    /// What a worker delivers, by owner and then in order.
    async fn work(&self) -> Vec<String> {
        let delivered = Arc::new(Mutex::new(Vec::new()));
        let (sent, outages) = (Arc::clone(&delivered), self.outages.clone());
        let deliver = move |delivery: Delivery| {
            if outages.has("gateway") {
                return std::future::ready(Err("the gateway is out of order".into()));
            }
            sent.lock().push(delivery);
            std::future::ready(Ok(()))
        };
        let worker = self.engine.worker(deliver).unwrap();
        worker.run_due().await.unwrap();
        let mut delivered = delivered.lock();
        delivered.sort_by(|one, other| one.owner().cmp(&other.owner()));
        let texts = delivered.iter().map(|delivery| delivery.reply().text());
        texts.map(String::from).collect()
    }
}

fn turn(owner: &str, id: SessionId) -> Turn {
    Turn::new("Spa").owner(owner).existing_session(id)
}

fn act(what: &str) -> String {
    format!("/act {}", json!({ "what": what }))
}

/// `exports` has a line for each owner: all that the release itself read of their sessions.
async fn opens_whole_and_resumes(store: AnyStore, exports: &str) {
    let rig = Rig::on(store, |builder| builder.journal(Level::Trace));
    let exports = std::fs::read_to_string(fixture(exports)).unwrap();
    let mut count = 0;
    for line in exports.lines() {
        // That release wrote the oldest format that held a session, and an export began with its owner.
        let expected: Value = line
            .replacen(r#"{"owner":"#, r#"{"customer":"#, 1)
            .replace(r#""format":1,"#, r#""format":2,"#)
            .parse()
            .unwrap();
        let owner = expected["customer"].as_str().unwrap();
        let export = rig.engine.customer(owner).export().await.unwrap();
        assert_eq!(export.parse::<Value>().unwrap(), expected, "{owner}");
        count += expected["sessions"].as_array().unwrap().len();
    }

    let (store, page) = (rig.engine.store(), Page::first(99));
    let all = store.list(&Filter::all(), &page).await.unwrap();
    assert_eq!(all.len(), count);
    let untouched = resume::each(&rig, &all).await;
    assert_eq!(untouched, [""; 0]);
    for summary in all {
        let document = stored(&rig.engine, summary.id()).await.to_json().unwrap();
        assert_fits_schema(&document.parse().unwrap());
        rig.engine.journal(summary.id()).entries().await.unwrap();
    }
}

#[tokio::test]
async fn a_sqlite_file_resumes() {
    let scratch = Scratch::new();
    let copy = scratch.folder.path().join("sessions.db");
    std::fs::copy(fixture("format-2/sessions.sqlite"), copy).unwrap();
    let store = open(&scratch.sqlite_url()).await.unwrap();
    opens_whole_and_resumes(store, "format-2/sqlite.jsonl").await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn a_postgres_dump_resumes() {
    let database = Database::create().await;
    let dump = std::fs::read_to_string(fixture("format-2/postgres.sql")).unwrap();
    database.sql().await.batch_execute(&dump).await.unwrap();
    let store = open(&database.url).await.unwrap();
    opens_whole_and_resumes(store, "format-2/postgres.jsonl").await;
}

/// Gives every key a start that JSON escapes.
const MAKE_KEYS_AWKWARD: &str = r#"UPDATE picoflow_sessions
    SET document = replace(document, '"keyed":{"key":"', '"keyed":{"key":"é\\\"\n\\')"#;

async fn each_key_finds_its_sessions(store: AnyStore) {
    let engine = Rig::on(store, |builder| builder).engine;
    let all = engine.store().list(&Filter::all(), &Page::first(99)).await;
    let mut keyed = 0;
    for summary in all.unwrap() {
        let session = stored(&engine, summary.id()).await;
        let Some(key) = session.key() else { continue };
        assert!(key.starts_with("é\\\"\n\\"));
        let found = engine.customer_by_key(key).sessions().await.unwrap();
        assert!(found.contains(&session.id()), "{key}");
        keyed += 1;
    }
    assert!(keyed > 1);
}

#[tokio::test]
async fn an_erasure_by_key_finds_the_sessions_of_a_sqlite_file() {
    let scratch = Scratch::new();
    let copy = scratch.folder.path().join("sessions.db");
    std::fs::copy(fixture("format-2/sessions.sqlite"), &copy).unwrap();
    rusqlite::Connection::open(copy)
        .unwrap()
        .execute_batch(MAKE_KEYS_AWKWARD)
        .unwrap();
    each_key_finds_its_sessions(open(&scratch.sqlite_url()).await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn an_erasure_by_key_finds_the_sessions_of_a_postgres_dump() {
    let database = Database::create().await;
    let dump = std::fs::read_to_string(fixture("format-2/postgres.sql")).unwrap();
    database.sql().await.batch_execute(&dump).await.unwrap();
    database
        .sql()
        .await
        .batch_execute(MAKE_KEYS_AWKWARD)
        .await
        .unwrap();
    each_key_finds_its_sessions(open(&database.url).await.unwrap()).await;
}
