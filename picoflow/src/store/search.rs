use super::{Filter, Page, Pending, SessionSummary};
use crate::error::ErrorCode;

/// A capability that a store offers through [`Store::search`](super::Store::search): it keeps each
/// save's [failure](SessionSummary::failure), and lists by it.
///
/// `picoflow_testkit::check_search` tests an implementation against this contract.
pub trait Search: Send + Sync {
    /// As [`Store::list`](super::Store::list), of the sessions whose last turn failed: with `code`,
    /// or with any.
    fn list_failed<'a>(
        &'a self,
        filter: &'a Filter,
        code: Option<ErrorCode>,
        page: &'a Page,
    ) -> Pending<'a, Vec<SessionSummary>>;
}
