//! What a document knows of its journal.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::data::{Timestamp, is_default};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Bookmark {
    /// The number of the last entry, so that a journal which ends early is known to be damaged.
    pub length: u64,
    /// An engine that keeps no journal has saved the session since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lapsed: bool,
    /// The last turn, if it had a request id and has no reply yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub open: Option<OpenTurn>,
    /// The newest entry that a rewind may not pass.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub barrier: Option<(u64, Barrier)>,
    /// The entry that ends what was copied from another session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forked: Option<u64>,
    /// The first and last entry of each stretch that was rewound, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rewound: Vec<(u64, u64)>,
    /// The newest entries from which the journal adds up without those before them, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub snapshots: Vec<u64>,
    /// The entries up to this one have aged out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aged_out: Option<AgedOut>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct AgedOut {
    pub last: u64,
    /// No entry that is left is older.
    pub kept_since: Timestamp,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OpenTurn {
    /// The number of its first entry.
    pub turn: u64,
    /// A hash of its request id and content.
    pub request: String,
}

/// Why a session cannot be [rewound](crate::journal::Journal::rewind) past a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Barrier {
    /// It started an [effect](crate::Cx::once).
    Effect,
    /// It spent an approval, or staff decided one.
    Approval,
    /// A step called [`Cx::prevent_rewind`](crate::Cx::prevent_rewind).
    Step,
    /// No journal was kept of it, so nobody knows what it did.
    Gap,
    /// It handled a signal: a timer, say, or a message from staff.
    Signal,
}

impl fmt::Display for Barrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Effect => "an effect was started",
            Self::Approval => "an approval was spent",
            Self::Step => "a step forbade a rewind",
            Self::Signal => "a signal was handled",
            Self::Gap => "turns were taken with no journal",
        })
    }
}

impl Bookmark {
    const FEWEST_BETWEEN_SNAPSHOTS: u64 = 256;
    const KEPT_SNAPSHOTS: usize = 8;

    /// For a session that has only been saved with no journal.
    pub fn never_kept() -> Box<Self> {
        Box::new(Self {
            lapsed: true,
            ..Self::default()
        })
    }

    /// The number of the oldest entry that is kept.
    pub fn first(&self) -> u64 {
        self.aged_out.map_or(1, |aged| aged.last + 1)
    }

    pub fn barrier_since(&self, entry: u64) -> Option<Barrier> {
        let newest = self.barrier.filter(|(number, _)| *number >= entry);
        newest
            .map(|(_, barrier)| barrier)
            .or(self.lapsed.then_some(Barrier::Gap))
    }

    /// The last entry of the rewound stretch that has `entry`.
    pub fn end_of_rewound(&self, entry: u64) -> Option<u64> {
        let stretch = self.rewound.partition_point(|(_, last)| *last < entry);
        let (first, last) = self.rewound.get(stretch)?;
        (*first <= entry).then_some(*last)
    }

    /// The entry to start from, to add the journal up to entry `last`.
    pub fn start_for(&self, last: u64) -> u64 {
        let stands = |first: &&u64| **first <= last && self.end_of_rewound(**first).is_none();
        self.snapshots
            .iter()
            .rfind(stands)
            .map_or(1, |first| *first)
    }

    /// Reading the entries since the last one must cost more than a snapshot of so many items.
    pub fn needs_snapshot(&self, items: usize) -> bool {
        let since = self.length - self.snapshots.last().unwrap_or(&0);
        let lacks_start = self.start_for(self.length) < self.first();
        lacks_start || since >= Self::FEWEST_BETWEEN_SNAPSHOTS.max(4 * items as u64)
    }

    /// The next entry begins one.
    pub fn note_snapshot(&mut self) {
        if self.length > 0 {
            self.snapshots.push(self.length + 1);
            self.snapshots
                .drain(..self.snapshots.len().saturating_sub(Self::KEPT_SNAPSHOTS));
        }
    }

    pub fn rewind(&mut self, first: u64, last: u64) {
        self.rewound.retain(|(earlier, _)| *earlier < first);
        self.rewound.push((first, last));
    }
}
