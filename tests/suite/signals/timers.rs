use super::*;

on_each_store!(
    timers_fire_in_order_after_an_outage,
    the_end_cancels_timers_and_parks_signals
);

async fn timers_fire_in_order_after_an_outage(rig: Rig) {
    let id = rig
        .start("!set:c:3:say:c set:a:1:say:a set:b:2:say:b set:d:9:say:d")
        .await;
    assert_eq!(rig.after(HOUR - Duration::from_millis(1)).await, NOTHING);
    assert_eq!(rig.replica().after(HOUR * 5).await, ["a", "b", "c"]);
    let session = rig.session(id).await;
    assert_eq!(
        Vec::from_iter(session.timers().map(|(name, _)| name)),
        ["d"]
    );
    assert_eq!(rig.work().await, NOTHING);
}

async fn the_end_cancels_timers_and_parks_signals(rig: Rig) {
    let id = rig.start("!set:a:1:say:late").await;
    rig.engine.signal(id, &payment("unheard")).await.unwrap();
    rig.send(id, "finish:Bye").await;
    assert_eq!(rig.after(SECOND).await, ["Bye"]);
    assert_eq!(rig.after(HOUR).await, NOTHING);
    assert_eq!(rig.session(id).await.timers().count(), 0);

    let [parked] = &rig.parked().await[..] else {
        panic!()
    };
    assert!(matches!(parked.work(), Work::Signal { data, .. } if data == "unheard"));
    let retry = rig.engine.retry_parked(id, parked.id()).await;
    assert_fails(retry, ErrorCode::SessionGone, "has ended");
    rig.engine.discard_parked(id, parked.id()).await.unwrap();
    assert!(rig.parked().await.is_empty());
}

#[tokio::test]
async fn a_name_replaces_a_timer_and_a_cancelled_one_never_fires() {
    let rig = Rig::new();
    let id = rig
        .start("!set:a:1:say:old set:b:1:unset:c set:c:1:say:cancelled")
        .await;
    rig.say(id, "!set:a:2:say:new").await;
    assert_eq!(
        rig.after(HOUR).await,
        NOTHING,
        "`b` cancels `c`, which is due too"
    );
    assert_eq!(rig.after(HOUR).await, ["new"]);
}

#[tokio::test]
async fn a_signal_that_came_in_time_beats_a_timer() {
    let rig = Rig::new();
    let id = rig.start("!set:lapse:1:say:Lapsed").await;
    rig.send(id, "unset:lapse say:Paid").await;
    assert_eq!(rig.after(HOUR * 2).await, ["Paid"]);

    let id = rig.start("!set:lapse:1:say:Lapsed").await;
    rig.pass(HOUR * 2);
    rig.send(id, "unset:lapse say:Paid").await;
    assert_eq!(rig.work().await, ["Lapsed", "Paid"]);
}

#[tokio::test]
async fn a_due_timer_waits_for_its_step() {
    let rig = Rig::new();
    let id = rig.start("!bill:a:1:say:Billed set:b:2:say:Later").await;
    assert_eq!(rig.after(HOUR * 2).await, ["Later"]);
    assert_eq!(rig.say(id, "!till").await.text(), "Billed");
}

#[tokio::test]
async fn each_timer_fires_at_its_own_time_in_a_test() {
    let model = doing("set:a:1:set:b:1:say:second").says("Set");
    let mut chat = chat(&model);
    chat.say("Go").await.assert_timers(&["a"]);
    chat.advance(HOUR * 2)
        .await
        .assert_delivered(&["second"])
        .assert_timers(&[]);
}

#[signal]
struct Stranger;

fn schedule_stranger(cx: &mut Cx) -> Result<()> {
    Ok(cx.schedule("it", HOUR, &Stranger)?)
}

#[step]
struct Errand;

#[step]
impl LogicStep for Errand {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        let name = cx.branch_key().unwrap_or_default().to_owned();
        cx.unschedule(&format!("old {name}"));
        cx.schedule::<Do>(&name, HOUR, &order(&name))?;
        match &*name {
            "failing" => Err("it failed".into()),
            _ => Ok(direct("")),
        }
    }
}

chat_step!(Planner {
    /// Schedule what nothing handles.
    #[tool]
    fn stray(&self, cx: &mut Cx) -> Result<()> {
        schedule_stranger(cx)
    }

    /// Schedule for ever.
    #[tool]
    fn never(&self, cx: &mut Cx) -> Result<Route> {
        cx.schedule::<Do>("never", Duration::MAX, &order(""))?;
        cx.schedule_at::<Do>("past", std::time::UNIX_EPOCH, &order("past"))?;
        Ok(direct("Set"))
    }

    /// Fan out.
    #[tool]
    async fn fan(&self, cx: &mut Cx) -> Result<Route> {
        cx.schedule::<Do>("old good", HOUR, &order(""))?;
        cx.schedule::<Do>("old failing", HOUR, &order(""))?;
        let branches = ["good", "failing"].map(branch::<Errand>);
        self.run_steps(cx, Parallel::keep_successes().branches(branches)).await?;
        Ok(wait())
    }

    #[on_signal]
    fn asked(&self, Do(what): Do) -> Route {
        direct(what)
    }
});
flow_of!(Plans: Planner, Errand);

#[tokio::test]
async fn a_timer_that_nothing_handles_is_an_error_at_the_call() {
    let mut chat = Conversation::new::<Plans>(MockModel::new().calls("stray", json!({})));
    let outcome = chat.say("Go").await;
    outcome.assert_error(
        ErrorCode::SignalNotHandled,
        "Nothing in flow 'Plans' handles signal 'Stranger'",
    );
}

#[tokio::test]
async fn a_timer_can_be_past_or_never() {
    let mut chat = Conversation::new::<Plans>(MockModel::new().calls("never", json!({})));
    let outcome = chat.say("Go").await;
    outcome
        .assert_reply("Set")
        .assert_delivered(&["past"])
        .assert_timers(&["never"]);
}

#[tokio::test]
async fn a_branch_that_succeeds_keeps_its_timers() {
    let mut chat = Conversation::new::<Plans>(MockModel::new().calls("fan", json!({})));
    chat.say("Go").await.assert_timers(&["old failing", "good"]);
}

#[tokio::test]
async fn timers_have_a_limit() {
    let rig = Rig::new().limited(Limits::default().waiting_signals(2));
    let id = rig.start("!set:a:1:x set:b:1:x set:a:2:x").await;
    let third = rig.engine.run(rig.turn(id, "!set:c:1:x")).await;
    assert_fails(
        third,
        ErrorCode::LimitExceeded,
        "Limits::waiting_signals, which is 2",
    );
}

#[tokio::test(start_paused = true)]
async fn a_signal_that_comes_during_a_slow_handler_beats_a_later_timer() {
    let rig = Rig::new();
    let id = rig
        .start("!set:remind:1:sleep:5 set:lapse:3:say:Lapsed")
        .await;
    let meanwhile = async {
        tokio::time::sleep(SECOND).await;
        rig.pass(HOUR);
        rig.send(id, "unset:lapse say:Paid").await;
        rig.pass(HOUR * 2);
    };
    assert_eq!(tokio::join!(rig.after(HOUR), meanwhile).0, ["Paid"]);
}
