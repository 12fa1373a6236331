//! Replicas and clients share one session on a paused clock, while everything that can fail does.
//!
//! A seed decides the whole schedule. [`audit`] and [`journal`] hold the invariants. Each seed
//! then plays the world [`outside`].

mod audit;
mod client;
mod flow;
mod journal;
mod model;
mod outside;
mod replica;
mod screen;
mod store;
mod world;

use std::fmt;
use std::time::Duration;

use futures_util::future::join_all;
use picoflow::{Error, ErrorCode, SessionId, Turn};

use client::Client;
use replica::Replica;
use world::World;

const REPLICAS: usize = 3;
const CLIENTS: usize = 3;
const TURNS_OF_A_CLIENT: usize = 3;

/// A schedule that broke an invariant, with what happened in it.
pub struct Failure {
    seed: u64,
    violation: String,
    story: Vec<String>,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "Seed {}: {}", self.seed, self.violation)?;
        self.story
            .iter()
            .try_for_each(|line| writeln!(f, "  {line}"))
    }
}

/// Returns how many turns and signals were acknowledged.
pub fn run(seed: u64) -> Result<usize, Failure> {
    let turns = stage(seed, World::new, async |world| {
        play(world).await;
        world.audit().acknowledged()
    })?;
    Ok(turns + stage(seed, World::outside, outside::play)?)
}

fn stage(
    seed: u64,
    world: fn(u64) -> World,
    play: impl AsyncFnOnce(&World) -> usize,
) -> Result<usize, Failure> {
    // The engine's own jitter.
    fastrand::seed(seed);
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap();
    runtime.block_on(async {
        let world = world(seed);
        let acknowledged = play(&world).await;
        let mut audit = world.audit();
        match audit.violation.take() {
            Some(violation) => Err(Failure {
                seed,
                violation,
                story: std::mem::take(&mut audit.story),
            }),
            None => Ok(acknowledged),
        }
    })
}

async fn play(world: &World) {
    let replicas = [(); REPLICAS].map(|()| Replica::start(world));
    let clients = Vec::from_iter((0..CLIENTS).map(|name| Client {
        name,
        world,
        replicas: &replicas,
    }));

    // A first turn and its own repeat, which race.
    let begun = join_all(clients[..2].iter().map(Client::begin)).await;
    world
        .audit()
        .demand(begun[0] == begun[1], "one first request began two sessions");
    let session = begun[0];
    let talk = async |client: &Client<'_>| {
        for turn in 0..TURNS_OF_A_CLIENT {
            client.act(session, turn).await;
        }
    };
    join_all(clients.iter().map(talk)).await;

    world.end_faults();
    tokio::time::sleep(Duration::from_secs(120)).await;
    journal::check(world, session).await;
    judge_greeting(world, greet(&replicas[0], session).await);
    world.audit().check_acknowledged_turns();
    journal::go_back(world, session).await;
}

fn judge_greeting(world: &World, answered: Result<(), Error>) {
    let mut audit = world.audit();
    match answered {
        Ok(()) if audit.is_deleted => audit.fail("a deleted session answered".into()),
        Ok(()) => {}
        Err(error) if audit.is_deleted && error.code() == ErrorCode::SessionGone => {}
        Err(error) => audit.fail(format!(
            "the session does not answer an ordinary message: {error}"
        )),
    }
}

/// Older input is doubted only after a refusal, so the first greeting may still meet one.
async fn greet(replica: &Replica, session: SessionId) -> Result<(), Error> {
    let turn = Turn::new("Simulated")
        .existing_session(session)
        .message("hello");
    let refusals = [
        ErrorCode::ModelBlocked,
        ErrorCode::ContextOverflow,
        ErrorCode::ModelFailed,
    ];
    match replica.engine().run(turn.clone()).await {
        Err(error) if refusals.contains(&error.code()) => {
            replica.engine().run(turn).await.map(drop)
        }
        reply => reply.map(drop),
    }
}
