//! Adds a commit's share to the totals.

use super::PostgresStore;
use crate::data::Timestamp;
use crate::store::sql::{Driver, Statement};
use crate::store::{Additions, SessionSummary};

/// Each total is split among this many rows, or all of a flow's commits would wait for each other's lock on it.
const SHARDS: u128 = 32;
const KEY: &str = "flow, tenant, day, variant, name, ends, shard";

/// One statement, with its rows in order, so that no two commits can deadlock.
pub(super) fn add(session: &SessionSummary, additions: &Additions) -> Statement {
    let shard = (session.id().0.as_u128() % SHARDS) as u32;
    let mut insert = Statement::new("INSERT INTO picoflow_totals AS kept (")
        .then(KEY)
        .with(", amount) SELECT ", additions.flow)
        .with(", ", session.tenant().unwrap_or_default())
        .with(", column1, column2, column3, column4, ", shard)
        .then(", column5 FROM (VALUES ");
    for (index, total) in additions.totals.iter().enumerate() {
        insert = insert
            .with(if index == 0 { "(" } else { ", (" }, total.day)
            .with(", ", &*total.variant)
            .with(", ", &*total.name)
            .with(", ", total.ends.map_or(Timestamp::EPOCH, Into::into))
            .with(", ", total.amount)
            .then(")");
    }
    insert
        .then(") AS added WHERE ")
        .then(PostgresStore::IF_APPLIED)
        .then(" ON CONFLICT (")
        .then(KEY)
        .then(") DO UPDATE SET amount = kept.amount + excluded.amount")
}
