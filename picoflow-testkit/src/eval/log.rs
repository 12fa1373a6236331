//! The file that a suite resumes from: one finished trial a line.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Scenario, TrialResult, about};

#[derive(Serialize, Deserialize)]
struct Line {
    /// The flow and the scenario as they were, so that a changed one runs again.
    of: Value,
    result: TrialResult,
}

pub(super) struct Log {
    path: PathBuf,
    file: File,
    flow: &'static str,
    lines: Vec<Line>,
}

impl Log {
    pub fn open(path: &Path, flow: &'static str) -> std::io::Result<Self> {
        let mut bytes = Vec::new();
        let mut open = || {
            path.parent().map(std::fs::create_dir_all).transpose()?;
            let mut file = OpenOptions::new()
                .read(true)
                .append(true)
                .create(true)
                .open(path)?;
            file.read_to_end(&mut bytes).map(|_| file)
        };
        let file = open().map_err(|cause: std::io::Error| about(path, cause))?;

        let mut lines = Vec::new();
        let mut stream = serde_json::Deserializer::from_slice(&bytes).into_iter();
        while let Some(line) = stream.next() {
            match line {
                Ok(line) => lines.push(line),
                // The last run was killed as it wrote.
                Err(cause) if cause.is_eof() && bytes.starts_with(br#"{"of":"#) => {
                    file.set_len(stream.byte_offset() as u64)
                        .map_err(|cause| about(path, cause))?;
                }
                Err(cause) => {
                    let problem = format!("it is not a suite's log: {cause}");
                    return Err(about(path, std::io::Error::other(problem)));
                }
            }
        }
        Ok(Self {
            path: path.into(),
            file,
            flow,
            lines,
        })
    }

    fn describe(&self, scenario: &Scenario) -> Value {
        let conditions: Vec<_> = scenario.conditions.iter().map(|it| &it.name).collect();
        json!([self.flow, scenario, conditions])
    }

    /// A trial that was not scored runs again.
    pub fn finished(&self, scenario: &Scenario, index: usize) -> Option<TrialResult> {
        let described = self.describe(scenario);
        let is_it = |line: &&Line| {
            line.result.index == index && line.result.verdict.is_scored() && line.of == described
        };
        self.lines
            .iter()
            .rfind(is_it)
            .map(|line| line.result.clone())
    }

    pub fn add(&mut self, scenario: &Scenario, result: &TrialResult) -> std::io::Result<()> {
        let line = Line {
            of: self.describe(scenario),
            result: result.clone(),
        };
        let text = serde_json::to_string(&line)? + "\n";
        (self.file.write_all(text.as_bytes())).map_err(|cause| about(&self.path, cause))
    }
}
