use std::fmt;

use super::{Report, Tally};
use crate::eval::TrialVerdict;

const REASON_CHARACTERS: usize = 160;

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scenarios = self.scenarios().count();
        writeln!(
            f,
            "{}: {scenarios} scenarios, {} trials",
            self.flow,
            self.trials.len()
        )?;
        self.summary()
            .iter()
            .try_for_each(|line| writeln!(f, "{line}"))?;
        for (k, pass) in self.estimates() {
            write!(f, "pass^{k}  {pass}")?;
            match pass.scenarios < scenarios {
                true => writeln!(f, ", of the {} scenarios with {k} scored", pass.scenarios)?,
                false => writeln!(f)?,
            }
        }
        self.unreached.fmt(f)?;
        for trials in self.scenarios() {
            let Some(first) = trials
                .iter()
                .find(|trial| trial.verdict != TrialVerdict::Passed)
            else {
                continue;
            };
            // A model's words must not move a terminal's cursor.
            let reason = first.reasons.join("; ").replace(char::is_control, " ");
            writeln!(
                f,
                "  {}  {}: {reason:.REASON_CHARACTERS$}",
                Tally::of(trials),
                first.scenario
            )?;
        }
        Ok(())
    }
}
