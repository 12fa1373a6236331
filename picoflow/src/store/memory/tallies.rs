use std::future::ready;
use std::time::SystemTime;

use super::MemoryStore;
use crate::store::{Pending, Tallies};

#[derive(Clone, Copy, Default)]
pub(super) struct Count {
    ends: Option<SystemTime>,
    total: u64,
}

impl Count {
    fn in_period(self, ends: SystemTime) -> Self {
        let ends = Some(ends);
        match self.ends < ends {
            true => Self { ends, total: 0 },
            false => self,
        }
    }
}

impl Tallies for MemoryStore {
    fn count<'a>(&'a self, key: &'a str, ends: SystemTime) -> Pending<'a, u64> {
        let count = self.0.lock().tallies.get(key).copied().unwrap_or_default();
        Box::pin(ready(Ok(count.in_period(ends).total)))
    }

    fn add<'a>(&'a self, key: &'a str, ends: SystemTime, amount: u32) -> Pending<'a, u64> {
        let mut tables = self.0.lock();
        let count = tables.tallies.entry(key.into()).or_default();
        *count = count.in_period(ends);
        count.total += u64::from(amount);
        Box::pin(ready(Ok(count.total)))
    }

    fn expire_tallies(&self, time: SystemTime) -> Pending<'_, u64> {
        let tallies = &mut self.0.lock().tallies;
        let ended = tallies.extract_if(|_, count| count.ends < Some(time));
        Box::pin(ready(Ok(ended.count() as u64)))
    }
}
