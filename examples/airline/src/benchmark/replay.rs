//! Sends the recordings through the engine. Nothing here can reach a [`Grade`](super::Grade).

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;
use picoflow::journal::Fact;
use picoflow::provider::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
use picoflow::{Result, ToolCall};
use picoflow_testkit::eval::{Played, Report, Suite, Trial, User};

use super::recording::Line;
use super::scoring::scenario_name;
use super::{Benchmark, Recording};
use crate::plain::Plain;

/// The recorded user leaves with this, and the agent never sees that message.
const STOP: &str = "###STOP###";

pub struct Replayed {
    /// Its trials are in the order of [`Benchmark::recordings`].
    pub report: Report,
    /// What our tools answered, by scenario and trial.
    pub(super) tool_results: BTreeMap<(String, usize), Vec<String>>,
}

impl Benchmark {
    pub async fn replay(&self) -> Result<Replayed> {
        let mut by_name = BTreeMap::new();
        let mut scenarios = Vec::new();
        for trials in self
            .recordings
            .chunk_by(|left, right| left.task_id == right.task_id)
        {
            let id = trials[0].task_id;
            by_name.insert(scenario_name(id), trials);
            scenarios.push(self.scenario(id, User::scripts(trials.iter().map(user_script))));
        }
        let set_up = |trial: &Trial| {
            let recording = &by_name[trial.scenario()][trial.index()];
            let playback = Arc::new(Playback::of(recording));
            self.engine()
                .service(Arc::clone(&playback))
                .provider("openai", playback)
        };

        // A report has no tool results, so a check that always holds collects them.
        let collected = Arc::new(Mutex::new(BTreeMap::new()));
        let collector = Arc::clone(&collected);
        let collect = move |played: &Played| {
            let trial = played.trial();
            let key = (trial.scenario().to_owned(), trial.index());
            collector.lock().insert(key, tool_results(played));
            Ok(true)
        };
        let report = Suite::new::<Plain>(set_up)
            .scenarios(scenarios)
            .check("the recording reaches an end", |played| {
                Ok(played.service::<Arc<Playback>>()?.was_played_exactly())
            })
            .check("the tool results are collected", collect)
            .trials(self.recordings.len() / self.tasks.len())
            .progress_bar()
            .run()
            .await?;
        let tool_results = std::mem::take(&mut *collected.lock());
        Ok(Replayed {
            report,
            tool_results,
        })
    }
}

fn user_script(recording: &Recording) -> Vec<&str> {
    let said = recording.traj.iter().filter_map(|line| match line {
        Line::User { content } => Some(content.as_str()),
        _ => None,
    });
    said.take_while(|text| !text.contains(STOP)).collect()
}

fn tool_results(played: &Played) -> Vec<String> {
    let facts = played.entries().iter().map(|entry| entry.fact());
    let results = facts.filter_map(|fact| match fact {
        Fact::ToolReturned { result, .. } => Some(result.clone()),
        _ => None,
    });
    results.collect()
}

/// A model that gives the recorded answers in order.
struct Playback {
    answers: Vec<ModelResponse>,
    asked: AtomicUsize,
}

impl Playback {
    fn of(recording: &Recording) -> Self {
        let mut answers = Vec::new();
        for line in &recording.traj {
            let Line::Assistant {
                content,
                tool_calls,
            } = line
            else {
                continue;
            };
            let mut answer = ModelResponse::new(content.as_deref().unwrap_or_default());
            for (index, call) in tool_calls.iter().flatten().enumerate() {
                // The recordings reuse ids within a conversation.
                let id = format!("call_{}_{index}", answers.len());
                let function = &call.function;
                answer = answer.with_call(ToolCall::new(id, &function.name, &function.arguments));
            }
            answers.push(answer);
        }
        let asked = AtomicUsize::new(0);
        Self { answers, asked }
    }

    /// False for a recording that was cut at the step limit, where the agent still owed an answer.
    fn was_played_exactly(&self) -> bool {
        self.asked.load(Ordering::Relaxed) == self.answers.len()
    }
}

impl Provider for Playback {
    async fn complete(
        &self,
        _: &ModelRequest,
        _: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let next = self.answers.get(self.asked.fetch_add(1, Ordering::Relaxed));
        // An error would end the trial before its checks.
        Ok(next
            .cloned()
            .unwrap_or_else(|| ModelResponse::new("(The recording ends here.)")))
    }
}
