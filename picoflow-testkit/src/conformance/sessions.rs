//! Revisions, origins, text and listings.

use futures_util::future::join_all;
use picoflow::store::backend::{Head, SessionRecord};
use picoflow::store::{Filter, Page, SessionSummary, Store};
use picoflow::{SessionId, Status};

use super::{at, is_applied, new_id};

/// Text that databases, drivers and quoting tend to damage.
const AWKWARD_TEXT: &str =
    "nul \0 quote ' \" back \\ %_ $1 ?; --\r\n\t\u{feff}e\u{301} é 👩‍👩‍👧 \u{202e}עברית \u{10ffff} ";

pub(super) async fn check(store: &impl Store) {
    let suite = || Suite {
        store,
        flow: format!("check_store {}", new_id()),
    };
    suite().revisions_follow_one_another().await;
    suite().one_of_many_racing_saves_wins().await;
    suite().origins_are_unique().await;
    suite().text_survives().await;
    suite().lists_are_filtered_and_paged().await;
}

struct Suite<'a, S> {
    store: &'a S,
    flow: String,
}

impl<S: Store> Suite<'_, S> {
    fn record(&self, id: SessionId, revision: u64, document: &str) -> SessionRecord {
        SessionRecord::new(
            SessionSummary::new(id, self.flow.clone(), "First", Status::Running, at(0)),
            revision,
            document.into(),
        )
    }

    fn own(&self) -> Filter {
        Filter::all().with_flow(&self.flow)
    }

    async fn is_applied(&self, record: SessionRecord) -> bool {
        is_applied(self.store, record).await
    }

    async fn load(&self, id: SessionId) -> Option<String> {
        match self.store.head(id, None).await.expect("`head` succeeds")? {
            Head::Document(document) => Some(document),
            Head::Unchanged => panic!("with no stamp, no head is unchanged"),
        }
    }

    async fn list(&self, filter: &Filter, page: &Page) -> Vec<SessionSummary> {
        self.store
            .list(filter, page)
            .await
            .expect("a listing succeeds")
    }

    async fn purge(&self, filter: &Filter) -> u64 {
        self.store.purge(filter).await.expect("a purge succeeds")
    }

    async fn revisions_follow_one_another(&self) {
        let id = new_id();
        assert_eq!(self.load(id).await, None, "an unknown id loads nothing");
        assert!(
            !self.is_applied(self.record(id, 2, "0")).await,
            "only revision 1 inserts"
        );
        assert!(
            self.is_applied(self.record(id, 1, "1")).await
                && self.is_applied(self.record(id, 2, "2")).await,
            "revisions 1 and 2 are saved"
        );
        for wrong in [1, 2, 4] {
            assert!(
                !self.is_applied(self.record(id, wrong, "0")).await,
                "revision {wrong} after 2 is a conflict"
            );
        }
        assert_eq!(
            self.load(id).await.as_deref(),
            Some("2"),
            "a conflict changes nothing"
        );
        assert!(
            self.store.delete(id).await.expect("a delete succeeds"),
            "delete reports a session that existed"
        );
        assert!(
            !self.store.delete(id).await.expect("a delete succeeds"),
            "delete reports a session that did not"
        );
        assert!(
            !self.is_applied(self.record(id, 3, "3")).await,
            "a save does not bring a deleted session back"
        );
        assert_eq!(self.load(id).await, None, "a deleted session loads nothing");
    }

    async fn one_of_many_racing_saves_wins(&self) {
        let id = new_id();
        for revision in 1..=3 {
            let applied = join_all(
                (0..16).map(|racer| self.is_applied(self.record(id, revision, &racer.to_string()))),
            )
            .await;
            let winners: Vec<_> = (0..16)
                .filter(|racer| applied[*racer])
                .map(|racer| racer.to_string())
                .collect();
            assert_eq!(
                winners,
                Vec::from_iter(self.load(id).await),
                "exactly the stored save of revision {revision} succeeds"
            );
        }
        self.purge(&self.own()).await;
    }

    async fn origins_are_unique(&self) {
        let first = new_id();
        let second = new_id();
        let origin = new_id().to_string();
        let find = async || {
            self.store
                .find_origin(&origin)
                .await
                .expect("a search succeeds")
        };
        let insert = async |id| {
            self.is_applied(self.record(id, 1, "1").with_origin(Some(origin.clone())))
                .await
        };
        assert_eq!(find().await, None, "an unknown origin finds nothing");
        assert!(
            insert(first).await && !insert(second).await,
            "one origin starts one session"
        );
        assert_eq!(
            self.load(second).await,
            None,
            "the refused session is not stored"
        );
        assert!(self.is_applied(self.record(first, 2, "2")).await);
        assert_eq!(
            find().await,
            Some(first),
            "a later revision keeps the origin"
        );
        self.store.delete(first).await.expect("a delete succeeds");
        assert!(
            find().await.is_none() && insert(second).await,
            "delete frees the origin"
        );
        self.purge(&self.own()).await;
        assert_eq!(find().await, None, "purge frees the origin");
    }

    async fn text_survives(&self) {
        let text = serde_json::Value::from(AWKWARD_TEXT.repeat(20_000));
        let document = format!(r#"{{"z": {text}, "a": [1.10, 1e400, 18446744073709551616]}}"#);
        let summary = SessionSummary::new(
            new_id(),
            self.flow.clone(),
            "Étape ' 一",
            Status::Running,
            at(0),
        )
        .with_owner(Some(AWKWARD_TEXT.into()));
        assert!(
            self.is_applied(SessionRecord::new(summary.clone(), 1, document.clone()))
                .await
        );
        assert!(
            self.load(summary.id()).await == Some(document),
            "a document loads exactly as it was saved"
        );
        assert_eq!(
            self.list(&self.own().with_owner(AWKWARD_TEXT), &Page::first(9))
                .await,
            [summary],
            "a summary lists as it was saved"
        );
        for other in [
            self.own().with_owner("%"),
            self.own().with_owner("nul "),
            self.own().with_step(AWKWARD_TEXT),
        ] {
            assert_eq!(
                self.list(&other, &Page::first(9)).await,
                [],
                "a filter matches whole text only"
            );
        }
        self.purge(&self.own()).await;
    }

    async fn lists_are_filtered_and_paged(&self) {
        let mut sessions = Vec::new();
        for index in 0..12 {
            let step = ["First", "Second"][index % 2];
            let status = [Status::Running, Status::Completed, Status::Aborted][index % 3];
            let summary = SessionSummary::new(
                new_id(),
                self.flow.clone(),
                step,
                status,
                at(index as u64 / 3),
            );
            let summary = summary.with_owner((index < 4).then(|| "ada".into()));
            assert!(
                self.is_applied(self.record(summary.id(), 1, "1")).await
                    && self
                        .is_applied(SessionRecord::new(summary.clone(), 2, "2".into()))
                        .await
            );
            sessions.push(summary);
        }
        sessions.sort_by_key(|summary| std::cmp::Reverse((summary.updated_at(), summary.id())));

        let old = self.own().with_updated_before(at(2));
        let filters = [
            self.own(),
            self.own().with_step("Second"),
            self.own().with_owner("ada"),
            old.clone().with_status(Status::Aborted),
            old.clone(),
        ];
        for filter in filters {
            let mut listed = self.list(&filter, &Page::first(2)).await;
            assert_eq!(listed.len(), 2, "a page has the size that was asked for");
            for _ in 0..sessions.len() {
                listed.extend(
                    self.list(&filter, &Page::after(&listed[listed.len() - 1], 2))
                        .await,
                );
            }
            let expected: Vec<_> = sessions
                .iter()
                .filter(|summary| filter.matches(summary))
                .cloned()
                .collect();
            assert_eq!(
                listed, expected,
                "pages hold each match once, newest first, for {filter:?}"
            );
        }
        assert_eq!(self.purge(&old).await, 6, "purge counts what it deleted");
        assert_eq!(
            self.list(&self.own(), &Page::first(99)).await,
            sessions[..6],
            "purge deletes only matches"
        );
        self.purge(&self.own()).await;
    }
}
