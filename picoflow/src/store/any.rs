use std::fmt::Display;
use std::sync::Arc;
use std::time::SystemTime;

use super::{
    Filter, Leases, Page, Pending, Schedule, Search, SessionRecord, SessionSummary, Shelves, Store,
    StoreError, Tallies,
};
use crate::data::SessionId;
use crate::error::{Error, ErrorCode};

trait DynStore: Send + Sync {
    fn load_boxed(&self, id: SessionId) -> Pending<'_, Option<String>>;
    fn save_boxed(&self, record: SessionRecord) -> Pending<'_, ()>;
    fn find_origin_boxed<'a>(&'a self, origin: &'a str) -> Pending<'a, Option<SessionId>>;
    fn list_boxed<'a>(
        &'a self,
        filter: &'a Filter,
        page: &'a Page,
    ) -> Pending<'a, Vec<SessionSummary>>;
    fn delete_boxed(&self, id: SessionId) -> Pending<'_, bool>;
    fn purge_boxed<'a>(&'a self, filter: &'a Filter) -> Pending<'a, u64>;
    fn leases_of(&self) -> Option<&dyn Leases>;
    fn shelves_of(&self) -> Option<&dyn Shelves>;
    fn search_of(&self) -> Option<&dyn Search>;
    fn tallies_of(&self) -> Option<&dyn Tallies>;
    fn schedule_of(&self) -> Option<&dyn Schedule>;
    fn check_health_boxed(&self) -> Pending<'_, ()>;
}

impl<S: Store> DynStore for S {
    fn load_boxed(&self, id: SessionId) -> Pending<'_, Option<String>> {
        Box::pin(self.load(id))
    }

    fn save_boxed(&self, record: SessionRecord) -> Pending<'_, ()> {
        Box::pin(self.save(record))
    }

    fn find_origin_boxed<'a>(&'a self, origin: &'a str) -> Pending<'a, Option<SessionId>> {
        Box::pin(self.find_origin(origin))
    }

    fn list_boxed<'a>(
        &'a self,
        filter: &'a Filter,
        page: &'a Page,
    ) -> Pending<'a, Vec<SessionSummary>> {
        Box::pin(self.list(filter, page))
    }

    fn delete_boxed(&self, id: SessionId) -> Pending<'_, bool> {
        Box::pin(self.delete(id))
    }

    fn purge_boxed<'a>(&'a self, filter: &'a Filter) -> Pending<'a, u64> {
        Box::pin(self.purge(filter))
    }

    fn leases_of(&self) -> Option<&dyn Leases> {
        self.leases()
    }

    fn shelves_of(&self) -> Option<&dyn Shelves> {
        self.shelves()
    }

    fn search_of(&self) -> Option<&dyn Search> {
        self.search()
    }

    fn tallies_of(&self) -> Option<&dyn Tallies> {
        self.tallies()
    }

    fn schedule_of(&self) -> Option<&dyn Schedule> {
        self.schedule()
    }

    fn check_health_boxed(&self) -> Pending<'_, ()> {
        Box::pin(self.check_health())
    }
}

/// A store whose kind is chosen at run time. Clones share it.
#[derive(Clone)]
pub struct AnyStore(Arc<dyn DynStore>);

impl AnyStore {
    /// Wraps any store.
    pub fn new(store: impl Store) -> Self {
        match (&store as &dyn std::any::Any).downcast_ref::<Self>() {
            Some(wrapped) => wrapped.clone(),
            None => Self(Arc::new(store)),
        }
    }

    /// As [`Store::list`], of the sessions whose last turn failed: with `code`, or with any. The
    /// store needs [`Search`], as the built-in ones have.
    pub async fn list_failed(
        &self,
        filter: &Filter,
        code: Option<ErrorCode>,
        page: &Page,
    ) -> Result<Vec<SessionSummary>, Error> {
        let lacking = || Error::config("Listing by failure needs a store with `Store::search`");
        Ok(self
            .search()
            .ok_or_else(lacking)?
            .list_failed(filter, code, page)
            .await?)
    }

    /// Erases the trace of every save before `time`, in all sessions, and says how many rows that
    /// was. Transcripts stay whole, and so sessions can still be rewound and forked.
    pub async fn expire_traces(&self, time: SystemTime) -> Result<u64, Error> {
        Ok(self.journals()?.expire(time).await?)
    }

    /// Removes each [tally](crate::Cx::tally) whose period ended before `time`, and says how many.
    pub async fn expire_tallies(&self, time: SystemTime) -> Result<u64, Error> {
        Ok(self.needed_tallies()?.expire_tallies(time).await?)
    }

    pub(crate) fn needed_tallies(&self) -> Result<&dyn Tallies, Error> {
        let lacking = || Error::config("A tally needs a store with `Store::tallies`");
        self.tallies().ok_or_else(lacking)
    }

    /// `what` is the feature that needs it.
    pub(crate) fn needed_schedule(&self, what: impl Display) -> Result<&dyn Schedule, Error> {
        let is_whole = self.leases().is_some() && self.shelves().is_some();
        self.schedule().filter(|_| is_whole).ok_or_else(|| {
            Error::config(format!(
                "{what} needs a store with `Store::schedule`, `leases` and `shelves`"
            ))
        })
    }

    pub(crate) fn journals(&self) -> Result<&dyn Shelves, Error> {
        let lacking = || Error::config("A journal needs a store with `Store::shelves`");
        self.shelves().ok_or_else(lacking)
    }
}

impl Store for AnyStore {
    fn load(
        &self,
        id: SessionId,
    ) -> impl Future<Output = Result<Option<String>, StoreError>> + Send {
        self.0.load_boxed(id)
    }

    fn save(&self, record: SessionRecord) -> impl Future<Output = Result<(), StoreError>> + Send {
        self.0.save_boxed(record)
    }

    async fn find_origin(&self, origin: &str) -> Result<Option<SessionId>, StoreError> {
        self.0.find_origin_boxed(origin).await
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Result<Vec<SessionSummary>, StoreError> {
        self.0.list_boxed(filter, page).await
    }

    async fn delete(&self, id: SessionId) -> Result<bool, StoreError> {
        self.0.delete_boxed(id).await
    }

    async fn purge(&self, filter: &Filter) -> Result<u64, StoreError> {
        self.0.purge_boxed(filter).await
    }

    fn leases(&self) -> Option<&dyn Leases> {
        self.0.leases_of()
    }

    fn shelves(&self) -> Option<&dyn Shelves> {
        self.0.shelves_of()
    }

    fn search(&self) -> Option<&dyn Search> {
        self.0.search_of()
    }

    fn tallies(&self) -> Option<&dyn Tallies> {
        self.0.tallies_of()
    }

    fn schedule(&self) -> Option<&dyn Schedule> {
        self.0.schedule_of()
    }

    async fn check_health(&self) -> Result<(), StoreError> {
        self.0.check_health_boxed().await
    }
}

impl std::fmt::Debug for AnyStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("AnyStore").finish_non_exhaustive()
    }
}
