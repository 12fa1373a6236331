//! The sums that reports are made of. They belong to no session, and outlast all.

use std::borrow::Cow;
use std::time::SystemTime;

/// One sum of one flow and tenant. Its other fields say which.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Total {
    /// Days since 1970.
    pub day: u32,
    /// The sessions' variant. It may be empty.
    pub variant: Cow<'static, str>,
    /// What it counts.
    pub name: Cow<'static, str>,
    /// It counts until then, and may afterwards be [removed](super::Store::expire_counts).
    pub ends: Option<SystemTime>,
    /// It may be negative.
    pub amount: i64,
}

/// What a [commit](super::Store::commit) adds to the totals of its session's tenant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Additions {
    /// The flow's first id, so that a rename keeps its totals.
    pub flow: &'static str,
    /// In order, so that a store which locks each cannot deadlock. No two are for the same total.
    pub totals: Vec<Total>,
}
