//! Once the faults have stopped and the deploy is over, all work must come to its end.

use std::sync::Arc;
use std::time::Duration;

use picoflow::journal::Level;
use picoflow::store::Store;
use picoflow::store::backend::{CustomerQuery, Shelf};
use picoflow::{Engine, ErrorCode, Result, Session, SessionId, Status, Turn};
use tokio::time::sleep;

use super::audit::demand;
use super::flow::{Books, FLOW, Label, Release};
use super::journal;
use super::replica::{self, Replica};
use super::world::{Storage, World};

const PAUSE: Duration = Duration::from_secs(10);
/// Longer than a job's attempts last.
const MOST_PAUSES: usize = 6000;
const MOST_MESSAGES_HOME: usize = 60;

/// `texts` are the ids of the messages that were enqueued.
pub async fn check(world: &World, replicas: &[Replica], texts: &[String]) -> Result<()> {
    world.end_faults();
    for replica in replicas.iter().filter(|it| it.release() != world.release) {
        replica.replace(world.release);
    }
    // A stalled statement may still land.
    sleep(3 * PAUSE).await;
    // An idle end is no work that is owed: the next message makes up for one that no worker knew of.
    let mut patient = world.clone();
    patient.patience = None;
    let reader = replica::builder(&patient, world.release).store(world.store.clone());
    let reader = reader.journal(Level::Trace).build()?;
    let engine = replicas[0].engine();

    settle(world, &engine, &reader).await?;
    world.audit().check_texts(texts)?;
    for session in sessions(world, &reader).await? {
        world.audit().of(session.id()).check_bursts_are_answered()?;
        bring_home(world, &engine, &reader, session.id()).await?;
    }
    settle(world, &engine, &reader).await?;
    // Before the check of the journals, whose rewinds the audit does not see.
    let report = reader.report(FLOW, 9).await?;
    world.audit().check_report(&report.total)?;
    for session in sessions(world, &reader).await? {
        world.audit().of(session.id()).check_jobs(&session)?;
        world.audit().of(session.id()).check_follow_ups(&session)?;
        world.audit().of(session.id()).check_turns()?;
        if world.release != Release::Old {
            let is_kept = session.state::<Label>()?.text == session.state::<Books>()?.label;
            demand(is_kept, || "an old replica wiped a renamed field".into())?;
        }
        if world.storage != Storage::Split {
            journal::check(world, &reader, session.id()).await?;
        }
    }
    Ok(())
}

async fn sessions(world: &World, reader: &Engine) -> Result<Vec<Session>> {
    let mut sessions = Vec::new();
    let ids = world.audit().session_ids();
    for id in ids {
        let session = reader.session(id).await?;
        let is_deleted = world.audit().of(id).is_deleted;
        // A fork that cannot make sure of its origin takes its copy back.
        let is_taken_back = session.is_none() && world.audit().of(id).is_unused_fork();
        demand(session.is_none() == is_deleted || is_taken_back, || {
            "a session is lost, or back".into()
        })?;
        sessions.extend(session);
    }
    Ok(sessions)
}

/// Waits until no job is due. What is parked gets two more rounds of attempts.
async fn settle(world: &World, engine: &Engine, reader: &Engine) -> Result<()> {
    let mut retries = 0..2;
    for _ in 0..MOST_PAUSES {
        let sessions = sessions(world, reader).await?;
        if has_work(world, &sessions).await? {
            sleep(PAUSE).await;
            continue;
        }
        let parked = Vec::from_iter(sessions.iter().flat_map(Session::parked));
        if parked.is_empty() || retries.next().is_none() {
            return Ok(());
        }
        for parked in parked {
            // Some can never run.
            let _ = engine.retry_parked(parked.session(), parked.id()).await;
        }
    }
    Err("the workers never finished".into())
}

async fn has_work(world: &World, sessions: &[Session]) -> Result<bool> {
    for session in sessions {
        let inbox = world
            .store
            .rows(session.id(), Shelf::Inbox, 0..=u128::MAX, u32::MAX);
        let is_job = |row: &Arc<[u8]>| !String::from_utf8_lossy(row).contains("picoflow.Ticket");
        let due = picoflow::__private::working::next_due(session);
        if due.is_some() || inbox.await?.values().any(is_job) {
            return Ok(true);
        }
    }
    let all = CustomerQuery::Due {
        flows: vec![FLOW, "picoflow.Turn"],
        by: world.now() + Duration::from_hours(9),
        limit: 1,
    };
    Ok(!world.store.customers(&all).await?.is_empty())
}

/// Has a user go to the step that handles every signal, and so checks that the session still answers.
async fn bring_home(world: &World, engine: &Engine, reader: &Engine, id: SessionId) -> Result<()> {
    use ErrorCode::*;
    let mut refused_at = None;
    for number in 0..MOST_MESSAGES_HOME {
        let session = reader.session(id).await?.ok_or("a session is lost")?;
        let step = session.current_step();
        if session.status() != Status::Running {
            return Ok(());
        }
        if step == "HandOver" {
            engine.staff("Mia").hand_back(id, "Over").await?;
            settle(world, engine, reader).await?;
            continue;
        }
        let turn = session
            .owner()
            .into_iter()
            .fold(Turn::new(FLOW), Turn::owner);
        let turn = turn
            .tenant(session.tenant().unwrap_or_default())
            .existing_session(id)
            .message(format!("h{number} home"));
        let turn = if world.is_keyed { turn.deliver() } else { turn };
        match engine.run(turn).await {
            Ok(_) => refused_at = None,
            // Older input is doubted only after a refusal, so the first message at a step may meet one.
            Err(error) if matches!(error.code(), ModelBlocked | ContextOverflow | ModelFailed) => {
                let earlier = refused_at.replace(step.to_owned());
                demand(earlier != refused_at, || {
                    format!("the session does not answer: {error}")
                })?;
                continue;
            }
            Err(error) if error.code() == SessionGone && world.patience.is_some() => continue,
            Err(error) => return Err(format!("the session does not answer: {error}").into()),
        }
        settle(world, engine, reader).await?;
        let session = reader.session(id).await?.ok_or("a session is lost")?;
        if session.current_step() == "Desk" {
            return Ok(());
        }
    }
    Err("the session never came home".into())
}
