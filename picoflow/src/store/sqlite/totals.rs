//! Adds a transaction's share to the totals.

use foldhash::HashMap;
use rusqlite::Connection;

use crate::store::sql::{Write, shares};

const ADD: &str = "INSERT INTO picoflow_totals (flow, tenant, day, variant, name, ends, amount)
    VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount";

/// Commits that share a transaction mostly add to the same few totals, so each is written once.
pub(super) fn add(connection: &Connection, applied: &[&Write]) -> rusqlite::Result<()> {
    let mut sums = HashMap::<_, i64>::default();
    for (tenant, additions) in applied.iter().filter_map(|it| it.additions.as_ref()) {
        for (flow, tenant, day, variant, name, ends, amount) in shares(tenant, additions) {
            let key = (flow, tenant, day, variant, name, ends);
            *sums.entry(key).or_default() += amount;
        }
    }
    for ((flow, tenant, day, variant, name, ends), amount) in sums {
        let row = (flow, tenant, day, variant, name, ends, amount);
        connection.prepare_cached(ADD)?.execute(row)?;
    }
    Ok(())
}
