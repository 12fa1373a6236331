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

/// A million sessions would fill each shard of each day, so that many saves stand for them.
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
        let id: SessionId = format!(
            "{:032x}",
            if sessions_a_save == 1 {
                fastrand::u128(..)
            } else {
                save.into()
            }
        )
        .parse()?;
        let day = today - save / SAVES.div_ceil(DAYS);
        let total = |name: &str| Total {
            day,
            variant: String::new(),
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
