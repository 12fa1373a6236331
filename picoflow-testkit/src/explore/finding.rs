use std::collections::BTreeMap;
use std::fmt;

use super::Script;
use crate::play::Reach;

/// What a search covered, and the first fault that it found. Its `Display` says both.
#[derive(Clone, Debug)]
pub struct Exploration {
    pub(super) runs: u64,
    pub(super) moves: usize,
    /// By code.
    pub(super) failures: BTreeMap<&'static str, usize>,
    pub(super) unreached: Reach,
    pub(super) finding: Option<Finding>,
}

/// A fault, with the smallest script that shows it. Its `Display` ends with a test to paste.
#[derive(Clone, Debug)]
pub struct Finding {
    pub(super) seed: u64,
    pub(super) fault: String,
    pub(super) script: Script,
    pub(super) is_repeatable: bool,
}

impl Exploration {
    /// The fault that ended the search.
    pub fn finding(&self) -> Option<&Finding> {
        self.finding.as_ref()
    }

    /// The steps, tools and edges that no run reached, and so nothing is known of. An edge reads `From -> To`.
    pub fn unreached(&self) -> impl Iterator<Item = &str> {
        self.unreached.names()
    }
}

impl Finding {
    /// What went wrong.
    pub fn fault(&self) -> &str {
        &self.fault
    }

    /// What leads to it.
    pub fn script(&self) -> &Script {
        &self.script
    }
}

impl fmt::Display for Exploration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} runs, {} moves.", self.runs, self.moves)?;
        if let Some(finding) = &self.finding {
            return finding.fmt(f);
        }
        for (code, count) in &self.failures {
            writeln!(
                f,
                "{count} turns failed with {code}, and their sessions went on."
            )?;
        }
        self.unreached.fmt(f)
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            f,
            "{}\nSeed {} finds it in its first run.",
            self.fault, self.seed
        )?;
        if !self.is_repeatable {
            writeln!(
                f,
                "It did not happen again, so it is not shrunk. Does the flow use chance or the time?"
            )?;
        }
        let script = self.script.to_string().replace('\n', "\n    ");
        let moves = if script.contains("Move::") {
            "    use picoflow_testkit::Move;\n"
        } else {
            ""
        };
        writeln!(
            f,
            "Paste this beside the function `explorer` that makes your Explorer:\n\n\
             #[tokio::test(start_paused = true)]\n\
             async fn found_by_seed_{}() {{\n{moves}    use picoflow_testkit::explore::Script;\n\n    \
             let script = {script};\n    explorer().replay(&script).await;\n}}",
            self.seed
        )
    }
}
