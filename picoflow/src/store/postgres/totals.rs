//! Adds a commit's share to the totals.

use crate::store::sql::{Statement, Value, end_of};
use crate::store::{Additions, Total};

/// A call of the fourth migration's function.
pub(super) fn add(tenant: &str, additions: &Additions) -> Statement {
    let totals = || additions.totals.iter();
    let numbers = |of: fn(&Total) -> i64| Value::NumberArray(totals().map(of).map(Some).collect());
    let texts =
        |of: fn(&Total) -> &str| Value::TextArray(totals().map(of).map(Into::into).collect());
    Statement::default()
        .with("picoflow_add_totals(", additions.flow)
        .with(", ", tenant)
        .with(", ", numbers(|total| total.day.into()))
        .with(", ", texts(|total| &total.variant))
        .with(", ", texts(|total| &total.name))
        .with(", ", numbers(end_of))
        .with(", ", numbers(|total| total.amount))
        .then(")")
}
