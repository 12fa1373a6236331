//! Real processes that are killed, or race each other, or lose their database.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use picoflow::store::{Filter, Page, Store};
use picoflow::{Role, SessionId};
use picoflow_tests::shop::{self, Order};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::postgres::Database;
use super::{Scratch, assert_holds, scaled};
use crate::support::*;

async fn start(store: &str, scratch: &Scratch) -> Process {
    Process::start(env!("CARGO_BIN_EXE_shop-server"), &[store, scratch.ledger.0.to_str().unwrap()]).await
}

async fn order(http: &reqwest::Client, url: &str, session: Option<SessionId>, item: &str) -> reqwest::Result<Value> {
    let body = json!({ "flowName": "Shop", "session": session, "message": item });
    http.post(format!("{url}/ai/run")).header("Idempotency-Key", item).json(&body).send().await?.json().await
}

fn session_of(reply: &Value) -> SessionId {
    reply["session"].as_str().unwrap().parse().unwrap()
}

/// A client that repeats each request until it is acknowledged. Every fourth order ends its session.
#[derive(Default)]
struct Customer {
    name: usize,
    orders: usize,
    session: Option<SessionId>,
    acknowledged: BTreeMap<SessionId, Vec<String>>,
}

impl Customer {
    /// Fails with the code of an error, or with none if the server is gone.
    async fn order(&mut self, http: &reqwest::Client, url: &str) -> Result<(), Option<String>> {
        let item = format!("{}-{}{}", self.name, self.orders, if self.orders % 4 == 3 { "-last" } else { "" });
        let reply = order(http, url, self.session, &item).await.map_err(|_| None)?;
        if let Some(code) = reply["code"].as_str() {
            return Err(Some(code.into()));
        }
        assert_eq!(reply["message"], format!("Placed {item}"));
        assert!(self.session.is_none_or(|session| session == session_of(&reply)));
        self.acknowledged.entry(session_of(&reply)).or_default().push(item);
        self.session = (reply["completed"] == false).then(|| session_of(&reply));
        self.orders += 1;
        Ok(())
    }
}

fn customers() -> Vec<Customer> {
    (0..4).map(|name| Customer { name, ..Customer::default() }).collect()
}

/// Lets each customer finish, and checks the store and the ledger. Returns the number of turns.
async fn audit(mut customers: Vec<Customer>, server: &Process, store: &str, scratch: &Scratch) -> usize {
    let engine = shop::engine(picoflow::store::open(store).await.unwrap(), &scratch.ledger);
    let (mut sessions, mut items) = (0, Vec::new());
    for customer in &mut customers {
        customer.order(&client(), &server.url).await.unwrap();
        for (id, acknowledged) in &customer.acknowledged {
            assert_holds(&stored(&engine, *id).await, acknowledged);
            sessions += 1;
            items.extend_from_slice(acknowledged);
        }
    }
    assert_eq!(engine.store().list(&Filter::all(), &Page::first(u32::MAX)).await.unwrap().len(), sessions);
    items.sort();
    assert_eq!(scratch.ledger.items(), items);
    items.len()
}

async fn survive_kills(store: &str, scratch: &Scratch) {
    let (mut random, mut customers, http, kills) = (fastrand::Rng::with_seed(7), customers(), client(), scaled(200));
    for _ in 0..kills {
        let server = start(store, scratch).await;
        let url = server.url.clone();
        let orders = customers.iter_mut().map(async |customer| {
            loop {
                if let Err(code) = customer.order(&http, &url).await {
                    // A killed process's last statement can still commit, after its successor has loaded.
                    break assert!(code.as_deref().is_none_or(|code| code == "SESSION_CONFLICT"), "{code:?}");
                }
            }
        });
        let kill = async {
            sleep(Duration::from_millis(random.u64(1..60))).await;
            server.kill().await;
        };
        tokio::join!(join_all(orders), kill);
    }
    let turns = audit(customers, &start(store, scratch).await, store, scratch).await;
    assert!(turns > 8, "the kills left no time for any turn");
    println!("{kills} kills, {turns} acknowledged turns");
}

#[tokio::test]
async fn sqlite_survives_sigkill() {
    let scratch = Scratch::new();
    survive_kills(&scratch.sqlite_url(), &scratch).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn postgres_survives_sigkill() {
    survive_kills(&Database::create().await.url, &Scratch::new()).await;
}

async fn race(store: &str, scratch: &Scratch) {
    let (first, second) = tokio::join!(start(store, scratch), start(store, scratch));
    let (http, turns) = (client(), scaled(1000));
    let engine = shop::engine(picoflow::store::open(store).await.unwrap(), &scratch.ledger);
    let mut conflicts = 0;
    // New sessions for each 1,000 turns keep a long run from being quadratic.
    for round in 0..turns / 1000 {
        let on_session = async |name: usize| {
            let session = session_of(&order(&http, &first.url, None, &format!("{round}-{name}")).await.unwrap());
            let from = async |server: &Process, side: &str| {
                let (mut applied, mut random) = (Vec::new(), fastrand::Rng::with_seed(name as u64));
                for index in 0..125 {
                    let item = format!("{round}-{name}-{side}-{index}");
                    match order(&http, &server.url, Some(session), &item).await.unwrap() {
                        reply if reply["success"] == true => {
                            assert_eq!(reply["message"], format!("Placed {item}"));
                            applied.push(item);
                        }
                        reply => assert_eq!(reply["code"], "SESSION_CONFLICT", "{reply}"),
                    }
                    sleep(Duration::from_millis(random.u64(0..20))).await;
                }
                applied
            };
            let (left, right) = tokio::join!(from(&first, "left"), from(&second, "right"));
            (stored(&engine, session).await, [left, right].concat())
        };
        for (session, applied) in join_all((0..4).map(on_session)).await {
            let (messages, items) = (session.messages_in("shop"), session.state::<Order>().unwrap().items);
            picoflow_testkit::check_transcript(messages).unwrap();
            for item in &applied {
                let said = messages.iter().filter(|message| message.role() == Role::User && message.text() == item);
                assert_eq!((said.count(), items.contains(item)), (1, true), "{item} was acknowledged");
            }
            assert!(!applied.is_empty() && items.iter().collect::<std::collections::HashSet<_>>().len() == items.len());
            conflicts += 250 - applied.len();
        }
    }
    assert!(conflicts > 0, "the turns never raced");
    assert!(scratch.ledger.items().windows(2).all(|pair| pair[0] != pair[1]), "an effect ran under two keys");
    println!("{turns} racing turns, {conflicts} conflicts");
}

#[tokio::test]
async fn two_processes_race_on_sqlite() {
    let scratch = Scratch::new();
    race(&scratch.sqlite_url(), &scratch).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn two_processes_race_on_postgres() {
    race(&Database::create().await.url, &Scratch::new()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn service_resumes_after_postgres_restarts_under_load() {
    let (database, scratch) = (Database::create_exclusive().await, Scratch::new());
    let (server, mut customers, http, mut errors) = (start(&database.url, &scratch).await, customers(), client(), 0);
    for _ in 0..scaled(2) {
        let restart = async {
            sleep(Duration::from_millis(100)).await;
            database.restart().await;
        };
        let restart = futures_util::FutureExt::shared(restart);
        let orders = customers.iter_mut().map(async |customer| {
            let mut errors = 0;
            loop {
                let was_back = restart.peek().is_some();
                match customer.order(&http, &server.url).await {
                    Ok(()) if was_back => return errors,
                    Ok(()) => {}
                    Err(code) => {
                        assert_eq!(code.as_deref(), Some("STORE_FAILED"));
                        errors += 1;
                        assert!(errors < 3000, "service did not resume");
                        sleep(Duration::from_millis(10)).await;
                    }
                }
            }
        });
        errors += tokio::join!(join_all(orders), restart.clone()).0.into_iter().sum::<usize>();
    }
    assert!(errors > 0, "no turn met a restart");
    let turns = audit(customers, &server, &database.url, &scratch).await;
    println!("{} restarts, {errors} refused attempts, {turns} acknowledged turns", scaled(2));
}
