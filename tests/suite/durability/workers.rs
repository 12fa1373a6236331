//! Two real replicas take signals, fire timers and deliver replies, while one or the other is killed.

use std::time::Duration;

use futures_util::future::join_all;
use picoflow::journal::Level;
use picoflow::{Engine, SessionId, Turn};
use picoflow_tests::depot::{self, Books, Note, Seen, Wish};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::database::Database;
use super::{Scratch, scaled};
use crate::support::*;

/// So that no session grows long.
const NOTES_OF_A_SESSION: usize = 40;
const LEAST_NOTES: usize = 30;

/// It repeats each note, under its id, until that is acknowledged.
struct Webhook {
    name: usize,
    random: fastrand::Rng,
    session: Option<SessionId>,
    next: Option<Note>,
    acknowledged: Vec<(SessionId, String)>,
}

impl Webhook {
    async fn prepare(&mut self, engine: &Engine) {
        if self.session.is_none() {
            let reply = engine.run(Turn::new("Depot").deliver()).await.unwrap();
            self.session = Some(reply.session());
        }
        let wishes = Wish::choices(self.random.u64(..40));
        self.next.get_or_insert_with(|| Note {
            name: format!("{}.{}", self.name, self.acknowledged.len()),
            wish: wishes[self.random.usize(..wishes.len())],
        });
    }

    /// Fails if the server is gone.
    async fn send(&mut self, http: &reqwest::Client, url: &str) -> reqwest::Result<()> {
        let (session, note) = self.session.zip(self.next.clone()).unwrap();
        let body = json!({ "session": session, "signal": "Note", "data": note, "id": note.name });
        let request = http.post(format!("{url}/staff/signal")).json(&body);
        let answer: Value = request.send().await?.json().await?;
        assert_eq!(answer["success"], true, "{answer}");
        self.acknowledged.push((session, note.name));
        self.next = None;
        self.session
            .take_if(|_| self.acknowledged.len().is_multiple_of(NOTES_OF_A_SESSION));
        Ok(())
    }
}

async fn survive_kills(store: &str, scratch: &Scratch) {
    let deliveries = scratch.folder.path().join("deliveries");
    let arguments = [store, deliveries.to_str().unwrap()];
    let start = || Process::start(env!("CARGO_BIN_EXE_depot-server"), &arguments);
    let engine = depot::builder(picoflow::store::open(store).await.unwrap());
    let engine = engine.journal(Level::Transcript).build().unwrap();
    let mut random = fastrand::Rng::with_seed(7);
    let mut webhooks = Vec::from_iter((0..2).map(|name| Webhook {
        name,
        random: random.fork(),
        session: None,
        next: None,
        acknowledged: Vec::new(),
    }));

    let http = client();
    let mut replicas = vec![start().await, start().await];
    let mut kills = 0usize;
    let acknowledged = |all: &[Webhook]| all.iter().map(|it| it.acknowledged.len()).sum::<usize>();
    while kills < scaled(20) || acknowledged(&webhooks) < scaled(LEAST_NOTES) {
        kills += 1;
        assert!(kills < scaled(20) + 200, "the server gets nothing done");
        // A slow machine gets longer lives, until it has done enough.
        let longest_life = 40 + 20 * kills.saturating_sub(scaled(20)) as u64;
        let doomed = replicas.swap_remove(random.usize(..2));
        let url = doomed.url.clone();
        // Its own signals wake the replica that will be killed, so that one does most of the work.
        let notes = webhooks.iter_mut().map(async |webhook| {
            loop {
                webhook.prepare(&engine).await;
                if webhook.send(&http, &url).await.is_err() {
                    break;
                }
                sleep(Duration::from_millis(webhook.random.u64(10..60))).await;
            }
        });
        let kill = async {
            sleep(Duration::from_millis(random.u64(1..longest_life))).await;
            doomed.kill().await;
        };
        tokio::join!(join_all(notes), kill);
        replicas.push(start().await);
    }

    let settle = async {
        loop {
            sleep(Duration::from_millis(100)).await;
            if let Some(sessions) = Seen::settled(&engine).await.unwrap() {
                break sessions;
            }
        }
    };
    let sessions = timeout(Duration::from_secs(120), settle)
        .await
        .expect("the workers finish");
    let lines = std::fs::read_to_string(&deliveries).unwrap();
    let seen = Seen {
        notes: webhooks
            .into_iter()
            .flat_map(|it| it.acknowledged)
            .collect(),
        // A kill can cut a line short, and that delivery then did not happen.
        deliveries: lines.lines().flat_map(serde_json::from_str).collect(),
        ..Seen::default()
    };
    seen.check(&engine, &sessions).await.unwrap();

    let replies = sessions
        .iter()
        .flat_map(|it| it.state::<Books>().unwrap().replies);
    let rings = replies.filter(|reply| reply.starts_with("Rang")).count();
    let (notes, deliveries) = (seen.notes.len(), seen.deliveries.len());
    assert!(rings > 0, "no timer has fired");
    println!(
        "{kills} kills, {notes} acknowledged signals, {rings} timers fired, {deliveries} deliveries"
    );
}

#[tokio::test]
async fn workers_on_sqlite_survive_sigkill() {
    let scratch = Scratch::new();
    survive_kills(&scratch.sqlite_url(), &scratch).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn workers_on_postgres_survive_sigkill() {
    survive_kills(&Database::create().await.url, &Scratch::new()).await;
}
