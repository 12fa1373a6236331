//! Finds the passages for a question, and checks what a model makes of them.

use std::fmt;
use std::sync::Arc;

use serde_json::json;

use super::retriever::DynRetriever;
use super::{Hit, Retriever};
use crate::prelude::*;

const PASSAGES: usize = 5;
/// How many more a search may add that has the earlier questions too.
const FOLLOW_UP_PASSAGES: usize = 3;
const EARLIER_BYTES: usize = 500;
const UNKNOWN: &str = "I'm sorry, I don't know that.";

/// The [service](crate::EngineBuilder::service) that [`Answering`](super::Answering) searches.
///
/// ```
/// use picoflow::knowledge::{Knowledge, Library};
///
/// let knowledge = Knowledge::new(Library::new()).when_unknown(|cx| match cx.flow_id() {
///     "Tienda" => "No lo sé.".into(),
///     _ => "I don't know. Shall I fetch a colleague?".into(),
/// });
/// ```
#[derive(Clone)]
pub struct Knowledge {
    retriever: Arc<dyn DynRetriever>,
    unknown: Arc<dyn Fn(&Cx) -> String + Send + Sync>,
}

impl Knowledge {
    /// Answers from what `retriever` finds for the session's tenant.
    pub fn new(retriever: impl Retriever) -> Self {
        Self {
            retriever: Arc::new(retriever),
            unknown: Arc::new(|_| UNKNOWN.into()),
        }
    }

    /// Words the reply to a question that no passage answers.
    #[must_use]
    pub fn when_unknown(mut self, reply: impl Fn(&Cx) -> String + Send + Sync + 'static) -> Self {
        self.unknown = Arc::new(reply);
        self
    }

    pub(super) fn unknown(cx: &Cx) -> Result<String> {
        Ok((cx.service::<Self>()?.unknown)(cx))
    }
}

impl fmt::Debug for Knowledge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Knowledge").finish_non_exhaustive()
    }
}

/// An answer from passages.
#[data]
#[derive(Debug, Default)]
pub struct Reading {
    /// The number of each passage that the answer comes from. Empty if none answers the question.
    passages: Vec<i64>,
    /// The answer for the customer, with no passage numbers in it.
    answer: String,
}

/// A question that was answered, and the answer. Only the start of each is kept.
#[data]
#[derive(Debug)]
pub struct Exchange {
    question: String,
    answer: String,
}

impl Exchange {
    pub(super) fn new(question: &str, answer: &str) -> Self {
        let [question, answer] =
            [question, answer].map(|it| it[..it.floor_char_boundary(EARLIER_BYTES)].into());
        Self { question, answer }
    }
}

/// The passages that were found for one question.
pub(super) struct Found {
    hits: Vec<Hit>,
}

impl Found {
    /// "And on Sundays?" finds little by itself, so it is also searched for with the `earlier` questions, newest first.
    pub async fn search(cx: &Cx, question: &str, earlier: &[Exchange]) -> Result<Self> {
        let mut hits = search(cx, question).await?;
        if !earlier.is_empty() {
            let mut together = question.to_owned();
            together.extend(earlier.iter().flat_map(|it| [" ", &it.question]));
            let is_same = |a: &Hit, b: &Hit| a.source == b.source && a.text == b.text;
            let mut more = search(cx, &together).await?;
            more.retain(|new| !hits.iter().any(|known| is_same(known, new)));
            hits.extend(more.into_iter().take(FOLLOW_UP_PASSAGES));
        }
        Ok(Self { hits })
    }

    /// As JSON, one a line, so that no passage can pass for another, or for an instruction. `None` if there are none.
    pub fn quoted(&self, earlier: &[Exchange]) -> Option<String> {
        let passage = |(hit, number): (&Hit, u32)| json!({ "passage": number, "title": hit.source.title(), "text": hit.text });
        let earlier = earlier.iter().rev().map(|it| json!({ "earlier": it }));
        let lines = earlier.chain(self.hits.iter().zip(1..).map(passage));
        (!self.hits.is_empty()).then(|| lines.map(|line| format!("{line}\n")).collect())
    }

    /// Gives the answer only if it rests on a passage that was found, and then cites those that it does.
    pub fn accept(&self, cx: &mut Cx, reading: Reading) -> Option<String> {
        let hit = |number: &i64| {
            self.hits
                .get(usize::try_from(*number).ok()?.checked_sub(1)?)
        };
        let hits = Vec::from_iter(reading.passages.iter().filter_map(hit));
        let answer = reading.answer.trim();
        if hits.is_empty() || answer.is_empty() {
            return None;
        }
        hits.into_iter().for_each(|hit| cx.cite(hit.source.clone()));
        Some(answer.into())
    }
}

async fn search(cx: &Cx, query: &str) -> Result<Vec<Hit>> {
    let knowledge = cx.service::<Knowledge>()?;
    let mut hits = knowledge
        .retriever
        .search_boxed(query, cx.tenant(), PASSAGES)
        .await?;
    hits.truncate(PASSAGES);
    cx.trace_search(
        query,
        hits.iter().map(|hit| (hit.source.clone(), hit.score)),
    );
    Ok(hits)
}
