//! Heads and rows.

use std::ops::RangeInclusive;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;
use picoflow::store::backend::{Head, Lease, RowChange, SessionRecord, Shelf, Stamp};
use picoflow::store::{Filter, SessionSummary, Store};
use picoflow::{SessionId, Status};

use super::{at, is_applied, new_id};

const EVERY_KEY: RangeInclusive<u128> = 0..=u128::MAX;

pub(super) async fn check(store: &impl Store) {
    let flow = format!("check_store {}", new_id());
    let suite = || Suite {
        store,
        flow: &flow,
        id: new_id(),
    };
    suite().a_head_is_read_unless_it_is_known().await;
    suite().rows_are_in_the_order_of_their_keys().await;
    suite().a_commit_changes_only_the_rows_that_it_names().await;
    suite().a_conflict_changes_no_row().await;
    suite().dated_rows_expire().await;
    suite().rows_go_with_their_session().await;
    store
        .purge(&Filter::all().with_flow(&flow))
        .await
        .expect("a purge succeeds");
}

fn put(shelf: Shelf, key: u128, body: &str) -> RowChange {
    RowChange::put(shelf, key, body.as_bytes())
}

struct Suite<'a, S> {
    store: &'a S,
    flow: &'a str,
    id: SessionId,
}

impl<S: Store> Suite<'_, S> {
    fn record_at(&self, revision: u64, time: SystemTime, document: &str) -> SessionRecord {
        let summary = SessionSummary::new(
            self.id,
            self.flow.to_owned(),
            "First",
            Status::Running,
            time,
        );
        let summary = summary.with_owner(Some(self.id.to_string()));
        SessionRecord::new(summary, revision, document.into())
    }

    fn record(&self, revision: u64) -> SessionRecord {
        self.record_at(revision, at(0), &format!("head {revision}"))
    }

    async fn is_committed(
        &self,
        record: SessionRecord,
        changes: impl Into<Vec<RowChange>>,
    ) -> bool {
        is_applied(self.store, record.with_rows(changes.into())).await
    }

    async fn commit(&self, revision: u64, changes: impl Into<Vec<RowChange>>) {
        assert!(
            self.is_committed(self.record(revision), changes).await,
            "a commit in order is applied"
        );
    }

    async fn head(&self, known: Option<Stamp>) -> Option<Head> {
        self.store
            .head(self.id, known)
            .await
            .expect("`head` succeeds")
    }

    async fn rows(
        &self,
        shelf: Shelf,
        keys: RangeInclusive<u128>,
        limit: u32,
    ) -> Vec<(u128, Vec<u8>)> {
        let rows = self
            .store
            .rows(self.id, shelf, keys, limit)
            .await
            .expect("`rows` succeeds");
        rows.into_iter()
            .map(|(key, body)| (key, body.to_vec()))
            .collect()
    }

    /// Each row as `key=body`.
    async fn shelf(&self, shelf: Shelf) -> String {
        let rows = self.rows(shelf, EVERY_KEY, u32::MAX).await.into_iter();
        let rows = rows.map(|(key, body)| format!("{key}={}", body.escape_ascii()));
        rows.collect::<Vec<_>>().join(" ")
    }

    async fn a_head_is_read_unless_it_is_known(&self) {
        let stamp = |record| Some(Stamp::of(&record));
        assert_eq!(
            self.head(stamp(self.record(1))).await,
            None,
            "a missing session has no head"
        );
        self.commit(1, []).await;
        assert_eq!(
            self.head(stamp(self.record(1))).await,
            Some(Head::Unchanged),
            "a known head"
        );
        for (known, what) in [
            (None, "no stamp"),
            (stamp(self.record(2)), "another revision"),
            (stamp(self.record_at(1, at(1), "")), "another time"),
        ] {
            assert_eq!(
                self.head(known).await,
                Some(Head::Document("head 1".into())),
                "a head for {what}"
            );
        }
        let missing = (0..3000).map(|number| format!("{number:032x}").parse().expect("an id"));
        let asked = Vec::from_iter(missing.chain([self.id]));
        assert_eq!(
            self.store.stamps(&asked).await.expect("`stamps` succeeds"),
            [(self.id, Stamp::of(&self.record(1)))],
            "the stamp of the one session that exists"
        );
    }

    async fn rows_are_in_the_order_of_their_keys(&self) {
        let keys = [0, 2, 10, 255, 256, 1 << 63, 1 << 64, 1 << 127, u128::MAX];
        let body = |key: u128| match key {
            0 => Vec::new(),
            2 => (0..=u8::MAX).cycle().take(3 << 20).collect(),
            _ => key.to_le_bytes().to_vec(),
        };
        let changes = keys
            .iter()
            .rev()
            .map(|key| RowChange::put(Shelf::Journal, *key, body(*key)));
        self.commit(1, Vec::from_iter(changes)).await;
        for (range, limit, expected) in [
            (EVERY_KEY, u32::MAX, &keys[..]),
            (10..=256, 9, &keys[2..5]),
            (3..=u128::MAX, 2, &keys[2..4]),
            (u128::MAX..=u128::MAX, 1, &keys[8..]),
            (3..=9, 9, &[]),
        ] {
            let rows = self.rows(Shelf::Journal, range.clone(), limit).await;
            assert_eq!(
                Vec::from_iter(rows.iter().map(|row| row.0)),
                expected,
                "{limit} keys of {range:?}"
            );
            assert!(
                rows.iter().all(|(key, found)| *found == body(*key)),
                "any bytes survive"
            );
        }
        assert_eq!(self.shelf(Shelf::Trace).await, "", "shelves are apart");
        let other = self
            .store
            .rows(new_id(), Shelf::Journal, EVERY_KEY, 9)
            .await;
        assert!(
            other.expect("`rows` succeeds").is_empty(),
            "sessions are apart"
        );
    }

    async fn a_commit_changes_only_the_rows_that_it_names(&self) {
        let on_both = |key| [put(Shelf::Parts, key, "old"), put(Shelf::Files, key, "old")];
        self.commit(1, [1, 2, 3].map(on_both).concat()).await;
        let changes = [
            RowChange::remove(Shelf::Parts, 1),
            RowChange::remove(Shelf::Files, 2),
            RowChange::remove(Shelf::Files, 9),
            put(Shelf::Parts, 2, "new"),
            put(Shelf::Parts, 4, "new"),
        ];
        self.commit(2, changes).await;
        self.commit(3, []).await;
        assert_eq!(self.shelf(Shelf::Parts).await, "2=new 3=old 4=new");
        assert_eq!(self.shelf(Shelf::Files).await, "1=old 3=old");
    }

    async fn a_conflict_changes_no_row(&self) {
        let changes = |body: &str| {
            [
                put(Shelf::Journal, 2, body),
                RowChange::remove(Shelf::Journal, 1),
            ]
        };
        assert!(
            !self.is_committed(self.record(2), changes("lost")).await,
            "a missing session"
        );
        self.commit(1, [put(Shelf::Journal, 1, "kept")]).await;
        for revision in [1, 3] {
            assert!(
                !self
                    .is_committed(self.record(revision), changes("lost"))
                    .await,
                "a wrong revision"
            );
        }
        let lease = |holder| Lease::new(holder, 1, Duration::from_secs(600));
        let acquired = self.store.acquire(self.id, lease(1), None, None).await;
        acquired.expect("`acquire` succeeds");
        let record = self.record(2).with_lease(lease(2));
        assert!(
            !self.is_committed(record, changes("lost")).await,
            "another holder's lease"
        );
        assert_eq!(
            self.shelf(Shelf::Journal).await,
            "1=kept",
            "a conflict changes no row"
        );

        let given_up = self.store.renew(self.id, lease(1).given_up()).await;
        given_up.expect("`renew` succeeds");
        let race = |racer| self.is_committed(self.record(2), [put(Shelf::Trace, racer, "won")]);
        let won = join_all((0..16).map(race)).await;
        let winners = Vec::from_iter((0..16).filter(|racer| won[*racer]));
        assert_eq!(winners.len(), 1, "one of many racing commits wins");
        assert_eq!(
            self.shelf(Shelf::Trace).await,
            format!("{}=won", winners[0]),
            "only its rows stay"
        );
    }

    /// In 1970, so that no real row expires with them.
    async fn dated_rows_expire(&self) {
        let time = |millis| SystemTime::UNIX_EPOCH + Duration::from_millis(millis);
        let dated = |key, millis| put(Shelf::Trace, key, "text").with_date(time(millis));
        self.commit(
            1,
            [
                dated(1, 9),
                dated(2, 10),
                dated(3, 9),
                put(Shelf::Trace, 4, "text"),
            ],
        )
        .await;
        self.commit(2, [dated(3, 11)]).await;
        for expected in [1, 0] {
            let expired = self
                .store
                .expire_rows(time(10))
                .await
                .expect("`expire_rows` succeeds");
            assert_eq!(expired, expected, "each row expires once");
        }
        assert_eq!(
            self.shelf(Shelf::Trace).await,
            "1= 2=text 3=text 4=text",
            "an expired row is empty"
        );
        self.store.delete(self.id).await.expect("a delete succeeds");
    }

    async fn rows_go_with_their_session(&self) {
        let rows = || {
            [
                put(Shelf::Parts, 1, "gone"),
                put(Shelf::TraceTexts, 1, "gone"),
            ]
        };
        let left = async || self.shelf(Shelf::Parts).await + &self.shelf(Shelf::TraceTexts).await;
        self.commit(1, rows()).await;
        self.store.delete(self.id).await.expect("a delete succeeds");
        assert_eq!(left().await, "", "a delete removes the rows");
        self.commit(1, rows()).await;
        let owner = Filter::all().with_owner(self.id.to_string());
        self.store.purge(&owner).await.expect("a purge succeeds");
        assert_eq!(left().await, "", "a purge removes the rows");
    }
}
