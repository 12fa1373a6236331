//! A second play for each seed. Users, webhooks and staff reach one key through replicas that each
//! run a worker. [`Seen`] holds the invariants.

mod actors;
mod replica;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use parking_lot::Mutex;
use picoflow::journal::Level;
use picoflow::{Bursts, Result};
use tokio::time::sleep;

use super::world::World;
use crate::depot::{self, Seen};
use actors::Actors;
use replica::Replica;

const PAUSE: Duration = Duration::from_secs(10);
/// A retry waits an hour at most.
const MOST_PAUSES: usize = 800;

/// Returns how many messages and signals were acknowledged.
pub async fn play(world: &World) -> usize {
    let seen = Arc::new(Mutex::new(Seen::default()));
    let bursts = *world.pick(&[Bursts::Queue, Bursts::Merge, Bursts::Interrupt]);
    let replicas = [(); 2].map(|()| Replica::start(world, bursts, &seen));
    let actors = Actors {
        world,
        replicas: &replicas,
        seen: &seen,
    };
    tokio::join!(
        join_all((0..3).map(|name| actors.user(name))),
        join_all((0..2).map(|name| actors.webhook(name))),
        actors.staff(),
        actors.crashes(),
    );

    world.end_faults();
    if let Err(violation) = audit(world, &seen).await {
        world.audit().fail(violation.into_inner().to_string());
    }
    let seen = seen.lock();
    seen.notes.len() + seen.messages.len()
}

async fn audit(world: &World, seen: &Mutex<Seen>) -> Result<()> {
    let clock = world.clone();
    let engine = depot::builder(world.store.clone())
        .journal(Level::Trace)
        .clock(move || clock.now())
        .build()?;
    // A stalled statement may still land.
    sleep(3 * PAUSE).await;
    for _ in 0..MOST_PAUSES {
        let mut has_retried = false;
        for parked in engine.parked(None, 100).await?.items() {
            has_retried |= engine
                .retry_parked(parked.session(), parked.id())
                .await
                .is_ok();
        }
        if let Some(sessions) = Seen::settled(&engine).await?.filter(|_| !has_retried) {
            let seen = seen.lock().clone();
            return seen.check(&engine, &sessions).await;
        }
        sleep(PAUSE).await;
    }
    Err("the workers never finished".into())
}
