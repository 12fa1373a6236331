//! The intake workload on a plain store and on an encrypted one, by turns.

use std::time::Instant;

use futures_util::future::try_join_all;
use picoflow::prelude::*;
use picoflow::store::Keys;
use serde_json::{Value, json};

use super::{Database, median_us};
use crate::intake::{self, Intake};
use crate::load::{CONCURRENT_SESSIONS, session};

pub async fn run(server: &str) -> Result<Value> {
    let databases = [
        Database::create(server).await?,
        Database::create(server).await?,
    ];
    let on = |database: &Database| {
        intake::builder()
            .flow::<Intake>()
            .store(database.store.clone())
    };
    let keys = || Keys::new("bench", [7; 32]);
    let engines = [
        on(&databases[0]).build()?,
        on(&databases[1]).encrypt(keys()).build()?,
    ];

    let (mut figures, sessions) = by_turns(&engines).await?;
    let started = Instant::now();
    on(&databases[0])
        .encrypt(keys())
        .build()?
        .check_health()
        .await?;
    figures["encrypted_in_place_a_second"] =
        json!((sessions as f64 / started.elapsed().as_secs_f64()).round());
    for database in databases {
        database.remove().await?;
    }
    Ok(figures)
}

/// The median time of a turn on each engine, and how many sessions each has run.
pub(super) async fn by_turns(engines: &[Engine; 2]) -> Result<(Value, usize)> {
    let mut figures = json!({});
    let mut sessions = 0;
    // Many first, so that both engines have opened as many connections.
    for (at_once, rounds) in [(CONCURRENT_SESSIONS, 150), (1, 1000)] {
        let turns = (at_once * harness::script().len()) as u32;
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..rounds {
            for (engine, times) in engines.iter().zip(&mut times) {
                let started = Instant::now();
                let tasks =
                    (0..at_once).map(async |_| tokio::spawn(session(engine.clone())).await?);
                try_join_all(tasks).await?;
                times.push(started.elapsed() / turns);
            }
        }
        sessions += at_once * rounds;
        figures[format!("us_without_and_with_{at_once}_at_once")] = json!(times.map(median_us));
    }

    Ok((figures, sessions))
}
