//! What a flow, or the application that runs it, can override.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::time::Duration;

use super::answers::PlainAnswers;
use super::middleware::{Chain, Layer, Middleware};
use super::policy::{CallPolicy, DecisionPolicy};
use super::tables::StepState;
use crate::data::Model;

/// A flow's overrides. See [`Flow::configure`](crate::Flow::configure) and
/// [`EngineBuilder::flow_with`](crate::EngineBuilder::flow_with).
///
/// ```
/// use picoflow::{EndSession, FlowConfig, Model, Compaction};
///
/// fn configure(config: &mut FlowConfig) {
///     let small = Model::new("openai", "gpt-6-luna");
///     config.step::<EndSession>().memory("desk").model(small.clone());
///     config.compaction("desk", Compaction::summary(small, 24, 8));
/// }
/// ```
#[derive(Debug)]
pub struct FlowConfig {
    pub(crate) model: Model,
    pub(crate) steps: BTreeMap<TypeId, StepConfig>,
    pub(crate) compaction: BTreeMap<String, Compaction>,
    pub(crate) shows_remarks: bool,
    pub(crate) bursts: Option<Bursts>,
    pub(crate) idle_limit: Option<Duration>,
    pub(crate) answers: PlainAnswers,
    pub(crate) variants: Vec<Variant>,
    pub(crate) middleware: Chain,
}

impl FlowConfig {
    pub(crate) fn new(model: Model) -> Self {
        Self {
            model,
            steps: BTreeMap::new(),
            compaction: BTreeMap::new(),
            shows_remarks: false,
            bursts: None,
            idle_limit: None,
            answers: PlainAnswers::default(),
            variants: Vec::new(),
            middleware: Chain::default(),
        }
    }

    /// Replaces [`Flow::model`](crate::Flow::model).
    pub fn model(&mut self, model: Model) -> &mut Self {
        self.model = model;
        self
    }

    /// The overrides of step `S`, which the flow must list.
    pub fn step<S: StepState>(&mut self) -> &mut StepConfig {
        self.steps
            .entry(TypeId::of::<S>())
            .or_insert_with(|| StepConfig::new(S::INFO.id.text))
    }

    /// Shows the user what a model writes beside a tool call, such as "Let me look that up", as
    /// [`Reply::remarks`](crate::Reply::remarks). By default only the model's memory has it.
    pub fn show_remarks(&mut self) -> &mut Self {
        self.shows_remarks = true;
        self
    }

    /// Sets what becomes of messages that come while a turn runs. The default is [`Bursts::Queue`], and
    /// [`Bursts::Interrupt`] for those that are [enqueued](crate::Engine::enqueue), as a messaging channel's are.
    pub fn bursts(&mut self, bursts: Bursts) -> &mut Self {
        self.bursts = Some(bursts);
        self
    }

    /// Ends a session that has had no turn for so long. Nothing is sent, and no hook runs. The next message starts
    /// a new session, also where no [worker](crate::Engine::worker) has come to end this one.
    ///
    /// A session is not idle while it has a timer, a signal that can run or a reply to make, or while it waits for staff.
    pub fn end_after_idle(&mut self, time: Duration) -> &mut Self {
        self.idle_limit = Some(time);
        self
    }

    /// Sets the messages that approve or deny a pending [`Approval`](crate::Approval), in place of the English ones.
    /// Case, white space and the punctuation of a statement do not count. With none, only
    /// [`Turn::approve`](crate::Turn::approve) approves.
    ///
    /// ```
    /// # fn configure(config: &mut picoflow::FlowConfig) {
    /// config.answers(&["yes", "sí", "si"], &["no"]);
    /// # }
    /// ```
    pub fn answers(&mut self, yes: &[&str], no: &[&str]) -> &mut Self {
        self.answers = PlainAnswers::new(yes, no);
        self
    }

    /// Sends a share of the flow's customers, from 0 to 1, to a variant: an A/B test. A prompt or a hook asks
    /// [`Cx::variant`](crate::Cx::variant), and the [report](crate::report::Report::compare) compares it with the rest, `control`.
    ///
    /// A session keeps the variant that it began with. That follows from its owner, or else its key, so each customer gets the same
    /// one every time. Raising the share moves customers only into the variant.
    ///
    /// ```
    /// # fn configure(config: &mut picoflow::FlowConfig) {
    /// config.variant("brief", 0.2);
    /// config.variant("haiku", 0.1).model(picoflow::Model::new("anthropic", "claude-haiku-4-5"));
    /// # }
    /// ```
    pub fn variant(&mut self, name: &'static str, share: f64) -> &mut Variant {
        self.variants.push_mut(Variant {
            name,
            share,
            model: None,
        })
    }

    /// Adds middleware around every step, inside the engine's.
    pub fn middleware(&mut self, middleware: impl Middleware) -> &mut Self {
        self.middleware.0.push(Layer::new(middleware));
        self
    }

    /// Bounds a memory namespace, which otherwise keeps every message.
    pub fn compaction(
        &mut self,
        namespace: impl Into<String>,
        compaction: Compaction,
    ) -> &mut Self {
        self.compaction.insert(namespace.into(), compaction);
        self
    }
}

/// One of a flow's [variants](FlowConfig::variant).
#[derive(Debug)]
pub struct Variant {
    pub(crate) name: &'static str,
    pub(crate) share: f64,
    pub(crate) model: Option<Model>,
}

impl Variant {
    pub(crate) const CONTROL: &str = "control";

    /// Replaces the flow's model. A step that has another model keeps it.
    pub fn model(&mut self, model: Model) -> &mut Self {
        self.model = Some(model);
        self
    }
}

/// What a flow does when messages come faster than it answers them.
///
/// A turn that gives way stores its message, and gets a [silent](crate::Reply::is_silent) reply. The
/// newest turn answers them all as one message.
///
/// That has a line for each, and the transcript keeps them apart. If the newest turn never comes or fails, a worker
/// answers after 2 s, and a repeat of the request gets that reply.
///
/// Bursts keep their order and merge across replicas. A message on another replica interrupts within half a second. The
/// tokens of an interrupted call are not counted, though the provider may bill them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Bursts {
    /// Each message gets a turn and a reply of its own, in order.
    Queue,
    /// The running turn finishes. Those that waited behind it give way to the newest.
    Merge,
    /// The running turn gives way too, if it is waiting for its step's model. A tool, a hook or an
    /// effect is never cut.
    Interrupt,
}

/// One flow's overrides of a step's own settings.
#[derive(Debug)]
pub struct StepConfig {
    pub(crate) step: &'static str,
    pub(crate) memory: Option<String>,
    pub(crate) model: Option<Model>,
    pub(crate) call_policy: CallPolicy,
    pub(crate) decision_policy: DecisionPolicy,
    pub(crate) middleware: Chain,
}

impl StepConfig {
    pub(crate) fn new(step: &'static str) -> Self {
        Self {
            step,
            memory: None,
            model: None,
            call_policy: CallPolicy::new(),
            decision_policy: DecisionPolicy::new(),
            middleware: Chain::default(),
        }
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.memory.is_none()
            && self.model.is_none()
            && self.call_policy == CallPolicy::new()
            && self.decision_policy == DecisionPolicy::new()
            && self.middleware.0.is_empty()
    }

    /// Sets the memory namespace.
    pub fn memory(&mut self, namespace: impl Into<String>) -> &mut Self {
        self.memory = Some(namespace.into());
        self
    }

    /// Adds middleware around this step, inside the flow's.
    pub fn middleware(&mut self, middleware: impl Middleware) -> &mut Self {
        self.middleware.0.push(Layer::new(middleware));
        self
    }

    /// Sets the model of a chat or decision step.
    pub fn model(&mut self, model: Model) -> &mut Self {
        self.model = Some(model);
        self
    }

    /// Overrides settings of a chat step's policy.
    pub fn call_policy(&mut self, policy: CallPolicy) -> &mut Self {
        self.call_policy = policy;
        self
    }

    /// Overrides settings of a decision step's policy.
    pub fn decision_policy(&mut self, policy: DecisionPolicy) -> &mut Self {
        self.decision_policy = policy;
        self
    }
}

/// How a namespace is kept short. It applies before a step of the namespace runs.
///
/// The cut always falls before a user's message, so that no exchange is split. A few more
/// messages than asked for may therefore stay.
///
/// - The summariser reads text files, and is told only the names of other files. If the messages are too many for it,
///   it gets them in parts.
/// - If the summariser fails or says nothing, the history stays, the session records a warning, and the turn goes on.
/// - If a request overflows the model's context, it is tried once more with a further cut, which is kept only if that
///   helps. `CONTEXT_OVERFLOW` means that the newest exchange does not fit by itself.
///
/// ```
/// use picoflow::{FlowConfig, Compaction};
///
/// fn configure(config: &mut FlowConfig) {
///     config.compaction("desk", Compaction::window(40));
/// }
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Compaction {
    pub(crate) summariser: Option<Model>,
    pub(crate) after: usize,
    pub(crate) keep: usize,
}

impl Compaction {
    /// Keeps the newest `keep` messages, and drops the rest. Once it is full, each turn changes how
    /// the history starts, which spoils the provider's prompt cache.
    pub fn window(keep: usize) -> Self {
        Self::batched_window(keep, keep)
    }

    /// Once there are more than `after` messages, drops all but the newest `keep`. Between two cuts
    /// the history only grows, so the provider's prompt cache holds.
    pub fn batched_window(after: usize, keep: usize) -> Self {
        Self {
            summariser: None,
            after,
            keep,
        }
    }

    /// Once there are more than `after` messages, has `model` summarise all but the newest `keep`.
    /// If that fails, the history stays and the session records a warning.
    pub fn summary(model: Model, after: usize, keep: usize) -> Self {
        Self {
            summariser: Some(model),
            after,
            keep,
        }
    }
}
