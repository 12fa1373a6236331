use picoflow::signals::Address;

use super::*;

on_each_store!(
    keys_owners_requests_and_counts_are_a_tenants_own,
    a_tenant_reaches_nothing_of_another
);

async fn keys_owners_requests_and_counts_are_a_tenants_own(rig: Rig) {
    let rig = rig.practice();
    let of = |tenant: Option<&str>, turn: Turn| tenant.into_iter().fold(turn, Turn::tenant);
    let mut earlier = None;
    for tenant in [None, Some("north"), Some("south"), None] {
        // The last one is the first one again.
        let is_new = earlier.is_none() || tenant.is_some();
        let count = rig.run(of(tenant, sms("!count"))).await;
        assert_eq!(count.text(), if is_new { "1" } else { "2" });
        rig.run(of(tenant, web("Hello").owner("ada").request_id("first")))
            .await;
        let foreign = earlier.replace(count.session());
        if let Some(foreign) = foreign {
            let turn = of(tenant, web("Hello").existing_session(foreign));
            assert_fails(
                rig.engine.run(turn).await,
                ErrorCode::SessionGone,
                "missing",
            );
        }
    }
    assert_eq!(rig.session_count().await, 6);
    assert_eq!(
        rig.engine
            .tenant("north")
            .sessions(&Page::first(9))
            .await
            .unwrap()
            .len(),
        2
    );
    assert_eq!(
        rig.engine
            .customer("ada")
            .export()
            .await
            .unwrap()
            .matches(r#""document":"#)
            .count(),
        1
    );
    assert_eq!(
        rig.engine
            .tenant("nor\0th")
            .sessions(&Page::first(9))
            .await
            .unwrap(),
        []
    );
    assert_fails(
        rig.engine.run(web("Hi").tenant("")).await,
        ErrorCode::InvalidRequest,
        "A tenant's name",
    );
}

async fn a_tenant_reaches_nothing_of_another(rig: Rig) {
    let rig = rig.practice_with(|it| it.limits(Limits::default().worker_attempts(1)));
    let id = rig.run(sms("/refund").tenant("north")).await.session();
    rig.failed_deliveries.store(1, Relaxed);
    rig.run(sms("person").tenant("north")).await;
    rig.run(sms("emergency").tenant("north").deliver()).await;
    rig.work().await;
    let approval = rig.session(id).await.staff_approvals()[0].id();
    let parked = rig.parked().await[0].id();
    let turn = rig
        .engine
        .journal(id)
        .entries()
        .await
        .unwrap()
        .iter()
        .find_map(|it| it.turn())
        .unwrap();
    let before = rig.session(id).await.to_json().unwrap();

    for (tenant, count) in [("south", 0), ("north", 1)] {
        let tenant = rig.engine.tenant(tenant);
        assert_eq!(tenant.session(id).await.unwrap().iter().count(), count);
        assert_eq!(
            tenant.hand_overs(None, 9).await.unwrap().items().len(),
            count
        );
        assert_eq!(
            tenant.staff_approvals(None, 9).await.unwrap().items().len(),
            count
        );
        assert_eq!(tenant.parked(None, 9).await.unwrap().items().len(), count);
        assert_eq!(
            tenant
                .customer_by_key(PHONE)
                .sessions()
                .await
                .unwrap()
                .len(),
            count
        );
        assert_eq!(
            tenant
                .journal(id)
                .for_caller(None)
                .entries()
                .await
                .iter()
                .count(),
            count
        );
    }
    let south = rig.engine.tenant("south");
    let staff = south.staff("Eve");
    for refused in [
        south.signal(id, &Nudge).await.map(drop),
        south
            .signal(Address::key("Practice", PHONE, None), &Nudge)
            .await
            .map(drop),
        south.signal_json(id, "Nudge", &json!(null)).await.map(drop),
        south.journal(id).entries().await.map(drop),
        south.journal(id).fork().await.map(drop),
        south.journal(id).rewind_anyway(turn).await,
        south.retry_parked(id, parked).await,
        south.discard_parked(id, parked).await,
        staff.approve(id, approval).await,
        staff.take_over(id).await,
        staff.say(id, "Hello").await.map(drop),
        staff.hand_back(id, "").await.map(drop),
        rig.engine
            .journal(id)
            .for_caller(None)
            .entries()
            .await
            .map(drop),
    ] {
        assert_eq!(refused.unwrap_err().code(), ErrorCode::SessionGone);
    }
    assert_eq!(rig.session(id).await.to_json().unwrap(), before);
    let own = rig
        .engine
        .tenant("north")
        .signal(Address::key("Practice", PHONE, None), &Nudge);
    assert_eq!(own.await.unwrap().session(), id);
}

#[tokio::test]
async fn a_provider_is_told_the_tenant() {
    let model = picoflow_testkit::MockModel::new().says("Hello");
    let engine = builder::<Practice>(&model).build().unwrap();
    engine.run(web("Hi").tenant("north")).await.unwrap();
    assert_eq!(model.requests()[0].tenant(), Some("north"));
}
