//! Compares a finished replay with what the benchmark recorded.

use std::collections::BTreeMap;
use std::fmt;

use picoflow_testkit::eval::TrialVerdict;
use serde_json::Value;

use super::{Benchmark, Grade, Replayed};

/// How one of our tool results stands to the recorded one.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Likeness {
    /// As JSON, or else as text.
    Equal,
    /// The recordings say `province` where `users.json` says `state`.
    ButForProvince,
    /// The engine words the result of a tool that returns nothing.
    DoneForEmpty,
    Different,
}

#[derive(Debug, Default)]
pub struct Agreement {
    pub conversations: usize,
    /// Ours and the recorded one, for each k from 1.
    pub pass_k: Vec<(f64, f64)>,
    /// A line for each conversation that we score differently.
    pub other_verdicts: Vec<String>,
    pub results: BTreeMap<Likeness, usize>,
    /// A line for each result that is [`Likeness::Different`].
    pub other_results: Vec<String>,
}

impl Agreement {
    pub fn of(benchmark: &Benchmark, replayed: &Replayed, grades: &[Grade]) -> Self {
        let mut agreement = Self::default();
        let trials = replayed.report.trials().iter();
        for ((trial, recording), grade) in trials.zip(&benchmark.recordings).zip(grades) {
            agreement.conversations += 1;
            let name = format!("{} trial {}", trial.scenario, trial.index);
            if (trial.verdict == TrialVerdict::Passed) != grade.passed() {
                let line = format!(
                    "{name}: {:?} here. {}",
                    trial.verdict,
                    trial.reasons.join("; ")
                );
                agreement.other_verdicts.push(line);
            }
            let ours = replayed
                .tool_results
                .get(&(trial.scenario.clone(), trial.index));
            for (index, (call, recorded)) in recording.calls().zip(grade.tool_results()).enumerate()
            {
                let ours = ours.and_then(|results| results.get(index));
                let likeness = ours.map_or(Likeness::Different, |ours| likeness(ours, recorded));
                *agreement.results.entry(likeness).or_default() += 1;
                if likeness == Likeness::Different {
                    let line = format!("{name}: {}({})", call.name, call.arguments);
                    agreement.other_results.push(line);
                }
            }
        }
        let trials_each = grades.len() / benchmark.tasks.len();
        for k in 1..=trials_each {
            let ours = replayed
                .report
                .pass_k(k)
                .map_or(f64::NAN, |pass| pass.value);
            agreement
                .pass_k
                .push((ours, recorded_pass_k(grades, trials_each, k)));
        }
        agreement
    }
}

/// The chance that `k` of a task's trials all passed, averaged over the tasks.
fn recorded_pass_k(grades: &[Grade], trials_each: usize, k: usize) -> f64 {
    let chance = |trials: &[Grade]| -> f64 {
        let passed = trials.iter().filter(|grade| grade.passed()).count();
        let draw = |drawn| passed.saturating_sub(drawn) as f64 / (trials_each - drawn) as f64;
        (0..k).map(draw).product()
    };
    let tasks = grades.chunks(trials_each);
    let count = tasks.len() as f64;
    tasks.map(chance).sum::<f64>() / count
}

fn likeness(ours: &str, recorded: &str) -> Likeness {
    let read = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    if read(ours) == read(recorded) {
        Likeness::Equal
    } else if read(ours) == read(&recorded.replace(r#""province":"#, r#""state":"#)) {
        Likeness::ButForProvince
    } else if ours == "The tool has run, and has no result." && recorded.is_empty() {
        Likeness::DoneForEmpty
    } else {
        Likeness::Different
    }
}

impl fmt::Display for Agreement {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "Beside the recorded rewards:")?;
        for ((ours, recorded), k) in self.pass_k.iter().zip(1..) {
            writeln!(f, "  pass^{k}: {ours:.3} here, {recorded:.3} recorded")?;
        }
        let same = self.conversations - self.other_verdicts.len();
        writeln!(
            f,
            "  {same} of {} verdicts are the same",
            self.conversations
        )?;
        for line in &self.other_verdicts {
            writeln!(f, "    {line}")?;
        }

        let total: usize = self.results.values().sum();
        writeln!(f, "Beside the {total} recorded tool results:")?;
        for (likeness, count) in &self.results {
            let words = match likeness {
                Likeness::Equal => "equal",
                Likeness::ButForProvince => "equal but for `state` in place of `province`",
                Likeness::DoneForEmpty => "the engine's own words in place of an empty result",
                Likeness::Different => "different",
            };
            writeln!(f, "  {count} {words}")?;
        }
        self.other_results
            .iter()
            .try_for_each(|line| writeln!(f, "    {line}"))
    }
}
