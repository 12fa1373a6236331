use super::Pending;

/// A capability that a store offers through [`Store::tallies`](super::Store::tallies): counts that
/// belong to no session, such as an owner's tokens.
///
/// A key has one count, and the number of the period that it is for.
/// `picoflow_testkit::check_tallies` tests an implementation against this contract.
pub trait Tallies: Send + Sync {
    /// The count of `key`. It is 0 if that has none, or one for a period before `period`.
    fn count<'a>(&'a self, key: &'a str, period: u32) -> Pending<'a, u64>;

    /// Atomically adds to what [`count`](Self::count) gives, and returns the sum. The key keeps the
    /// later of the two periods, since replicas' clocks may differ.
    fn add<'a>(&'a self, key: &'a str, period: u32, amount: u32) -> Pending<'a, u64>;
}
