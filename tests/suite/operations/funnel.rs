//! Outcomes, and where sessions give up.

use picoflow::ErrorCode;
use picoflow::report::Figures;

use super::*;

/// How many reached the step, gave up there, and are active there.
fn at(figures: &Figures, step: &str) -> [u64; 3] {
    let step = figures.steps[step];
    [step.reached, step.gave_up, step.active]
}

#[tokio::test]
async fn a_session_gives_up_once_it_is_quiet_and_not_if_it_comes_back() {
    let calendar = Calendar::at_morning();
    let engine = calendar.give_to(salon(&obedient())).build().unwrap();
    let scripts: [&[&str]; 5] = [
        &["Hi"],
        &["next"],
        &["next", "book", "book"],
        &["next", "person"],
        &["next", "bye"],
    ];
    for (key, script) in ["a", "b", "c", "d", "e"].into_iter().zip(scripts) {
        for text in script {
            engine.run(say(key, text)).await.unwrap();
        }
    }
    let total = async || engine.report("Salon", 7).await.unwrap().total;
    let now = total().await;
    assert_eq!(
        (now.sessions, now.outcomes["booked"], now.hand_overs),
        (5, 1, 1)
    );
    assert_eq!(
        [
            at(&now, "Welcome"),
            at(&now, "Choose"),
            at(&now, "HandOver")
        ],
        [[5, 0, 1], [4, 0, 1], [1, 0, 0]]
    );

    calendar.skip(DAY);
    assert_eq!(at(&total().await, "Welcome"), [5, 1, 0]);
    let session = engine.run(say("a", "next")).await.unwrap().session();
    assert_eq!(
        [at(&total().await, "Welcome"), at(&total().await, "Choose")],
        [[5, 0, 0], [5, 1, 1]]
    );
    assert_eq!(stored(&engine, session).await.gave_up_at(), None);
    calendar.skip(Duration::from_hours(1));
    assert_eq!(stored(&engine, session).await.gave_up_at(), Some("Choose"));

    let today = engine.report("Salon", 1).await.unwrap().total;
    assert_eq!(today.sessions, 0);
    assert_near(Some(today.known_dollars), 0.006);
}

#[tokio::test]
async fn an_outcome_of_a_tool_that_failed_does_not_count() {
    let engine = salon(&obedient()).build().unwrap();
    engine.run(say("ada", "next")).await.unwrap();
    assert_fails(
        engine.run(say("ada", "stumble")).await,
        ErrorCode::ToolFailed,
        "locked",
    );
    let total = engine.report("Salon", 2).await.unwrap().total;
    assert_eq!((total.outcomes.len(), total.failed_turns), (0, 1));
}

#[tokio::test]
async fn counts_outlast_idleness_retention_and_erasure_and_cost_no_round_trip() {
    let calendar = Calendar::at_morning();
    let idle = |config: &mut FlowConfig| _ = config.end_after_idle(Duration::from_hours(2));
    let builder = in_memory()
        .flow_with::<Salon>(idle)
        .provider("mock", obedient())
        .reports()
        .keep_for(DAY);
    let engine = calendar.give_to(builder).build().unwrap();
    let session = engine.run(say("ada", "next")).await.unwrap().session();
    engine.run(say("bob", "next")).await.unwrap();
    engine.customer_by_key("bob").erase().await.unwrap();
    for _ in 0..2 {
        calendar.skip(2 * DAY);
        run_due_work(&engine).await;
    }
    assert!(engine.session(session).await.unwrap().is_none());
    assert_eq!(
        at(&engine.report("Salon", 7).await.unwrap().total, "Choose"),
        [2, 2, 0]
    );

    let calls = Log::default();
    let log = calls.clone();
    let note = move |measurement: picoflow::Measurement| {
        if let picoflow::Measurement::Store { method, .. } = measurement {
            log.push(method);
        }
    };
    let engine = salon(&obedient()).observe(note).build().unwrap();
    engine.run(say("ada", "next")).await.unwrap();
    calls.take();
    engine.run(say("ada", "book")).await.unwrap();
    assert_eq!(calls.take(), ["acquire", "commit"]);
}

#[tokio::test]
async fn a_report_needs_its_flow_and_the_setting() {
    let engine = builder::<Salon>(&obedient()).build().unwrap();
    assert_fails(
        engine.report("Salon", 1).await,
        ErrorCode::InvalidConfig,
        ".reports()",
    );
    assert_fails(
        engine.report("Spa", 1).await,
        ErrorCode::FlowNotFound,
        "Spa",
    );
}
