//! What SQLite and PostgreSQL share.

mod listing;
mod rows;
mod schedule;
pub(super) mod schema;
mod statement;
mod tallies;

use std::fmt;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;
use std::time::SystemTime;

pub(super) use listing::{Kinds, Listing};
pub(super) use rows::key_of;
#[cfg(feature = "postgres")]
pub(super) use rows::stored_key;
pub(super) use statement::{Parameter, Statement};

use super::{SessionSummary, StoreError};
use crate::data::{SessionId, Timestamp};

/// What leases go by.
#[derive(Clone)]
pub(super) enum Clock {
    Function(Arc<dyn Fn() -> SystemTime + Send + Sync>),
    /// The server's own, so that replicas' clocks need not agree.
    #[cfg(feature = "postgres")]
    Postgres,
}

// `SqliteStore` promises these, and keeps nothing that a panic of its clock could break.
impl UnwindSafe for Clock {}
impl RefUnwindSafe for Clock {}

impl fmt::Debug for Clock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Clock").finish_non_exhaustive()
    }
}

/// What statements must know of a database, since one that may not be altered lacks some additions.
#[derive(Clone, Debug)]
pub(super) struct Tables {
    pub clock: Clock,
    /// `picoflow_rows`, and the columns of a failure.
    pub has_rows: bool,
    #[cfg(feature = "postgres")]
    pub has_agenda: bool,
    /// `None` without the index `picoflow_sessions_kind`.
    pub kinds: Option<Kinds>,
}

/// A row of [`Statement::list`].
pub(super) struct Listed {
    pub id: SessionId,
    pub flow: String,
    pub step: String,
    pub status: String,
    pub owner: Option<Vec<u8>>,
    pub failure: Option<String>,
    pub updated_at: i64,
}

impl Listed {
    pub fn into_summary(self) -> Result<SessionSummary, StoreError> {
        let status = self.status.parse().map_err(StoreError::backend)?;
        let owner = self
            .owner
            .map(String::from_utf8)
            .transpose()
            .map_err(StoreError::backend)?;
        let updated_at = Timestamp(self.updated_at).into();
        Ok(
            SessionSummary::new(self.id, self.flow, self.step, status, updated_at)
                .with_owner(owner)
                .with_failure(self.failure),
        )
    }
}

/// The result of a save that changed this many rows.
pub(super) fn saved(rows: u64) -> Result<(), StoreError> {
    if rows == 1 {
        Ok(())
    } else {
        Err(StoreError::Conflict)
    }
}
