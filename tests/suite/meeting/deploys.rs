//! Replicas of two releases of one flow.

use super::*;

mod old {
    use super::*;

    #[step]
    pub struct Order {
        pub address: String,
        pub turns: u32,
    }

    #[step]
    impl Step for Order {
        fn prompt(&self, _cx: &Cx) -> &str {
            "Take the order."
        }

        /// Add an item.
        #[tool]
        fn add(&mut self) {
            self.turns += 1;
        }

        /// Pay money back.
        #[tool(staff_approval = cents > 5000)]
        fn refund(&self, cents: u32) -> String {
            format!("Refunded {cents}.")
        }
    }

    #[step]
    pub struct Later;

    #[step]
    impl Step for Later {
        fn prompt(&self, _cx: &Cx) -> &str {
            "Wait for the payment."
        }

        #[on_signal]
        fn paid(&self, _: Paid) -> Route {
            direct("Paid.")
        }
    }

    #[flow(steps(Order, Later))]
    pub struct Shop;

    #[flow]
    impl Flow for Shop {
        fn model(&self) -> Model {
            Desk.model()
        }
    }
}

mod new {
    use super::*;

    #[step]
    pub struct Order {
        #[serde(alias = "address")]
        pub ship_to: String,
        pub turns: u32,
    }

    #[step]
    impl Step for Order {
        fn prompt(&self, _cx: &Cx) -> &str {
            "Take the order."
        }

        /// Save the address.
        #[tool]
        fn save(&mut self, address: String) {
            self.ship_to = address;
        }

        /// End the order.
        #[tool]
        fn close(&self) -> Route {
            finish("Goodbye.")
        }

        /// Remind the customer in a minute.
        #[tool]
        fn remind(&self, cx: &mut Cx) -> Result<()> {
            Ok(cx.schedule::<Nudge>("nudge", Duration::from_secs(60), &Nudge)?)
        }

        /// Pay money back.
        #[tool(staff_approval = cents > 5000)]
        fn pay_back(&self, cx: &Cx, cents: u32) -> Result<()> {
            cx.service::<Log>()?.add(format!("refund {cents}"));
            Ok(())
        }

        #[on_signal]
        fn nudge(&self, _: Nudge) -> Route {
            direct("Are you still there?")
        }

        #[on_signal]
        fn paid(&self, _: Paid) -> Route {
            direct("Paid.")
        }
    }

    #[flow(steps(Order, old::Later))]
    pub struct Shop;

    #[flow]
    impl Flow for Shop {
        fn model(&self) -> Model {
            Desk.model()
        }
    }
}

#[flow(id = "Shop", steps(new::Order, old::Later), version = 2)]
struct ShopV2;

#[flow]
impl Flow for ShopV2 {
    fn model(&self) -> Model {
        Desk.model()
    }
}

/// An old worker leaves a session of a higher version untouched, so a new one handles its payment.
#[tokio::test(start_paused = true)]
async fn an_old_worker_does_not_put_a_newer_version_to_sleep() {
    let store = MemoryStore::new();
    let old = Rig::new(|builder| builder.flow::<old::Shop>().store(store.clone()));
    let new = Rig::new(|builder| builder.flow::<ShopV2>().store(store));
    let id = new.open().await;
    new.engine.signal(id, &Paid).await.unwrap();
    old.work(Duration::ZERO).await;
    new.work(HOUR).await;
    assert_eq!(
        new.sent.all(),
        ["Paid."],
        "parked: {}",
        new.session(id).await.parked().len()
    );
}

/// The old replicas cannot save the session that ends, so their tickets stay in its inbox.
#[tokio::test(start_paused = true)]
async fn turns_that_wait_for_a_newer_version_to_end_keep_their_order() {
    let store = MemoryStore::new();
    let old = || Rig::new(|builder| builder.flow::<old::Shop>().store(store.clone()));
    let new = Rig::new(|builder| builder.flow::<ShopV2>().store(store.clone()));
    let answered = Log::default();
    let text = async |rig: &Rig, millis, text: &str| {
        sleep(Duration::from_millis(millis)).await;
        let turn = rig.turn().key("+15550100").message(text);
        answered.add(rig.engine.run(turn).await.unwrap().text());
    };
    text(&new, 0, "Hello").await;
    new.next_call("close", json!({}));
    new.model_takes(5 * SECOND);
    let (one, other) = (old(), old());
    tokio::join!(
        text(&new, 0, "That is all"),
        text(&one, 1000, "First"),
        text(&other, 4998, "Second"),
    );
    assert_eq!(answered.all()[1..], ["Goodbye.", "re: First", "re: Second"]);
}

fn replicas() -> (Rig, Rig) {
    let store = MemoryStore::new();
    let old = Rig::new(|builder| builder.flow::<old::Shop>().store(store.clone()));
    (
        old,
        Rig::new(|builder| builder.flow::<new::Shop>().store(store)),
    )
}

/// A turn on an old replica does not wipe a field that was renamed with `serde(alias)`.
#[tokio::test(start_paused = true)]
async fn an_old_replica_keeps_a_renamed_field() {
    let (old, new) = replicas();
    let id = new.open().await;
    new.call(id, "save", json!({ "address": "1 Main Street" }))
        .await;
    old.next_call("add", json!({}));
    let _ = old
        .engine
        .run(old.turn().existing_session(id).message("One more"))
        .await;
    assert_eq!(
        new.session(id).await.state::<new::Order>().unwrap().ship_to,
        "1 Main Street"
    );
}

/// A timer of the new release still fires if an old replica's worker sees it first.
#[tokio::test(start_paused = true)]
async fn an_old_worker_leaves_a_new_timer_to_a_new_one() {
    let (old, new) = replicas();
    let id = new.open().await;
    new.call(id, "remind", json!({})).await;
    old.work(MINUTE + SECOND).await;
    new.work(HOUR).await;
    let parked = new.session(id).await.parked();
    assert_eq!(
        new.sent.all(),
        ["Are you still there?"],
        "{:?}",
        parked.iter().map(|it| it.error()).collect::<Vec<_>>()
    );
}

/// An approval of a tool that a deploy has renamed is refused or parked, and not reported as given.
#[tokio::test(start_paused = true)]
async fn approving_a_renamed_tool_does_not_succeed_in_silence() {
    let (old, new) = replicas();
    let id = old.open().await;
    old.call(id, "refund", json!({ "cents": 9000 })).await;
    let asked = new.session(id).await.staff_approvals()[0].id();
    let decided = new.engine.staff("manager").approve(id, asked).await;
    new.work(HOUR).await;
    let is_parked = !new.session(id).await.parked().is_empty();
    assert!(
        decided.is_err() || is_parked || !new.done.all().is_empty(),
        "sent: {:?}",
        new.sent.all()
    );
}

#[step(id = "Help")]
struct Deaf;

#[step]
impl Step for Deaf {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Help the customer."
    }
}

#[flow(id = "Desk", steps(Deaf, old::Later))]
struct EarlierDesk;

#[flow]
impl Flow for EarlierDesk {
    fn model(&self) -> Model {
        Desk.model()
    }
}

#[tokio::test(start_paused = true)]
async fn a_deploy_that_adds_a_handler_wakes_what_waited_for_one() {
    let store = MemoryStore::new();
    let old = Rig::new(|builder| builder.flow::<EarlierDesk>().store(store.clone()));
    let id = old.open().await;
    old.engine.signal(id, &Paid).await.unwrap();
    old.work(MINUTE).await;
    assert_eq!(old.session(id).await.waiting_signals().count(), 1);

    let new = Rig::new(|builder| builder.flow::<Desk>().store(store));
    new.work(SECOND).await;
    assert_eq!(new.sent.all(), ["re: The payment came. Say so."]);
}

#[flow(id = "Counter", aliases("Desk"), steps(Help, Faq, HandOver))]
struct RenamedDesk;

#[flow]
impl Flow for RenamedDesk {
    fn model(&self) -> Model {
        Desk.model()
    }
}

#[tokio::test(start_paused = true)]
async fn an_old_replica_gives_a_renamed_flows_key_no_second_session() {
    let store = MemoryStore::new();
    let old = Rig::new(|builder| builder.flow::<Desk>().store(store.clone()));
    let new = Rig::new(|builder| builder.flow::<RenamedDesk>().store(store));
    let text = async |rig: &Rig| {
        rig.engine
            .run(rig.turn().key("+15550100").message("Hi"))
            .await
    };
    let id = text(&new).await.unwrap().session();
    let refused = text(&old).await.unwrap_err();
    assert_eq!(refused.code(), picoflow::ErrorCode::SessionTooNew);
    assert_eq!(text(&new).await.unwrap().session(), id);
}
