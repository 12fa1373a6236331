//! What lets a save write only what its turn added, and a session keep a journal.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use super::{Pending, SessionRecord};
use crate::data::{SessionId, Timestamp};
use crate::document::Document;

/// A capability that a store offers through [`Store::shelves`](super::Store::shelves): beside its
/// document, a session has rows of opaque bytes, each under a [`Shelf`] and a key.
///
/// Such a store has three more duties:
/// - [`Store::load`](super::Store::load) calls [`load_whole`](super::load_whole).
/// - [`Store::save`](super::Store::save) empties the shelves of [`Shelf::OF_DOCUMENT`].
/// - Deleting or purging a session deletes its rows, in the same atomic step.
///
/// `picoflow_testkit::check_shelves` tests an implementation against this contract.
pub trait Shelves: Send + Sync {
    /// The document of the last save, exactly as it was given. If that save has the stamp `known`,
    /// the document need not be read.
    fn head(&self, session: SessionId, known: Option<Stamp>) -> Pending<'_, Option<Head>>;

    /// The rows with the lowest `limit` keys in a range.
    fn rows(
        &self,
        session: SessionId,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> Pending<'_, Rows>;

    /// Saves the record under the rules of [`Store::save`](super::Store::save), and makes the changes
    /// in the same atomic step. Every other row stays. No two changes name one row.
    fn commit(&self, record: SessionRecord, changes: Vec<RowChange>) -> Pending<'_, ()>;

    /// Gives each row that is [dated](RowChange::date) before `time` an empty body and no date, in
    /// every session. It says how many there were.
    fn expire(&self, time: SystemTime) -> Pending<'_, u64>;
}

/// The bodies of rows, by key.
pub type Rows = BTreeMap<u128, Arc<[u8]>>;

/// One of a session's sets of rows. A store needs only its [number](Self::number).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Shelf {
    /// The older items of the document's lists.
    Parts = 0,
    /// The files that only the document names.
    Files = 1,
    /// The transcript.
    Journal = 2,
    /// The files that the transcript names.
    JournalFiles = 3,
    /// The trace.
    Trace = 4,
    /// The prompts, tools and files that only the trace names.
    TraceTexts = 5,
    /// The signals that were [posted](super::Schedule::post), and that the document has not taken in.
    Inbox = 6,
}

impl Shelf {
    /// The shelves that hold pieces of the document, which a whole one replaces.
    pub const OF_DOCUMENT: &[Self] = &[Self::Parts, Self::Files];

    /// What to store. It never changes.
    pub fn number(self) -> u8 {
        self as u8
    }
}

/// What tells one save of a session from all others, also after a backup is restored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub(crate) revision: u64,
    pub(crate) updated_at: Timestamp,
}

impl Stamp {
    /// The stamp of a save.
    pub fn of(record: &SessionRecord) -> Self {
        Self {
            revision: record.revision(),
            updated_at: record.summary().updated_at,
        }
    }

    pub(crate) fn of_document(document: &Document) -> Self {
        Self {
            revision: document.revision,
            updated_at: document.updated_at,
        }
    }

    /// The save's revision.
    pub fn revision(self) -> u64 {
        self.revision
    }

    /// The save's time.
    pub fn updated_at(self) -> SystemTime {
        self.updated_at.into()
    }
}

/// What [`Shelves::head`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Head {
    /// The last save has the stamp that the caller knows.
    Unchanged,
    /// The document of the last save.
    Document(String),
}

impl Head {
    pub(crate) fn into_document(self) -> Option<String> {
        match self {
            Self::Unchanged => None,
            Self::Document(json) => Some(json),
        }
    }
}

/// Puts or removes one row.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct RowChange {
    shelf: Shelf,
    key: u128,
    pub(super) body: Option<Arc<[u8]>>,
    pub(super) date: Option<Timestamp>,
}

impl RowChange {
    /// Adds a row, or replaces its body and date.
    pub fn put(shelf: Shelf, key: u128, body: impl Into<Arc<[u8]>>) -> Self {
        Self {
            body: Some(body.into()),
            ..Self::remove(shelf, key)
        }
    }

    /// Removes a row, if it exists.
    pub fn remove(shelf: Shelf, key: u128) -> Self {
        Self {
            shelf,
            key,
            body: None,
            date: None,
        }
    }

    /// Sets the date, to the millisecond.
    pub fn with_date(mut self, time: SystemTime) -> Self {
        self.date = Some(time.into());
        self
    }

    /// The row's shelf.
    pub fn shelf(&self) -> Shelf {
        self.shelf
    }

    /// The row's key.
    pub fn key(&self) -> u128 {
        self.key
    }

    /// The new body, or `None` if the row is removed.
    pub fn body(&self) -> Option<&[u8]> {
        self.body.as_deref()
    }

    /// The time that [`Shelves::expire`] goes by. A row with none never expires.
    pub fn date(&self) -> Option<SystemTime> {
        self.date.map(Into::into)
    }
}
