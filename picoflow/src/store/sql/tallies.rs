//! The statements on tallies. Each gives the count, or no row.

use super::Statement;

impl<'a> Statement<'a> {
    pub fn tally(key: &'a str, period: u32) -> Self {
        Self::default()
            .with("SELECT total FROM picoflow_tallies WHERE key = ", key)
            .with(" AND period >= ", i64::from(period))
    }

    pub fn add_to_tally(key: &'a str, period: u32, amount: u32) -> Self {
        Self::new("INSERT INTO picoflow_tallies AS kept (key, period, total)")
            .with(" VALUES (", key)
            .with(", ", i64::from(period))
            .with(", ", i64::from(amount))
            .then(
                ") ON CONFLICT (key) DO UPDATE SET \
                 total = excluded.total + CASE WHEN kept.period < excluded.period THEN 0 ELSE kept.total END, \
                 period = CASE WHEN kept.period < excluded.period THEN excluded.period ELSE kept.period END \
                 RETURNING total",
            )
    }
}
