//! Reads a journal's rows, and shows any that is missing or damaged.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::Arc;

use serde_json::value::to_raw_value;

use super::fact::spoken;
use super::pieces::Raw;
use super::rows::{JournalRow, Stored, TraceRow, unseal};
use super::{Entry, Fact, TurnId};
use crate::data::{Attachment, File, SessionId, Timestamp};
use crate::document::{Bookmark, Document, unreadable};
use crate::error::{BoxError, Error};
use crate::store::split::{Blob, blob};
use crate::store::{AnyStore, Shelf, Store};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum View {
    Everything,
    /// What a customer may see.
    Transcript,
    /// All but the trace.
    #[cfg(feature = "server")]
    Untraced,
}

/// A journal as of one save. Later saves only append to it.
pub(crate) struct Reader<'a> {
    pub(super) store: &'a AnyStore,
    pub(super) id: SessionId,
    pub(super) bookmark: Box<Bookmark>,
    saved_at: Timestamp,
}

/// One save's row of the transcript.
pub(super) struct Save {
    pub last: u64,
    pub row: JournalRow<'static>,
    pub body: Arc<[u8]>,
}

/// One save's row of the trace.
pub(super) struct Traced {
    /// `None` once it has expired.
    pub row: Option<TraceRow<'static>>,
    pub body: Arc<[u8]>,
}

impl Save {
    pub fn first(&self) -> u64 {
        (self.last + 1).saturating_sub(self.row.count())
    }

    pub fn turn(&self) -> Option<TurnId> {
        self.last.checked_sub(self.row.turn_began?).map(TurnId)
    }

    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        self.row.entries.iter().map(|stored| &*stored.2)
    }

    /// The messages that its changes share with its other facts.
    pub fn spoken(&self) -> Result<Vec<Raw>, serde_json::Error> {
        let pack = |message| to_raw_value(&message).map(Raw::from);
        spoken(self.facts()).into_iter().map(pack).collect()
    }
}

impl<'a> Reader<'a> {
    pub fn new(store: &'a AnyStore, document: &Document) -> Self {
        Self {
            store,
            id: document.id,
            bookmark: document
                .journal
                .clone()
                .unwrap_or_else(Bookmark::never_kept),
            saved_at: document.updated_at,
        }
    }

    /// The number of the last entry. A gap that is not stored yet has the number that it will get.
    pub fn end(&self) -> u64 {
        self.bookmark.length + u64::from(self.bookmark.lapsed)
    }

    /// At most `size` entries that follow number `after`, and the number to go on after.
    pub async fn entries(
        &self,
        mut after: u64,
        size: usize,
        view: View,
    ) -> Result<(Vec<Entry>, u64), Error> {
        after = after.max(self.bookmark.first() - 1);
        let mut entries = Vec::new();
        while entries.len() < size && after < self.bookmark.length {
            if view == View::Transcript
                && let Some(end) = self.bookmark.end_of_rewound(after + 1)
            {
                after = end;
                continue;
            }
            // Most saves have two entries or more.
            let wanted = u32::try_from((size - entries.len()).div_ceil(2)).unwrap_or(u32::MAX);
            let saves = self.saves(after, self.bookmark.length, wanted).await?;
            let last = saves.last().map_or(self.bookmark.length, |save| save.last);
            let mut traces = match view {
                View::Everything => self.traces(&saves).await?.into_iter(),
                _ => Default::default(),
            };
            let found = (saves.into_iter())
                .flat_map(|save| self.entries_of(save, traces.next().flatten()))
                .filter(|entry| entry.number > after);
            match view {
                View::Transcript => entries.extend(found.filter_map(Entry::for_customer)),
                _ => entries.extend(found),
            }
            after = last;
        }
        if after == self.bookmark.length && self.bookmark.lapsed {
            after += 1;
            entries.push(Entry {
                number: after,
                at: self.saved_at,
                turn: None,
                label: None,
                source: None,
                is_rewound: false,
                fact: Fact::Gap,
            });
        }
        if let Some(left_out) = entries.get(size) {
            after = left_out.number - 1;
            entries.truncate(size);
        }
        self.add_prompts(&mut entries).await?;
        Ok((entries, after))
    }

    /// At most `limit` saves with entries past `after`. One must end with entry `until`.
    pub(super) async fn saves(
        &self,
        after: u64,
        until: u64,
        limit: u32,
    ) -> Result<Vec<Save>, Error> {
        if after >= until {
            return Ok(Vec::new());
        }
        let keys = u128::from(after) + 1..=until.into();
        let rows = self
            .store
            .rows(self.id, Shelf::Journal, keys, limit)
            .await?;
        let is_cut_short = rows.len() == limit as usize;
        let missing =
            |after: u64| self.corrupt(format!("entry {} of its journal is missing", after + 1));
        let mut saves = Vec::with_capacity(rows.len());
        let mut reached = after;
        for (key, body) in rows {
            let last = key as u64;
            let row = unseal(last, &body).map_err(|cause| self.corrupt(cause))?;
            let save = Save { last, row, body };
            if save.first() > reached + 1 {
                return Err(missing(reached));
            }
            reached = last;
            saves.push(save);
        }
        if reached < until && !is_cut_short {
            return Err(missing(reached));
        }
        Ok(saves)
    }

    /// For each of these consecutive saves, its trace if it has one.
    pub(super) async fn traces(&self, saves: &[Save]) -> Result<Vec<Option<Traced>>, Error> {
        let traced = || saves.iter().filter(|save| save.row.traced > 0);
        let mut rows = match traced().next().zip(traced().next_back()) {
            Some((first, last)) => {
                let keys = first.last.into()..=last.last.into();
                self.store
                    .rows(self.id, Shelf::Trace, keys, u32::MAX)
                    .await?
            }
            None => Default::default(),
        };
        let mut trace_of = |save: &Save| -> Result<Traced, BoxError> {
            let body = rows.remove(&save.last.into()).ok_or_else(|| {
                format!("the trace that ends with entry {} is missing", save.last)
            })?;
            let row = (!body.is_empty()).then(|| unseal(save.last, &body));
            Ok(Traced {
                row: row.transpose()?,
                body,
            })
        };
        saves
            .iter()
            .map(|save| (save.row.traced > 0).then(|| trace_of(save)).transpose())
            .collect::<Result<_, _>>()
            .map_err(|cause| self.corrupt(cause))
    }

    fn entries_of(&self, save: Save, trace: Option<Traced>) -> Vec<Entry> {
        let mut stored = match trace.map(|trace| trace.row) {
            Some(Some(row)) => row.entries,
            Some(None) => vec![expired_in(&save.row)],
            None => Vec::new(),
        };
        let first = save.first();
        let turn = save.turn();
        let JournalRow {
            at, entries, label, ..
        } = save.row;
        stored.extend(entries);
        stored.sort_by_key(|stored| stored.0);
        let entry = |Stored(index, earlier, fact, source): Stored<'_>| Entry {
            number: first + index,
            at: Timestamp(at.0 - earlier),
            turn,
            label: label.clone(),
            source: source.map(Cow::into_owned),
            is_rewound: self.bookmark.end_of_rewound(first + index).is_some(),
            fact: fact.into_owned(),
        };
        stored.into_iter().map(entry).collect()
    }

    async fn add_prompts(&self, entries: &mut [Entry]) -> Result<(), Error> {
        let mut prompts = HashMap::new();
        for Entry { fact, .. } in entries {
            let Fact::ModelCalled(call) = fact else {
                continue;
            };
            let key = call.request.prompt;
            let prompt = match prompts.remove(&key) {
                Some(known) => known,
                None => self.text(key).await?,
            };
            match &prompt {
                Some(prompt) => call.prompt.clone_from(prompt),
                // An expiry is under way.
                None => *fact = Fact::TraceExpired,
            }
            prompts.insert(key, prompt);
        }
        Ok(())
    }

    /// `None` once it has expired.
    pub(super) async fn text(&self, key: u128) -> Result<Option<String>, Error> {
        let decode =
            |text: Arc<[u8]>| String::from_utf8(text.to_vec()).map_err(|cause| self.corrupt(cause));
        self.of_trace(key).await?.map(decode).transpose()
    }

    /// A text or a file that the trace names. `None` once it has expired.
    pub(super) async fn of_trace(&self, key: u128) -> Result<Option<Arc<[u8]>>, Error> {
        let in_trace = blob(self.store, self.id, Shelf::TraceTexts, key).await?;
        if let Blob::Found(body) = in_trace {
            return Ok(Some(body));
        }
        match blob(self.store, self.id, Shelf::JournalFiles, key).await? {
            Blob::Found(body) => Ok(Some(body)),
            _ if matches!(in_trace, Blob::Expired) => Ok(None),
            _ => Err(self.corrupt("a text or file of its trace is missing")),
        }
    }

    pub async fn attachment(&self, file: &File) -> Result<Attachment, Error> {
        let contents = [(file.fingerprint, self.file(file.fingerprint).await?)];
        file.attach(&contents.into())
            .map_err(|cause| self.corrupt(cause))
    }

    /// A file that the transcript names.
    pub(super) async fn file(&self, fingerprint: u128) -> Result<Arc<[u8]>, Error> {
        match blob(self.store, self.id, Shelf::JournalFiles, fingerprint).await? {
            Blob::Found(content) => Ok(content),
            _ => Err(self.corrupt("a file of its journal is missing")),
        }
    }

    pub(super) fn corrupt(&self, cause: impl Into<BoxError>) -> Error {
        unreadable(self.id, cause)
    }
}

/// It takes the place of the first entry that is gone.
fn expired_in(row: &JournalRow<'_>) -> Stored<'static> {
    let indexes = row.entries.iter().map(|stored| stored.0);
    let kept = indexes
        .zip(0..)
        .take_while(|(index, expected)| index == expected);
    Stored(kept.count() as u64, 0, Cow::Owned(Fact::TraceExpired), None)
}
