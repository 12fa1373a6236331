use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::SystemTime;

use super::{
    CustomerQuery, CustomerRecord, Filter, Head, Lease, Page, Queue, Queued, Rewrite, Rows,
    SessionRecord, SessionSummary, Shelf, Stamp, StoreError, Tenants, Total, TotalsQuery,
};
use crate::data::SessionId;

/// Keeps sessions. A turn makes two calls: [`acquire`](Self::acquire) and [`commit`](Self::commit).
///
/// For each session, a store keeps its last [record](SessionRecord), its [rows](Shelf), its last
/// [`Lease`], its [`Agenda`](super::Agenda), and the highest number that was [posted](Self::post) to it.
/// Beside the sessions, it keeps their tags, [`CustomerRecord`]s, counts and [`Total`]s.
/// It never looks into a document or a row. Each method is atomic, and times are kept to the millisecond.
///
/// `picoflow_testkit::check_store` tests an implementation against this contract.
///
/// ```
/// use picoflow::store::{Filter, Store, StoreError};
///
/// async fn forget(store: &impl Store, user: &str) -> Result<u64, StoreError> {
///     store.purge(&Filter::all().with_owner(user)).await
/// }
/// ```
///
/// # What a turn reads and writes
///
/// A session of up to `Limits::row_bytes` is one row. In a larger one, older messages and files move to rows of their
/// own, so a save writes what its turn added, and each file is stored once.
///
/// An engine keeps the sessions that it saved last in about `Limits::cache_bytes`. The call that takes a turn's lease
/// also reads the session, unless that copy is current. So replicas need no sticky routing, but are quicker with it. If
/// you edit a session in the database, raise its `updated_at` too.
pub trait Store: Send + Sync + 'static {
    /// Makes `lease` the session's, and reads it as [`head`](Self::head) does, with the [`CustomerRecord`]
    /// whose id is `customer`. It need not be durable.
    ///
    /// Another holder's lease yields once it has run out or been given up. The same holder's yields
    /// to a higher number at once, and to the same number while it is valid.
    fn acquire(
        &self,
        session: SessionId,
        lease: Lease,
        known: Option<Stamp>,
        customer: Option<String>,
    ) -> impl Future<Output = Result<Acquired, StoreError>> + Send;

    /// If `lease` is valid, makes it last its [time](Lease::time) from now. It need not be durable.
    fn renew(
        &self,
        session: SessionId,
        lease: Lease,
    ) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// Saves all of the record, and returns once that is durable. If a condition fails, nothing
    /// changes, and the error is [`StoreError::Conflict`].
    ///
    /// | Part | Revision 1 | Any other |
    /// |---|---|---|
    /// | Revision | The id must be new | It must follow the stored one |
    /// | [Origin](SessionRecord::origin) | It must be new, or is taken from the [predecessor](SessionRecord::predecessor) | It stays. If the record has one, that must be it. |
    /// | [Lease](SessionRecord::lease) | It is taken | It must be valid, and is renewed. With none, no lease may hold the session. |
    ///
    /// Its [row changes](SessionRecord::rows) are made, and other rows stay. Its [agenda](SessionRecord::agenda), if it has
    /// one, replaces the stored one. If a number above that agenda's [`taken`](super::Agenda::taken) was
    /// posted, the session stays due no later than it was.
    ///
    /// Its [customer changes](SessionRecord::customers) are made too, and each version that they expect is a condition.
    /// So are its [additions](SessionRecord::additions).
    fn commit(&self, record: SessionRecord) -> impl Future<Output = Result<(), StoreError>> + Send;

    /// The document of the last commit, exactly as it was given, unless that has the stamp `known`.
    fn head(
        &self,
        session: SessionId,
        known: Option<Stamp>,
    ) -> impl Future<Output = Result<Option<Head>, StoreError>> + Send;

    /// The stamp of the last commit of each of these sessions that exists, in any order. There may be thousands.
    fn stamps(
        &self,
        sessions: &[SessionId],
    ) -> impl Future<Output = Result<Vec<(SessionId, Stamp)>, StoreError>> + Send;

    /// The rows with the lowest `limit` keys in a range.
    fn rows(
        &self,
        session: SessionId,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> impl Future<Output = Result<Rows, StoreError>> + Send;

    /// The session that has this [origin](SessionRecord::origin).
    fn find_origin(
        &self,
        origin: &str,
    ) -> impl Future<Output = Result<Option<SessionId>, StoreError>> + Send;

    /// Every session that a commit has given this tag, in any order.
    fn tagged(&self, tag: &str) -> impl Future<Output = Result<Vec<SessionId>, StoreError>> + Send;

    /// One page of the sessions that match, most recently updated first, and then by descending id.
    fn list(
        &self,
        filter: &Filter,
        page: &Page,
    ) -> impl Future<Output = Result<Vec<SessionSummary>, StoreError>> + Send;

    /// Deletes all of one session, and says whether it existed.
    fn delete(&self, session: SessionId) -> impl Future<Output = Result<bool, StoreError>> + Send;

    /// Deletes the sessions that match, and says how many. It may work in batches. Unless it is an
    /// [erasure](Filter::is_erasure), it spares each that is due, or in a queue other than [`Queue::Aging`].
    fn purge(&self, filter: &Filter) -> impl Future<Output = Result<u64, StoreError>> + Send;

    /// Durably puts a row in the session's [inbox](Shelf::Inbox). If it `is_job`, the session is due at once.
    /// It needs no lease, and changes no revision.
    ///
    /// It says `false`, and changes nothing, if the session is missing, if a job finds it not running, or if `number` is
    /// not above every number that was posted or taken.
    fn post(
        &self,
        session: SessionId,
        number: u64,
        body: Arc<[u8]>,
        is_job: bool,
    ) -> impl Future<Output = Result<bool, StoreError>> + Send;

    /// Picks the `limit` earliest sessions of these flows that are due by `now` and that no lease holds,
    /// and makes them due at `until`. It need not be durable.
    fn claim(
        &self,
        flows: &[&str],
        now: SystemTime,
        until: SystemTime,
        limit: u32,
    ) -> impl Future<Output = Result<Vec<SessionId>, StoreError>> + Send;

    /// The first `limit` of these tenants' sessions in a queue that sort above `after`, by time and then by id.
    fn queued(
        &self,
        queue: Queue,
        tenants: &Tenants,
        after: Option<Queued>,
        limit: u32,
    ) -> impl Future<Output = Result<Vec<Queued>, StoreError>> + Send;

    /// The records that match.
    fn customers(
        &self,
        query: &CustomerQuery,
    ) -> impl Future<Output = Result<Vec<CustomerRecord>, StoreError>> + Send;

    /// Durably puts the record, if the one with its id has the version `replaces` or, with `None`, if
    /// there is none. Says whether it did.
    fn put_customer(
        &self,
        record: CustomerRecord,
        replaces: Option<u64>,
    ) -> impl Future<Output = Result<bool, StoreError>> + Send;

    /// Deletes the record with this id, and says whether it existed.
    fn delete_customer(&self, id: &str) -> impl Future<Output = Result<bool, StoreError>> + Send;

    /// The count of `key`, which belongs to no session. It is 0 if the key has none, or one whose
    /// period ends before `ends`.
    fn count(
        &self,
        key: &str,
        ends: SystemTime,
    ) -> impl Future<Output = Result<u64, StoreError>> + Send;

    /// Adds to what [`count`](Self::count) gives, and returns the sum. The key keeps the later of the
    /// two ends, since replicas' clocks may differ.
    fn add_count(
        &self,
        key: &str,
        ends: SystemTime,
        amount: u32,
    ) -> impl Future<Output = Result<u64, StoreError>> + Send;

    /// The totals that match, in any order and with no end. Those that differ only in their tenant or their end are added up.
    fn totals(
        &self,
        query: &TotalsQuery,
    ) -> impl Future<Output = Result<Vec<Total>, StoreError>> + Send;

    /// Removes the counts that end before `time`, and says how many there were. It also removes such totals.
    fn expire_counts(
        &self,
        time: SystemTime,
    ) -> impl Future<Output = Result<u64, StoreError>> + Send;

    /// Gives each row that is [dated](super::RowChange::date) before `time` an empty body and no date,
    /// in every session, and says how many there were. It may work in batches.
    fn expire_rows(&self, time: SystemTime)
    -> impl Future<Output = Result<u64, StoreError>> + Send;

    /// Passes a batch of all [stored values](super::Stored) through `edit`, and puts each result in its value's
    /// place, unless that has changed meanwhile. It changes nothing else, and need not be atomic.
    ///
    /// The first batch has an empty `cursor`. Each gives the next one's, and the last gives `None`.
    /// Batches are durable once a later [`put_customer`](Self::put_customer) is.
    fn rewrite(
        &self,
        cursor: &str,
        edit: &Rewrite,
    ) -> impl Future<Output = Result<Option<String>, StoreError>> + Send;

    /// Succeeds if a commit would.
    fn check_health(&self) -> impl Future<Output = Result<(), StoreError>> + Send;
}

/// What [`Store::acquire`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Acquired {
    /// The lease is the session's now.
    Session {
        /// Its document.
        head: Head,
        /// Its [origin](SessionRecord::origin), unless a successor has taken that.
        origin: Option<String>,
        /// The highest number that was posted to it or that it has taken, or else 0.
        posted: u64,
        /// The version and the body of the record that was asked for, if that exists.
        customer: Option<(u64, String)>,
    },
    /// Another lease holds it, and nothing has changed.
    Held,
    /// There is no such session.
    Missing,
}
