//! The turns that a thread has had, for a client that has reloaded or was cut off.

use std::collections::HashSet;

use super::Chat;
use super::known::Known;
use super::label::{Label, Subject};
use super::outcomes::Outcomes;
use super::shown_turn::{ShownTurn, Source};
use crate::data::{Answer, ReplyExtras};
use crate::journal::{Consent, Entry, Fact, Journal};
use crate::server::events::retold;
use crate::{Error, ErrorCode, Event, Message, Reply, SessionId};

/// Enough for an exchange with several approvals, and their traces.
const RECENT_ENTRIES: u64 = 400;
/// Clients send their history back, and `@ag-ui/client` refuses an event of 10 MiB.
const INLINED_BYTES: usize = 3 << 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Depth {
    /// The last turn of a chat client, with those that led to it by approvals.
    Exchange,
    /// The same, as far as it is one message of the AI SDK's history, which splits at a signal's turn.
    Message,
    /// Every turn of the newest session, with the user's messages, if it has a journal.
    Transcript,
}

pub(super) struct Recalled {
    pub session: Option<SessionId>,
    /// Only the last can be running.
    pub turns: Vec<ShownTurn>,
    pub is_transcript: bool,
}

fn subject_of(entry: &Entry) -> Option<Subject> {
    Some(Label::parse(entry.label.as_deref()?)?.subject)
}

/// What names an entry's turn to a client.
pub(super) fn tag_of(session: SessionId, entry: &Entry) -> String {
    let numbered = || format!("{session}-{}", entry.turn().map_or(0, u64::from));
    subject_of(entry)
        .as_ref()
        .map_or_else(numbered, Subject::tag)
}

impl Chat {
    /// It joins a turn of this process, and waits for that of another.
    pub(super) async fn recall(&self, depth: Depth) -> Result<Recalled, Error> {
        let (session, live) = self.live_turn().await?;
        if let Some(session) = session.filter(|_| live.is_none()) {
            self.thread.until_idle(session).await?;
        }
        self.recall_until(session, live, depth).await
    }

    async fn live_turn(&self) -> Result<(Option<SessionId>, Option<ShownTurn>), Error> {
        let session = self.thread.session().await?;
        // The newest, which has begun once those before it are saved.
        for run in self.thread.runs(session).into_iter().rev() {
            if let Some(label) = run.request.as_deref().and_then(Label::parse)
                && let Ok(session) = run.started().await
            {
                return Ok((Some(session), Some(ShownTurn::live(label.subject, run))));
            }
        }
        Ok((session, None))
    }

    /// What is saved. With `last`, what came before that turn, and then it.
    pub(super) async fn recall_until(
        &self,
        session: Option<SessionId>,
        mut last: Option<ShownTurn>,
        depth: Depth,
    ) -> Result<Recalled, Error> {
        let known = Known::of(match session {
            Some(session) => self.thread.requests(session).await?,
            None => None,
        });
        let journal = session.filter(|_| known.has_journal());
        let is_transcript = depth == Depth::Transcript && journal.is_some();
        let mut turns = match journal {
            Some(session) => self.journalled(session, &known, depth).await?,
            None => of_receipts(&known),
        };
        if let Some(last) = &mut last {
            let saved = turns.iter().rposition(|turn| turn.subject == last.subject);
            let saved = saved.and_then(|place| turns.drain(place..).next());
            let message = last
                .running_message()
                .or(saved.and_then(|saved| saved.message));
            last.message = message.filter(|_| is_transcript);
        }
        turns.extend(last);
        if depth == Depth::Message {
            cut_at_signals(&mut turns);
        }
        if !is_transcript {
            turns.retain(|turn| turn.subject.is_some());
            let starts = |place: &usize| *place == 0 || !turns[*place].continues(&turns[place - 1]);
            turns.drain(..(0..turns.len()).rfind(starts).unwrap_or(0));
        }
        Ok(Recalled {
            session,
            turns,
            is_transcript,
        })
    }

    async fn journalled(
        &self,
        session: SessionId,
        known: &Known,
        depth: Depth,
    ) -> Result<Vec<ShownTurn>, Error> {
        let journal = self.thread.journal(session).transcript();
        let entries = match depth {
            Depth::Transcript => journal.entries().await?,
            Depth::Exchange | Depth::Message => {
                let last = journal.position().await?.length.unwrap_or(0);
                journal.turns_until(last, RECENT_ENTRIES).await?.0
            }
        };
        let changes = match entries.iter().find(|entry| is_approval(entry)) {
            Some(first) => journal.clone().untraced_after(first.number() - 1).await?,
            None => Vec::new(),
        };
        let mut ids = HashSet::new();
        let mut room = INLINED_BYTES;
        let mut turns = Vec::new();
        let chunks = entries.chunk_by(|one, next| one.turn() == next.turn());
        for entries in chunks.rev().filter(|entries| entries[0].turn().is_some()) {
            let mut turn = of_entries(session, entries, known);
            // A message that failed may have been sent again with other content.
            if turn
                .message_id()
                .is_some_and(|id| !ids.insert(id.to_owned()))
            {
                continue;
            }
            if turn.verdict() == Some(true) {
                turn.outcomes = Outcomes::in_journal(entries[0].turn(), &changes);
            }
            if depth == Depth::Transcript {
                turn.message = message_in(&journal, &entries[0], &mut room).await?;
            }
            turns.push(turn);
        }
        turns.reverse();
        Ok(turns)
    }
}

fn is_approval(entry: &Entry) -> bool {
    matches!(
        entry.fact(),
        Fact::Answered {
            consent: Consent::Approved,
            ..
        }
    )
}

/// A question that a later turn has put again, or settled, is not told a second time.
fn cut_at_signals(turns: &mut Vec<ShownTurn>) {
    let Some(last) = turns.iter().rposition(|turn| turn.subject.is_some()) else {
        return;
    };
    let asks = turns[last].reply().and_then(Reply::approval).is_some();
    if asks && last + 1 < turns.len() {
        turns.clear();
    } else if let Some(signal) = turns[..last]
        .iter()
        .rposition(|turn| turn.subject.is_none())
    {
        turns.drain(..=signal);
    }
}

fn of_receipts(known: &Known) -> Vec<ShownTurn> {
    let Some(requests) = &known.requests else {
        return Vec::new();
    };
    let told = known.labelled.iter().map(|(label, receipt)| ShownTurn {
        tag: label.subject.tag(),
        subject: Some(label.subject.clone()),
        message: None,
        outcomes: Outcomes::in_memory(known),
        source: Source::Saved(retold(requests.outcome(receipt))),
    });
    told.collect()
}

fn of_entries(session: SessionId, entries: &[Entry], known: &Known) -> ShownTurn {
    let mut subject = subject_of(&entries[0]);
    let is_unfinished =
        subject.is_some() && subject.as_ref() == known.unfinished().map(|it| &it.subject);
    let mut remarks = Vec::new();
    // A transcript has no entry for a silent reply.
    let mut ending = match is_unfinished {
        true => Err(Error::unfinished(None)),
        false => Ok(Answer::default()),
    };
    for entry in entries {
        match entry.fact().clone() {
            Fact::Remarked { text } => remarks.push(Ok(Event::Remark(text))),
            Fact::Failed { code, .. } => ending = Err(Error::unfinished(ErrorCode::named(&code))),
            Fact::Answered {
                approval,
                consent: consent @ (Consent::Approved | Consent::Denied(_)),
                ..
            } => {
                let approved = consent == Consent::Approved;
                subject.get_or_insert(Subject::Answer { approval, approved });
            }
            Fact::Replied {
                text,
                content_type,
                completed,
                approval,
                data,
                sources,
                author,
            } => {
                let extras = ReplyExtras {
                    data,
                    author,
                    sources,
                    remarks: Vec::new(),
                    sources_before_run: None,
                };
                ending = Ok(Answer {
                    text,
                    content_type,
                    completed,
                    approval,
                    extras: (extras != ReplyExtras::default()).then(|| extras.into()),
                });
            }
            _ => {}
        }
    }
    remarks.extend(retold(ending.map(|answer| Reply::new(session, answer))));
    ShownTurn {
        tag: tag_of(session, &entries[0]),
        subject,
        message: None,
        outcomes: Outcomes::default(),
        source: Source::Saved(remarks),
    }
}

/// A file that there is no `room` for stands as its name.
async fn message_in(
    journal: &Journal,
    first: &Entry,
    room: &mut usize,
) -> Result<Option<Message>, Error> {
    let Fact::Said { text, files, .. } = first.fact() else {
        return Ok(None);
    };
    let mut message = Message::user(text);
    for file in files {
        message = match room.checked_sub(file.size()) {
            Some(left) => {
                *room = left;
                message.with_attachment(journal.file(file).await?)
            }
            None => {
                let named = format!(
                    "{}\n[{}]",
                    message.text(),
                    file.name().unwrap_or(file.media_type())
                );
                message.with_text(named.trim_start())
            }
        };
    }
    Ok(Some(message))
}
