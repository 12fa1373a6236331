use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::Report;
use crate::eval::{TrialResult, TrialVerdict};

pub(super) fn render(report: &Report) -> String {
    let mut junit = quick_junit::Report::new(xml(&report.flow));
    for trials in report.scenarios() {
        let mut suite = TestSuite::new(xml(&trials[0].scenario));
        suite.add_test_cases(trials.iter().map(case));
        junit.add_test_suite(suite);
    }
    junit.to_string().expect("it is written to memory")
}

fn case(trial: &TrialResult) -> TestCase {
    let mut status = match trial.verdict {
        TrialVerdict::Passed => TestCaseStatus::success(),
        TrialVerdict::Failed => TestCaseStatus::non_success(NonSuccessKind::Failure),
        TrialVerdict::Outage | TrialVerdict::Unjudged => {
            TestCaseStatus::non_success(NonSuccessKind::Error)
        }
    };
    status.set_message(xml(&trial.reasons.join("; ")));
    status.set_description(xml(&trial.transcript.join("\n")));
    let mut case = TestCase::new(format!("trial {}", trial.index), status);
    case.set_classname(xml(&trial.scenario))
        .set_time(trial.elapsed());
    case
}

/// XML has no way to write these two, and quick-junit removes only control characters.
fn xml(text: &str) -> String {
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}
