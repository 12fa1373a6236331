//! The statements on `picoflow_totals`. No tenant is an empty one there, and no end is 0. Each driver adds to it in its own way.

use super::{Row, Statement};
use crate::data::Timestamp;
use crate::store::{StoreError, Tenants, Total, TotalsQuery};

pub fn find(query: &TotalsQuery) -> Statement {
    let select = Statement::new(
        "SELECT day, variant, name, CAST(sum(amount) AS BIGINT) FROM picoflow_totals",
    )
    .with(" WHERE flow = ", query.flow)
    .with(" AND day >= ", query.first_day)
    .with(" AND (ends = 0 OR ends > ", Timestamp::from(query.now))
    .then(")");
    let select = match &query.tenants {
        Tenants::All => select,
        // No tenant is empty or holds NUL, and PostgreSQL would refuse that.
        Tenants::Only(Some(name)) if name.is_empty() || name.contains('\0') => {
            select.then(" AND FALSE")
        }
        Tenants::Only(name) => select.with(" AND tenant = ", name.as_deref().unwrap_or_default()),
    };
    select.then(" GROUP BY 1, 2, 3")
}

pub fn end_of(total: &Total) -> i64 {
    total.ends.map_or(Timestamp::EPOCH, Into::into).0
}

pub fn total(mut row: Row) -> Result<Total, StoreError> {
    Ok(Total {
        day: row.take::<u64>()? as u32,
        variant: row.take::<String>()?.into(),
        name: row.take::<String>()?.into(),
        ends: None,
        amount: row.take()?,
    })
}

/// Only the last hours have any that end, so one statement will do.
pub fn expire(time: Timestamp) -> Statement {
    Statement::default()
        .with(
            "DELETE FROM picoflow_totals WHERE ends > 0 AND ends < ",
            time,
        )
        .then(" RETURNING day")
}
