//! The contract of [`Store`], as tests.

mod agendas;
mod counts;
mod customers;
mod failures;
mod leases;
mod rewriting;
mod rows;
mod sessions;
mod tenants;
mod totals;

use std::time::{Duration, SystemTime};

use picoflow::SessionId;
use picoflow::store::backend::SessionRecord;
use picoflow::store::{Store, StoreError};

/// Panics unless `store` keeps the contract of [`Store`]. It sleeps 0.3 s, to see leases run out.
///
/// It reads every stored value, but changes only sessions of its own, and deletes them if it passes. It leaves one count and a few totals behind, and
/// expires the rows and counts of the first seconds of 1970.
///
/// ```
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// picoflow_testkit::check_store(&picoflow::store::MemoryStore::new()).await;
/// # }
/// ```
pub async fn check_store(store: &impl Store) {
    store.check_health().await.expect("the store is healthy");
    sessions::check(store).await;
    failures::check(store).await;
    rows::check(store).await;
    leases::check(store).await;
    agendas::check(store).await;
    counts::check(store).await;
    totals::check(store).await;
    tenants::check(store).await;
    customers::check(store).await;
    rewriting::check(store).await;
}

async fn is_applied(store: &impl Store, record: SessionRecord) -> bool {
    match store.commit(record).await {
        Ok(()) => true,
        Err(StoreError::Conflict) => false,
        Err(other) => panic!("a save failed: {other}"),
    }
}

pub(crate) fn new_id() -> SessionId {
    format!("{:032x}", fastrand::u128(..))
        .parse()
        .expect("32 hex digits are an id")
}

fn at(seconds: u64) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::from_millis(1_800_000_000_123 + 1000 * seconds)
}
