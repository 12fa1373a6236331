//! Real processes that are killed, or race each other, or lose their database.

use std::collections::BTreeMap;
use std::time::Duration;

use futures_util::future::join_all;
use picoflow::SessionId;
use picoflow::journal::{Fact, Journal};
use picoflow::server::Api;
use picoflow::store::{Filter, Page, Store};
use picoflow_tests::shop::{self, Order};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::database::Database;
use super::{Scratch, assert_holds, scaled};
use crate::support::*;

const LEAST_ORDERS: usize = 16;

async fn start(store: &str, scratch: &Scratch) -> Process {
    Process::start(
        env!("CARGO_BIN_EXE_shop-server"),
        &[store, scratch.ledger.0.to_str().unwrap()],
    )
    .await
}

/// For a server that will be killed. Its lease is short, so that its successor need not wait long.
async fn start_tracing(store: &str, scratch: &Scratch) -> Process {
    Process::start(
        env!("CARGO_BIN_EXE_shop-server"),
        &[store, scratch.ledger.0.to_str().unwrap(), "20", "trace"],
    )
    .await
}

async fn order(
    http: &reqwest::Client,
    url: &str,
    session: Option<SessionId>,
    item: &str,
) -> reqwest::Result<Value> {
    let body = json!({ "flowName": "Shop", "session": session, "message": item });
    http.post(format!("{url}/ai/run"))
        .header("Idempotency-Key", format!("{RANDOM_ID} {item}"))
        .json(&body)
        .send()
        .await?
        .json()
        .await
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
    /// The killed servers then migrate each of its sessions.
    fn begins_in_format_1(&self) -> bool {
        self.name % 2 == 1
    }

    /// Fails with the code of an error, or with none if the server is gone.
    async fn order(&mut self, http: &reqwest::Client, url: &str) -> Result<(), Option<String>> {
        let item = format!(
            "{}-{}{}",
            self.name,
            self.orders,
            if self.orders % 4 == 3 { "-last" } else { "" }
        );
        let reply = order(http, url, self.session, &item)
            .await
            .map_err(|_| None)?;
        if let Some(code) = reply["code"].as_str() {
            return Err(Some(code.into()));
        }
        assert_eq!(reply["message"], format!("Placed {item}"));
        assert!(
            self.session
                .is_none_or(|session| session == session_of(&reply))
        );
        self.acknowledged
            .entry(session_of(&reply))
            .or_default()
            .push(item);
        self.session = (reply["completed"] == false).then(|| session_of(&reply));
        self.orders += 1;
        Ok(())
    }
}

fn customers() -> Vec<Customer> {
    (0..4)
        .map(|name| Customer {
            name,
            ..Customer::default()
        })
        .collect()
}

/// Lets each customer finish, and checks the store and the ledger. Returns the number of turns.
async fn audit(
    customers: &mut [Customer],
    server: &Process,
    store: &str,
    scratch: &Scratch,
) -> usize {
    let engine = shop::engine(picoflow::store::open(store).await.unwrap(), &scratch.ledger);
    let mut sessions = 0;
    let mut items = Vec::new();
    for customer in customers {
        customer.order(&client(), &server.url).await.unwrap();
        for (id, acknowledged) in &customer.acknowledged {
            assert_holds(&stored(&engine, *id).await, acknowledged);
            sessions += 1;
            items.extend_from_slice(acknowledged);
        }
    }
    assert_eq!(
        engine
            .store()
            .list(&Filter::all(), &Page::first(u32::MAX))
            .await
            .unwrap()
            .len(),
        sessions
    );
    items.sort();
    assert_eq!(scratch.ledger.items(), items);
    items.len()
}

/// The transcript is what the customer was told, and each turn's starting state can be rebuilt.
async fn audit_journal(journal: &Journal, items: &[String], has_gap: bool) {
    let transcript = journal.clone().transcript().entries().await.unwrap();
    let unseen = usize::from(has_gap);
    let gap = has_gap.then(|| Fact::Gap.to_string());
    let told = items[unseen..]
        .iter()
        .flat_map(|item| [format!("user: {item}"), format!("assistant: Placed {item}")]);
    assert_eq!(
        lines(&transcript),
        Vec::from_iter(gap.into_iter().chain(told))
    );
    for (said, earlier) in transcript[unseen..].iter().step_by(2).zip(unseen..) {
        assert_holds(
            &journal.state_before(said.turn().unwrap()).await.unwrap(),
            &items[..earlier],
        );
    }
}

async fn survive_kills(store: &str, scratch: &Scratch) {
    let mut random = fastrand::Rng::with_seed(7);
    let mut customers = customers();
    let http = client();
    let engine = shop::engine(picoflow::store::open(store).await.unwrap(), &scratch.ledger);
    let plain = serve(Api::new(engine.clone()).router()).await;
    let mut kills = 0usize;
    let ordered = |all: &[Customer]| all.iter().map(|it| it.orders).sum::<usize>();
    while kills < scaled(20) || ordered(&customers) < scaled(LEAST_ORDERS) {
        kills += 1;
        assert!(kills < scaled(20) + 200, "the server gets nothing done");
        // A slow machine gets longer lives, until it has done enough.
        let longest_life = 60 + 20 * kills.saturating_sub(scaled(20)) as u64;
        let server = start_tracing(store, scratch).await;
        let url = server.url.clone();
        let orders = customers.iter_mut().map(async |customer| {
            loop {
                if customer.session.is_none() && customer.begins_in_format_1() {
                    customer.order(&http, &plain).await.unwrap();
                }
                if let Err(code) = customer.order(&http, &url).await {
                    // A killed process's last statement can still commit, after its successor has loaded.
                    break assert!(
                        code.as_deref()
                            .is_none_or(|code| code == "SESSION_CONFLICT"),
                        "{code:?}"
                    );
                }
            }
        });
        let kill = async {
            sleep(Duration::from_millis(random.u64(1..longest_life))).await;
            server.kill().await;
        };
        tokio::join!(join_all(orders), kill);
    }
    let turns = audit(
        &mut customers,
        &start_tracing(store, scratch).await,
        store,
        scratch,
    )
    .await;
    for customer in &customers {
        for (id, items) in &customer.acknowledged {
            audit_journal(&engine.journal(*id), items, customer.begins_in_format_1()).await;
        }
    }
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

/// Two servers send turns to the same sessions at once. Each turn waits for the other's, and none fails.
async fn race(store: &str, scratch: &Scratch) {
    let (first, second) = tokio::join!(start(store, scratch), start(store, scratch));
    let http = client();
    let engine = shop::engine(picoflow::store::open(store).await.unwrap(), &scratch.ledger);
    let on_session = async |name: usize| {
        let opening = name.to_string();
        let session = session_of(&order(&http, &first.url, None, &opening).await.unwrap());
        let from = async |server: &Process, side: &str| {
            let mut random = fastrand::Rng::with_seed(name as u64);
            let items: Vec<_> = (0..50)
                .map(|index| format!("{name}-{side}-{index}"))
                .collect();
            for item in &items {
                let reply = order(&http, &server.url, Some(session), item)
                    .await
                    .unwrap();
                assert_eq!(reply["message"], format!("Placed {item}"), "{reply}");
                sleep(Duration::from_millis(random.u64(0..20))).await;
            }
            items
        };
        let (left, right) = tokio::join!(from(&first, "left"), from(&second, "right"));

        let session = stored(&engine, session).await;
        let items = session.state::<Order>().unwrap().items;
        assert_holds(&session, &items);
        let sent_from =
            |side| Vec::from_iter(items.iter().filter(|item| item.contains(side)).cloned());
        assert_eq!([sent_from("left"), sent_from("right")], [left, right]);
        items
    };
    let mut items = Vec::new();
    for round in 0..scaled(1) {
        items.extend(
            join_all((0..4).map(|name| on_session(4 * round + name)))
                .await
                .concat(),
        );
    }
    items.sort();
    assert_eq!(
        scratch.ledger.items(),
        items,
        "each effect ran under one key"
    );
    println!("{} racing turns", items.len());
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
async fn two_processes_race_through_pgbouncer() {
    race(&Database::create().await.pooled_url, &Scratch::new()).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn service_resumes_after_postgres_restarts_under_load() {
    let database = Database::create_exclusive().await;
    let scratch = Scratch::new();
    let server = start(&database.url, &scratch).await;
    let mut customers = customers();
    let http = client();
    let mut errors = 0;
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
                        // A crash may forget a lease, which is not synced.
                        assert!(
                            matches!(code.as_deref(), Some("STORE_FAILED" | "SESSION_CONFLICT")),
                            "{code:?}"
                        );
                        errors += 1;
                        assert!(errors < 3000, "service did not resume");
                        sleep(Duration::from_millis(10)).await;
                    }
                }
            }
        });
        errors += tokio::join!(join_all(orders), restart.clone())
            .0
            .into_iter()
            .sum::<usize>();
    }
    assert!(errors > 0, "no turn met a restart");
    let turns = audit(&mut customers, &server, &database.url, &scratch).await;
    println!(
        "{} restarts, {errors} refused attempts, {turns} acknowledged turns",
        scaled(2)
    );
}
