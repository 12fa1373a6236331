use std::time::SystemTime;

use super::Pending;

/// A capability that a store offers through [`Store::tallies`](super::Store::tallies): counts that
/// belong to no session, such as an owner's tokens.
///
/// A key has one count, and the time at which that count's period ends, to the millisecond. The store
/// compares such times only with each other, and reads no clock.
/// `picoflow_testkit::check_tallies` tests an implementation against this contract.
pub trait Tallies: Send + Sync {
    /// The count of `key`. It is 0 if that has none, or one that ends before `ends`.
    fn count<'a>(&'a self, key: &'a str, ends: SystemTime) -> Pending<'a, u64>;

    /// Atomically adds to what [`count`](Self::count) gives, and returns the sum. The key keeps the
    /// later of the two ends, since replicas' clocks may differ.
    fn add<'a>(&'a self, key: &'a str, ends: SystemTime, amount: u32) -> Pending<'a, u64>;

    /// Removes the counts that end before `time`, and says how many there were.
    fn expire_tallies(&self, time: SystemTime) -> Pending<'_, u64>;
}
