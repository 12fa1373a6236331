//! Lists sessions by the store's own conditions, and looks through those for words.

use axum::Json;
use axum::extract::Query;
use serde::{Deserialize, Serialize};

use super::refusal::Answer;
use crate::journal::Fact;
use crate::server::caller::Reached;
use crate::server::staff::milliseconds;
use crate::signals::Cursor;
use crate::store::{Filter, Page, SessionSummary, Store};
use crate::{Engine, Error, Session, SessionId, Status};

const PAGE_SIZE: usize = 30;
/// No store indexes words, so a search reads this many sessions and then offers to go on.
const SEARCHED: u32 = 300;

/// A short id is looked for among this many at a time, since that reads no session.
const SKIMMED: u32 = 5000;
const SHORT_ID: usize = 8;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Wanted {
    flow: Option<String>,
    tenant: Option<String>,
    status: Option<Condition>,
    /// A step.
    gave_up_at: Option<String>,
    #[serde(default)]
    search: String,
    after: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Condition {
    /// At any time, also if only a child has.
    Failed,
    /// In its last turn, which the store has an index for.
    Failing,
    #[serde(untagged)]
    Is(Status),
}

#[derive(Serialize)]
pub(super) struct Listed {
    sessions: Vec<Row>,
    next: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    id: SessionId,
    flow: String,
    step: String,
    status: Status,
    tenant: Option<String>,
    owner: Option<String>,
    failure: Option<String>,
    is_failing: bool,
    updated_at: u64,
}

pub(super) async fn sessions(reached: Reached, Query(wanted): Query<Wanted>) -> Answer<Listed> {
    let engine = reached.narrowed_to(wanted.tenant.clone())?;
    let filter = wanted.filter(&engine);
    let words = wanted.search.trim().to_lowercase();
    if let Some(summary) = with_id(&engine, &filter, &words).await? {
        let sessions = Vec::from_iter(wanted.row(&engine, &summary, "").await);
        return Ok(Json(Listed {
            sessions,
            next: None,
        }));
    }
    let reads_each = !words.is_empty()
        || wanted.gave_up_at.is_some()
        || wanted.status == Some(Condition::Failed);
    let size = if reads_each {
        SEARCHED
    } else {
        PAGE_SIZE as u32 + 1
    };
    let after = wanted.after.as_deref().map(str::parse).transpose()?;
    let summaries = engine
        .store()
        .list(&filter, &Cursor::page(after, size))
        .await
        .map_err(Error::from)?;
    let mut sessions = Vec::new();
    let mut looked_at = 0;
    while let Some(summary) = summaries
        .get(looked_at)
        .filter(|_| sessions.len() < PAGE_SIZE)
    {
        sessions.extend(wanted.row(&engine, summary, &words).await);
        looked_at += 1;
    }
    let has_more = looked_at < summaries.len() || summaries.len() == size as usize;
    let last = summaries[..looked_at].last().filter(|_| has_more);
    Ok(Json(Listed {
        sessions,
        next: last.map(|last| Cursor::after(last).to_string()),
    }))
}

/// The session whose id begins with `words`, however old it is.
async fn with_id(
    engine: &Engine,
    filter: &Filter,
    words: &str,
) -> Result<Option<SessionSummary>, Error> {
    if words.len() < SHORT_ID || !words.chars().all(|it| it.is_ascii_hexdigit() || it == '-') {
        return Ok(None);
    }
    let mut page = Page::first(SKIMMED);
    loop {
        let summaries = engine.store().list(filter, &page).await?;
        let found = summaries
            .iter()
            .find(|it| it.id().to_string().starts_with(words));
        match summaries.last().filter(|_| found.is_none()) {
            Some(last) => page = Page::after(last, SKIMMED),
            None => return Ok(found.cloned()),
        }
    }
}

impl Wanted {
    fn filter(&self, engine: &Engine) -> Filter {
        let filter = self.flow.iter().fold(engine.filter(), Filter::with_flow);
        let filter = self.gave_up_at.iter().fold(filter, Filter::with_step);
        match self.status {
            Some(Condition::Failing) => filter.with_failure(None),
            Some(Condition::Is(status)) => filter.with_status(status),
            Some(Condition::Failed) | None => filter,
        }
    }

    /// `None` if it is not wanted.
    async fn row(&self, engine: &Engine, summary: &SessionSummary, words: &str) -> Option<Row> {
        // One that cannot be read is still listed.
        let session = engine.session(summary.id()).await.ok().flatten();
        let row = Row::of(summary, session.as_ref());
        let has_given_up =
            |step: &String| session.as_ref().and_then(Session::gave_up_at) == Some(step);
        let is_wanted = self.gave_up_at.iter().all(has_given_up)
            && (self.status != Some(Condition::Failed) || row.failure.is_some())
            && (words.is_empty() || mentions(engine, summary, session.as_ref(), words).await);
        is_wanted.then_some(row)
    }
}

async fn mentions(
    engine: &Engine,
    summary: &SessionSummary,
    session: Option<&Session>,
    words: &str,
) -> bool {
    let has = |text: &str| text.to_lowercase().contains(words);
    let (key, customer) = (
        session.and_then(Session::key),
        session.and_then(Session::customer),
    );
    let names = [
        summary.tenant(),
        summary.owner(),
        summary.failure(),
        Some(summary.step()),
        key,
        customer,
    ];
    if summary.id().to_string().starts_with(words) || names.into_iter().flatten().any(has) {
        return true;
    }
    let transcript = engine
        .journal(summary.id())
        .transcript()
        .entries()
        .await
        .unwrap_or_default();
    if let Some(session) = session.filter(|it| it.document().journal.is_none()) {
        let mut memory = session
            .namespaces()
            .flat_map(|name| session.messages_in(name));
        return memory.any(|message| message.kind().is_none() && has(message.text()));
    }
    transcript.iter().any(|entry| match entry.fact() {
        Fact::Said { text, .. } | Fact::Remarked { text } | Fact::Replied { text, .. } => has(text),
        _ => false,
    })
}

impl Row {
    fn of(summary: &SessionSummary, session: Option<&Session>) -> Self {
        let earlier = session.and_then(|session| {
            let of_turn = session.errors().last().and_then(|error| error.code());
            of_turn.or(session.document().child_failure.as_deref())
        });
        Self {
            id: summary.id(),
            flow: summary.flow().into(),
            step: summary.step().into(),
            status: summary.status(),
            tenant: summary.tenant().map(Into::into),
            owner: summary.owner().map(Into::into),
            failure: summary.failure().or(earlier).map(Into::into),
            is_failing: summary.failure().is_some(),
            updated_at: milliseconds(summary.updated_at()),
        }
    }
}
