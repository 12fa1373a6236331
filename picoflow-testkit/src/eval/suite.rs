use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use futures_util::{StreamExt, stream};
use indicatif::{ProgressBar, ProgressStyle};
use picoflow::diagram::Diagram;
use picoflow::provider::Provider;
use picoflow::{EngineBuilder, Model, RegisteredFlow, Result};
use tokio::time::Instant;

use super::User;
use super::check::Check;
use super::log::Log;
use super::speaker::Speaker;
use super::trial::{Cast, Running};
use super::{Report, Scenario, TrialVerdict};
use crate::SetupError;
use crate::play::{Condition, Played, Reach, Stage, Trial};

type SetUp<'a> = dyn Fn(&Trial) -> EngineBuilder + Send + Sync + 'a;

/// Scenarios of one flow, each to be tried several times. The [module](super) has an example.
#[must_use]
pub struct Suite<'a> {
    flow: &'static str,
    set_up: Box<SetUp<'a>>,
    scenarios: Vec<Scenario>,
    cast: Cast,
    trials: usize,
    concurrency: usize,
    log: Option<PathBuf>,
    shows_progress: bool,
}

impl<'a> Suite<'a> {
    /// `set_up` gives each trial its providers and fresh services. The suite adds flow `F`, a store
    /// in memory, a trace and a clock of its own. It also calls `set_up` once to check the scenarios.
    pub fn new<F: RegisteredFlow>(
        set_up: impl Fn(&Trial) -> EngineBuilder + Send + Sync + 'a,
    ) -> Self {
        Self {
            flow: F::INFO.id,
            set_up: Box::new(move |trial| set_up(trial).flow::<F>()),
            scenarios: Vec::new(),
            cast: Cast::default(),
            trials: 1,
            concurrency: 4,
            log: None,
            shows_progress: false,
        }
    }

    /// Adds scenarios. Each needs a name of its own.
    pub fn scenarios(mut self, scenarios: impl IntoIterator<Item = Scenario>) -> Self {
        self.scenarios.extend(scenarios);
        self
    }

    /// Sets the model that plays each [user with a goal](super::User::with_goal).
    pub fn user_model(mut self, provider: impl Provider, model: Model) -> Self {
        self.cast.user = Some(Speaker::new(provider, model));
        self
    }

    /// Sets the model that rules on each [claim](Scenario::judge).
    pub fn judge_model(mut self, provider: impl Provider, model: Model) -> Self {
        self.cast.judge = Some(Speaker::new(provider, model));
        self
    }

    /// As [`Scenario::check`], for every scenario.
    pub fn check(
        mut self,
        name: impl Into<String>,
        holds: impl Fn(&Played) -> Result<bool> + Send + Sync + 'static,
    ) -> Self {
        self.cast.conditions.push(Condition::new(name, holds));
        self
    }

    /// How often each scenario is tried. The default is 1.
    pub fn trials(mut self, trials: usize) -> Self {
        self.trials = trials;
        self
    }

    /// How many trials run at once. The default is 4.
    pub fn concurrency(mut self, trials: usize) -> Self {
        self.concurrency = trials;
        self
    }

    /// Adds each finished trial to this file, and does not run one again that it has with a score.
    /// It notices a changed scenario, and no change to your code or models: use a new file then.
    pub fn resume_from(mut self, file: impl Into<PathBuf>) -> Self {
        self.log = Some(file.into());
        self
    }

    /// Draws a progress bar on standard error, if that is a terminal.
    pub fn progress_bar(mut self) -> Self {
        self.shows_progress = true;
        self
    }

    /// Runs every trial.
    pub async fn run(self) -> Result<Report, SetupError> {
        self.run_trials().await.map_err(SetupError::new)
    }

    async fn run_trials(self) -> Result<Report> {
        let start = Instant::now();
        let (diagram, whole) = self.validate()?;
        let mut log = self
            .log
            .as_ref()
            .map(|path| Log::open(path, self.flow))
            .transpose()?;

        // Trial by trial, so that a run which is cut short has tried every scenario.
        let numbered = |index| self.scenarios.iter().map(move |scenario| (scenario, index));
        let mut results = Vec::new();
        let mut waiting = Vec::new();
        for (scenario, index) in (0..self.trials).flat_map(numbered) {
            match log.as_ref().and_then(|log| log.finished(scenario, index)) {
                Some(finished) => results.push(finished),
                None => waiting.push((scenario, index)),
            }
        }

        let bar = self.bar(waiting.len())?;
        let play = async |(scenario, index)| {
            let running = Running::new(scenario, &self.cast, self.stage(scenario, index)?);
            Result::<_>::Ok((scenario, running.finish(&diagram).await))
        };
        let mut finishing = stream::iter(waiting)
            .map(play)
            .buffer_unordered(self.concurrency);
        while let Some((scenario, result)) = finishing.next().await.transpose()? {
            log.as_mut()
                .map(|log| log.add(scenario, &result))
                .transpose()?;
            results.push(result);
            let passed = results
                .iter()
                .filter(|it| it.verdict == TrialVerdict::Passed)
                .count();
            bar.set_message(format!("{passed} of {} passed", results.len()));
            bar.inc(1);
        }
        bar.finish_and_clear();

        let place = |name: &str| self.scenarios.iter().position(|it| it.name == name);
        results.sort_by_cached_key(|result| (place(&result.scenario), result.index));
        Ok(Report::new(self.flow, results, whole, start.elapsed()))
    }

    fn stage(&self, scenario: &Scenario, index: usize) -> Result<Stage> {
        let trial = Trial {
            scenario: scenario.name.clone(),
            index,
        };
        Ok(Stage::new(
            (self.set_up)(&trial),
            scenario.first_turn(self.flow),
            trial,
        )?)
    }

    fn bar(&self, trials: usize) -> Result<ProgressBar> {
        if !self.shows_progress {
            return Ok(ProgressBar::hidden());
        }
        let style = ProgressStyle::with_template("{bar:30} {pos}/{len}, {msg}, {eta} left")?;
        Ok(ProgressBar::new(trials as u64).with_style(style))
    }

    /// Before any token is spent.
    fn validate(&self) -> Result<(Diagram, Reach)> {
        let first = self.scenarios.first().ok_or("the suite has no scenario")?;
        if self.trials == 0 || self.concurrency == 0 {
            return Err("a suite's trials and concurrency are 1 or more".into());
        }
        let stage = self.stage(first, 0)?;
        let diagram = stage.engine().diagram(self.flow)?;
        let whole = Reach::all_of(stage.engine(), self.flow)?;
        let mut states = whole.steps.clone();
        states.extend(diagram.states.iter().map(|state| (*state).into()));

        let mut names = BTreeSet::new();
        for scenario in &self.scenarios {
            let is_judged = |check| matches!(check, &Check::Judge(_));
            let checks =
                scenario.checks.len() + scenario.conditions.len() + self.cast.conditions.len();
            let problems = [
                (!names.insert(&scenario.name), "another has the same name"),
                (checks == 0, "it has no check, so it would always pass"),
                (
                    scenario.users().any(User::is_blank),
                    "its user has no goal and no script, or a script is empty",
                ),
                (
                    scenario.users().any(User::is_model) && self.cast.user.is_none(),
                    "its user needs Suite::user_model",
                ),
                (
                    scenario.checks.iter().any(is_judged) && self.cast.judge.is_none(),
                    "its claim needs Suite::judge_model",
                ),
            ];
            if let Some((_, problem)) = problems.into_iter().find(|(is_so, _)| *is_so) {
                return Err(scenario.problem(problem));
            }
            for (check, number) in scenario.checks.iter().zip(1..) {
                if let Some(mistake) = check.mistake(&whole, &states) {
                    return Err(scenario.problem(format_args!("check {number}: {mistake}")));
                }
            }
        }
        Ok((diagram, whole))
    }
}

impl fmt::Debug for Suite<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Suite")
            .field("flow", &self.flow)
            .field("scenarios", &self.scenarios)
            .finish_non_exhaustive()
    }
}
