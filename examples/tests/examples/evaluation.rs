use picoflow::Engine;
use picoflow_examples::stand_in::StandIn;
use picoflow_examples::support::{Billing, Support};
use picoflow_testkit::eval::{Scenario, Suite, TrialVerdict};

#[tokio::test]
async fn the_support_scenarios_pass_with_the_stand_in() {
    let set_up =
        |_: &_| crate::with_support_services(Engine::builder()).provider("openai", StandIn);
    let report = Suite::new::<Support>(set_up)
        .scenarios(Scenario::load("scenarios/support.json").unwrap())
        .check("at most one refund", |played| {
            Ok(played.service::<Billing>()?.refunds()?.len() <= 1)
        })
        .trials(2)
        .run()
        .await
        .unwrap();
    assert_eq!(report.count(TrialVerdict::Passed), 8, "{report}");
    let unreached: Vec<_> = report.unreached().collect();
    let edges = [
        "Resolve -> AskCode",
        "Triage -> Resolve",
        "any step -> HandOver",
    ];
    assert_eq!(
        unreached,
        [&["HandOver", "fetch_person", "give_up"][..], &edges].concat()
    );
}
