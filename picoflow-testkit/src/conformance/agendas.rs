//! Claims, posts and queues.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::join_all;
use picoflow::store::backend::{Agenda, Lease, Predecessor, Queued, SessionRecord, Shelf, Tenants};
use picoflow::store::{Filter, Page, Queue, SessionSummary, Store};
use picoflow::{SessionId, Status};

use super::{at, is_applied, new_id};

pub(super) async fn check(store: &impl Store) {
    let suite = || Suite {
        store,
        flow: format!("check_store {}", new_id()),
    };
    suite().claims_take_what_is_due().await;
    suite().racing_claims_share_nothing().await;
    suite().claims_pass_over_what_a_lease_holds().await;
    suite().posts_are_numbered().await;
    suite().a_save_does_not_hide_a_post().await;
    suite().queues_are_paged().await;
    suite().a_purge_spares_what_has_work().await;
    suite().an_origin_passes_to_one_successor().await;
}

struct Suite<'a, S> {
    store: &'a S,
    flow: String,
}

impl<S: Store> Suite<'_, S> {
    fn record(&self, id: SessionId, revision: u64, agenda: Option<Agenda>) -> SessionRecord {
        let summary = SessionSummary::new(id, self.flow.clone(), "First", Status::Running, at(0));
        SessionRecord::new(summary, revision, "{}".into()).with_agenda(agenda)
    }

    async fn save(&self, id: SessionId, revision: u64, agenda: Option<Agenda>) -> bool {
        is_applied(self.store, self.record(id, revision, agenda)).await
    }

    async fn start(&self, agenda: Option<Agenda>) -> SessionId {
        let id = new_id();
        assert!(self.save(id, 1, agenda).await, "a first save succeeds");
        id
    }

    /// What it claims is due again 100 seconds later.
    async fn claim(&self, now: u64, limit: u32) -> Vec<SessionId> {
        let flows = ["no such flow", &self.flow];
        let claimed = self.store.claim(&flows, at(now), at(now + 100), limit);
        claimed.await.expect("a claim succeeds")
    }

    async fn claim_ids(&self, now: u64, limit: u32) -> BTreeSet<SessionId> {
        let claimed = self.claim(now, limit).await;
        claimed.into_iter().collect()
    }

    async fn post(&self, id: SessionId, number: u64) -> bool {
        let posted = self.store.post(id, number, [0, number as u8].into(), true);
        posted.await.expect("a post succeeds")
    }

    async fn clean_up(&self) {
        let own = Filter::all().with_flow(&self.flow);
        let page = Page::first(u32::MAX);
        for session in self.store.list(&own, &page).await.expect("a list succeeds") {
            let deleted = self.store.delete(session.id()).await;
            deleted.expect("a delete succeeds");
        }
        assert_eq!(
            self.claim(1_000_000, 100).await,
            [],
            "a delete removes agendas"
        );
    }

    async fn a_purge_spares_what_has_work(self) {
        let idle = Agenda::new(None, 0);
        let with_work = [
            Agenda::new(Some(at(900)), 0),
            idle.queued_since(Queue::Staff, at(1)),
            idle.queued_since(Queue::Parked, at(1)),
            idle.queued_since(Queue::Blocked, at(1)),
        ];
        for agenda in with_work.into_iter().chain([idle]).map(Some).chain([None]) {
            self.start(agenda).await;
        }
        let old = Filter::all()
            .with_flow(&self.flow)
            .with_updated_before(at(5));
        let purged = self.store.purge(&old).await.expect("a purge succeeds");
        assert_eq!(
            purged, 2,
            "a purge spares each session whose agenda has a time"
        );
        self.clean_up().await;
    }

    async fn claims_take_what_is_due(self) {
        let second = self.start(due(20, 0)).await;
        let first = self.start(due(10, 0)).await;
        let third = self.start(due(30, 0)).await;
        self.start(None).await;
        self.start(Some(Agenda::new(None, 0))).await;

        assert_eq!(self.claim(9, 10).await, [], "nothing is due early");
        let other = self
            .store
            .claim(&["no such flow"], at(50), at(51), 10)
            .await;
        assert_eq!(
            other.expect("a claim succeeds"),
            [],
            "a claim keeps to its flows"
        );
        assert_eq!(
            self.claim_ids(20, 1).await,
            [first].into(),
            "the earliest comes first"
        );
        assert_eq!(
            self.claim_ids(20, 9).await,
            [second].into(),
            "a claim puts a session off"
        );

        assert!(self.save(third, 2, None).await);
        assert!(!self.save(third, 2, due(99, 0)).await);
        assert_eq!(
            self.claim_ids(30, 9).await,
            [third].into(),
            "neither a conflict nor a save with no agenda changes it"
        );
        assert!(
            is_applied(
                self.store,
                self.record(third, 3, Some(Agenda::new(None, 0)))
            )
            .await
        );
        assert!(self.save(second, 2, due(40, 0)).await);
        assert_eq!(
            self.claim_ids(40, 9).await,
            [second].into(),
            "a save replaces a claim"
        );
        assert_eq!(
            self.claim_ids(139, 9).await,
            [first].into(),
            "a claim runs out"
        );
        self.clean_up().await;
    }

    async fn racing_claims_share_nothing(self) {
        let mut sessions = join_all((0..30).map(|_| self.start(due(1, 0)))).await;
        let mut claimed = join_all((0..8).map(|_| self.claim(1, 4))).await.concat();
        claimed.extend(self.claim(1, 30).await);
        claimed.sort();
        sessions.sort();
        assert_eq!(claimed, sessions, "each session is claimed once");
        self.clean_up().await;
    }

    async fn claims_pass_over_what_a_lease_holds(self) {
        let lease = Lease::new(1, 1, Duration::from_secs(3600));
        let held = self.start(due(1, 0)).await;
        let free = self.start(due(2, 0)).await;
        let acquired = self.store.acquire(held, lease, None, None).await;
        acquired.expect("`acquire` succeeds");
        assert_eq!(
            self.claim(2, 1).await,
            [free],
            "a held session takes no place"
        );
        let given_up = self.store.renew(held, lease.given_up()).await;
        given_up.expect("`renew` succeeds");
        assert_eq!(self.claim(2, 1).await, [held], "it stays due");
        self.clean_up().await;
    }

    async fn posts_are_numbered(self) {
        assert!(
            !self.post(new_id(), 1).await,
            "a missing session takes no post"
        );
        let id = self.start(None).await;
        let raced = join_all((0..8).map(|_| self.post(id, 1))).await;
        assert_eq!(
            raced.iter().filter(|won| **won).count(),
            1,
            "a number is taken once"
        );
        assert!(self.post(id, 3).await, "a number may be skipped");
        assert!(!self.post(id, 2).await, "numbers rise");

        let rows = self.store.rows(id, Shelf::Inbox, 0..=9, 9).await;
        let rows = rows.expect("rows are read");
        assert_eq!(
            rows,
            [(1, [0, 1].into()), (3, [0, 3].into())].into(),
            "a post is a row"
        );
        assert_eq!(self.claim(0, 9).await, [id], "a post is due at once");
        assert!(self.save(id, 2, None).await, "a post changes no revision");

        let ended = SessionSummary::new(
            new_id(),
            self.flow.clone(),
            "First",
            Status::Completed,
            at(0),
        );
        assert!(
            is_applied(
                self.store,
                SessionRecord::new(ended.clone(), 1, "{}".into())
            )
            .await
        );
        assert!(
            !self.post(ended.id(), 1).await,
            "a session that has ended takes no job"
        );
        let ticket = self.store.post(ended.id(), 1, [0].into(), false).await;
        assert!(ticket.expect("a post succeeds"), "it takes any other post");

        let taken = self.start(Some(Agenda::new(None, 5))).await;
        assert!(
            !self.post(taken, 5).await,
            "a number that was taken is used up"
        );
        assert!(self.store.delete(id).await.expect("a delete succeeds"));
        assert_eq!(self.claim(1000, 9).await, [], "a delete removes the agenda");
        self.clean_up().await;
    }

    async fn a_save_does_not_hide_a_post(self) {
        let id = self.start(due(50, 0)).await;
        assert!(self.post(id, 1).await && self.post(id, 2).await);
        assert!(self.save(id, 2, due(50, 1)).await);
        assert_eq!(
            self.claim_ids(0, 9).await,
            [id].into(),
            "a post that was not taken stays due"
        );
        assert!(self.save(id, 3, due(50, 2)).await);
        assert_eq!(self.claim(49, 9).await, [], "one that was taken does not");

        let ticket = self.store.post(id, 3, [0].into(), false).await;
        assert!(ticket.expect("a post succeeds") && self.save(id, 4, due(50, 2)).await);
        assert_eq!(
            self.claim(49, 9).await,
            [],
            "a post that is no job makes nothing due"
        );
        self.clean_up().await;
    }

    async fn queues_are_paged(self) {
        for (queue, other) in [
            (Queue::Staff, Queue::Parked),
            (Queue::Parked, Queue::Blocked),
            (Queue::Blocked, Queue::Staff),
        ] {
            let mut expected = Vec::new();
            for since in [3, 1, 2, 2, 2].map(at) {
                let id = self
                    .start(Some(Agenda::default().queued_since(queue, since)))
                    .await;
                expected.push(Queued::new(since, id));
            }
            let left = expected.remove(0).session();
            assert!(
                self.save(left, 2, Some(Agenda::default().queued_since(other, at(0))))
                    .await
            );
            expected.sort();

            let mut listed = Vec::<Queued>::new();
            loop {
                let page = self
                    .store
                    .queued(queue, &Tenants::All, listed.last().copied(), 2)
                    .await;
                match page.expect("a queue is read") {
                    page if page.is_empty() => break,
                    page if page.len() > 2 => panic!("a page is past its limit"),
                    page => listed.extend(page),
                }
            }
            let is_own = |it: &Queued| it.session() == left || expected.contains(it);
            listed.retain(is_own);
            assert_eq!(
                listed, expected,
                "a queue is ordered by time, and then by id"
            );
            self.clean_up().await;
        }
    }

    async fn an_origin_passes_to_one_successor(self) {
        let origin = new_id().to_string();
        let start = async |predecessor: Option<SessionId>, revision| {
            let predecessor = predecessor.map(|id| Predecessor::new(id, revision));
            let id = new_id();
            let record = self.record(id, 1, None).with_origin(Some(origin.clone()));
            let saved = self.store.commit(record.with_predecessor(predecessor));
            saved.await.is_ok().then_some(id)
        };
        let holder = async || {
            self.store
                .find_origin(&origin)
                .await
                .expect("an origin is found")
        };

        let first = start(None, 1).await;
        assert_eq!(
            start(Some(self.start(None).await), 1).await,
            None,
            "only its holder gives an origin up"
        );
        let naming_origin = async |revision| {
            let record = self.record(first.expect("a first save succeeds"), revision, None);
            self.store
                .commit(record.with_origin(Some(origin.clone())))
                .await
                .is_ok()
        };
        assert!(naming_origin(2).await, "its holder may name an origin");
        assert_eq!(
            start(first, 1).await,
            None,
            "a predecessor that was saved again keeps it"
        );
        let raced = join_all((0..8).map(|_| start(first, 2))).await;
        let winners: Vec<_> = raced.into_iter().flatten().collect();
        assert_eq!(
            Vec::from_iter(holder().await),
            winners,
            "one successor takes the origin"
        );

        let first = first.expect("a first save succeeds");
        assert!(
            !naming_origin(3).await,
            "a save that names a lost origin fails"
        );
        assert!(self.save(first, 3, None).await, "the predecessor stays");
        assert!(self.store.delete(first).await.expect("a delete succeeds"));
        assert_eq!(
            Vec::from_iter(holder().await),
            winners,
            "the successor outlives it"
        );
        self.clean_up().await;
    }
}

fn due(seconds: u64, taken: u64) -> Option<Agenda> {
    Some(Agenda::new(Some(at(seconds)), taken))
}
