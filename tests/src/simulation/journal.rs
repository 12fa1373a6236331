//! The journal against what the clients, the model and the store really saw.

use std::collections::BTreeSet;

use picoflow::journal::{Entry, Fact, Journal, TurnId};
use picoflow::{Engine, Result, Session, SessionId};
use serde_json::Value;

use super::audit::{Acknowledged, Verdict, demand};
use super::world::{Storage, World};

/// How many of a session's states, and of its requests, are rebuilt.
const SAMPLES: usize = 4;

/// Call it last, since it ends with a rewind past any barrier, after which the other laws do not hold.
pub async fn check(world: &World, engine: &Engine, session: SessionId) -> Result<()> {
    let journal = engine.journal(session);
    let entries = journal.entries().await?;
    world.audit().check_redacted(&format!("{entries:?}"));
    let forked = world.audit().of(session).forked();
    let own = Vec::from_iter(entries.into_iter().filter(|it| Some(it.number()) > forked));
    if world.storage != Storage::Mixed {
        check_transcript(&world.audit().of(session).turns, &own)?;
    }
    check_requests(world, &journal, &own).await?;

    let turns = Vec::from_iter(BTreeSet::from_iter(own.iter().filter_map(Entry::turn)));
    for &turn in sample(world, &turns) {
        check_state(world, turn, &journal.state_before(turn).await?, &[])?;
    }
    let standing = own.iter().filter(|entry| !entry.is_rewound());
    let standing = Vec::from_iter(standing.filter_map(Entry::turn));
    if let Some(&turn) = sample(world, &standing).next()
        && !world.is_keyed
        && !world.audit().of(session).has_key()
    {
        journal.rewind_anyway(turn).await?;
        let rewound = engine.session(session).await?.ok_or("it is missing")?;
        // What came from outside stays, and every approval must be given anew.
        let anew = ["/mailbox", "/approval", "/visit/reviews", "/suspended"];
        check_state(world, turn, &rewound, &anew)?;
    }
    Ok(())
}

fn sample<'a, T>(world: &'a World, all: &'a [T]) -> impl Iterator<Item = &'a T> {
    (0..SAMPLES.min(all.len())).map(|_| world.pick(all))
}

/// Each acknowledged turn is there with its reply, in an order that its client could see, and not again after that.
fn check_transcript(told: &[Acknowledged], entries: &[Entry]) -> Verdict {
    let is_message = |entry: &&Entry, turn: &Acknowledged| matches!(entry.fact(), Fact::Said { text, .. } if Some(text) == turn.text.as_ref());
    let is_reply = |entry: &&Entry, turn: &Acknowledged| matches!(entry.fact(), Fact::Replied { text, .. } if *text == turn.reply);
    let mut placed = Vec::new();
    for turn in told {
        let (text, reply) = (&turn.text, &turn.reply);
        // A request that failed, and was taken back, has its message again with its repeat.
        let said = entries
            .iter()
            .rfind(|it| is_message(it, turn))
            .map(Entry::number);
        let mut later = entries.iter().filter(|entry| Some(entry.number()) > said);
        let has_reply = later.any(|it| is_reply(&it, turn));
        demand(has_reply && said.is_some() == text.is_some(), || {
            format!("the transcript lacks {text:?}: {reply}")
        })?;
        placed.extend(said.map(|number| (number, turn)));
    }
    placed.iter().try_for_each(|(number, turn)| {
        let mut later = placed.iter().filter(|(other, _)| other > number);
        demand(!later.any(|(_, other)| other.must_precede(turn)), || {
            format!("the transcript has {:?} out of order", turn.text)
        })
    })
}

async fn check_requests(world: &World, journal: &Journal, entries: &[Entry]) -> Result<()> {
    let calls = entries
        .iter()
        .filter(|it| matches!(it.fact(), Fact::ModelCalled(_)));
    for call in sample(world, &Vec::from_iter(calls)) {
        let request = journal.request(call.number()).await?.to_string();
        demand(world.audit().requests.contains(&request), || {
            format!("the trace has a request that was never made:\n{request}")
        })?;
    }
    Ok(())
}

/// It must be what the store held when the turn's first entry was saved, but for what is `ignored`.
fn check_state(world: &World, turn: TurnId, rebuilt: &Session, ignored: &[&str]) -> Result<()> {
    let progress_in = |whole: &str| {
        let mut progress = whole.parse::<Value>().unwrap()["flow"].take();
        for (parent, name) in ignored.iter().filter_map(|it| it.rsplit_once('/')) {
            let fields = progress.pointer_mut(parent).and_then(Value::as_object_mut);
            fields.map(|fields| fields.remove(name));
        }
        progress
    };
    let mut audit = world.audit();
    let saves = audit.of(rebuilt.id()).saves.iter();
    let before = saves.take_while(|(length, _)| *length < turn.into()).last();
    let rebuilt = progress_in(&rebuilt.to_json()?);
    let Some(stored) = before.map(|(_, whole)| progress_in(whole)) else {
        let is_new = rebuilt["arrival"] == "choose" && rebuilt["memory"] == serde_json::json!({});
        return Ok(demand(is_new, || {
            "the first turn did not begin with a new session".into()
        })?);
    };
    Ok(demand(rebuilt == stored, || {
        format!("before turn {turn} the store had {stored}, and the journal has {rebuilt}")
    })?)
}
