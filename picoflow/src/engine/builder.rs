use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::slots::Slots;
use super::{Core, Engine};
use crate::data::Model;
use crate::error::Error;
use crate::flow::config::FlowConfig;
use crate::flow::middleware::{Chain, Layer, Middleware};
use crate::flow::plan::{ExternalTools, Plan};
use crate::flow::tables::{Discovered, FlowDef, RegisteredFlow, StepDef};
use crate::journaling::Level;
use crate::limits::Limits;
use crate::provider::{
    ChatDecider, DecisionProvider, DynProvider, FairQueue, Prices, Provider, Providers,
};
use crate::session::{Runtime, Services, WallClock};
use crate::store::{AnyStore, Store, Timed};
use crate::telemetry::{Measurement, Observer};

const NO_STORE: &str = "The engine has no store. Add .store(picoflow::store::open(\"sqlite:sessions.db\").await?), \
    or .store(picoflow::store::MemoryStore::new()) if a restart may forget every session";

/// Sets up an [`Engine`].
///
/// ```
#[doc = include_str!("../doc_engine.txt")]
/// let engine = Engine::builder()
///     .flow::<Booking>()
///     .provider("openai", provider)
///     .store(picoflow::store::open("memory:").await?)
///     .build()?;
/// assert!(engine.flows().eq(["Booking"]));
/// # Ok(()) }
/// ```
#[derive(Default)]
#[must_use]
pub struct EngineBuilder {
    pub(crate) flows: Vec<FlowEntry>,
    pub(crate) external_tools: ExternalTools,
    discovers: bool,
    pub(crate) providers: Providers,
    services: Services,
    store: Option<AnyStore>,
    #[cfg(feature = "encryption")]
    keys: Option<crate::store::Keys>,
    keeps_for: Option<Duration>,
    limits: Limits,
    clock: Option<WallClock>,
    journal: Option<Level>,
    traces_content: bool,
    keeps_reports: bool,
    observer: Option<Observer>,
    middleware: Chain,
    /// Names that were given twice, which `build` reports.
    repeated: Vec<String>,
}

pub(crate) struct FlowEntry {
    pub def: FlowDef,
    pub steps: Vec<StepDef>,
    pub config: FlowConfig,
}

impl FlowEntry {
    fn new(def: &FlowDef) -> Self {
        Self {
            def: *def,
            steps: def.info.all_steps(),
            config: def.hooks.config(),
        }
    }
}

impl EngineBuilder {
    /// Adds a flow.
    pub fn flow<F: RegisteredFlow>(self) -> Self {
        self.flow_with::<F>(|_| {})
    }

    /// Adds a flow, with overrides on top of its own [`configure`](crate::Flow::configure): a model
    /// from the environment, say.
    pub fn flow_with<F: RegisteredFlow>(mut self, configure: impl FnOnce(&mut FlowConfig)) -> Self {
        let mut entry = FlowEntry::new(F::DEF);
        configure(&mut entry.config);
        self.flows.push(entry);
        self
    }

    /// Also adds every other `#[flow]` that is linked into the program.
    pub fn discover_flows(mut self) -> Self {
        self.discovers = true;
        self
    }

    /// Adds a chat provider, under the name that [`Model::new`] takes. It also
    /// answers decision steps, unless a decision provider has the same name.
    pub fn provider(mut self, name: impl Into<String>, provider: impl Provider) -> Self {
        let name = name.into();
        let provider: Arc<dyn DynProvider> = Arc::new(provider);
        if self.providers.chat.insert(name.clone(), provider).is_some() {
            self.repeated.push(format!("provider '{name}'"));
        }
        self
    }

    /// Adds a provider for decision steps only.
    pub fn decision_provider(
        mut self,
        name: impl Into<String>,
        provider: impl DecisionProvider,
    ) -> Self {
        let name = name.into();
        let deciders = &mut self.providers.deciders;
        if deciders.insert(name.clone(), Arc::new(provider)).is_some() {
            self.repeated.push(format!("decision provider '{name}'"));
        }
        self
    }

    /// Asks `provider` for the model `name`, whichever of its models a flow names: for a server that
    /// hosts one. Each model's parameters stay. Errors, events and spans report `name`.
    pub fn only_model(self, provider: impl Into<String>, name: impl Into<String>) -> Self {
        let provider = provider.into();
        self.redirect(provider.clone(), provider, name)
    }

    /// Asks provider `to` for the model `name`, wherever a flow or a stored session names a model of
    /// provider `from`, which need not be registered. The temperature, token limit and reasoning
    /// effort stay, and what [`Model::with_param`] added for another provider does not.
    pub fn redirect(
        mut self,
        from: impl Into<String>,
        to: impl Into<String>,
        name: impl Into<String>,
    ) -> Self {
        let from = from.into();
        let model = Model::new(to, name);
        let redirects = &mut self.providers.redirects;
        if redirects.insert(from.clone(), model).is_some() {
            self.repeated.push(format!("the only model of '{from}'"));
        }
        self
    }

    /// Caps the calls that this engine makes to a provider at once. A place that comes free goes to the [tenant](crate::Turn::tenant)
    /// that has the fewest, so none can crowd out another. The wait for one counts as the model's [silence](Limits::model_silence).
    pub fn max_calls(mut self, provider: impl Into<String>, calls: usize) -> Self {
        self.providers
            .caps
            .insert(provider.into(), FairQueue::new(calls.max(1)));
        self
    }

    /// Gives each call's [`Usage`](crate::Usage) its cost. By default no cost is known.
    pub fn prices(mut self, prices: Prices) -> Self {
        self.providers.prices = Some(prices);
        self
    }

    /// Counts new sessions, their steps, their outcomes and their cost, for [`Engine::report`].
    pub fn reports(mut self) -> Self {
        self.keeps_reports = true;
        self
    }

    /// Has `observer` told of each turn, model call, tool and call of the store. It runs within the turn, so keep it quick.
    /// The feature `metrics` has one.
    pub fn observe(mut self, observer: impl Fn(Measurement<'_>) + Send + Sync + 'static) -> Self {
        self.observer = Some(Arc::new(observer));
        self
    }

    /// Adds a value that hooks and tools get by its type from [`Cx::service`](crate::Cx::service).
    /// An `Arc<T>` is found as `T` too, also where that is a `dyn Trait`.
    pub fn service<T: Send + Sync + 'static>(mut self, service: T) -> Self {
        if !self.services.insert(service) {
            self.repeated
                .push(format!("service `{}`", std::any::type_name::<T>()));
        }
        self
    }

    /// Adds middleware around every flow.
    pub fn middleware(mut self, middleware: impl Middleware) -> Self {
        self.middleware.0.push(Layer::new(middleware));
        self
    }

    /// Sets where sessions are kept. An engine needs one: see [`store::open`](crate::store::open).
    pub fn store(mut self, store: impl Store) -> Self {
        self.store = Some(AnyStore::new(store));
        self
    }

    /// Encrypts all that users, models and steps write to the store. It needs the feature `encryption`.
    ///
    /// A store that has plain data is encrypted in place before its first use, and every call waits for that.
    /// Stop the replicas that have no keys first. To retire a key, see [`Engine::reencrypt`].
    #[cfg(feature = "encryption")]
    pub fn encrypt(mut self, keys: crate::store::Keys) -> Self {
        self.keys = Some(keys);
        self
    }

    /// Has the [worker](Engine::worker) delete each session of the store that was last saved longer ago than this,
    /// unless a job waits in it. It also removes older traces, and the older journal entries of
    /// a session that goes on. Each may stay a sixteenth longer.
    ///
    /// Customers' states and follow-ups stay until they are [erased](crate::customers::Customer::erase). A session's memory
    /// stays with it: bound that with [`end_after_idle`](FlowConfig::end_after_idle) or a [`Compaction`](crate::Compaction).
    pub fn keep_for(mut self, time: Duration) -> Self {
        self.keeps_for = Some(time);
        self
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// For tests: makes timers, retries, the times of saves and [`Cx::now`](crate::Cx::now) go by `now`, and not by the
    /// machine's clock.
    pub fn clock(mut self, now: impl Fn() -> SystemTime + Send + Sync + 'static) -> Self {
        self.clock = Some(Arc::new(now));
        self
    }

    /// Keeps a [journal](Engine::journal) of each session. By default there is none.
    pub fn journal(mut self, level: Level) -> Self {
        self.journal = Some(level);
        self
    }

    /// Puts prompts, messages, and tools' arguments and results into `tracing` spans, and logs each
    /// failed turn's error, which may quote them.
    ///
    /// # Spans
    ///
    /// | Span | Name in OpenTelemetry | Attributes |
    /// |---|---|---|
    /// | `turn` | `invoke_agent FLOW` | `gen_ai.agent.name`, `gen_ai.conversation.id` |
    /// | `step` | `step STEP` | `picoflow.step`, `picoflow.level` |
    /// | `model_call` | `chat MODEL`, `decide MODEL` | `gen_ai.provider.name`, `gen_ai.request.*`, `gen_ai.response.*`, `gen_ai.usage.*` |
    /// | `tool` | `execute_tool TOOL` | `gen_ai.tool.name`, `gen_ai.tool.call.id` |
    /// | `save` | `save` | `picoflow.revision`, `picoflow.bytes` |
    ///
    /// A built-in provider has OpenTelemetry's name, such as `gcp.gemini`, and a server that OpenTelemetry does not
    /// list has that of its API. The usage has `cache_read.input_tokens`, `cache_write.input_tokens` and
    /// `reasoning.output_tokens` beside the totals. `gen_ai.response.finish_reasons` is a JSON list in a string, since
    /// `tracing` has no lists.
    pub fn trace_content(mut self) -> Self {
        self.traces_content = true;
        self
    }

    /// Builds every schema, and checks what the compiler could not: providers, policies, compaction,
    /// middleware, and the tools of MCP servers.
    pub fn build(mut self) -> Result<Engine, Error> {
        if let Some(repeated) = self.repeated.first() {
            return Err(Error::config(format!(
                "The engine was given {repeated} twice"
            )));
        }
        if self.limits.lease < Duration::from_millis(1) {
            return Err(Error::config("Limits::lease must be at least 1 ms"));
        }
        if self.limits.worker_sessions == 0 || self.limits.worker_interval.is_zero() {
            return Err(Error::config(
                "Limits::worker_sessions and worker_interval cannot be 0",
            ));
        }
        if self
            .keeps_for
            .is_some_and(|time| time < Duration::from_secs(1))
        {
            return Err(Error::config("keep_for must be at least 1 s"));
        }
        if self.discovers {
            let listed = Vec::from_iter(self.flows.iter().map(|entry| entry.def.info.key));
            for Discovered(def) in inventory::iter::<Discovered>() {
                if !listed.contains(&def.info.key) {
                    self.flows.push(FlowEntry::new(def));
                }
            }
        }
        if self.flows.is_empty() {
            return Err(Error::config(
                "The engine has no flows. Add one with .flow::<F>()",
            ));
        }
        for (name, provider) in &self.providers.chat {
            self.providers
                .deciders
                .entry(name.clone())
                .or_insert_with(|| Arc::new(ChatDecider(Arc::clone(provider))));
        }
        // By now every provider is also a decider.
        for (from, target) in &self.providers.redirects {
            let method = match from == target.provider() {
                true => "only_model",
                false => "redirect",
            };
            self.providers.decider(target, method)?;
        }

        self.providers.check_settings()?;
        let mut store = self.store.ok_or_else(|| Error::config(NO_STORE))?;
        if let Some(observer) = self.observer.clone() {
            let report = move |method, elapsed, has_failed| {
                observer(Measurement::Store {
                    method,
                    elapsed,
                    has_failed,
                })
            };
            store = AnyStore::new(Timed(store, report));
        }
        #[cfg(feature = "encryption")]
        let encrypted = self
            .keys
            .map(|keys| crate::store::encryption::Encrypted::new(store.clone(), keys))
            .transpose()?;
        #[cfg(feature = "encryption")]
        let store = encrypted.clone().map_or(store, AnyStore::new);
        let mut flows = BTreeMap::new();
        for FlowEntry {
            def,
            steps,
            mut config,
        } in self.flows
        {
            config.middleware = self.middleware.around(&config.middleware);
            let plan = Arc::new(Plan::build(def, &steps, config, &self.external_tools)?);
            plan.validate(&self.providers)?;
            for name in std::iter::once(&def.info.id).chain(def.info.aliases) {
                if flows.insert(*name, Arc::clone(&plan)).is_some() {
                    return Err(Error::config(format!(
                        "Two flows have the id or alias '{name}'"
                    )));
                }
            }
        }
        let slots = Slots::new(self.limits.cache_bytes);
        let runtime = Runtime {
            providers: self.providers,
            services: self.services,
            store,
            limits: self.limits,
            clock: self.clock,
            alarm: Default::default(),
            journal: self.journal,
            traces_content: self.traces_content,
            keeps_for: self.keeps_for,
            keeps_reports: self.keeps_reports,
            observer: self.observer,
        };
        let core = Core {
            #[cfg(feature = "encryption")]
            encrypted,
            has_checked_keys: Default::default(),
            flows,
            runtime: Arc::new(runtime),
            slots,
            polls: Default::default(),
            queued: Default::default(),
            // A program may seed its other random numbers alike on every replica.
            holder: uuid::Uuid::new_v4().as_u64_pair().1,
            next_lease: 1.into(),
            turns: Default::default(),
        };
        Ok(Engine(Arc::new(core), Default::default()))
    }
}

impl fmt::Debug for EngineBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let flows: Vec<_> = self.flows.iter().map(|entry| entry.def.info.id).collect();
        f.debug_struct("EngineBuilder")
            .field("flows", &flows)
            .field("limits", &self.limits)
            .field("journal", &self.journal)
            .finish_non_exhaustive()
    }
}

impl Engine {
    /// Starts an engine, which needs at least a flow, a provider and a store.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }
}
