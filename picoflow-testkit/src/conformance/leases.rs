//! Who holds a session.

use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use picoflow::store::backend::{Acquired, Head, Lease, SessionRecord, Stamp};
use picoflow::store::{SessionSummary, Store};
use picoflow::{SessionId, Status};

use super::{is_applied, new_id};

/// A lease that no test outlasts, and one that each wait does. So no result depends on the machine's speed.
const LONG: Duration = Duration::from_secs(3600);
const SHORT: Duration = Duration::from_millis(20);
const RACERS: std::ops::Range<u64> = 100..116;
const ADA: u64 = 1;
const BOB: u64 = u64::MAX;

pub(super) async fn check(store: &impl Store) {
    let suite = Suite {
        store,
        id: new_id(),
    };
    assert_eq!(suite.acquire(lease(ADA, 1), None).await, Acquired::Missing);
    suite.a_holder_keeps_others_out_until_its_time_is_up().await;
    suite.a_lease_that_is_given_up_is_free_at_once().await;
    suite.a_holder_replaces_only_its_older_leases().await;
    suite.one_of_many_racing_holders_wins().await;
    assert!(
        !suite.save(4, None).await,
        "a save with no lease waits for the holder"
    );
    for holder in RACERS {
        suite.renew(lease(holder, 1).given_up()).await;
    }
    assert!(suite.save(4, None).await, "then it needs only its revision");
    store.delete(suite.id).await.expect("a delete succeeds");
    suite.acquiring_reads_the_session().await;
}

fn lease(holder: u64, number: u64) -> Lease {
    Lease::new(holder, number, LONG)
}

fn short_lease(holder: u64, number: u64) -> Lease {
    Lease::new(holder, number, SHORT)
}

async fn outlast_short_leases() {
    tokio::time::sleep(5 * SHORT).await;
}

struct Suite<'a, S> {
    store: &'a S,
    id: SessionId,
}

impl<S: Store> Suite<'_, S> {
    async fn acquire(&self, lease: Lease, known: Option<Stamp>) -> Acquired {
        let acquired = self.store.acquire(self.id, lease, known, None).await;
        acquired.expect("`acquire` succeeds")
    }

    async fn take(&self, lease: Lease) -> bool {
        self.acquire(lease, None).await != Acquired::Held
    }

    async fn renew(&self, lease: Lease) {
        self.store
            .renew(self.id, lease)
            .await
            .expect("`renew` succeeds");
    }

    async fn save(&self, revision: u64, lease: impl Into<Option<Lease>>) -> bool {
        let summary = SessionSummary::new(
            self.id,
            "check_store",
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

    async fn a_holder_keeps_others_out_until_its_time_is_up(&self) {
        assert!(self.save(1, lease(ADA, 1)).await);
        assert!(
            !self.take(lease(BOB, 1)).await,
            "the first save takes its lease"
        );
        self.renew(short_lease(ADA, 1)).await;
        self.renew(lease(ADA, 1)).await;
        outlast_short_leases().await;
        assert!(!self.take(lease(BOB, 1)).await, "`renew` extends a lease");
        self.renew(short_lease(ADA, 1)).await;
        outlast_short_leases().await;
        assert!(
            self.save(2, lease(ADA, 1)).await,
            "a lease that nobody took over is valid past its time"
        );
        assert!(!self.take(lease(BOB, 1)).await, "a save extends its lease");
        self.renew(short_lease(ADA, 1)).await;
        outlast_short_leases().await;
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
        assert!(self.take(lease(ADA, 2)).await, "`acquire` can be repeated");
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

    async fn acquiring_reads_the_session(&self) {
        let origin = Some(self.id.to_string());
        let summary = SessionSummary::new(
            self.id,
            "check_store",
            "First",
            Status::Running,
            SystemTime::now(),
        );
        let record = SessionRecord::new(summary, 1, "{}".into()).with_origin(origin.clone());
        let stamp = Stamp::of(&record);
        let found = |head, posted| Acquired::Session {
            customer: None,
            head,
            origin: origin.clone(),
            posted,
        };
        assert!(is_applied(self.store, record).await);
        assert_eq!(
            self.acquire(lease(ADA, 1), None).await,
            found(Head::Document("{}".into()), 0)
        );

        let posted = self.store.post(self.id, 7, [0].into(), true).await;
        assert!(posted.expect("a post succeeds"), "a post needs no lease");
        assert_eq!(
            self.acquire(lease(ADA, 2), Some(stamp)).await,
            found(Head::Unchanged, 7)
        );
        self.store.delete(self.id).await.expect("a delete succeeds");
    }

    async fn one_of_many_racing_holders_wins(&self) {
        let taken = join_all(RACERS.map(|holder| self.take(lease(holder, 1)))).await;
        assert_eq!(
            taken.into_iter().filter(|won| *won).count(),
            1,
            "one of many racing holders wins"
        );
    }
}
