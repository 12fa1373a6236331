use crate::data::{Approval, Status};
use crate::document::Document;
use crate::journaling::Entry;

/// Some entries of a [`Journal`](super::Journal), with how the session stood when they were read.
#[derive(Clone, Debug)]
pub struct Excerpt {
    entries: Vec<Entry>,
    last: u64,
    has_more: bool,
    status: Status,
    approval: Option<Approval>,
}

impl Excerpt {
    pub(super) fn new(entries: Vec<Entry>, last: u64, has_more: bool, head: &Document) -> Self {
        Self {
            entries,
            last,
            has_more,
            status: head.status,
            approval: head
                .flow
                .approval()
                .filter(|_| head.status == Status::Running)
                .cloned(),
        }
    }

    /// The entries, oldest first.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entries, to keep.
    pub fn into_entries(self) -> Vec<Entry> {
        self.entries
    }

    /// The number to go on after, for the next page or to [follow](super::Journal::follow).
    pub fn last(&self) -> u64 {
        self.last
    }

    /// Whether the journal goes on. In a transcript, the next page may still be empty.
    pub fn has_more(&self) -> bool {
        self.has_more
    }

    /// Whether the session takes more turns.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The calls that wait for a person.
    pub fn approval(&self) -> Option<&Approval> {
        self.approval.as_ref()
    }
}
