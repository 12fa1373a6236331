//! What a turn costs as its session grows.

use std::time::Instant;

use futures_util::{StreamExt, TryStreamExt, stream};
use picoflow::journal::Level;
use picoflow::prelude::*;
use picoflow::{Attachment, EngineBuilder, SessionId};
use serde_json::{Value, json};

use super::{Database, chat, median_us, session_of};
use crate::intake::{self, Intake};
use crate::load::CONCURRENT_SESSIONS;

const LEVELS: [(&str, Option<Level>); 3] = [
    ("none", None),
    ("transcript", Some(Level::Transcript)),
    ("trace", Some(Level::Trace)),
];
/// The turns that make each figure.
const SAMPLE: usize = 200;

fn engine(database: &Database, level: Option<Level>) -> Result<Engine> {
    let builder = intake::builder()
        .flow::<Intake>()
        .store(database.store.clone());
    Ok(level
        .into_iter()
        .fold(builder, EngineBuilder::journal)
        .build()?)
}

async fn sessions_of(engine: &Engine, count: usize, turns: usize) -> Result<Vec<SessionId>> {
    stream::iter(0..count)
        .then(|_| session_of(engine, turns))
        .try_collect()
        .await
}

pub async fn written(database: &Database) -> Result<Value> {
    let mut figures = json!({});
    for (name, level) in LEVELS {
        let engine = engine(database, level)?;
        let mean = async |sessions: Vec<SessionId>| -> Result<i64> {
            let before = database.bytes_written().await?;
            for session in sessions.iter().cycle().take(SAMPLE) {
                chat(&engine, Some(*session), None).await?;
            }
            Ok((database.bytes_written().await? - before) / SAMPLE as i64)
        };
        let with_photos = sessions_of(&engine, 10, 4).await?;
        for session in &with_photos {
            let mut photo = vec![0; 2_000_000];
            fastrand::fill(&mut photo);
            chat(
                &engine,
                Some(*session),
                Some(Attachment::new("image/jpeg", photo)),
            )
            .await?;
        }
        figures[name] = json!({
            "at_10_messages": mean(sessions_of(&engine, SAMPLE, 5).await?).await?,
            "just_before_the_split": mean(sessions_of(&engine, 20, 105).await?).await?,
            "at_4000_messages": mean(sessions_of(&engine, 1, 2000).await?).await?,
            "after_a_photo": mean(with_photos).await?,
        });
    }
    Ok(figures)
}

pub async fn time(database: &Database) -> Result<Value> {
    let mut figures = json!({});
    for (name, level) in LEVELS {
        let engine = engine(database, level)?;
        let mut times = [Vec::new(), Vec::new()];
        for _ in 0..5 {
            let long = session_of(&engine, 980).await?;
            // In turn, so that both see the same machine.
            for short in sessions_of(&engine, SAMPLE / 5, 9).await? {
                for (session, times) in [short, long].into_iter().zip(&mut times) {
                    let started = Instant::now();
                    chat(&engine, Some(session), None).await?;
                    times.push(started.elapsed());
                }
            }
        }
        let [early, late] = times.map(median_us);
        figures[name] = json!({ "us_turn_10": early, "us_turn_1000": late });
    }
    Ok(figures)
}

pub async fn stored(database: &Database) -> Result<Value> {
    const SESSIONS: i64 = 10;
    let mut figures = json!({});
    for (name, level) in LEVELS {
        let engine = engine(database, level)?;
        let before = database.bytes_stored().await?;
        for _ in 0..SESSIONS {
            session_of(&engine, 1004).await?;
            database.settle().await?;
        }
        figures[name] = json!((database.bytes_stored().await? - before) / SESSIONS);
    }
    Ok(figures)
}

pub async fn memory(database: &Database) -> Result<Value> {
    let engine = engine(database, Some(Level::Trace))?;
    let mut peaks = Vec::new();
    for _ in 0..10 {
        let sessions =
            stream::iter(0..10_000).map(async |_| session_of(&engine, 3).await.map(drop));
        sessions
            .buffer_unordered(CONCURRENT_SESSIONS)
            .try_collect::<()>()
            .await?;
        peaks.push(harness::peak_rss_kb());
    }
    Ok(json!({ "peak_rss_kb_by_tenth": peaks }))
}
