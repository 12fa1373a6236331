//! What the reports have counted of one session, so that they count nothing twice.

use std::borrow::Cow;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::data::Timestamp;

const HALF_HOUR: i64 = 30 * 60 * 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Funnel {
    /// Each is the [name](Count::name) of a total.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub counted: Vec<Cow<'static, str>>,
    /// While it has neither finished nor had an outcome.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
}

/// Where a session stands, and from when on it has given up there.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stop {
    pub step: String,
    pub until: Timestamp,
}

impl Stop {
    /// Between 30 and 60 minutes on, so that most turns change no total.
    pub fn end_of_patience(now: Timestamp) -> Timestamp {
        Timestamp((now.0 / HALF_HOUR + 2) * HALF_HOUR)
    }
}

/// What a total counts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Count<'a> {
    Sessions,
    /// Sessions that have been at this step.
    Reached(&'a str),
    Outcome(&'a str),
    /// Sessions whose [`Stop`] is at this step.
    Stopped(&'a str),
    /// Those of them that have not given up yet.
    Active(&'a str),
    FailedTurns,
    Nanodollars,
    UnpricedCalls,
}

impl<'a> Count<'a> {
    /// Stores keep it, so it must never change.
    pub fn name(self) -> Cow<'static, str> {
        match self.parts() {
            (kind, "") => kind.into(),
            (kind, subject) => [kind, subject].concat().into(),
        }
    }

    fn parts(self) -> (&'static str, &'a str) {
        match self {
            Self::Sessions => ("sessions", ""),
            Self::Reached(step) => ("reached:", step),
            Self::Outcome(outcome) => ("outcome:", outcome),
            Self::Stopped(step) => ("stopped:", step),
            Self::Active(step) => ("active:", step),
            Self::FailedTurns => ("failed", ""),
            Self::Nanodollars => ("nanodollars", ""),
            Self::UnpricedCalls => ("unpriced", ""),
        }
    }

    /// `None` for one of a later picoflow.
    pub fn named(name: &'a str) -> Option<Self> {
        Some(match name.split_once(':').unwrap_or((name, "")) {
            ("sessions", _) => Self::Sessions,
            ("reached", step) => Self::Reached(step),
            ("outcome", outcome) => Self::Outcome(outcome),
            ("stopped", step) => Self::Stopped(step),
            ("active", step) => Self::Active(step),
            ("failed", _) => Self::FailedTurns,
            ("nanodollars", _) => Self::Nanodollars,
            ("unpriced", _) => Self::UnpricedCalls,
            _ => return None,
        })
    }

    /// Days since 1970, in UTC.
    pub fn day_of(time: Timestamp) -> u32 {
        (time.0 / Duration::from_hours(24).as_millis() as i64) as u32
    }
}

impl Funnel {
    pub fn has(&self, count: Count<'_>) -> bool {
        let (kind, subject) = count.parts();
        let mut names = self.counted.iter();
        names.any(|name| name.strip_prefix(kind) == Some(subject))
    }

    pub fn outcomes(&self) -> impl Iterator<Item = &str> {
        let (kind, _) = Count::Outcome("").parts();
        self.counted
            .iter()
            .filter_map(move |name| name.strip_prefix(kind))
    }
}
