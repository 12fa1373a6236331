//! The scenarios are taken as given. What is uncertain is how each would fare in more trials.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::eval::{TrialResult, TrialVerdict};

/// Of the normal distribution, for 95% on both sides and on one.
const Z_BOTH_SIDES: f64 = 1.959_964;
const Z_ONE_SIDE: f64 = 1.644_854;

/// A chance, with its 95% confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Estimate {
    /// From 0 to 1.
    pub value: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
    /// How many scenarios it is an average of.
    pub scenarios: usize,
}

impl fmt::Display for Estimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3} ({:.3} to {:.3})", self.value, self.low, self.high)
    }
}

/// One scenario's trials.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Tally {
    pub passed: usize,
    pub scored: usize,
}

impl Tally {
    pub fn of(trials: &[TrialResult]) -> Self {
        Self {
            passed: trials
                .iter()
                .filter(|it| it.verdict == TrialVerdict::Passed)
                .count(),
            scored: trials.iter().filter(|it| it.verdict.is_scored()).count(),
        }
    }

    pub fn rate(self) -> f64 {
        self.all_of(1)
    }

    /// The chance that `k` of them, drawn without putting any back, have all passed.
    fn all_of(self, k: usize) -> f64 {
        let draw = |drawn| self.passed.saturating_sub(drawn) as f64 / (self.scored - drawn) as f64;
        (0..k).map(draw).product()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.passed, self.scored)
    }
}

/// The interval is Wilson's, with each whole group of `k` trials as one observation. That errs on
/// the wide side, and does not shrink to a point when every trial passes.
pub(super) fn pass_k(tallies: impl Iterator<Item = Tally>, k: usize) -> Option<Estimate> {
    let tallies: Vec<_> = tallies.filter(|tally| k > 0 && tally.scored >= k).collect();
    let count = Some(tallies.len() as f64).filter(|count| *count > 0.0)?;
    let value = tallies.iter().map(|tally| tally.all_of(k)).sum::<f64>() / count;
    let observations = count.powi(2)
        / tallies
            .iter()
            .map(|it| 1.0 / (it.scored / k) as f64)
            .sum::<f64>();

    let pull = Z_BOTH_SIDES.powi(2) / observations;
    let centre = (value + pull / 2.0) / (1.0 + pull);
    let spread = (pull * value * (1.0 - value) + pull.powi(2) / 4.0).sqrt() / (1.0 + pull);
    Some(Estimate {
        value,
        low: (centre - spread).clamp(0.0, value),
        high: (centre + spread).clamp(value, 1.0),
        scenarios: tallies.len(),
    })
}

/// The Cochran-Mantel-Haenszel test, one-sided at 5%, with each scenario as a stratum.
pub(super) fn is_significant_drop(pairs: impl Iterator<Item = (Tally, Tally)>) -> bool {
    let mut shortfall = 0.0;
    let mut variance = 0.0;
    for (before, now) in pairs {
        let trials = (before.scored + now.scored) as f64;
        let rate = (before.passed + now.passed) as f64 / trials;
        shortfall += rate * now.scored as f64 - now.passed as f64;
        variance += (before.scored * now.scored) as f64 * rate * (1.0 - rate) / (trials - 1.0);
    }
    shortfall > Z_ONE_SIDE * f64::sqrt(variance)
}
