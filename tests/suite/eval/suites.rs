use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use picoflow::provider::{ModelRequest, ModelResponse, Provider, TextSink};

use super::*;

/// It takes a second, and counts its calls and the most at once.
#[derive(Clone, Default)]
struct Slow(Arc<[AtomicUsize; 3]>);

impl Provider for Slow {
    async fn complete(&self, _: &ModelRequest, _: TextSink<'_>) -> Result<ModelResponse, ProviderError> {
        let [calls, running, most] = &*self.0;
        calls.fetch_add(1, SeqCst);
        most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::time::sleep(Duration::from_secs(1)).await;
        running.fetch_sub(1, SeqCst);
        Ok(ModelResponse::new("fine"))
    }
}

impl Slow {
    fn suite(&self, check: &str) -> Suite<'_> {
        let set_up = |_: &Trial| Engine::builder().provider("puppet", self.clone());
        Suite::new::<Kiosk>(set_up).scenarios([scripted(&["Hi"]).says(check)]).trials(6)
    }

    fn take_calls(&self) -> usize {
        self.0[0].swap(0, SeqCst)
    }
}

#[tokio::test(start_paused = true)]
async fn trials_run_at_bounded_concurrency() {
    let slow = Slow::default();
    let report = slow.suite("fine").concurrency(2).progress_bar().run().await.unwrap();
    assert_eq!((report.count(TrialVerdict::Passed), slow.0[2].load(SeqCst)), (6, 2));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_was_killed_goes_on_where_it_was() {
    let folder = tempfile::TempDir::new().unwrap();
    let log = folder.path().join("new/run.jsonl");
    let slow = Slow::default();
    let run = |check| slow.suite(check).concurrency(1).resume_from(&log).run();
    assert!(tokio::time::timeout(Duration::from_millis(3500), run("fine")).await.is_err());
    let written = std::fs::read(&log).unwrap();
    std::fs::write(&log, &written[..written.len() - 20]).unwrap();
    slow.take_calls();

    let resumed = run("fine").await.unwrap();
    assert_eq!((resumed.count(TrialVerdict::Passed), slow.take_calls()), (6, 4));
    assert_eq!((run("fine").await.unwrap().trials(), slow.take_calls()), (resumed.trials(), 0));
    assert_eq!((run("other").await.unwrap().count(TrialVerdict::Failed), slow.take_calls()), (6, 6));
}

#[tokio::test]
async fn an_outage_runs_again_and_another_file_is_left_alone() {
    let log = tempfile::NamedTempFile::new().unwrap();
    for (model, verdict) in [(MockModel::new().fails(outage()), TrialVerdict::Outage), (MockModel::new().says("Hi"), TrialVerdict::Passed)] {
        let suite = Suite::new::<Kiosk>(|_| Engine::builder().provider("puppet", model.clone()));
        let suite = suite.scenarios([scripted(&["Hi"]).says("Hi")]).resume_from(log.path());
        assert_eq!(only_trial(suite).await.verdict, verdict);
    }
    std::fs::write(&log, r#"{"my": "notes"#).unwrap();
    let error = error_of(suite([scripted(&["Hi"]).says("Hi")]).resume_from(log.path())).await;
    assert!(error.contains("it is not a suite's log"), "{error}");
    assert_eq!(std::fs::read_to_string(&log).unwrap(), r#"{"my": "notes"#);
}

#[tokio::test]
async fn a_wrong_set_up_is_named_before_anything_runs() {
    let hi = || scripted(&["Hi"]);
    for (suite, words) in [
        (suite([]), "has no scenario"),
        (suite([hi()]), "no check"),
        (suite([hi().says("a")]).concurrency(0), "1 or more"),
        (suite([hi().says("a"), hi().says("b")]), "the same name"),
        (suite([hi().says(" ")]), "check 1: its text is empty"),
        (suite([hi().says("a").never_calls("py")]), "check 2: the flow has no tool 'py'. It has: escalate, keep"),
        (suite([hi().never_visits("Till")]), "no step 'Till'"),
        (suite([hi().state("Till", json!({}))]), "no state 'Till'"),
        (suite([hi().judge("It is polite")]), "Suite::judge_model"),
        (suite([Scenario::new("it", User::with_goal("Pay")).completes()]), "Suite::user_model"),
        (Suite::new::<Kiosk>(|_| Engine::builder()).scenarios([hi().completes()]), "no provider 'puppet'"),
    ] {
        let error = error_of(suite).await;
        assert!(error.contains(words), "{error}");
    }
}
