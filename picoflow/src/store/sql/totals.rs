//! The statements on `picoflow_totals`. No tenant is an empty one there, and no end is 0. Each driver adds to it in its own way.

use super::{Driver, Row, Statement};
use crate::data::Timestamp;
use crate::store::{Additions, StoreError, Tenants, Total, TotalsQuery};

pub fn find<D: Driver>(query: &TotalsQuery) -> Statement {
    let select = Statement::new("SELECT day, variant, name, CAST(sum(amount) AS BIGINT) FROM ")
        .then(D::TOTALS)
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

/// The columns of `picoflow_totals`, in their order.
type Share<'a> = (&'a str, &'a str, u32, &'a str, &'a str, i64, i64);

/// What a commit adds to each total.
pub fn shares<'a>(tenant: &'a str, additions: &'a Additions) -> impl Iterator<Item = Share<'a>> {
    let flow = additions.flow;
    additions.totals.iter().map(move |it| {
        let ends = it.ends.map_or(Timestamp::EPOCH, Into::into).0;
        (
            flow,
            tenant,
            it.day,
            &*it.variant,
            &*it.name,
            ends,
            it.amount,
        )
    })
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
