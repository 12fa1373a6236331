//! Where sessions are kept. Implement [`Store`] to add a database.

mod agenda;
mod any;
mod contract;
mod customers;
#[cfg(feature = "encryption")]
pub(crate) mod encryption;
mod error;
mod lease;
mod memory;
mod open;
#[cfg(feature = "postgres")]
mod postgres;
mod query;
mod record;
mod rewrite;
mod rows;
pub(crate) mod split;
#[cfg(any(feature = "sqlite", feature = "postgres"))]
mod sql;
#[cfg(feature = "sqlite")]
mod sqlite;
mod totals;

pub use agenda::Queue;
pub use any::AnyStore;
pub(crate) use any::Timed;
pub(crate) use backend::*;
pub use contract::Store;
#[cfg(feature = "encryption")]
pub use encryption::Keys;
pub use error::StoreError;
pub use memory::MemoryStore;
pub use open::open;
#[cfg(all(feature = "knowledge", feature = "postgres"))]
pub(crate) use postgres::Pool as PostgresPool;
#[cfg(feature = "postgres")]
pub use postgres::PostgresStore;
pub use query::{Filter, Page};
pub use record::SessionSummary;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteStore;

/// What the methods of [`Store`] take and give. You need it only to implement one.
///
#[doc = include_str!("layout.md")]
pub mod backend {
    pub use super::agenda::{Agenda, Queued};
    pub use super::contract::Acquired;
    pub use super::customers::{CustomerChanges, CustomerQuery, CustomerRecord};
    pub use super::lease::Lease;
    pub use super::query::{Tenants, TotalsQuery};
    pub use super::record::{Head, Predecessor, SessionRecord, Stamp};
    pub use super::rewrite::{Rewrite, Stored};
    pub use super::rows::{RowChange, Rows, Shelf};
    pub use super::totals::{Additions, Total};
}

/// The id of the record that only an encrypted store has.
pub(crate) const KEYRING: &str = "picoflow.keyring";
