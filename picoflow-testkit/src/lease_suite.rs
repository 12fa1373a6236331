//! The contract of [`Leases`], as tests.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use picoflow::store::{Lease, Leases, SessionRecord, SessionSummary, Store};
use picoflow::{SessionId, Status};

use crate::store_suite::{is_applied, new_id};

const MINUTE: Duration = Duration::from_secs(60);
const ADA: u64 = 1;
const BOB: u64 = u64::MAX;

/// Panics unless `store` has [`Leases`] that keep their contract. `pass_time` must move the clock
/// that they go by. It touches only sessions of its own, and deletes them if it passes.
///
/// ```
/// use picoflow::store::MemoryStore;
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)] async fn main() {
/// picoflow_testkit::check_leases(&MemoryStore::new(), tokio::time::sleep).await;
/// # }
/// ```
pub async fn check_leases(store: &impl Store, pass_time: impl AsyncFn(Duration)) {
    let leases = store.leases().expect("the store has leases");
    let suite = Suite {
        store,
        leases,
        id: new_id(),
    };
    assert!(
        suite.take(lease(ADA, 1)).await,
        "a missing session is no one's"
    );
    suite
        .a_holder_keeps_others_out_until_its_time_is_up(&pass_time)
        .await;
    suite.a_lease_that_is_given_up_is_free_at_once().await;
    suite.a_holder_replaces_only_its_older_leases().await;
    suite.one_of_many_racing_holders_wins().await;
    assert!(
        suite.save(4, None).await,
        "a save with no lease needs only its revision"
    );
    store.delete(suite.id).await.expect("a delete succeeds");
}

fn lease(holder: u64, number: u64) -> Lease {
    Lease::new(holder, number, 10 * MINUTE)
}

struct Suite<'a, S> {
    store: &'a S,
    leases: &'a dyn Leases,
    id: SessionId,
}

impl<S: Store> Suite<'_, S> {
    async fn take(&self, lease: Lease) -> bool {
        self.leases
            .take(self.id, lease)
            .await
            .expect("`take` succeeds")
    }

    async fn renew(&self, lease: Lease) {
        self.leases
            .renew(self.id, lease)
            .await
            .expect("`renew` succeeds");
    }

    async fn save(&self, revision: u64, lease: impl Into<Option<Lease>>) -> bool {
        let summary = SessionSummary::new(
            self.id,
            "check_leases",
            "First",
            Status::Running,
            SystemTime::now(),
        );
        let record = SessionRecord::new(summary, revision, revision.to_string());
        is_applied(
            self.store,
            lease
                .into()
                .into_iter()
                .fold(record, SessionRecord::with_lease),
        )
        .await
    }

    async fn a_holder_keeps_others_out_until_its_time_is_up(
        &self,
        pass_time: &impl AsyncFn(Duration),
    ) {
        assert!(self.save(1, lease(ADA, 1)).await);
        assert!(
            !self.take(lease(BOB, 1)).await,
            "the first save takes its lease"
        );
        pass_time(6 * MINUTE).await;
        self.renew(lease(ADA, 1)).await;
        pass_time(6 * MINUTE).await;
        assert!(!self.take(lease(BOB, 1)).await, "`renew` extends a lease");
        pass_time(6 * MINUTE).await;
        assert!(
            self.save(2, lease(ADA, 1)).await,
            "a lease that nobody took over is valid past its time"
        );
        assert!(!self.take(lease(BOB, 1)).await, "a save extends its lease");
        pass_time(11 * MINUTE).await;
        assert!(self.take(lease(BOB, 1)).await, "a lease runs out");
        self.renew(lease(ADA, 1)).await;
        assert!(
            !self.save(3, lease(ADA, 1)).await,
            "a holder that was taken over can write nothing"
        );
    }

    async fn a_lease_that_is_given_up_is_free_at_once(&self) {
        assert!(
            !self.save(4, lease(BOB, 1).given_up()).await,
            "a lease does not excuse a wrong revision"
        );
        assert!(
            self.save(3, lease(BOB, 1).given_up()).await,
            "taking a lease leaves the revision alone"
        );
        self.renew(lease(BOB, 1)).await;
        assert!(
            !self.take(lease(BOB, 1)).await,
            "a lease that was given up cannot be taken again"
        );
        assert!(
            !self.save(4, lease(BOB, 1)).await,
            "a lease that was given up cannot be renewed"
        );
        assert!(
            self.take(lease(ADA, 2)).await,
            "a save can give its lease up"
        );
    }

    async fn a_holder_replaces_only_its_older_leases(&self) {
        assert!(self.take(lease(ADA, 2)).await, "`take` can be repeated");
        assert!(
            self.take(lease(ADA, 3)).await,
            "a holder's newer lease replaces its older one"
        );
        assert!(
            !self.take(lease(ADA, 2)).await,
            "a holder's older lease does not replace its newer one"
        );
        self.renew(lease(ADA, 2).given_up()).await;
        assert!(
            !self.take(lease(BOB, 2)).await,
            "an old token gives up nothing"
        );
        self.renew(lease(ADA, 3).given_up()).await;
    }

    async fn one_of_many_racing_holders_wins(&self) {
        let taken = join_all((100..116).map(|holder| self.take(lease(holder, 1)))).await;
        assert_eq!(
            taken.into_iter().filter(|won| *won).count(),
            1,
            "one of many racing holders wins"
        );
    }
}
