//! Tags, and the records that outlive sessions.

use std::time::Duration;

use futures_util::future::join_all;
use picoflow::store::backend::{
    Acquired, CustomerChanges, CustomerQuery, CustomerRecord, Lease, Predecessor, SessionRecord,
};
use picoflow::store::{SessionSummary, Store};
use picoflow::{SessionId, Status};

use super::{at, is_applied, new_id};

/// No other check has a record of it.
const FLOW: &str = "check_store follow-ups";

pub(super) async fn check(store: &impl Store) {
    records_are_put_by_version(store).await;
    records_are_found_by_tag_and_time(store).await;
    a_commit_changes_records_or_nothing(store).await;
    a_refused_first_save_takes_no_origin(store).await;
    one_of_several_commits_has_the_version(store).await;
}

pub(super) fn record(version: u64) -> CustomerRecord {
    CustomerRecord {
        id: new_id().to_string(),
        version,
        body: "é 東京".into(),
        ..CustomerRecord::default()
    }
}

fn at_version(record: &CustomerRecord, version: u64) -> CustomerRecord {
    CustomerRecord {
        version,
        body: format!("body {version}"),
        ..record.clone()
    }
}

fn save(id: SessionId, revision: u64, changes: CustomerChanges) -> SessionRecord {
    let summary = SessionSummary::new(id, FLOW, "Step", Status::Running, at(revision));
    SessionRecord::new(summary, revision, "{}".into()).with_customers(changes)
}

fn replacing(record: &CustomerRecord, version: u64) -> CustomerChanges {
    CustomerChanges {
        expected: vec![(record.id.clone(), record.version)],
        put: vec![at_version(record, version)],
        ..CustomerChanges::default()
    }
}

async fn put(store: &impl Store, record: &CustomerRecord, replaces: Option<u64>) -> bool {
    store
        .put_customer(record.clone(), replaces)
        .await
        .expect("a record is written")
}

pub(super) async fn find(store: &impl Store, query: CustomerQuery) -> Vec<CustomerRecord> {
    store.customers(&query).await.expect("records are read")
}

async fn get(store: &impl Store, record: &CustomerRecord) -> Option<CustomerRecord> {
    find(store, CustomerQuery::Id(record.id.clone()))
        .await
        .pop()
}

async fn delete(store: &impl Store, record: &CustomerRecord) -> bool {
    store
        .delete_customer(&record.id)
        .await
        .expect("a record is deleted")
}

async fn records_are_put_by_version(store: &impl Store) {
    let first = record(u64::MAX >> 1);
    let second = at_version(&first, 2);
    assert!(
        !put(store, &first, Some(1)).await,
        "a record that is missing has no version"
    );
    assert!(put(store, &first, None).await, "a new record is put");
    assert!(
        !put(store, &second, None).await,
        "a record that exists is not new"
    );
    assert!(
        !put(store, &second, Some(1)).await,
        "a record is not put over another version"
    );
    assert_eq!(
        get(store, &first).await.as_ref(),
        Some(&first),
        "a record reads as it was put"
    );
    assert!(
        put(store, &second, Some(first.version)).await,
        "a record replaces its version"
    );
    assert_eq!(
        get(store, &first).await,
        Some(second),
        "a record reads as it was put"
    );
    assert!(
        delete(store, &first).await,
        "a deletion says that the record existed"
    );
    assert!(
        !delete(store, &first).await,
        "a deletion says that the record was missing"
    );
}

async fn records_are_found_by_tag_and_time(store: &impl Store) {
    let tag = new_id().to_string();
    let records = [0, 1, 2].map(|place| {
        let mut record = record(1);
        record.tags[place] = Some(tag.clone());
        record.due = Some((FLOW.into(), at(9 - place as u64)));
        record
    });
    for record in &records {
        put(store, record, None).await;
    }
    let mut tagged = find(store, CustomerQuery::Tagged(tag)).await;
    tagged.sort_by_key(|record| std::cmp::Reverse(record.due.clone()));
    assert_eq!(tagged, records, "a record is found by any of its tags");

    let due = async |flow, second, limit| {
        find(
            store,
            CustomerQuery::Due {
                flows: vec![flow],
                by: at(second),
                limit,
            },
        )
        .await
    };
    let [_, second, first] = records.clone();
    assert_eq!(
        due(FLOW, 8, 9).await,
        [first.clone(), second],
        "what is due, earliest first"
    );
    assert_eq!(due(FLOW, 9, 1).await, [first], "no more than the limit");
    assert_eq!(
        due("check_store other", 9, 9).await,
        [],
        "only of the flows that were named"
    );
    for record in &records {
        delete(store, record).await;
    }
}

async fn a_commit_changes_records_or_nothing(store: &impl Store) {
    let (id, tag) = (new_id(), new_id().to_string());
    let (state, cancelled) = (record(1), record(1));
    put(store, &state, None).await;
    put(store, &cancelled, None).await;
    let changes = |expected: &CustomerRecord| CustomerChanges {
        tags: vec![tag.clone()],
        removed: vec![cancelled.id.clone()],
        ..replacing(expected, 2)
    };
    let tagged = async || store.tagged(&tag).await.expect("tags are read");

    for (refused, why) in [
        (
            save(id, 1, changes(&at_version(&state, 7))),
            "another version",
        ),
        (save(id, 1, changes(&record(1))), "a record that is missing"),
        (save(id, 2, changes(&state)), "a revision out of order"),
    ] {
        assert!(
            !is_applied(store, refused).await,
            "a commit is refused for {why}"
        );
        assert_eq!(
            get(store, &state).await.as_ref(),
            Some(&state),
            "nothing is put for {why}"
        );
        assert!(
            get(store, &cancelled).await.is_some(),
            "nothing is removed for {why}"
        );
        assert_eq!(tagged().await, [], "nothing is tagged for {why}");
    }
    assert!(
        is_applied(store, save(id, 1, changes(&state))).await,
        "a commit with the expected version is applied"
    );
    assert!(
        get(store, &cancelled).await.is_none(),
        "a commit removes records"
    );
    assert!(
        !is_applied(store, save(id, 2, changes(&state))).await,
        "a later save expects versions too"
    );
    let written = at_version(&state, 2);
    assert!(
        is_applied(store, save(id, 2, changes(&written))).await,
        "a session may have a tag already"
    );
    assert_eq!(tagged().await, [id], "a session has each tag once");

    let lease = Lease::new(1, 1, Duration::from_secs(9));
    let acquired = store.acquire(id, lease, None, Some(state.id.clone())).await;
    let Ok(Acquired::Session { customer, .. }) = acquired else {
        panic!("a free session is acquired")
    };
    assert_eq!(
        customer,
        Some((2, written.body)),
        "`acquire` reads the record"
    );

    store.delete(id).await.expect("a session is deleted");
    assert_eq!(tagged().await, [], "tags go with their session");
    assert!(delete(store, &state).await, "a record outlives the session");
}

async fn a_refused_first_save_takes_no_origin(store: &impl Store) {
    let (id, origin) = (new_id(), new_id().to_string());
    let first = save(id, 1, CustomerChanges::default()).with_origin(Some(origin.clone()));
    assert!(is_applied(store, first).await, "a first save is applied");
    let successor = save(new_id(), 1, replacing(&record(1), 2))
        .with_origin(Some(origin.clone()))
        .with_predecessor(Some(Predecessor::new(id, 1)));
    assert!(
        !is_applied(store, successor).await,
        "a commit is refused for a record that is missing"
    );
    let found = store.find_origin(&origin).await.expect("an origin is read");
    assert_eq!(
        found,
        Some(id),
        "the predecessor of a refused commit keeps its origin"
    );
    store.delete(id).await.expect("a session is deleted");
}

async fn one_of_several_commits_has_the_version(store: &impl Store) {
    let state = record(1);
    put(store, &state, None).await;
    let sessions = [(); 12].map(|()| new_id());
    let commits = sessions
        .iter()
        .zip(2..)
        .map(|(id, version)| is_applied(store, save(*id, 1, replacing(&state, version))));
    let applied = join_all(commits).await.into_iter().filter(|it| *it);
    assert_eq!(
        applied.count(),
        1,
        "of commits that expect one version, one is applied"
    );
    for id in sessions {
        store.delete(id).await.expect("a session is deleted");
    }
    delete(store, &state).await;
}
