//! Adds a transaction's share to the totals.

use foldhash::HashMap;
use rusqlite::Connection;

use crate::data::Timestamp;
use crate::store::sql::Write;

/// Only one connection writes at a time, so one shard will do.
const ADD: &str =
    "INSERT INTO picoflow_totals (flow, tenant, day, variant, name, ends, shard, amount)
    VALUES (?, ?, ?, ?, ?, ?, 0, ?) ON CONFLICT DO UPDATE SET amount = amount + excluded.amount";

/// Commits that share a transaction mostly add to the same few totals, so each is written once.
pub(super) fn add(connection: &Connection, applied: &[&Write]) -> rusqlite::Result<()> {
    let mut sums = HashMap::<_, i64>::default();
    for (session, additions) in applied.iter().filter_map(|it| it.additions.as_ref()) {
        let tenant = session.tenant().unwrap_or_default();
        for total in &additions.totals {
            let ends = total.ends.map_or(Timestamp::EPOCH, Into::into).0;
            let key = (
                additions.flow,
                tenant,
                total.day,
                &total.variant,
                &total.name,
                ends,
            );
            *sums.entry(key).or_default() += total.amount;
        }
    }
    for ((flow, tenant, day, variant, name, ends), amount) in sums {
        let row = (flow, tenant, day, variant, name, ends, amount);
        connection.prepare_cached(ADD)?.execute(row)?;
    }
    Ok(())
}
