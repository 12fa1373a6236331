//! Scenarios, suites, reports and exploration.

mod exploring;
mod files;
mod reports;
mod scenarios;
mod suites;

use picoflow::provider::{ProviderError, ProviderErrorKind};
use picoflow::{Engine, EngineBuilder, Model};
use picoflow_testkit::eval::*;
use picoflow_testkit::{MockModel, json};
use picoflow_tests::kiosk::{Kiosk, Puppet};

fn with_puppet(_: &Trial) -> EngineBuilder {
    Engine::builder().provider("puppet", Puppet::default())
}

fn suite(scenarios: impl IntoIterator<Item = Scenario>) -> Suite<'static> {
    Suite::new::<Kiosk>(with_puppet).scenarios(scenarios)
}

fn scripted(script: &[&str]) -> Scenario {
    Scenario::new("it", User::script(script.iter().copied()))
}

fn any_model() -> Model {
    Model::new("mock", "other")
}

fn outage() -> ProviderError {
    ProviderError::new(ProviderErrorKind::Server, "overloaded").with_retryable(false)
}

async fn only_trial(suite: Suite<'_>) -> TrialResult {
    suite.run().await.unwrap().trials()[0].clone()
}

async fn error_of(suite: Suite<'_>) -> String {
    suite.run().await.unwrap_err().to_string()
}

/// A scenario for each row, with a trial for each letter: `p` passes, `f` fails and `o` is an outage.
async fn report_of(rows: &[&str]) -> Report {
    let set_up = |trial: &Trial| {
        let row = rows[trial.scenario().parse::<usize>().unwrap()];
        let model = match row.as_bytes()[trial.index()] {
            b'o' => MockModel::new().fails(outage()),
            letter => MockModel::new().says(char::from(letter)),
        };
        Engine::builder().provider("puppet", model)
    };
    let scenario = |row: usize| Scenario::new(row.to_string(), User::script(["Hi"])).says("p");
    let suite = Suite::new::<Kiosk>(set_up).scenarios((0..rows.len()).map(scenario));
    suite.trials(rows[0].len()).run().await.unwrap()
}
