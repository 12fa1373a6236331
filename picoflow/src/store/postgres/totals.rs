//! Adds a commit's share to the totals.

use crate::data::Timestamp;
use crate::store::sql::{Statement, Value};
use crate::store::{Additions, SessionSummary, Total};

/// Each total is split among this many rows, or all of a flow's commits would wait for each other's lock on it.
const SHARDS: u128 = 32;

/// A call of the fourth migration's function. The totals are in order, so no two commits can deadlock.
pub(super) fn add(session: &SessionSummary, additions: &Additions) -> Statement {
    let totals = || additions.totals.iter();
    let numbers = |of: fn(&Total) -> i64| Value::NumberArray(totals().map(of).map(Some).collect());
    let texts = |of: fn(&Total) -> String| Value::TextArray(totals().map(of).collect());
    let end = |total: &Total| total.ends.map_or(Timestamp::EPOCH, Into::into).0;
    Statement::default()
        .with("picoflow_add_totals(", additions.flow)
        .with(", ", session.tenant().unwrap_or_default())
        .with(", ", numbers(|total| total.day.into()))
        .with(", ", texts(|total| total.variant.clone()))
        .with(", ", texts(|total| total.name.clone()))
        .with(", ", numbers(end))
        .with(", ", (session.id().0.as_u128() % SHARDS) as u32)
        .with(", ", numbers(|total| total.amount))
        .then(")")
}
