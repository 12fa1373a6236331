//! Finds the rows of a journal that are past their time.

use std::collections::BTreeSet;

use super::reader::Reader;
use crate::data::Timestamp;
use crate::document::AgedOut;
use crate::error::Error;
use crate::store::{RowChange, Shelf};

/// How many saves go in one commit.
const BATCH: u32 = 500;

/// The oldest entries of a journal.
pub(crate) struct Aged {
    pub until: AgedOut,
    pub removals: Vec<RowChange>,
    /// Those that no later entry names.
    pub files: BTreeSet<u128>,
}

impl Reader<'_> {
    /// One batch of the saves from before `time`.
    pub async fn older_than(&self, time: Timestamp) -> Result<Aged, Error> {
        let (first, end) = (self.bookmark.first(), self.bookmark.length);
        let saves = self.saves(first - 1, end, BATCH).await?;
        let (old, kept) =
            saves.split_at(saves.iter().take_while(|save| save.row.at < time).count());
        let last = old.last().map_or(first - 1, |save| save.last);
        let kept_since = match (kept.first(), old.last()) {
            (Some(next), _) => next.row.at,
            (None, Some(newest)) if last < end => newest.row.at,
            _ => time,
        };
        let mut files = self.between(first, last).await?.fingerprints()?;
        if !files.is_empty() {
            files = &files - &self.between(last + 1, end).await?.fingerprints()?;
        }
        let rows = old.iter().flat_map(|save| {
            [Shelf::Journal, Shelf::Trace].map(|shelf| RowChange::remove(shelf, save.last.into()))
        });
        Ok(Aged {
            until: AgedOut { last, kept_since },
            removals: rows.collect(),
            files,
        })
    }
}
