//! Listing by failure.

use picoflow::store::backend::SessionRecord;
use picoflow::store::{Filter, Page, SessionSummary, Store};
use picoflow::{ErrorCode, SessionId, Status};

use super::{at, is_applied, new_id};

const TOOL: Option<ErrorCode> = Some(ErrorCode::ToolFailed);
const MODEL: Option<ErrorCode> = Some(ErrorCode::ModelFailed);

pub(super) async fn check(store: &impl Store) {
    let flow = format!("check_store {}", new_id());
    let own = Filter::all().with_flow(&flow);
    let summary = |id: SessionId, step: &'static str, second, failure: Option<ErrorCode>| {
        SessionSummary::new(id, flow.clone(), step, Status::Running, at(second))
            .with_owner(Some(format!("{flow} {step}")))
            .with_failure(failure.map(|code| code.to_string()))
    };
    let save = async |summary: &SessionSummary, revision| {
        let record = SessionRecord::new(summary.clone(), revision, "{}".into());
        assert!(
            is_applied(store, record).await,
            "a save in order is applied"
        );
    };
    let failed = async |filter: &Filter, code, page: Page| {
        let listed = store.list(&filter.clone().with_failure(code), &page).await;
        listed.expect("a listing succeeds")
    };

    let newest_first = [
        summary(new_id(), "First", 4, None),
        summary(new_id(), "First", 3, TOOL),
        summary(new_id(), "Second", 2, MODEL),
        summary(new_id(), "Second", 1, TOOL),
    ];
    for summary in &newest_first {
        save(summary, 1).await;
    }
    let pick = |indexes: &[usize]| {
        Vec::from_iter(indexes.iter().map(|index| newest_first[*index].clone()))
    };
    let all = store
        .list(&own, &Page::first(9))
        .await
        .expect("a listing succeeds");
    assert_eq!(all, newest_first, "a listing has each failure");

    let by_owner = Filter::all().with_owner(format!("{flow} Second"));
    for (filter, code, expected, what) in [
        (own.clone(), None, pick(&[1, 2, 3]), "any code"),
        (own.clone(), TOOL, pick(&[1, 3]), "a code"),
        (
            own.clone().with_step("Second"),
            None,
            pick(&[2, 3]),
            "a step",
        ),
        (
            own.clone().with_status(Status::Aborted),
            None,
            pick(&[]),
            "a status",
        ),
        (
            own.clone().with_updated_before(at(3)),
            TOOL,
            pick(&[3]),
            "a time",
        ),
        (by_owner, MODEL, pick(&[2]), "an owner"),
    ] {
        assert_eq!(
            failed(&filter, code, Page::first(9)).await,
            expected,
            "failures by {what}"
        );
    }
    assert_eq!(
        failed(&own, None, Page::first(2)).await,
        pick(&[1, 2]),
        "the first page"
    );
    let second = Page::after(&newest_first[2], 2);
    assert_eq!(
        failed(&own, None, second).await,
        pick(&[3]),
        "the second page"
    );

    save(&summary(newest_first[1].id(), "First", 5, None), 2).await;
    assert_eq!(
        failed(&own, TOOL, Page::first(9)).await,
        pick(&[3]),
        "a later save ends a failure"
    );
    let purged = store.purge(&own.clone().with_failure(MODEL)).await;
    assert_eq!(purged.expect("a purge succeeds"), 1, "a purge by failure");
    store.purge(&own).await.expect("a purge succeeds");
}
