//! Listings, queues and purges within a tenant.

use picoflow::Status;
use picoflow::store::backend::{Agenda, SessionRecord, Tenants};
use picoflow::store::{Filter, Page, Queue, SessionSummary, Store};

use super::{at, is_applied, new_id};

pub(super) async fn check(store: &impl Store) {
    let flow = format!("check_store {}", new_id());
    let [north, south] = ["north", "south"].map(|name| format!("{name} {flow}"));
    let summary = |tenant: Option<&String>, step: &'static str, second| {
        SessionSummary::new(new_id(), flow.clone(), step, Status::Running, at(second))
            .with_tenant(tenant.cloned())
            .with_owner(Some(flow.clone()))
    };
    let newest_first = [
        summary(Some(&north), "First", 4),
        summary(Some(&south), "First", 3),
        summary(None, "First", 2),
        summary(Some(&north), "Second", 1),
    ];
    for summary in &newest_first {
        let agenda = Agenda::new(None, 0).queued_since(Queue::Aging, summary.updated_at());
        let record = SessionRecord::new(summary.clone(), 1, "{}".into()).with_agenda(Some(agenda));
        assert!(is_applied(store, record).await, "a first save is applied");
    }
    let pick = |indexes: &[usize]| {
        Vec::from_iter(indexes.iter().map(|index| newest_first[*index].clone()))
    };

    let of_north = Filter::all().with_tenant(&north);
    for (filter, page, expected, what) in [
        (
            Filter::all().with_flow(&flow),
            Page::first(9),
            pick(&[0, 1, 2, 3]),
            "all tenants",
        ),
        (of_north.clone(), Page::first(9), pick(&[0, 3]), "a tenant"),
        (
            of_north.clone(),
            Page::after(&newest_first[0], 9),
            pick(&[3]),
            "a tenant's second page",
        ),
        (
            of_north.clone().with_step("First"),
            Page::first(9),
            pick(&[0]),
            "a tenant and a step",
        ),
        (
            of_north.clone().with_owner(&flow),
            Page::first(9),
            pick(&[0, 3]),
            "a tenant and an owner",
        ),
    ] {
        let listed = store
            .list(&filter, &page)
            .await
            .expect("a listing succeeds");
        assert_eq!(listed, expected, "a listing of {what}");
    }

    for (tenant, expected) in [(Some(north), pick(&[3, 0])), (None, pick(&[2]))] {
        let queued = store
            .queued(Queue::Aging, &Tenants::Only(tenant), None, u32::MAX)
            .await;
        let queued = queued
            .expect("a queue is read")
            .into_iter()
            .map(|it| it.session());
        let own = queued.filter(|id| newest_first.iter().any(|it| it.id() == *id));
        assert!(
            own.eq(expected.iter().map(SessionSummary::id)),
            "a queue has only the tenant's sessions"
        );
    }

    let purged = store.purge(&of_north).await.expect("a purge succeeds");
    assert_eq!(
        purged, 2,
        "a purge keeps to its tenant, and does not spare a journal that ages"
    );
    store
        .purge(&Filter::all().with_flow(&flow))
        .await
        .expect("a purge succeeds");
}
