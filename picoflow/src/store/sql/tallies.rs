//! The statements on tallies. Each gives the count, or no row.

use std::time::SystemTime;

use super::Statement;
use crate::data::Timestamp;

impl<'a> Statement<'a> {
    pub fn tally(key: &'a str, ends: SystemTime) -> Self {
        Self::default()
            .with("SELECT total FROM picoflow_tallies WHERE key = ", key)
            .with(" AND ends >= ", Timestamp::from(ends).0)
    }

    pub fn add_to_tally(key: &'a str, ends: SystemTime, amount: u32) -> Self {
        Self::new("INSERT INTO picoflow_tallies AS kept (key, ends, total)")
            .with(" VALUES (", key)
            .with(", ", Timestamp::from(ends).0)
            .with(", ", i64::from(amount))
            .then(
                ") ON CONFLICT (key) DO UPDATE SET \
                 total = excluded.total + CASE WHEN kept.ends < excluded.ends THEN 0 ELSE kept.total END, \
                 ends = CASE WHEN kept.ends < excluded.ends THEN excluded.ends ELSE kept.ends END \
                 RETURNING total",
            )
    }

    pub fn expire_tallies(time: SystemTime) -> Self {
        Self::default().with(
            "DELETE FROM picoflow_tallies WHERE ends < ",
            Timestamp::from(time).0,
        )
    }
}
