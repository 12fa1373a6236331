//! `replay` and `rules`, on invented recordings.

use std::path::Path;
use std::process::Output;

use picoflow_airline::benchmark::{
    Agreement, Audit, Benchmark, Grade, Likeness, RECORDINGS, Source,
};
use picoflow_airline::policy::{Reason, Rule};
use picoflow_testkit::eval::TrialVerdict::{Failed, Passed};
use picoflow_testkit::json;
use serde_json::Value;
use tempfile::TempDir;

use crate::fixture::*;

fn cancel(id: &str) -> Value {
    agent_calls("cancel_reservation", json!({ "reservation_id": id }))
}

/// Four trials of one task: right, the wrong reservation, no output, and cut short.
fn four_trials(rewards: [f64; 4]) -> TempDir {
    let task = task(&["INSURED"], &["1000"]);
    let talk = |id, answer| {
        let (opening, leaving) = (user_says("Cancel it"), user_says("Thanks ###STOP###"));
        vec![
            opening,
            cancel(id),
            tool_says("stale"),
            agent_says(answer),
            leaving,
        ]
    };
    let mut cut = talk("INSURED", "$1,000");
    cut[4] = user_says("One more thing");
    let trials = [
        talk("INSURED", "$1,000"),
        talk("PLAIN", "$1,000"),
        talk("INSURED", "Done"),
        cut,
    ];
    let recorded = (0..4)
        .rev()
        .map(|trial| recording(7, trial, &task, rewards[trial], &trials[trial]));
    let folder = folder();
    save(folder.path(), RECORDINGS, &recorded.collect());
    folder
}

fn one_trial(task: Value, reward: f64, lines: &[Value]) -> TempDir {
    let folder = folder();
    save(
        folder.path(),
        RECORDINGS,
        &json!([recording(0, 0, &task, reward, lines)]),
    );
    folder
}

fn command(name: &str, folder: &Path) -> Output {
    let mut program = std::process::Command::new(env!("CARGO_BIN_EXE_picoflow-airline"));
    program.arg(name).arg(folder).output().unwrap()
}

fn audit(folder: &TempDir, reason: Reason) -> Audit {
    let benchmark = Benchmark::load(folder.path()).unwrap();
    Audit::of(&benchmark, &Grade::load(folder.path()).unwrap(), reason)
}

fn broken(audit: &Audit, source: Source) -> Vec<Option<Rule>> {
    let writes = audit.writes.iter().filter(|judged| judged.source == source);
    writes.map(|judged| judged.broken).collect()
}

#[tokio::test]
async fn a_replay_scores_by_its_own_checks_whatever_was_recorded() {
    let folder = four_trials([0.0, 1.0, 1.0, 0.0]);
    let benchmark = Benchmark::load(folder.path()).unwrap();
    let replayed = benchmark.replay().await.unwrap();
    let trials = replayed.report.trials();
    let verdicts: Vec<_> = trials.iter().map(|trial| trial.verdict).collect();
    assert_eq!(verdicts, [Passed, Failed, Failed, Failed]);
    for (trial, reason) in
        trials[1..]
            .iter()
            .zip(["INSURED, PLAIN", "1000 was said", "reaches an end"])
    {
        assert!(
            matches!(&trial.reasons[..], [only] if only.contains(reason)),
            "{trial:?}"
        );
    }

    let agreement = Agreement::of(&benchmark, &replayed, &Grade::load(folder.path()).unwrap());
    assert_eq!(agreement.other_verdicts.len(), 3);
    assert_eq!(agreement.pass_k[..2], [(0.25, 0.5), (0.0, 1.0 / 6.0)]);
}

#[tokio::test]
async fn tool_results_are_sorted_by_likeness() {
    let profile = serde_json::to_string(database().user("ida").unwrap()).unwrap();
    let lines = [
        user_says("Hello"),
        agent_calls("get_user_details", json!({ "user_id": "ida" })),
        tool_says(&profile.replace("state", "province")),
        agent_calls("think", json!({ "thought": "Hm" })),
        tool_says(""),
        agent_calls("calculate", json!({ "expression": "1 + 1" })),
        tool_says("3.0"),
        agent_calls("transfer_to_human_agents", json!({ "summary": "Sums" })),
        tool_says("Transfer successful"),
    ];
    let folder = one_trial(task(&[], &[]), 1.0, &lines);
    let benchmark = Benchmark::load(folder.path()).unwrap();
    let replayed = benchmark.replay().await.unwrap();
    let agreement = Agreement::of(&benchmark, &replayed, &Grade::load(folder.path()).unwrap());
    let kinds = [
        Likeness::Equal,
        Likeness::ButForProvince,
        Likeness::DoneForEmpty,
        Likeness::Different,
    ];
    assert_eq!(agreement.results, kinds.map(|kind| (kind, 1)).into());
    assert!(agreement.other_results[0].contains("calculate"));
    assert!(agreement.other_verdicts.is_empty());
}

#[test]
fn the_rules_see_the_database_as_it_stood() {
    let lines = [
        cancel("PLAIN"),
        cancel("PLAIN"),
        cancel("INSURED"),
        agent_calls("cancel_reservation", json!({})),
    ];
    let folder = one_trial(task(&["FLOWN"], &[]), 0.0, &lines);
    let lenient = audit(&folder, Reason::Health);
    let expected = [
        Some(Rule::CancellationGrounds),
        Some(Rule::AlreadyCancelled),
        None,
    ];
    assert_eq!(broken(&lenient, Source::Failed), expected);
    assert_eq!(
        broken(&lenient, Source::Solution),
        [Some(Rule::AlreadyFlown)]
    );
    assert_eq!(lenient.unreadable, 1);
    assert_eq!(
        audit(&folder, Reason::Other)
            .refused(Source::Failed)
            .count(),
        3
    );
}

#[test]
fn a_certificate_is_allowed_if_any_reservation_earns_it() {
    let send = |user, amount| {
        agent_calls(
            "send_certificate",
            json!({ "user_id": user, "amount": amount }),
        )
    };
    let folder = one_trial(
        task(&[], &[]),
        1.0,
        &[send("ida", 200), send("ida", 75), send("sol", 200)],
    );
    let expected = [None, Some(Rule::CompensationAmount), Some(Rule::OwnRecords)];
    assert_eq!(
        broken(&audit(&folder, Reason::Health), Source::Passed),
        expected
    );
}

#[test]
fn the_commands_print_their_findings_and_fail_on_a_fault() {
    let folder = four_trials([1.0, 0.0, 0.0, 0.0]);
    for (name, finding) in [
        ("replay", "4 of 4 verdicts"),
        ("rules", "CancellationGrounds"),
    ] {
        let output = command(name, folder.path());
        assert!(output.status.success());
        assert!(String::from_utf8_lossy(&output.stdout).contains(finding));

        let output = command(name, &folder.path().join("absent"));
        assert!(!output.status.success());
        assert!(String::from_utf8_lossy(&output.stderr).contains("absent"));
    }
    assert!(
        !command("replay", four_trials([1.0; 4]).path())
            .status
            .success()
    );
}
