//! Values that change where they lie.

use std::time::UNIX_EPOCH;

use picoflow::Status;
use picoflow::store::backend::{
    CustomerChanges, CustomerQuery, CustomerRecord, Head, RowChange, SessionRecord, Shelf, Stamp,
    Stored,
};
use picoflow::store::{Filter, Page, SessionSummary, Store};

use super::customers::{find, record};
use super::{at, is_applied, new_id};

/// More than one batch of a store is likely to take.
const ROWS: u128 = 300;

pub(super) async fn check(store: &impl Store) {
    let id = new_id();
    let (old, new) = (format!("old {id}"), format!("new {id}"));
    let summary = SessionSummary::new(id, "check_store", "Step", Status::Running, at(1))
        .with_owner(Some(old.clone()));
    let customer = CustomerRecord {
        id: old.clone(),
        tags: [(); 3].map(|()| Some(old.clone())),
        body: old.clone(),
        ..record(1)
    };
    let rows =
        (0..ROWS).map(|key| RowChange::put(Shelf::Trace, key, old.as_bytes()).with_date(at(1)));
    let saved = SessionRecord::new(summary, 1, old.clone())
        .with_origin(Some(old.clone()))
        .with_rows(rows.collect())
        .with_customers(CustomerChanges {
            tags: vec![old.clone()],
            put: vec![customer],
            ..CustomerChanges::default()
        });
    let stamp = Stamp::of(&saved);
    assert!(is_applied(store, saved).await, "a first save is applied");
    store
        .add_count(&old, UNIX_EPOCH, 7)
        .await
        .expect("a count is written");

    let (from, to) = (old.clone(), new.clone());
    let edit = move |stored: Stored<'_>, value: &[u8]| {
        let with_place = match stored {
            Stored::Document(session) => format!("document {session}"),
            Stored::Row(session, shelf, key) => format!("row {session} {shelf:?} {key}"),
            Stored::Customer(id) => format!("customer {id}"),
            Stored::Lookup => to.clone(),
        };
        Ok((value == from.as_bytes()).then(|| with_place.into_bytes()))
    };
    let mut next = Some(String::new());
    while let Some(cursor) = next {
        next = store
            .rewrite(&cursor, &edit)
            .await
            .expect("a batch is rewritten");
    }

    let head = async |known| store.head(id, known).await.expect("a head is read");
    assert_eq!(
        head(None).await,
        Some(Head::Document(format!("document {id}"))),
        "a document is rewritten"
    );
    assert_eq!(
        head(Some(stamp)).await,
        Some(Head::Unchanged),
        "the stamp stays"
    );
    let rows = store
        .rows(id, Shelf::Trace, 0..=ROWS, u32::MAX)
        .await
        .expect("rows are read");
    let expected = (0..ROWS).map(|key| (key, format!("row {id} Trace {key}").into_bytes().into()));
    assert!(rows.into_iter().eq(expected), "each row is rewritten");
    for (text, is_found) in [(&old, false), (&new, true)] {
        let sessions = Vec::from_iter(is_found.then_some(id));
        let owned = store
            .list(&Filter::all().with_owner(text), &Page::first(9))
            .await
            .expect("a listing succeeds");
        assert!(
            owned.iter().map(SessionSummary::id).eq(sessions.clone()),
            "an owner is rewritten"
        );
        assert_eq!(
            store.tagged(text).await.expect("tags are read"),
            sessions,
            "a tag is rewritten"
        );
        let found = store.find_origin(text).await.expect("an origin is read");
        assert_eq!(found, is_found.then_some(id), "an origin is rewritten");
        let count = store
            .count(text, UNIX_EPOCH)
            .await
            .expect("a count is read");
        assert_eq!(count, 7 * u64::from(is_found), "a count's key is rewritten");
    }
    let expected = CustomerRecord {
        id: new.clone(),
        version: 1,
        tags: [(); 3].map(|()| Some(new.clone())),
        due: None,
        body: format!("customer {old}"),
    };
    assert_eq!(
        find(store, CustomerQuery::Tagged(new.clone())).await,
        [expected],
        "a record is rewritten"
    );
    assert_eq!(
        find(store, CustomerQuery::Id(old)).await,
        [],
        "a record's id is rewritten"
    );

    store.delete(id).await.expect("a session is deleted");
    store
        .delete_customer(&new)
        .await
        .expect("a record is deleted");
    store
        .expire_counts(UNIX_EPOCH + std::time::Duration::from_secs(1))
        .await
        .expect("counts expire");
}
