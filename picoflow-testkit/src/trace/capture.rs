//! Turns a journal into a trace.

use picoflow::journal::{Entry, Fact, Journal, TurnId};
use picoflow::{Result, SessionId};

use super::script::{Call, gist};
use super::{Attempt, Start, Trace};

pub(super) async fn capture(journal: &Journal, session: SessionId) -> Result<Trace> {
    let mut entries = journal.entries().await?;
    entries.retain(|entry| !entry.is_rewound());
    let is_hole = |entry: &&Entry| matches!(entry.fact(), Fact::Gap | Fact::TraceExpired);
    let hole = entries
        .iter()
        .rfind(is_hole)
        .map(|hole| TurnId::from(hole.number()));

    let mut turns = Vec::new();
    for entries in entries.chunk_by(|one, next| one.turn() == next.turn()) {
        // A refused message is not kept, so it cannot be sent again.
        let was_let_in = *entries[0].fact() != Fact::Refused;
        if let Some(turn) = entries[0]
            .turn()
            .filter(|turn| was_let_in && Some(*turn) > hole)
        {
            for entries in entries.split_inclusive(is_ending) {
                turns.push(attempt(journal, turn, entries).await?);
            }
        }
    }
    // Earlier ones may have kept only a transcript.
    let Some(first) = turns
        .iter()
        .find(|attempt| !attempt.calls.is_empty())
        .map(|attempt| attempt.turn)
    else {
        return Err(format!(
            "Session {session} has no model call on record. It needs Level::Trace"
        )
        .into());
    };
    let is_whole = hole.is_none() && first == turns[0].turn;
    turns.retain(|attempt| attempt.turn >= first);

    let before = journal.state_before(first).await?;
    let start = match is_whole {
        false => Start::Session(serde_json::from_str(&before.to_json()?)?),
        true => Start::Context(before.context()?),
    };
    Ok(Trace {
        owner: before.owner().map(Into::into),
        start,
        turns,
    })
}

fn is_ending(entry: &Entry) -> bool {
    matches!(entry.fact(), Fact::Replied { .. } | Fact::Failed { .. })
}

async fn attempt(journal: &Journal, turn: TurnId, entries: &[Entry]) -> Result<Attempt> {
    let mut attempt = Attempt {
        turn,
        message: None,
        consent: None,
        calls: Vec::new(),
        replied: false,
    };
    for entry in entries {
        match entry.fact() {
            Fact::Said { .. } => attempt.message = journal.message(turn).await?,
            Fact::Answered { consent, .. } => attempt.consent = Some(consent.clone()),
            Fact::Replied { .. } => attempt.replied = true,
            Fact::ModelCalled(call) => attempt.calls.push(Call {
                step: entry.step().unwrap_or_default().into(),
                asked: match entry.branch() {
                    Some(_) => Some(gist(&journal.request(entry.number()).await?)),
                    None => None,
                },
                outcome: call.outcome().cloned().map_err(Clone::clone),
            }),
            _ => {}
        }
    }
    Ok(attempt)
}
