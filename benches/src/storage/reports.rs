//! What metrics, prices and reports add to a turn, and what a report costs as its sessions grow.

use picoflow::prelude::*;
use picoflow::store::backend::{Additions, SessionRecord, Total};
use picoflow::store::{SessionSummary, Store};
use picoflow::{SessionId, Status};
use serde_json::{Value, json};

use super::database::Database;
use super::encryption::by_turns;
use super::{median_us, timed};
use crate::intake::{self, Intake};

const DAYS: u32 = 30;
const SAVES: u32 = 1000;
const NAMES: [&str; 6] = [
    "sessions",
    "reached:Name",
    "reached:Dob",
    "stopped:Dob",
    "outcome:registered",
    "nanodollars",
];

pub async fn run(server: &str) -> Result<Value> {
    let databases = [
        Database::create(server).await?,
        Database::create(server).await?,
    ];
    let (plain, watched) = (intake::metered(), intake::watched()?);
    let engines = [
        plain.store(databases[0].store.clone()).build()?,
        watched.store(databases[1].store.clone()).build()?,
    ];
    let (mut figures, _) = by_turns(&engines).await?;
    let mut times = Vec::new();
    for sessions_a_save in [1, 1000] {
        times.push(time_report(server, sessions_a_save).await?);
    }
    figures["us_of_a_report_at_1000_and_1000000"] = json!(times);
    for database in databases {
        database.remove().await?;
    }
    Ok(figures)
}

/// A thousand saves add the counts of all the sessions, which would take hours to play.
async fn time_report(server: &str, sessions_a_save: i64) -> Result<Value> {
    let database = Database::create(server).await?;
    let engine = intake::builder()
        .flow::<Intake>()
        .store(database.store.clone())
        .reports()
        .build()?;
    let today = (engine
        .now()
        .duration_since(std::time::UNIX_EPOCH)?
        .as_secs()
        / 86_400) as u32;
    for save in 0..SAVES {
        let id: SessionId = format!("{save:032x}").parse()?;
        let day = today - save / SAVES.div_ceil(DAYS);
        let total = |name: &'static str| Total {
            day,
            variant: "".into(),
            name: name.into(),
            ends: None,
            amount: sessions_a_save,
        };
        let summary = SessionSummary::new(id, "Intake", "Dob", Status::Running, engine.now());
        let additions = Additions {
            flow: "Intake",
            totals: NAMES.map(total).into(),
        };
        database
            .store
            .commit(SessionRecord::new(summary, 1, "{}".into()).with_additions(Some(additions)))
            .await?;
    }
    database
        .add_sessions(u64::from(SAVES) * (sessions_a_save as u64 - 1))
        .await?;
    // As a worker does, so that chance leaves no additions for the report to read.
    database.store.expire_counts(std::time::UNIX_EPOCH).await?;
    database.settle().await?;
    let mut times = Vec::new();
    for _ in 0..100 {
        let (report, time) = timed(engine.report("Intake", DAYS)).await?;
        assert_eq!(
            report.total.sessions,
            u64::from(SAVES) * sessions_a_save as u64
        );
        times.push(time);
    }
    database.remove().await?;
    Ok(json!(median_us(times)))
}
