mod compare;
mod html;
mod junit;
mod statistics;
mod text;

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use picoflow::Usage;
use serde::{Deserialize, Serialize};
use serde_json::json;

pub use compare::Comparison;
pub use statistics::Estimate;

use super::{TrialResult, TrialVerdict, about, read_text};
use crate::play::Reach;
use statistics::Tally;

/// What came of a suite. Its `Display` is a summary for a terminal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    flow: String,
    /// Of the run that made it, without trials that it resumed.
    milliseconds: u64,
    unreached: Reach,
    /// By scenario, and then by index.
    trials: Vec<TrialResult>,
}

impl Report {
    pub(super) fn new(
        flow: &str,
        trials: Vec<TrialResult>,
        mut whole: Reach,
        elapsed: Duration,
    ) -> Self {
        trials.iter().for_each(|trial| whole.remove(&trial.reached));
        Self {
            flow: flow.into(),
            milliseconds: elapsed.as_millis() as u64,
            unreached: whole,
            trials,
        }
    }

    /// Every trial, by scenario.
    pub fn trials(&self) -> &[TrialResult] {
        &self.trials
    }

    /// How many trials have this verdict.
    pub fn count(&self, verdict: TrialVerdict) -> usize {
        self.trials
            .iter()
            .filter(|trial| trial.verdict == verdict)
            .count()
    }

    /// The chance that `k` trials of a scenario all pass, averaged over the scenarios that have `k`
    /// scored trials. `None` if none has.
    ///
    /// Its interval is Wilson's, with each group of `k` trials as one observation.
    pub fn pass_k(&self, k: usize) -> Option<Estimate> {
        statistics::pass_k(self.scenarios().map(Tally::of), k)
    }

    /// The flow's tokens, without those of the user's model and the judge.
    pub fn usage(&self) -> Usage {
        self.sum(|trial| trial.usage)
    }

    /// The steps, tools and edges that no trial reached. An edge reads `From -> To`.
    pub fn unreached(&self) -> impl Iterator<Item = &str> {
        self.unreached.names()
    }

    /// How this run stands beside an earlier one.
    pub fn compare(&self, baseline: &Self) -> Comparison {
        Comparison::of(baseline, self)
    }

    /// Everything, with each pass^k. [`load`](Self::load) reads it.
    pub fn to_json(&self) -> String {
        let mut json = json!(self);
        json["passK"] = json!(self.estimates().map(|(_, pass)| pass).collect::<Vec<_>>());
        format!("{json:#}\n")
    }

    /// A test case for each trial. One that was not scored is an error, and not a failure.
    pub fn to_junit(&self) -> String {
        junit::render(self)
    }

    /// One page with charts and the transcripts that did not pass. It has no script, and makes no request.
    pub fn to_html(&self) -> String {
        html::render(self).into_string()
    }

    /// Writes `report.txt`, `report.json`, `report.xml` and `report.html`, and makes the folder if it is missing.
    pub fn save(&self, folder: impl AsRef<Path>) -> io::Result<()> {
        let folder = folder.as_ref();
        fs::create_dir_all(folder).map_err(|cause| about(folder, cause))?;
        for (name, content) in [
            ("report.txt", self.to_string()),
            ("report.json", self.to_json()),
            ("report.xml", self.to_junit()),
            ("report.html", self.to_html()),
        ] {
            let path = folder.join(name);
            fs::write(&path, content).map_err(|cause| about(&path, cause))?;
        }
        Ok(())
    }

    /// Reads a `report.json`.
    pub fn load(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        serde_json::from_str(&read_text(path)?).map_err(|cause| about(path, cause))
    }

    fn scenarios(&self) -> impl Iterator<Item = &[TrialResult]> {
        self.trials
            .chunk_by(|one, next| one.scenario == next.scenario)
    }

    fn estimates(&self) -> impl Iterator<Item = (usize, Estimate)> {
        (1..).map_while(|k| Some((k, self.pass_k(k)?)))
    }

    fn sum(&self, usage_of: fn(&TrialResult) -> Usage) -> Usage {
        let mut sum = Usage::default();
        self.trials.iter().for_each(|trial| sum += usage_of(trial));
        sum
    }

    fn not_passed(&self) -> impl Iterator<Item = &TrialResult> {
        self.trials
            .iter()
            .filter(|trial| trial.verdict != TrialVerdict::Passed)
    }

    /// The lines that the text and the page both begin with.
    fn summary(&self) -> [String; 3] {
        let count = |verdict| self.count(verdict);
        let tokens =
            |usage: Usage| format!("{} in, {} out", usage.input_tokens(), usage.output_tokens());
        let mut times: Vec<_> = self.trials.iter().map(TrialResult::elapsed).collect();
        times.sort();
        let median = times.get(times.len() / 2).copied().unwrap_or_default();
        [
            format!(
                "{} passed, {} failed. Not scored: {} in an outage, {} unjudged.",
                count(TrialVerdict::Passed),
                count(TrialVerdict::Failed),
                count(TrialVerdict::Outage),
                count(TrialVerdict::Unjudged),
            ),
            format!(
                "Tokens: {}. For the user and the judge: {}.",
                tokens(self.usage()),
                tokens(self.sum(|trial| trial.other_usage)),
            ),
            format!(
                "Time: {:.1?}, and {median:.1?} for the median trial.",
                Duration::from_millis(self.milliseconds)
            ),
        ]
    }
}
