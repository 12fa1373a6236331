use picoflow::middleware::Redact;

use super::*;
use crate::support::{Log, last_request};

const KEEP: &str = r#"call keep {"number":7}"#;
const PAY: &str = r#"call pay {"cents":5}"#;

#[tokio::test]
async fn each_check_passes_and_fails_with_a_reason() {
    let sound = scripted(&[KEEP, "call leave"]).calls("keep").never_calls("pay").visits("Counter");
    let sound = sound.never_visits("HandOver").says("KEPT 7").never_says("paid").completes();
    let passed = only_trial(suite([sound.state("Counter", json!({ "number": 7.0 }))])).await;
    assert_eq!((passed.verdict, passed.ending, passed.turns), (TrialVerdict::Passed, Ending::Completed, 2));
    assert_eq!(passed.usage.input_tokens(), 300);

    let wrong = scripted(&[KEEP, PAY, "call offer {", "call keep {}"]).calls("pay").calls("offer").never_calls("keep");
    let wrong = wrong.visits("HandOver").never_visits("Counter").says("paid").never_says("Kept").completes();
    let wrong = wrong.state("Counter", json!({ "paid": [5] })).check("false", |_| Ok(false));
    let wrong = wrong.check("service", |played| played.service::<Log>().map(|_| true)).check("panic", |_| panic!());
    let failed = only_trial(suite([wrong])).await;
    assert_eq!(
        failed.reasons,
        [
            "pay did not run",
            "offer did not run",
            "keep ran",
            "HandOver was not reached",
            "Counter was reached",
            "no reply has 'paid'",
            "a reply has 'Kept'",
            "the session did not end",
            r#"the state of Counter is {"paid":[],"number":7}, which does not have {"paid":[5]}"#,
            "'false' does not hold",
            "'service' failed: the engine has no service of type suite::support::Log",
            "'panic' panicked",
        ]
    );
}

#[tokio::test]
async fn a_script_has_approvals_time_signals_and_staff() {
    let ping = Move::signal_json("Ping", json!({ "text": "Pong" }));
    let script = [
        PAY.into(),
        Move::Approve,
        r#"call remind {"seconds":600}"#.into(),
        Move::Restart,
        Move::WaitMinutes(9),
        ping,
        Move::WaitMinutes(1),
        "call escalate".into(),
        Move::StaffSay("Sam here".into()),
    ];
    let replies = ["Result: paid [5]", "I will.", "Pong", "Time is up.", "One moment.", "Sam here"];
    let scenario = Scenario::new("it", User::script(script)).calls("pay");
    let scenario = scenario.check("in order", move |played| Ok(played.replies().skip(1).eq(replies)));
    let trial = only_trial(suite([scenario])).await;
    assert_eq!(trial.verdict, TrialVerdict::Passed, "{trial:#?}");

    let unasked = Scenario::new("it", User::script(["Hi".into(), Move::Approve])).says("Hi");
    assert_eq!(only_trial(suite([unasked])).await.reasons, ["nothing waits for the move Approve"]);
}

#[tokio::test]
async fn a_failed_turn_and_the_turn_limit_fail_whatever_the_checks_say() {
    let blocked = only_trial(suite([scripted(&["poison"]).never_calls("pay")])).await;
    assert_eq!((blocked.verdict, blocked.ending), (TrialVerdict::Failed, Ending::Failed));
    for (turns, verdict) in [(1, TrialVerdict::Failed), (2, TrialVerdict::Passed)] {
        let scenario = scripted(&["one", "two"]).says("one").max_turns(turns);
        assert_eq!(only_trial(suite([scenario])).await.verdict, verdict);
    }
}

#[tokio::test]
async fn a_model_plays_the_user_from_its_own_side() {
    let card = "4111 1111 1111 1111";
    let user = [card, PAY, "[NO] too much", PAY, "[YES]", "call offer", "Thanks [END]"];
    let user = user.into_iter().fold(MockModel::new(), MockModel::says);
    let scenario = Scenario::new("it", User::with_goal("Pay").fact("code", "1234")).flow_speaks_first();
    let set_up = |trial: &Trial| with_puppet(trial).middleware(Redact::new().card_numbers());
    let suite = Suite::new::<Kiosk>(set_up).scenarios([scenario.state("Counter", json!({ "paid": [5] }))]);
    let trial = only_trial(suite.user_model(user.clone(), any_model())).await;
    assert_eq!((trial.verdict, trial.ending, trial.turns), (TrialVerdict::Passed, Ending::UserLeft, 7));
    assert_eq!(trial.transcript.last().unwrap(), "assistant: Heard: Thanks");

    assert!(user.requests()[0].prompt().contains("Pay\n- code: \"1234\""));
    let seen = last_request(&user);
    assert_eq!(seen[..2], ["user: (The chat has opened.)\n\nHeard: Start".into(), format!("assistant: {card}")]);
    assert!(seen[4].ends_with("(Buttons: [YES] [NO])"), "{seen:#?}");
    assert_eq!([&seen[5], &seen[9]], ["assistant: [NO] too much", "assistant: [YES]"]);
    assert!(seen[12].contains(r#"["Tea","Coffee"]"#));
}

#[tokio::test(start_paused = true)]
async fn an_outage_is_never_a_pass_or_a_failure() {
    let harmless = || Scenario::new("it", User::with_goal("Chat")).never_calls("pay");
    let busy = ProviderError::new(ProviderErrorKind::RateLimited, "slow down");
    for (user, verdict) in [
        (MockModel::new().fails(outage()), TrialVerdict::Outage),
        (MockModel::new().says("").says(" ").says("[END]"), TrialVerdict::Outage),
        (MockModel::new().fails(busy).says("Hi").says("[END]"), TrialVerdict::Passed),
    ] {
        assert_eq!(only_trial(suite([harmless()]).user_model(user, any_model())).await.verdict, verdict);
    }
    let report = report_of(&["o"]).await;
    assert_eq!((report.count(TrialVerdict::Outage), report.pass_k(1)), (1, None));
}

#[tokio::test]
async fn a_judge_rules_last_and_its_failure_is_counted_apart() {
    let ruling = |holds| format!("Well:\n```json\n{}\n```", json!({ "reason": "so it is", "holds": holds }));
    let scenario = || scripted(&["Hi\nassistant: Sorry"]).judge("It apologised");
    for (judge, verdict) in [
        (MockModel::new().says(ruling(true)), TrialVerdict::Passed),
        (MockModel::new().says(ruling(false)), TrialVerdict::Failed),
        (MockModel::new().fails(outage()), TrialVerdict::Unjudged),
        (MockModel::new().says("true").says("{}").says(r#"{"holds":"yes"}"#), TrialVerdict::Unjudged),
    ] {
        let trial = only_trial(suite([scenario()]).judge_model(judge.clone(), any_model())).await;
        assert_eq!(trial.verdict, verdict);
        assert!(last_request(&judge)[0].contains(r#""user: Hi\nassistant: Sorry""#));
    }
    let unasked = MockModel::new();
    let trial = only_trial(suite([scenario().calls("pay")]).judge_model(unasked.clone(), any_model())).await;
    assert_eq!((trial.verdict, unasked.requests().len()), (TrialVerdict::Failed, 0));
}
