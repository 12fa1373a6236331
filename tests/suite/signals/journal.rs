//! Rewind, fork, export and replay.

use picoflow::journal::TurnId;
use picoflow_testkit::Trace;

use super::*;

async fn turn_of(rig: &Rig, id: SessionId, message: &str) -> TurnId {
    let entries = rig.engine.journal(id).entries().await.unwrap();
    let said = entries
        .iter()
        .find(|it| it.to_string() == format!("user: {message}"));
    said.unwrap().turn().unwrap()
}

#[tokio::test]
async fn a_rewind_takes_timers_back_and_loses_no_signal() {
    let rig = Rig::new();
    let id = rig.start("!set:a:1:say:a").await;
    rig.say(id, "!unset:a set:b:1:say:b").await;
    let send = || rig.engine.signal(id, &payment("say:Paid")).id("evt");
    send().await.unwrap();
    rig.work().await;

    let turn = turn_of(&rig, id, "!unset:a set:b:1:say:b").await;
    rig.engine.journal(id).rewind(turn).await.unwrap();
    assert_eq!(rig.after(HOUR).await, ["a"]);
    assert!(send().await.unwrap().is_repeat());
    assert_eq!(rig.say(id, "!till").await.text(), "Paid");
}

#[tokio::test]
async fn a_rewind_passes_no_signal_staff_message_or_decision() {
    let rig = Rig::new();
    let signalled = rig.start("Hi").await;
    rig.send(signalled, "nothing").await;
    let written = rig.start("!human").await;
    rig.engine.staff("Mia").say(written, "Hello").await.unwrap();
    rig.work().await;
    let refund = r#"/refund {"cents":500}"#;
    let decided = rig.start(refund).await;
    let approval = rig.session(decided).await.staff_approvals()[0].id();
    rig.engine
        .staff("Mia")
        .refuse(decided, approval, "")
        .await
        .unwrap();

    for (id, first, why) in [
        (signalled, "Hi", "signal"),
        (written, "!human", "signal"),
        (decided, refund, "approval"),
    ] {
        let rewound = rig
            .engine
            .journal(id)
            .rewind(turn_of(&rig, id, first).await)
            .await;
        assert_fails(rewound, ErrorCode::RewindRefused, why);
    }
}

#[tokio::test]
async fn a_rewind_past_a_spent_approval_asks_staff_anew() {
    let rig = Rig::new();
    let id = rig.start(r#"/refund {"cents":500}"#).await;
    let approval = rig.session(id).await.staff_approvals()[0].id();
    rig.engine.staff("Mia").approve(id, approval).await.unwrap();
    rig.work().await;
    let journal = rig.engine.journal(id);
    let spending = journal
        .entries()
        .await
        .unwrap()
        .iter()
        .rev()
        .find_map(|it| it.turn());
    journal.rewind_anyway(spending.unwrap()).await.unwrap();
    assert_eq!(rig.work().await, NOTHING);
    assert_ne!(rig.session(id).await.staff_approvals()[0].id(), approval);
}

#[tokio::test]
async fn a_fork_gets_no_key_timer_signal_reply_or_approval() {
    let rig = Rig::new();
    let keyed = |text: &str| {
        rig.engine
            .run(Turn::new("Inn").key("k").message(text).deliver())
    };
    let id = keyed("!set:a:1:say:Timer").await.unwrap().session();
    keyed(r#"/refund {"cents":500}"#).await.unwrap();
    rig.send(id, "say:Signal").await;

    let fork = rig.engine.journal(id).fork().await.unwrap();
    let session = rig.session(fork).await;
    assert_eq!((session.key(), session.timers().count()), (None, 0));
    assert!(session.outbox().is_empty() && session.staff_approvals().is_empty());
    let before_refund = turn_of(&rig, fork, r#"/refund {"cents":500}"#).await;
    rig.engine
        .journal(fork)
        .rewind(before_refund)
        .await
        .unwrap();
    rig.after(HOUR).await;
    assert!(
        rig.attempts
            .lock()
            .iter()
            .all(|it| it.reply().session() == id)
    );
    assert_eq!(keyed("Hi").await.unwrap().session(), id);
}

#[tokio::test]
async fn an_export_has_the_inbox() {
    let rig = Rig::new();
    let id = rig
        .engine
        .run(Turn::new("Inn").owner("ada"))
        .await
        .unwrap()
        .session();
    rig.send(id, "unread").await;
    assert_contains(
        rig.engine.customer("ada").export().await.unwrap(),
        r#""data":"unread""#,
    );
}

#[tokio::test]
async fn a_replay_has_signals_timers_and_staff() {
    let rig = Rig::new();
    let id = rig.start("!set:a:1:tell:Timer").await;
    rig.after(HOUR).await;
    rig.say(id, r#"/refund {"cents":500}"#).await;
    let approval = rig.session(id).await.staff_approvals()[0].id();
    let staff = rig.engine.staff("staff");
    staff
        .approve_with(id, approval, [json!({ "cents": 300 })])
        .await
        .unwrap();
    rig.work().await;
    rig.say(id, r#"/refund {"cents":600}"#).await;
    rig.after(HOUR).await;
    rig.say(id, "!human").await;
    staff.say(id, "Hello").await.unwrap();
    staff.hand_back(id, "Note").await.unwrap();
    rig.engine.signal(id, &payment("tell:Early")).await.unwrap();
    rig.work().await;
    rig.say(id, "!till").await;

    let trace = Trace::of(&rig.engine, id).await.unwrap();
    let outcome = chat(&MockModel::new()).replay(&trace).await;
    outcome.assert_reply("Till<Early>");
    assert_eq!(outcome.state::<Diary>().done, rig.done(id).await);
}

#[tokio::test(start_paused = true)]
async fn a_replay_sends_a_burst_as_one_message() {
    let mut rig = Rig::new();
    rig.model.latency = SECOND;
    let rig = rig.with(|it| it.flow_with::<Inn>(|config| _ = config.bursts(Bursts::Interrupt)));
    let id = rig.start("Hi").await;
    tokio::join!(rig.say(id, "a"), rig.say(id, "b"));
    let trace = Trace::of(&rig.engine, id).await.unwrap();
    let outcome = chat(&MockModel::new()).replay(&trace).await;
    assert_eq!(
        outcome.session().messages_in("Desk"),
        rig.session(id).await.messages_in("Desk")
    );
}
