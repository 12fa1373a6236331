//! The testkit plays several sessions of one customer.

use picoflow_testkit::eval::{Scenario, Suite, TrialVerdict, User};
use picoflow_testkit::explore::Explorer;
use picoflow_testkit::{Conversation, MockModel, Move, StepTest, Trace};

use super::*;
use crate::signals::rig::Parrot;

#[tokio::test]
async fn a_conversation_goes_on_across_sessions_and_follow_ups() {
    let mut chat = Conversation::new::<Practice>(Parrot::default())
        .tenant("north")
        .key(PHONE)
        .restart_each_turn();
    let booked = chat
        .say("!identify p-17, dentist Okafor, remind Friday, finish")
        .await;
    booked
        .assert_customer("p-17")
        .assert_follow_ups(&["reminder"])
        .assert_completed();
    assert_eq!(booked.customer_state::<Chart>().dentist, "Okafor");

    let texted = chat.say("!timer").await.session().id();
    chat.new_session();
    let on_the_web = chat.say("!identify p-17, show").await;
    on_the_web.assert_reply("Dentist: Okafor");
    assert_eq!(on_the_web.session().key(), None);

    let later = chat.advance(3 * DAY).await;
    later
        .assert_delivered(&["Reminder: Friday", "Are you there?"])
        .assert_follow_ups(&[]);
    assert_eq!(later.session().id(), texted);
    chat.say("C").await.assert_reply("Confirmed Friday");
    chat.take_over().await.assert_at::<picoflow::HandOver>();
}

#[tokio::test]
async fn a_step_test_seeds_and_reads_a_customers_state() {
    let model = MockModel::new().calls("act", json!({ "what": "show, visit, remind Friday" }));
    let chart = Chart {
        dentist: "Lee".into(),
        ..Chart::default()
    };
    let outcome = StepTest::new(Desk)
        .model(model)
        .state(chart)
        .say("Hello")
        .await;
    outcome
        .assert_reply("Dentist: Lee")
        .assert_follow_ups(&["reminder"]);
    assert_eq!(outcome.state::<Chart>().visits, 1);
}

#[tokio::test]
async fn a_scenario_has_the_customer_come_back() {
    let file = json!({
        "name": "returns", "tenant": "north", "key": PHONE,
        "user": { "script": ["!identify p-17, visit, remind Friday, finish", { "waitMinutes": 1440 }, "C", "!finish"] },
        "then": [{ "goal": "Visit again." }, { "script": [{ "newSession": true }, "!identify p-17, visit"] }],
        "checks": [{ "says": "Confirmed Friday" }, { "visits": "Remind" }, { "state": { "of": "Chart", "has": { "visits": 3 } } }],
    });
    let scenario: Scenario = serde_json::from_value(file).unwrap();
    let scenario = scenario.check("four sessions", |played| Ok(played.sessions().count() == 4));
    let user = MockModel::new().says("!identify p-17, visit [END]");
    let suite = Suite::new::<Practice>(|_| Engine::builder().provider("mock", Parrot::default()));
    let suite = suite.user_model(user.clone(), Model::new("mock", "user"));
    let never = Scenario::new(
        "ends",
        User::script([Move::say("stop"), Move::say("!visit")]),
    )
    .never_calls("act");
    let report = suite
        .scenarios([scenario, never])
        .trials(1)
        .run()
        .await
        .unwrap();
    assert!(
        report
            .trials()
            .iter()
            .all(|it| it.verdict == TrialVerdict::Passed),
        "{report}"
    );
    assert_contains(&user.requests()[0], "Reminder: Friday");
}

#[tokio::test(start_paused = true)]
async fn exploration_finds_what_takes_two_sessions_or_a_follow_up() {
    let explorer = || {
        let explorer = Explorer::new::<Practice>(Engine::builder)
            .owner("ada")
            .key(PHONE);
        explorer.arguments("act", json!({ "what": "visit, remind Friday, finish" }))
    };
    let twice = |explorer: Explorer| {
        explorer.invariant("one session at most", |played| {
            Ok(played.sessions().count() < 2 || played.has_visited("Remind"))
        })
    };
    twice(explorer()).runs(10).assert_no_fault().await;
    let found = twice(explorer().sessions(2)).run().await.unwrap();
    assert_contains(found, ".then(Move::NewSession)");

    let found = explorer().invariant("no reminder", |played| Ok(!played.has_visited("Remind")));
    assert_contains(found.run().await.unwrap(), "Move::WaitMinutes(");
}

#[tokio::test]
async fn a_session_that_a_follow_up_began_replays_in_its_tenant() {
    let rig = Rig::new().practice_with(|it| it.journal(picoflow::journal::Level::Trace));
    let turn = |message| sms(message).tenant("north");
    let first = rig
        .run(turn("!identify p-17, recall cleaning, finish"))
        .await
        .session();
    assert_eq!(rig.after(DAY).await, ["Recall: cleaning"]);
    let second = rig.run(turn("Yes")).await.session();

    for (session, replies) in [(first, 1), (second, 2)] {
        let mut chat = Conversation::new::<Practice>(MockModel::new());
        let outcome = chat
            .replay(&Trace::of(&rig.engine, session).await.unwrap())
            .await;
        outcome.assert_customer("p-17");
        assert_eq!(outcome.session().tenant(), Some("north"));
        let said = lines(
            outcome
                .session()
                .messages_in(outcome.session().current_step()),
        );
        assert_eq!(
            said.iter()
                .filter(|it| it.contains("Recall: ") || it.ends_with("Bye"))
                .count(),
            replies,
            "{said:?}"
        );
    }
}
