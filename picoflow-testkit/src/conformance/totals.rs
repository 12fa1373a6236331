//! The sums that reports are made of.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use picoflow::Status;
use picoflow::store::backend::{Additions, SessionRecord, Tenants, Total, TotalsQuery};
use picoflow::store::{SessionSummary, Store};

use super::{at, is_applied, new_id};

fn total(day: u32, name: &'static str, ends: Option<SystemTime>, amount: i64) -> Total {
    let (variant, name) = ("brief".into(), name.into());
    Total {
        day,
        variant,
        name,
        ends,
        amount,
    }
}

pub(super) async fn check(store: &impl Store) {
    let flow: &'static str = format!("check_store {}", new_id()).leak();
    let ends = UNIX_EPOCH + Duration::from_secs(2);
    let record = |tenant: Option<&str>, totals| {
        let summary = SessionSummary::new(new_id(), flow, "First", Status::Running, at(0));
        let record =
            SessionRecord::new(summary.with_tenant(tenant.map(Into::into)), 1, "{}".into());
        record.with_additions(Some(Additions { flow, totals }))
    };
    let records = [
        record(
            None,
            vec![total(1, "a", None, 1), total(2, "a", None, 1 << 40)],
        ),
        record(
            Some("north"),
            vec![total(2, "a", None, 5), total(2, "b", Some(ends), 1)],
        ),
        record(Some("north"), vec![total(2, "a", None, -2)]),
    ];
    for record in records {
        assert!(
            is_applied(store, record.clone()).await,
            "a first save is applied"
        );
        assert!(!is_applied(store, record.clone()).await, "a second is not");
        store
            .delete(record.summary().id())
            .await
            .expect("a session is deleted");
    }

    let find = async |tenants, first_day, now| {
        let query = TotalsQuery {
            flow,
            tenants,
            first_day,
            now,
        };
        let mut totals = store.totals(&query).await.expect("totals are read");
        totals.sort();
        totals
    };
    let north = || Tenants::Only(Some("north".into()));
    let (lasting, passing) = (total(2, "a", None, 3), total(2, "b", None, 1));
    let what = "totals have what applied saves added, and outlast their sessions";
    assert_eq!(
        find(north(), 0, UNIX_EPOCH).await,
        [lasting.clone(), passing],
        "{what}"
    );
    assert_eq!(
        find(Tenants::All, 2, ends).await,
        [total(2, "a", None, (1 << 40) + 3)],
        "all tenants' are added up"
    );
    assert_eq!(
        find(Tenants::Only(None), 0, ends).await.len(),
        2,
        "no tenant is a tenant of its own"
    );
    store
        .expire_counts(ends + Duration::from_secs(1))
        .await
        .expect("counts expire");
    assert_eq!(
        find(north(), 0, UNIX_EPOCH).await,
        [lasting],
        "only a total that has ended expires"
    );
}
