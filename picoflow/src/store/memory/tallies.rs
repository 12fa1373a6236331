use std::future::ready;

use super::MemoryStore;
use crate::store::{Pending, Tallies};

#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    period: u32,
    total: u64,
}

impl Count {
    fn in_period(self, period: u32) -> Self {
        match self.period < period {
            true => Self { period, total: 0 },
            false => self,
        }
    }
}

impl Tallies for MemoryStore {
    fn count<'a>(&'a self, key: &'a str, period: u32) -> Pending<'a, u64> {
        let count = self.0.lock().tallies.get(key).copied().unwrap_or_default();
        Box::pin(ready(Ok(count.in_period(period).total)))
    }

    fn add<'a>(&'a self, key: &'a str, period: u32, amount: u32) -> Pending<'a, u64> {
        let mut tables = self.0.lock();
        let count = tables.tallies.entry(key.into()).or_default();
        *count = count.in_period(period);
        count.total += u64::from(amount);
        Box::pin(ready(Ok(count.total)))
    }
}
