//! Counters, histograms and gauges, through the crate `metrics`. It needs the feature `metrics`.
//!
//! Install a recorder first, such as that of `metrics-exporter-prometheus`. Then:
//!
//! ```
//! let builder = picoflow::Engine::builder().observe(picoflow::metrics::observer());
//! ```
//!
//! The names are OpenTelemetry's where it has them. No label is a session, a person or a tenant.

use std::hash::BuildHasher;

use foldhash::HashMap;
use metrics::{
    Key, Label, Level, Metadata, Recorder, Unit, counter, describe_counter, describe_gauge,
    describe_histogram, gauge,
};
use parking_lot::RwLock;

use crate::store::Queue;
use crate::{Engine, Error, Measurement, Usage};

const TURNS: &str = "picoflow.turns";
const FAILED_TURNS: &str = "picoflow.turns.failed";
const TURN_TIME: &str = "gen_ai.invoke_agent.duration";
const MODEL_TIME: &str = "gen_ai.client.operation.duration";
const FIRST_CHUNK: &str = "gen_ai.client.operation.time_to_first_chunk";
const TOKENS: &str = "gen_ai.client.token.usage";
const COST: &str = "picoflow.cost.nanodollars";
const UNPRICED: &str = "picoflow.unpriced_calls";
const TOOL_TIME: &str = "gen_ai.execute_tool.duration";
const STORE_TIME: &str = "db.client.operation.duration";
const DEPTH: &str = "picoflow.queue.depth";
const AGE: &str = "picoflow.queue.age";

const AGENT: &str = "gen_ai.agent.name";
const ERROR: &str = "error.type";
const METADATA: Metadata = Metadata::new(module_path!(), Level::INFO, Some(module_path!()));

/// For [`EngineBuilder::observe`](crate::EngineBuilder::observe). It describes each metric to the recorder.
pub fn observer() -> impl Fn(Measurement<'_>) + Send + Sync {
    describe_counter!(TURNS, "Turns that have ended, of requests and of jobs");
    describe_counter!(FAILED_TURNS, "Those of them that failed");
    describe_histogram!(TURN_TIME, Unit::Seconds, "The time of a turn");
    describe_histogram!(
        MODEL_TIME,
        Unit::Seconds,
        "The time of one attempt to call a model"
    );
    describe_histogram!(
        FIRST_CHUNK,
        Unit::Seconds,
        "The time until a model's first token"
    );
    describe_histogram!(
        TOKENS,
        "The tokens that a call read, and those that it wrote"
    );
    describe_counter!(
        COST,
        "What model calls have cost, in billionths of a US dollar"
    );
    describe_counter!(UNPRICED, "Model calls whose cost is not known");
    describe_histogram!(TOOL_TIME, Unit::Seconds, "The time of a tool");
    describe_histogram!(STORE_TIME, Unit::Seconds, "The time of a call of the store");
    describe_gauge!(
        DEPTH,
        "Sessions with work that is due, parked, blocked or waiting for staff"
    );
    describe_gauge!(
        AGE,
        Unit::Seconds,
        "For how long the first of them has waited"
    );
    let series = Series::default();
    move |measurement| series.record(measurement)
}

/// Sets the gauges of waiting work, from the store. Call it before each scrape: a worker that has stopped could not.
/// Every replica gives the same figures, so take their maximum.
pub async fn measure_queues(engine: &Engine) -> Result<(), Error> {
    // So that a flow's first turn shows as a rise.
    engine
        .flows()
        .for_each(|flow| counter!(TURNS, AGENT => flow).increment(0));
    let queues = [
        (Queue::Due, "due"),
        (Queue::Parked, "parked"),
        (Queue::Blocked, "blocked"),
        (Queue::Staff, "staff"),
    ];
    for (queue, name) in queues {
        let (depth, age) = engine.queue_depth(queue).await?;
        gauge!(DEPTH, "queue" => name).set(depth as f64);
        gauge!(AGE, "queue" => name).set(age);
    }
    Ok(())
}

/// One with an empty value is left out.
type Labels<'a> = [(&'static str, &'a str)];

/// The key of each series, by a hash of its name and labels, since making one costs more than recording.
/// Not their handles, which an exporter forgets when they are idle.
#[derive(Default)]
struct Series(RwLock<HashMap<u64, Key>>);

impl Series {
    fn record(&self, measurement: Measurement<'_>) {
        match measurement {
            Measurement::Turn {
                flow,
                elapsed,
                error,
            } => {
                let labels = [
                    (AGENT, flow),
                    (ERROR, error.map_or("", |code| code.as_str())),
                ];
                self.count(TURNS, &[(AGENT, flow)], 1);
                if error.is_some() {
                    self.count(FAILED_TURNS, &labels, 1);
                }
                self.sample(TURN_TIME, &labels, elapsed.as_secs_f64());
            }
            Measurement::ModelCall {
                flow,
                operation,
                provider,
                model,
                usage,
                dollars,
                elapsed,
                first_chunk,
                error,
            } => {
                let labels_with = |extra| {
                    [
                        (AGENT, flow),
                        ("gen_ai.operation.name", operation),
                        ("gen_ai.provider.name", provider),
                        ("gen_ai.request.model", model),
                        extra,
                    ]
                };
                let kind = error.map(|kind| format!("{kind:?}")).unwrap_or_default();
                self.sample(
                    MODEL_TIME,
                    &labels_with((ERROR, &*kind)),
                    elapsed.as_secs_f64(),
                );
                let labels = labels_with((ERROR, ""));
                if let Some(wait) = first_chunk {
                    self.sample(FIRST_CHUNK, &labels, wait.as_secs_f64());
                }
                if error.is_some() && usage == Usage::default() {
                    return;
                }
                for (kind, tokens) in [
                    ("input", usage.input_tokens()),
                    ("output", usage.output_tokens()),
                ] {
                    self.sample(
                        TOKENS,
                        &labels_with(("gen_ai.token.type", kind)),
                        tokens as f64,
                    );
                }
                match dollars {
                    Some(dollars) => self.count(COST, &labels, (dollars * 1e9).round() as u64),
                    None => self.count(UNPRICED, &labels, 1),
                }
            }
            Measurement::Tool {
                flow,
                tool,
                elapsed,
                error,
            } => {
                let error = error.map_or("", |code| code.as_str());
                let labels = [(AGENT, flow), ("gen_ai.tool.name", tool), (ERROR, error)];
                self.sample(TOOL_TIME, &labels, elapsed.as_secs_f64());
            }
            Measurement::Store {
                method,
                elapsed,
                has_failed,
            } => {
                let error = if has_failed { "STORE_FAILED" } else { "" };
                let labels = [("db.operation.name", method), (ERROR, error)];
                self.sample(STORE_TIME, &labels, elapsed.as_secs_f64());
            }
        }
    }

    fn count(&self, name: &'static str, labels: &Labels<'_>, amount: u64) {
        self.with_key(name, labels, |recorder, key| {
            recorder.register_counter(key, &METADATA).increment(amount)
        });
    }

    fn sample(&self, name: &'static str, labels: &Labels<'_>, value: f64) {
        self.with_key(name, labels, |recorder, key| {
            recorder.register_histogram(key, &METADATA).record(value)
        });
    }

    fn with_key(
        &self,
        name: &'static str,
        labels: &Labels<'_>,
        record: impl FnOnce(&dyn Recorder, &Key),
    ) {
        let keys = self.0.read();
        let hash = keys.hasher().hash_one((name, labels));
        if let Some(key) = keys.get(&hash) {
            return metrics::with_recorder(|recorder| record(recorder, key));
        }
        drop(keys);
        let labels = labels.iter().filter(|(_, value)| !value.is_empty());
        let labels =
            Vec::from_iter(labels.map(|(name, value)| Label::new(*name, value.to_string())));
        let key = Key::from_parts(name, labels);
        metrics::with_recorder(|recorder| record(recorder, &key));
        self.0.write().insert(hash, key);
    }
}
