//! picoflow's side, in a process of its own: the example's plain flow, with its real tools.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use picoflow::provider::OpenAi;
use picoflow::{Engine, Result, Turn};
use picoflow_airline::benchmark::Benchmark;
use picoflow_airline::plain::Plain;
use serde_json::{Value, json};

use super::script::{self, Conversation};

pub async fn run(folder: &Path, model: &str, store: &str, is_watched: bool) -> Result<Value> {
    let benchmark = Benchmark::load(folder)?;
    let conversations = script::load(folder)?;
    let store = picoflow::store::open(store).await?;
    let provider = Arc::new(OpenAi::builder().base_url(model).api_key("none").build()?);

    let (mut cpu, mut wall) = (Duration::ZERO, Duration::ZERO);
    for conversation in &conversations {
        // Each has its own copy of the airline's data, and so its own engine, which is not timed.
        let engine = benchmark.engine().store(store.clone());
        let engine = match is_watched {
            true => crate::intake::watch::<Plain>(engine)?,
            false => engine.flow::<Plain>(),
        };
        let engine = engine.provider("openai", Arc::clone(&provider)).build()?;
        let (cpu_before, started) = (harness::cpu_time(), Instant::now());
        talk(&engine, conversation).await?;
        cpu += harness::cpu_time() - cpu_before;
        wall += started.elapsed();
    }
    let turns: usize = conversations.iter().map(Vec::len).sum();
    Ok(json!({
        "peer": if is_watched { "picoflow, watched" } else { "picoflow" },
        "turns": turns,
        "cpu_us_per_turn": cpu.as_micros() as f64 / turns as f64,
        "wall_us_per_turn": wall.as_micros() as f64 / turns as f64,
    }))
}

async fn talk(engine: &Engine, conversation: &Conversation) -> Result<()> {
    let mut session = None;
    for exchange in conversation {
        let turn = Turn::new("airline-plain").session(session);
        let reply = engine.run(turn.message(&*exchange.said)).await?;
        match &exchange.reply {
            Some(recorded) => assert_eq!(reply.text().trim(), recorded.trim()),
            None => assert!(reply.completed()),
        }
        session = Some(reply.session());
    }
    Ok(())
}
