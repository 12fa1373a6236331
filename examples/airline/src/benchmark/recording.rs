//! The recorded conversations, read twice: as what was said, and as how it was graded.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::domain::Write;
use crate::files::{DataError, read_json};

pub const RECORDINGS: &str = "gpt-4o-airline.json";

#[derive(Clone, Debug, Deserialize, PartialEq)]
pub struct Task {
    pub user_id: String,
    /// What the simulated user wants.
    pub instruction: String,
    pub actions: Vec<Action>,
    /// What the agent must say.
    pub outputs: Vec<String>,
}

/// A call of the task's own solution.
#[derive(Clone, Debug, Deserialize, PartialEq)]
#[serde(try_from = "NamedAction")]
pub enum Action {
    Write(Write),
    Lookup,
}

#[derive(Deserialize)]
struct NamedAction {
    name: String,
    kwargs: Value,
}

impl TryFrom<NamedAction> for Action {
    type Error = serde_json::Error;

    fn try_from(action: NamedAction) -> Result<Self, Self::Error> {
        if !Write::TOOLS.contains(&&*action.name) {
            return Ok(Self::Lookup);
        }
        let call = json!({ "name": action.name, "arguments": action.kwargs });
        serde_json::from_value(call).map(Self::Write)
    }
}

impl Task {
    pub fn writes(&self) -> impl Iterator<Item = &Write> {
        self.actions.iter().filter_map(|action| match action {
            Action::Write(write) => Some(write),
            Action::Lookup => None,
        })
    }
}

/// What the user and the model said. It has no place for a reward or a tool's result.
#[derive(Debug, Deserialize)]
pub struct Recording {
    pub task_id: u32,
    pub trial: usize,
    info: Info,
    pub(super) traj: Vec<Line>,
}

#[derive(Debug, Deserialize)]
struct Info {
    task: Task,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
pub(super) enum Line {
    System {},
    User {
        content: String,
    },
    Assistant {
        content: Option<String>,
        tool_calls: Option<Vec<Call>>,
    },
    Tool {},
}

#[derive(Debug, Deserialize)]
pub(super) struct Call {
    pub function: Function,
}

#[derive(Debug, Deserialize)]
pub(super) struct Function {
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
}

impl Recording {
    pub(super) fn calls(&self) -> impl Iterator<Item = &Function> {
        let calls = self.traj.iter().filter_map(|line| match line {
            Line::Assistant { tool_calls, .. } => tool_calls.as_ref(),
            _ => None,
        });
        calls.flatten().map(|call| &call.function)
    }
}

impl Function {
    /// `None` for a lookup.
    pub fn as_write(&self) -> Option<serde_json::Result<Write>> {
        let parse = || {
            let arguments: Value = serde_json::from_str(&self.arguments)?;
            serde_json::from_value(json!({ "name": self.name, "arguments": arguments }))
        };
        Write::TOOLS.contains(&&*self.name).then(parse)
    }
}

pub(super) fn load(file: &Path) -> Result<(BTreeMap<u32, Task>, Vec<Recording>), DataError> {
    let mut recordings: Vec<Recording> = read_json(file)?;
    recordings.sort_by_key(|recording| (recording.task_id, recording.trial));
    let mut tasks = BTreeMap::new();
    let mut trials_each = None;
    for trials in recordings.chunk_by(|left, right| left.task_id == right.task_id) {
        let first = &trials[0];
        let place = format!("task {}", first.task_id);
        let count = *trials_each.get_or_insert(trials.len());
        if !trials.iter().map(|recording| recording.trial).eq(0..count) {
            let problem = format!("it needs each trial from 0 to {} once", count - 1);
            return Err(DataError::malformed(file, place, problem));
        }
        if trials
            .iter()
            .any(|other| other.info.task != first.info.task)
        {
            return Err(DataError::malformed(
                file,
                place,
                "its trials differ in `info.task`",
            ));
        }
        tasks.insert(first.task_id, first.info.task.clone());
    }
    if tasks.is_empty() {
        return Err(DataError::malformed(
            file,
            "its start",
            "it has no conversations",
        ));
    }
    Ok((tasks, recordings))
}

/// How the benchmark answered and scored one recording.
#[derive(Debug, Deserialize)]
pub struct Grade {
    reward: f64,
    task_id: u32,
    trial: usize,
    traj: Vec<GradedLine>,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "role", rename_all = "lowercase")]
enum GradedLine {
    Tool {
        content: String,
    },
    #[serde(other)]
    Other,
}

impl Grade {
    /// In the order of [`Benchmark::recordings`](super::Benchmark::recordings).
    pub fn load(folder: &Path) -> Result<Vec<Self>, DataError> {
        let mut grades: Vec<Self> = read_json(&folder.join(RECORDINGS))?;
        grades.sort_by_key(|grade| (grade.task_id, grade.trial));
        Ok(grades)
    }

    pub fn passed(&self) -> bool {
        self.reward >= 1.0
    }

    pub(super) fn tool_results(&self) -> impl Iterator<Item = &str> {
        self.traj.iter().filter_map(|line| match line {
            GradedLine::Tool { content } => Some(content.as_str()),
            GradedLine::Other => None,
        })
    }
}
