//! Counters, histograms and gauges, through the crate `metrics`. It needs the feature `metrics`.
//!
//! Install a recorder first, such as that of `metrics-exporter-prometheus`. Then:
//!
//! ```
//! let builder = picoflow::Engine::builder().observe(picoflow::metrics::observer());
//! ```
//!
//! The names are OpenTelemetry's where it has them. No label is a session, a person or a tenant.

use std::hash::{BuildHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use metrics::{
    Counter, Histogram, Label, Unit, counter, describe_counter, describe_gauge, describe_histogram,
    gauge, histogram,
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
/// An exporter may forget a series that is idle, and its handle then records nothing.
const HANDLE_KEPT: Duration = Duration::from_secs(1);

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
    // So that a flow's first turn, and its first failure, show as a rise. The errors' codes are labels of the turns' time.
    for flow in engine.flows() {
        counter!(TURNS, AGENT => flow).increment(0);
        counter!(FAILED_TURNS, AGENT => flow).increment(0);
    }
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

/// Finding a series in a recorder costs far more than recording.
#[derive(Default)]
struct Series {
    counters: Handles<Counter>,
    histograms: Handles<Histogram>,
}

/// By a hash of the series, each with the time that it was asked for.
struct Handles<Handle>(RwLock<HashMap<u64, (Handle, Instant)>>);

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
                    self.count(FAILED_TURNS, &[(AGENT, flow)], 1);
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
        let register = |labels| counter!(name, labels);
        self.counters
            .with(name, labels, register, |counter| counter.increment(amount));
    }

    fn sample(&self, name: &'static str, labels: &Labels<'_>, value: f64) {
        let register = |labels| histogram!(name, labels);
        self.histograms
            .with(name, labels, register, |histogram| histogram.record(value));
    }
}

impl<Handle> Handles<Handle> {
    fn with(
        &self,
        name: &str,
        labels: &Labels<'_>,
        register: impl FnOnce(Vec<Label>) -> Handle,
        record: impl FnOnce(&Handle),
    ) {
        let handles = self.0.read();
        // A metric always has the same labels, so their values tell its series apart.
        let mut hasher = handles.hasher().build_hasher();
        name.hash(&mut hasher);
        labels.iter().for_each(|(_, value)| value.hash(&mut hasher));
        let hash = hasher.finish();
        if let Some((handle, since)) = handles.get(&hash)
            && since.elapsed() < HANDLE_KEPT
        {
            return record(handle);
        }
        drop(handles);
        let labels = labels.iter().filter(|(_, value)| !value.is_empty());
        let handle = register(
            labels
                .map(|(name, value)| Label::new(*name, value.to_string()))
                .collect(),
        );
        record(&handle);
        self.0.write().insert(hash, (handle, Instant::now()));
    }
}

impl<Handle> Default for Handles<Handle> {
    fn default() -> Self {
        Self(RwLock::default())
    }
}
