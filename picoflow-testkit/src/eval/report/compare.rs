use std::fmt;

use super::Report;
use super::statistics::{Tally, is_significant_drop};

/// Two runs, over the scenarios that both have scored. Its `Display` lists those that changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Comparison {
    /// Each with the baseline's tally, and then this run's.
    shared: Vec<(String, Tally, Tally)>,
    /// The baseline scored them, and this run tried them and could not.
    unscored: Vec<String>,
    /// The baseline scored them, and this run does not have them.
    left_out: usize,
}

impl Comparison {
    pub(super) fn of(baseline: &Report, run: &Report) -> Self {
        let mut comparison = Self {
            shared: Vec::new(),
            unscored: Vec::new(),
            left_out: 0,
        };
        for trials in baseline.scenarios() {
            let name = trials[0].scenario.clone();
            let now = run.scenarios().find(|trials| trials[0].scenario == name);
            match (Tally::of(trials), now.map(Tally::of)) {
                (Tally { scored: 0, .. }, _) => {}
                (_, None) => comparison.left_out += 1,
                (_, Some(Tally { scored: 0, .. })) => comparison.unscored.push(name),
                (before, Some(now)) => comparison.shared.push((name, before, now)),
            }
        }
        comparison
    }

    /// This run's pass^1 less the baseline's.
    pub fn change(&self) -> f64 {
        let changes = self
            .shared
            .iter()
            .map(|(_, before, now)| now.rate() - before.rate());
        changes.sum::<f64>() / self.shared.len().max(1) as f64
    }

    /// Whether CI should fail: the run is worse by more than chance explains, at the 5% level. So that
    /// an outage never passes, it is also true if a scenario has lost its score, or none is shared.
    ///
    /// One scripted trial that flips is within chance. For a suite with no model, use [`worse`](Self::worse).
    ///
    /// It is a one-sided Cochran-Mantel-Haenszel test.
    pub fn has_dropped(&self) -> bool {
        let pairs = self.shared.iter().map(|(_, before, now)| (*before, *now));
        self.shared.is_empty() || !self.unscored.is_empty() || is_significant_drop(pairs)
    }

    /// The scenarios that pass less often than they did.
    pub fn worse(&self) -> impl Iterator<Item = &str> {
        let worse = self
            .shared
            .iter()
            .filter(|(_, before, now)| now.rate() < before.rate());
        worse.map(|(name, ..)| &**name)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ruling = if self.has_dropped() {
            "a drop"
        } else {
            "no drop beyond chance"
        };
        writeln!(
            f,
            "pass^1 changed by {:+.3} over {} scenarios: {ruling}.",
            self.change(),
            self.shared.len()
        )?;
        for (name, before, now) in self
            .shared
            .iter()
            .filter(|(_, before, now)| before.rate() != now.rate())
        {
            writeln!(f, "  {name}: {before} before, {now} now")?;
        }
        for name in &self.unscored {
            writeln!(f, "  {name}: no trial was scored")?;
        }
        match self.left_out {
            0 => Ok(()),
            count => writeln!(f, "{count} of the baseline's scenarios were not run."),
        }
    }
}
