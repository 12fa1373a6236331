//! Which handler takes a signal and when, and what its failure leaves.

use picoflow_testkit::StepTest;

use super::*;

#[tokio::test]
async fn a_handler_replies_stays_silent_or_has_the_model_speak() {
    let rig = Rig::new();
    let id = rig.start("Hi").await;
    for what in ["say:one", "nothing", "wait", "tell:two", "till"] {
        rig.send(id, what).await;
    }
    assert_eq!(rig.work().await, ["one", "Desk<two>", "Till<Start>"]);
    assert_eq!(rig.done(id).await.len(), 5);
}

chat_step!(Porch {
    #[on_signal]
    fn own(&self, _: Do) -> Route {
        direct("step").and_go::<Yard>()
    }
});
chat_step!(Yard(include(Bell)));
chat_step!(Field);
struct Bell;

#[tool_set]
impl Bell {
    #[on_signal]
    fn shared(&self, _: Do) -> Route {
        direct("set").and_go::<Field>()
    }
}
flow_of!(Farm: Porch, Yard, Field {
    #[on_signal]
    fn anywhere(&self, _: Do) -> Route {
        direct("flow")
    }
});

#[tokio::test]
async fn the_nearest_handler_takes_it() {
    let mut chat = Conversation::new::<Farm>(MockModel::new().says("Hello"));
    chat.say("Hi").await;
    for nearest in ["step", "set", "flow"] {
        chat.signal(&order("")).await.assert_reply(nearest);
    }
    let diagram = builder::<Farm>(&MockModel::new())
        .build()
        .unwrap()
        .diagram("Farm")
        .unwrap();
    assert_eq!(
        (&diagram.signals[..], &diagram.steps[1].signals[..]),
        (&["Do"][..], &["Do"][..])
    );
    assert_contains(diagram.to_mermaid(), "on Do");
    assert_eq!(diagram.edges.len(), 2);
}

#[tokio::test]
async fn signals_wait_for_their_step_and_come_before_its_first_pass() {
    let rig = Rig::new();
    let id = rig.start("Hi").await;
    rig.engine.signal(id, &payment("first")).await.unwrap();
    assert_eq!(rig.work().await, NOTHING);
    assert_eq!(
        Vec::from_iter(rig.session(id).await.waiting_signals()),
        ["Pay"]
    );
    rig.pass(HOUR);
    assert_eq!(
        rig.worker().run_due().await.unwrap(),
        0,
        "a signal that waits is not due"
    );

    // No worker has seen this one.
    rig.engine
        .signal(id, &payment("tell:second"))
        .await
        .unwrap();
    assert_eq!(rig.say(id, "!till").await.text(), "Till<second>");
    assert_eq!(rig.done(id).await, ["till", "first", "tell:second"]);
    assert_eq!(rig.work().await, NOTHING);
}

#[tokio::test]
async fn a_handler_that_comes_after_the_reply_uses_the_outbox() {
    let model = MockModel::new()
        .says("Hello")
        .calls("act", json!({ "what": "then_till:Held" }));
    let mut chat = chat(&model);
    chat.say("Hi").await;
    chat.signal(&payment("finish:Paid")).await.assert_silent();
    let outcome = chat.say("Hold it").await;
    outcome.assert_reply("Held").assert_delivered(&["Paid"]);
    assert_eq!(outcome.session().status(), Status::Completed);
}

#[tokio::test]
async fn what_fell_due_goes_before_a_later_message() {
    let rig = Rig::new();
    let id = rig.start("!set:lapse:1:then_till:Lapsed").await;
    rig.pass(HOUR);
    assert_eq!(
        rig.say(id, "Still there?").await.text(),
        "Till<Still there?>"
    );
    assert_eq!(rig.work().await, ["Lapsed"]);
}

on_each_store!(a_failure_is_retried_with_backoff_and_then_parked);

async fn a_failure_is_retried_with_backoff_and_then_parked(rig: Rig) {
    let rig = rig.flaky(3);
    let id = rig.start("Hi").await;
    rig.send(id, "set:stray:1:say:stray flaky say:first").await;
    rig.send(id, "say:second").await;
    assert_eq!(
        rig.work().await,
        NOTHING,
        "a retry holds back later signals"
    );
    assert_eq!(rig.after(SECOND).await, NOTHING);
    assert_eq!(
        rig.after(SECOND).await,
        NOTHING,
        "the second wait is twice as long"
    );
    assert_eq!(rig.session(id).await.errors().len(), 2);
    assert_eq!(rig.after(SECOND).await, ["second"], "a parked one does not");
    assert_eq!(rig.done(id).await, ["say:second"]);
    assert_eq!(
        rig.after(HOUR).await,
        NOTHING,
        "a failed handler sets no timer"
    );

    let [parked] = &rig.parked().await[..] else {
        panic!()
    };
    assert_contains(
        parked.error().unwrap().message(),
        "The handler of signal 'Do' failed: not yet",
    );
    assert!(matches!(parked.work(), Work::Signal { signal, .. } if signal == "Do"));
    rig.engine.retry_parked(id, parked.id()).await.unwrap();
    assert_eq!(rig.work().await, ["first"]);
    assert!(rig.parked().await.is_empty());
    let again = rig.engine.retry_parked(id, parked.id()).await;
    assert_fails(again, ErrorCode::EntryNotFound, "nothing parked");
    assert_eq!(
        rig.transcript(id).await[2..],
        ["assistant: second", "assistant: first"]
    );
}

#[tokio::test]
async fn a_failed_move_or_a_panic_undoes_the_handler() {
    for what in ["jam", "panic", "back"] {
        let rig = Rig::new().limited(Limits::default().worker_attempts(1));
        let id = rig.start("Hi").await;
        rig.send(id, what).await;
        assert_eq!(rig.work().await, NOTHING);
        assert_eq!(rig.done(id).await, NOTHING);
        let parked = rig.parked().await.remove(0);
        rig.engine.discard_parked(id, parked.id()).await.unwrap();
        assert!(rig.parked().await.is_empty());
        assert_eq!(rig.say(id, "Hello?").await.text(), "Desk<Hello?>");
    }
}

#[tokio::test(start_paused = true)]
async fn an_effect_runs_once_however_often_its_handler_does() {
    let rig = Rig::new().flaky(1);
    let id = rig.start("Hi").await;
    rig.send(id, "effect:mail flaky say:sent").await;
    rig.work().await;
    assert_eq!(
        rig.done(id).await,
        NOTHING,
        "the effect's saves hold none of the handler's changes"
    );
    assert_eq!(rig.after(SECOND).await, ["sent"]);
    assert_eq!(rig.log.take(), ["mail"]);
}

#[tokio::test]
async fn a_failing_handler_does_not_cost_the_user_their_turn() {
    let rig = Rig::new().flaky(1);
    let id = rig.start("Hi").await;
    rig.engine
        .signal(id, &payment("flaky say:Paid"))
        .await
        .unwrap();
    assert_eq!(rig.say(id, "!till").await.text(), "Till<Start>");
    assert_eq!(rig.after(SECOND).await, ["Paid"]);
    assert_eq!(rig.session(id).await.state::<Till>().unwrap().payments, 1);
}

#[tokio::test]
async fn a_reply_that_the_model_failed_to_make_is_made_later() {
    let rig = Rig::new().flaky(0);
    let id = rig.start("Hi").await;
    rig.model.outages.store(3, Relaxed);
    rig.send(id, "tell:news").await;
    for wait in [0, 1, 2] {
        assert_eq!(rig.after(SECOND * wait).await, NOTHING);
    }
    let parked = rig.parked().await.remove(0);
    assert!(matches!(parked.work(), Work::Turn));
    rig.engine.retry_parked(id, parked.id()).await.unwrap();
    assert_eq!(rig.work().await, ["Desk<news>"]);
    assert_eq!(rig.done(id).await, ["tell:news"], "the handler ran once");
}

#[tokio::test]
async fn a_signal_leaves_an_unfinished_request_to_its_repeat() {
    let rig = Rig::new();
    let id = rig.start("Hi").await;
    let request = rig.turn(id, "Question").request_id("r");
    rig.model.outages.store(1, Relaxed);
    rig.engine.run(request.clone()).await.unwrap_err();
    rig.send(id, "say:Reminder").await;
    assert_eq!(rig.work().await, ["Reminder"]);

    assert_eq!(
        rig.engine.run(request).await.unwrap().text(),
        "Desk<Question>"
    );
    let said = rig.transcript(id).await;
    assert_eq!(
        said.iter().filter(|line| *line == "user: Question").count(),
        1
    );
}

#[tokio::test]
async fn a_signal_that_moves_the_cursor_abandons_that_request_and_keeps_its_message() {
    let rig = Rig::new();
    let id = rig.start("Hi").await;
    let request = rig.turn(id, "Question").request_id("r");
    rig.model.outages.store(1, Relaxed);
    rig.engine.run(request.clone()).await.unwrap_err();
    rig.send(id, "then_till:Moved").await;
    rig.work().await;
    assert_fails(
        rig.engine.run(request).await,
        ErrorCode::RequestAbandoned,
        "did not finish",
    );
    assert_eq!(rig.say(id, "Well?").await.text(), "Till<Question\nWell?>");
}

#[tokio::test]
async fn a_handler_that_outgrows_the_document_is_parked() {
    let rig = Rig::new().limited(Limits::default().document_bytes(9000).worker_attempts(2));
    let id = rig.start("Hi").await;
    rig.send(id, &format!("say:{}", "x".repeat(4000))).await;
    assert_eq!(
        (rig.work().await, rig.after(SECOND).await),
        (vec![], vec![])
    );
    assert_eq!(
        rig.parked().await[0].error().unwrap().code(),
        Some("LIMIT_EXCEEDED")
    );
    assert_eq!(rig.done(id).await, NOTHING);
}

#[step]
struct Alarm;

#[step]
impl LogicStep for Alarm {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        cx.schedule::<Pay>("bill", HOUR, &payment(""))?;
        Ok(wait())
    }

    #[on_signal]
    fn asked(&self, Do(what): Do) -> Route {
        direct(what)
    }
}

#[tokio::test]
async fn a_step_is_tested_alone() {
    let mut test = StepTest::new(Alarm);
    test.run().await.assert_silent().assert_timers(&["bill"]);
    test.signal(&order("Ring")).await.assert_reply("Ring");
}

#[tokio::test]
async fn a_signal_larger_than_the_document_stops_no_timer() {
    let rig = Rig::new().limited(Limits::default().document_bytes(9000).worker_attempts(1));
    let id = rig.start("!set:a:1:say:Timer").await;
    rig.send(id, &"x".repeat(10_000)).await;
    rig.work().await;
    rig.engine
        .discard_parked(id, rig.parked().await[0].id())
        .await
        .unwrap();
    assert_eq!(rig.after(HOUR).await, ["Timer"]);
}

#[tokio::test]
async fn a_signals_turn_that_is_resumed_leaves_that_request_open_too() {
    let rig = Rig::new();
    let id = rig.start("Hi").await;
    let request = rig.turn(id, "Question").request_id("r");
    rig.model.outages.store(2, Relaxed);
    rig.engine.run(request.clone()).await.unwrap_err();
    rig.send(id, "tell:News").await;
    rig.work().await;
    assert_eq!(rig.after(SECOND).await, ["Desk<News>"]);
    assert_eq!(
        rig.engine.run(request).await.unwrap().text(),
        "Desk<Question>"
    );
}
