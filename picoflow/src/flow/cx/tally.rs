//! Counts that outlast a session.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use uuid::Uuid;

use super::Cx;
use crate::data::{Model, Usage, digest};
use crate::error::Error;
use crate::store::{AnyStore, Store};

/// A count that all of a tenant's sessions share, on all replicas, from [`Cx::tally`].
#[derive(Clone, Debug)]
pub struct Tally {
    store: AnyStore,
    key: String,
    ends: SystemTime,
}

impl Tally {
    /// The end of a period that has none: that of the year 9999, in seconds.
    const LAST_SECOND: u64 = 253_402_300_799;

    fn end_of(period: u64, now: SystemTime) -> SystemTime {
        let elapsed = now.duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let end = (elapsed / period + 1).saturating_mul(period);
        UNIX_EPOCH + Duration::from_secs(end.min(Self::LAST_SECOND))
    }

    /// The count in this period.
    pub async fn count(&self) -> Result<u64, Error> {
        Ok(self.store.count(&self.key, self.ends).await?)
    }

    /// Adds to the count atomically, and returns the sum.
    pub async fn add(&self, amount: u32) -> Result<u64, Error> {
        Ok(self.store.add_count(&self.key, self.ends, amount).await?)
    }
}

impl Cx {
    /// The count named `key`, which starts again at 0 after each `period` since 1970: a day's at
    /// midnight UTC. Use it for a limit that a new session must not reset, such as on wrong codes.
    ///
    /// It is written at once, and no failure or rewind takes that back. The store keeps only a hash
    /// of the key.
    ///
    /// A worker removes the rows of periods that have ended. With none, call `engine.store().expire_tallies(time)`.
    pub fn tally(&self, key: &str, period: Duration) -> Tally {
        let seconds = period.as_secs().max(1);
        let period_text = seconds.to_string();
        let parts = [key, &period_text].into_iter().chain(self.tenant());
        Tally {
            store: self.turn.runtime.store.clone(),
            key: digest(&Vec::from_iter(parts)),
            ends: Tally::end_of(seconds, self.now()),
        }
    }

    /// Adds the turn's request to `tally`, unless that was done, and gives the sum. One that was let in before gets 0.
    pub(crate) async fn count_request(&self, tally: &Tally) -> Result<u64, Error> {
        if self.turn.is_repeat {
            return Ok(0);
        }
        // An attempt that died has left no receipt.
        let request = self.turn.request.get_or_init(|| Uuid::new_v4().to_string());
        let attempts = self.tally(
            &format!("attempts {} {request}", tally.key),
            Duration::from_hours(24),
        );
        match attempts.add(1).await? {
            1 => tally.add(1).await,
            _ => tally.count().await,
        }
    }

    pub(crate) fn priced(&self, model: &Model, usage: Usage) -> Usage {
        self.turn
            .runtime
            .providers
            .priced(model, usage, || self.turn.runtime.now())
    }

    /// Whether no other middleware has added the last model call to `tally`.
    pub(crate) fn is_first_to_charge(&mut self, tally: &Tally) -> bool {
        let is_first = !self.frame.charged.contains(&tally.key);
        self.frame.charged.push(tally.key.clone());
        is_first
    }
}
