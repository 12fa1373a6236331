use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::Serialize;

use super::{Fact, Source, TurnId};
use crate::data::{Timestamp, is_default};

/// One thing that happened in a session. Its `Display` is that of its fact.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    pub(super) number: u64,
    pub(super) at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) turn: Option<TurnId>,
    /// The request id of a chat client's turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) label: Option<Arc<str>>,
    #[serde(flatten)]
    pub(super) source: Option<Source>,
    #[serde(skip_serializing_if = "is_default")]
    pub(super) is_rewound: bool,
    pub(super) fact: Fact,
}

impl Entry {
    /// Its place in the journal, from 1. It never changes.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// When it happened.
    pub fn at(&self) -> SystemTime {
        self.at.into()
    }

    /// The turn that it is part of. A rewind, for one, is part of none.
    pub fn turn(&self) -> Option<TurnId> {
        self.turn
    }

    /// The id of the step that was executing, for the trace and for a failure.
    pub fn step(&self) -> Option<&str> {
        self.source.as_ref().map(|source| &*source.step)
    }

    /// The key of the innermost parallel branch that it happened in.
    pub fn branch(&self) -> Option<&str> {
        self.source.as_ref()?.branch.as_deref()
    }

    /// Whether a rewind has taken it back.
    pub fn is_rewound(&self) -> bool {
        self.is_rewound
    }

    /// What happened.
    pub fn fact(&self) -> &Fact {
        &self.fact
    }

    /// What happened, to keep.
    pub fn into_fact(self) -> Fact {
        self.fact
    }

    pub(super) fn for_customer(self) -> Option<Self> {
        Some(Self {
            source: None,
            fact: self.fact.for_customer()?,
            ..self
        })
        .filter(|entry| !entry.is_rewound)
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fact.fmt(f)
    }
}
