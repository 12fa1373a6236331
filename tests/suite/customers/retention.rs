//! `end_after_idle` and `keep_for`.

use picoflow::Attachment;
use picoflow::journal::Fact;
use picoflow::store::backend::Shelf;

use super::*;

on_each_store!(
    an_idle_session_ends_in_silence,
    old_sessions_go_and_those_with_work_stay,
    a_session_that_goes_on_loses_its_old_entries,
);

impl Rig {
    fn idling(&self) -> Self {
        self.with(|builder| {
            builder.flow_with::<Practice>(|config| _ = config.end_after_idle(4 * HOUR))
        })
    }

    fn keeping(&self) -> Self {
        self.practice_with(|builder| builder.keep_for(32 * DAY))
    }

    async fn status(&self, id: SessionId) -> Option<Status> {
        self.engine.session(id).await.unwrap().map(|it| it.status())
    }
}

async fn an_idle_session_ends_in_silence(rig: Rig) {
    let rig = rig.idling();
    let id = rig.run(sms("Hello")).await.session();
    rig.after(3 * HOUR).await;
    rig.run(sms("Still here")).await;
    rig.after(3 * HOUR).await;
    assert_eq!(rig.status(id).await, Some(Status::Running));
    assert_eq!(rig.after(HOUR).await, NOTHING);
    assert_eq!(rig.status(id).await, Some(Status::Completed));
    assert_contains(rig.trace(id).await, "ended, since it was idle");
}

#[tokio::test]
async fn with_no_worker_the_next_message_does_not_get_the_idle_session() {
    // The second was stored before its flow had a limit.
    for begin in [Rig::idling, Rig::practice] {
        let rig = begin(&Rig::new());
        let id = rig.run(sms("!identify p-17")).await.session();
        rig.pass(4 * HOUR);
        let (one, other) = (rig.idling(), rig.idling());
        let (first, second) = tokio::join!(one.run(sms("Hello")), other.run(sms("Hello?")));
        assert!(first.session() != id && second.session() == first.session());
        assert_eq!(rig.status(id).await, Some(Status::Completed));
    }
}

#[tokio::test]
async fn a_session_is_not_idle_while_it_waits_for_staff_or_a_timer() {
    let rig = Rig::new().idling();
    let mut sessions = Vec::new();
    for message in ["!human", "/refund", "!timer"] {
        sessions.push(rig.run(web(message)).await.session());
    }
    rig.after(DAY).await;
    assert_eq!(rig.after(DAY).await, ["Are you there?"]);
    let staff = rig.engine.staff("Mia");
    staff.hand_back(sessions[0], "").await.unwrap();
    let approval = rig.session(sessions[1]).await.staff_approvals()[0].id();
    staff.approve(sessions[1], approval).await.unwrap();
    assert_eq!(rig.work().await.len(), 2);
    for expected in [Status::Running, Status::Completed] {
        rig.after(3 * HOUR).await;
        for id in &sessions {
            assert_eq!(rig.status(*id).await, Some(expected));
        }
    }
}

async fn old_sessions_go_and_those_with_work_stay(rig: Rig) {
    let rig = rig.keeping();
    let ended = rig
        .run(web("!identify p-17, dentist Okafor, finish"))
        .await
        .session();
    let left = rig.run(sms("Hello")).await.session();
    let waits = rig.run(web("/refund")).await.session();
    rig.after(31 * DAY).await;
    let recent = rig.run(web("Hello")).await.session();
    assert_eq!(rig.session_count().await, 4);
    rig.after(2 * DAY).await;
    assert_eq!([rig.status(ended).await, rig.status(left).await], [None; 2]);
    assert_eq!(
        [rig.status(waits).await, rig.status(recent).await],
        [Some(Status::Running); 2]
    );
    assert_eq!(rig.chart("p-17").await.dentist, "Okafor");
}

async fn a_session_that_goes_on_loses_its_old_entries(rig: Rig) {
    let forgetful = |config: &mut FlowConfig| _ = config.compaction("Desk", Compaction::window(2));
    let rig = rig.with(|builder| builder.flow_with::<Practice>(forgetful).keep_for(32 * DAY));
    let photo = |name: &str| {
        Message::user(name).with_attachment(Attachment::new("image/png", name.as_bytes()))
    };
    let id = rig.run(sms("").message(photo("day 0"))).await.session();
    for day in ["day 10", "day 20", "day 30"] {
        rig.after(10 * DAY).await;
        rig.run(sms("").message(photo(day))).await;
    }
    let saved_at = rig.session(id).await.updated_at();
    rig.after(15 * DAY).await;

    let export = rig.engine.customer_by_key(PHONE).export().await.unwrap();
    assert!(
        !export.contains("day 0") && !export.contains("day 10"),
        "{export}"
    );
    assert_eq!(rig.transcript(id).await[0], "user: day 20 [image/png]");
    let files = rig
        .store
        .rows(id, Shelf::JournalFiles, 0..=u128::MAX, 9)
        .await
        .unwrap();
    assert_eq!(files.len(), 2);
    assert_eq!(
        rig.session(id).await.updated_at(),
        saved_at,
        "that does not put off its deletion"
    );

    // What is left still adds up, from the next turn on.
    rig.run(sms("day 45")).await;
    let journal = rig.engine.journal(id);
    let entries = journal.entries().await.unwrap();
    let said = entries
        .iter()
        .filter(|it| matches!(it.fact(), Fact::Said { .. }));
    let turns = Vec::from_iter(said.filter_map(|it| it.turn()));
    assert_fails(
        journal.rewind(turns[0]).await,
        ErrorCode::EntryNotFound,
        "aged out",
    );
    for fork in [journal.fork().await, journal.fork_before(turns[2]).await] {
        assert_eq!(
            rig.run(web("Hi").session(fork.unwrap())).await.text(),
            "Desk<Hi>"
        );
    }
    journal.rewind(turns[2]).await.unwrap();
    assert_contains(
        lines(rig.session(id).await.messages_in("Desk")).concat(),
        "day 30",
    );
    rig.after(40 * DAY).await;
    assert_eq!(rig.session_count().await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_running_worker_deletes_what_is_old() {
    let rig = Rig::new().keeping();
    tokio::spawn(rig.worker().run());
    rig.run(sms("Hello")).await;
    rig.pass(33 * DAY);
    tokio::time::sleep(HOUR + HOUR / 60).await;
    assert_eq!(rig.session_count().await, 0);
}

#[tokio::test]
async fn a_fork_goes_idle_and_a_follow_up_ends_the_idle_session_whose_key_it_takes() {
    // Its flow had no limit then, so no worker knows of it.
    let rig = Rig::new().practice();
    let id = rig.run(sms("!remind Friday")).await.session();
    let rig = rig.idling();
    let fork = rig.engine.journal(id).fork().await.unwrap();
    assert_eq!(rig.after(DAY).await, ["Reminder: Friday"]);
    assert_eq!(
        [rig.status(id).await, rig.status(fork).await],
        [Some(Status::Completed); 2]
    );
    assert_ne!(rig.run(sms("C")).await.session(), id);
}

chat_step!(Broken {
    fn on_enter(&mut self, _cx: &mut Cx) -> Result<()> {
        Err("it broke".into())
    }
});
flow_of!(Stuck: Broken);

#[tokio::test]
async fn a_first_request_whose_session_went_idle_is_abandoned() {
    let rig = Rig::new().with(|it| it.flow_with::<Stuck>(|config| _ = config.end_after_idle(HOUR)));
    let turn = Turn::new("Stuck").request_id("first").message("Hello");
    assert_fails(
        rig.engine.run(turn.clone()).await,
        ErrorCode::HookFailed,
        "it broke",
    );
    rig.after(DAY).await;
    assert_fails(
        rig.engine.run(turn).await,
        ErrorCode::RequestAbandoned,
        "its session has ended",
    );
}
