//! What a page costs as its table grows.

use std::time::{Duration, Instant, SystemTime};

use picoflow::journal::Level;
use picoflow::prelude::*;
use picoflow::store::backend::{RowChange, SessionRecord, Shelf};
use picoflow::store::{Filter, Page, SessionSummary, Store};
use picoflow::{ErrorCode, SessionId, Status};
use serde_json::{Value, json};

use super::{Database, median_us, session_of};
use crate::intake::{self, Intake};

const PAGE_SIZE: usize = 20;
const ROUNDS: usize = 300;

enum Query {
    Transcript,
    List(Filter),
    Failed(Option<ErrorCode>),
    /// From the middle of the list.
    Later,
}

/// A database with so many sessions, and as many rows in the journal of one more.
struct Table {
    database: Database,
    rows: u64,
    engine: Engine,
    session: SessionId,
}

pub async fn run(server: &str) -> Result<Value> {
    let tables = [
        Table::of(server, 1000).await?,
        Table::of(server, 1_000_000).await?,
    ];
    let queries = [
        ("transcript", Query::Transcript),
        ("all", Query::List(Filter::all())),
        ("later_page", Query::Later),
        ("owner", Query::List(Filter::all().with_owner("user2"))),
        ("flow", Query::List(Filter::all().with_flow("Flow1"))),
        ("rare_flow", Query::List(Filter::all().with_flow("Rare"))),
        (
            "status",
            Query::List(Filter::all().with_status(Status::Running)),
        ),
        (
            "rare_status",
            Query::List(Filter::all().with_status(Status::Aborted)),
        ),
        ("step", Query::List(Filter::all().with_step("Step3"))),
        (
            "flow_and_status",
            Query::List(
                Filter::all()
                    .with_flow("Flow1")
                    .with_status(Status::Running),
            ),
        ),
        ("any_failure", Query::Failed(None)),
        ("one_failure", Query::Failed(Some(ErrorCode::ToolFailed))),
    ];
    let mut figures = json!({});
    for (name, query) in queries {
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..ROUNDS {
            for (table, times) in tables.iter().zip(&mut times) {
                let started = Instant::now();
                assert_eq!(table.page(&query).await?, PAGE_SIZE, "{name}");
                times.push(started.elapsed());
            }
        }
        figures[name] = json!(times.map(median_us));
    }
    for table in tables {
        table.database.remove().await?;
    }
    Ok(json!({ "us_at_1000_and_1000000": figures }))
}

impl Table {
    async fn of(server: &str, rows: u64) -> Result<Self> {
        let database = Database::create(server).await?;
        database.add_sessions(rows).await?;
        let session = add_journal(&database, rows).await?;
        database.settle().await?;
        let engine = intake::builder()
            .flow::<Intake>()
            .store(database.store.clone())
            .build()?;
        Ok(Self {
            database,
            rows,
            engine,
            session,
        })
    }

    async fn page(&self, query: &Query) -> Result<usize> {
        let store = &self.database.store;
        let first = Page::first(PAGE_SIZE as u32);
        Ok(match query {
            Query::Transcript => {
                // Anywhere, so that the page is seldom one that was just read.
                let after = fastrand::u64(..2 * self.rows);
                let transcript = self.engine.journal(self.session).transcript();
                transcript.page(after, PAGE_SIZE).await?.entries().len()
            }
            Query::List(filter) => store.list(filter, &first).await?.len(),
            Query::Failed(code) => store
                .list_failed(&Filter::all(), *code, &first)
                .await?
                .len(),
            Query::Later => {
                let middle = SystemTime::UNIX_EPOCH + Duration::from_millis(self.rows / 2);
                let last = SessionSummary::new(self.session, "", "", Status::Running, middle);
                store
                    .list(&Filter::all(), &Page::after(&last, first.size()))
                    .await?
                    .len()
            }
        })
    }
}

/// The turns run in memory, and their rows are then copied, which spares a sync for each.
async fn add_journal(database: &Database, turns: u64) -> Result<SessionId> {
    let builder = intake::builder()
        .flow_with::<Intake>(|config| _ = config.compaction("intake", Compaction::window(2)));
    let engine = builder.journal(Level::Transcript).build()?;
    let session = session_of(&engine, turns as usize).await?;
    let head = engine
        .store()
        .load(session)
        .await?
        .ok_or("the session is missing")?;
    let (from, to) = (engine.store(), &database.store);
    let rows = Vec::from_iter(
        from.rows(session, Shelf::Journal, 0..=u128::MAX, u32::MAX)
            .await?,
    );
    for (batch, revision) in rows.chunks(20_000).zip(1..) {
        let summary = SessionSummary::new(
            session,
            "Intake",
            "Name",
            Status::Running,
            SystemTime::now(),
        );
        let changes = batch
            .iter()
            .map(|(key, body)| RowChange::put(Shelf::Journal, *key, body.clone()));
        to.commit(SessionRecord::new(summary, revision, head.clone()).with_rows(changes.collect()))
            .await?;
    }
    Ok(session)
}
