use super::*;

on_each_store!(a_parked_reply_holds_back_its_own_session);

async fn a_parked_reply_holds_back_its_own_session(rig: Rig) {
    let rig = rig.flaky(0);
    let id = rig.start("Hi").await;
    rig.failed_deliveries.store(3, Relaxed);
    rig.send(id, "say:first").await;
    rig.send(id, "finish:second").await;
    for wait in [0, 1, 2, 3600] {
        assert_eq!(rig.after(SECOND * wait).await, NOTHING);
    }
    assert_eq!(rig.session(id).await.outbox().len(), 2);
    rig.send(rig.start("Hi").await, "say:other").await;
    assert_eq!(rig.work().await, ["other"]);

    let [parked] = &rig.parked().await[..] else {
        panic!()
    };
    assert_eq!(parked.error().unwrap().code(), Some("DELIVERY_FAILED"));
    assert!(matches!(parked.work(), Work::Delivery(it) if it.reply().text() == "first"));
    rig.engine.retry_parked(id, parked.id()).await.unwrap();
    assert_eq!(
        rig.work().await,
        ["first", "second"],
        "an ended session still drains"
    );

    let attempts = rig.attempts.lock();
    let of_first = attempts.iter().filter(|it| it.reply().text() == "first");
    assert_eq!(Vec::from_iter(of_first.map(|it| it.id())), [parked.id(); 4]);
}

#[tokio::test]
async fn discarding_a_reply_lets_the_next_go() {
    let rig = Rig::new().limited(Limits::default().worker_attempts(1));
    let id = rig.start("Hi").await;
    rig.failed_deliveries.store(1, Relaxed);
    rig.send(id, "say:first").await;
    rig.send(id, "say:second").await;
    rig.work().await;
    rig.engine
        .discard_parked(id, rig.parked().await[0].id())
        .await
        .unwrap();
    assert_eq!(rig.work().await, ["second"]);
}

#[tokio::test(start_paused = true)]
async fn a_delivery_that_hangs_or_panics_is_a_failure() {
    let rig = Rig::new().limited(Limits::default().worker_attempts(1));
    for what in ["say:hang", "say:panic"] {
        rig.send(rig.start("Hi").await, what).await;
    }
    let worker = rig
        .engine
        .worker(async |delivery| match delivery.reply().text() {
            "hang" => std::future::pending().await,
            _ => panic!("on purpose"),
        });
    worker.unwrap().run_due().await.unwrap();
    let parked = rig.parked().await;
    let mut causes = Vec::from_iter(parked.iter().map(|it| it.error().unwrap().message()));
    causes.sort();
    assert_contains(causes[0], "panicked: on purpose");
    assert_contains(causes[1], "Limits::delivery_timeout");
}

#[tokio::test]
async fn a_turn_can_send_its_reply_the_same_way_once() {
    let rig = Rig::new();
    let turn = |text: &str| {
        Turn::new("Inn")
            .key("sms:1")
            .owner("ada")
            .request_id(text)
            .message(text)
            .deliver()
    };
    let first = rig.engine.run(turn("Hi")).await.unwrap();
    rig.engine.run(turn("Hi")).await.unwrap();
    assert!(rig.engine.run(turn("!wait")).await.unwrap().is_silent());
    assert_eq!(rig.work().await, [first.text()]);

    let delivery = rig.attempts.lock().remove(0);
    assert_eq!(
        (delivery.flow(), delivery.key(), delivery.owner()),
        ("Inn", Some("sms:1"), Some("ada"))
    );
    assert_eq!((delivery.reply(), delivery.at()), (&first, rig.now()));
}

#[tokio::test(start_paused = true)]
async fn a_follower_sees_a_reply_that_no_caller_waits_for() {
    let rig = Rig::new();
    let id = rig.start("!set:a:1:say:Reminder wait").await;
    let mut follower = rig.replica().engine.journal(id).transcript().follow(0);
    follower.next_entry().await.unwrap();
    let (entry, _) = tokio::join!(follower.next_entry(), rig.after(HOUR));
    assert_eq!(entry.unwrap().unwrap().to_string(), "assistant: Reminder");
}
