//! Reads the shares of the totals that commits have appended, and adds them up in batches.

use super::pool::{Pool, Timeouts};
use crate::store::sql::Statement;

/// On average. A report reads the rest one by one.
const COMMITS_A_BATCH: u32 = 256;

/// The array hides the table's dead rows from the planner, whose estimate would turn its slow JIT on.
pub(super) const ALL: &str = "(TABLE picoflow_totals UNION ALL
    SELECT it->>0, it->>1, (it->2)::bigint, it->>3, it->>4, (it->5)::bigint, (it->6)::bigint
    FROM unnest(ARRAY(TABLE picoflow_additions)) totals, jsonb_array_elements(totals) it) totals";

/// Batches that meet lock their rows in the same order, so they cannot deadlock.
const ADD_UP: &str = "WITH moved AS (
        DELETE FROM picoflow_additions WHERE ctid = ANY(ARRAY(SELECT ctid FROM picoflow_additions LIMIT 10000)) RETURNING totals)
    INSERT INTO picoflow_totals AS kept
    SELECT it->>0, it->>1, (it->2)::bigint, it->>3, it->>4, (it->5)::bigint, sum((it->6)::bigint)
    FROM moved, jsonb_array_elements(totals) it GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 1, 2, 3, 4, 5, 6
    ON CONFLICT (flow, tenant, day, variant, name, ends) DO UPDATE SET amount = kept.amount + excluded.amount";

/// If it fails, the next batch has its rows.
pub(super) async fn add_up(pool: &Pool) {
    if let Err(cause) = pool.query(&Statement::new(ADD_UP), Timeouts::TURN).await {
        tracing::warn!(%cause, "a batch of the reports' additions was not added up");
    }
}

/// No turn waits for it.
pub(super) fn add_up_now_and_then(pool: &Pool) {
    if fastrand::u32(..COMMITS_A_BATCH) == 0 {
        let pool = pool.clone();
        tokio::spawn(async move { add_up(&pool).await });
    }
}
