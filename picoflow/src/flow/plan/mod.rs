//! A flow as the engine runs it: its tables joined with its configuration, validated, and with
//! every schema compiled. It is built once.

mod admission;
mod aliases;
mod diagram;
mod form;
mod mermaid;
mod output;
mod signals;
mod toolbox;
mod variants;

use std::any::TypeId;
use std::collections::BTreeMap;
use std::time::Duration;

use foldhash::HashMap;

use super::answers::PlainAnswers;
use super::config::{Bursts, Compaction, FlowConfig, StepConfig, Variant};
use super::directions::StepRef;
use super::middleware::{Chain, Setup};
use super::notes::{KEEP_NOTE, Notes};
use super::policy::{Budget, CallPolicy, DecisionPolicy};
use super::tables::{ChatHooks, DecisionHooks, DynState, FlowDef, Kind, StepDef};
use crate::data::{Model, SessionId};
use crate::error::{Error, ErrorCode};
use crate::hook::Hook;
use crate::provider::{Providers, Question};
use crate::schema::Schema;

pub(crate) use admission::Admitted;
pub use diagram::{Diagram, DiagramEdge, DiagramStep, EdgeKind, StepKind};
pub(crate) use form::{FormPlan, Update};
pub(crate) use output::OutputShape;
pub(crate) use toolbox::{Binding, ExternalTool, ExternalTools, Implementation, Registry, Toolbox};

pub(crate) struct Plan {
    pub def: FlowDef,
    pub steps: Vec<StepPlan>,
    pub compaction: BTreeMap<String, Compaction>,
    pub shows_remarks: bool,
    pub bursts: Option<Bursts>,
    pub idle_limit: Option<Duration>,
    pub answers: PlainAnswers,
    pub variants: Vec<Variant>,
    pub has_customer_states: bool,
    /// The engine's, and then the flow's.
    pub middleware: Chain,
    model: Model,
    call_policy: CallPolicy,
    decision_policy: DecisionPolicy,
    by_type: HashMap<TypeId, usize>,
    by_name: HashMap<&'static str, usize>,
    signals: signals::Signals,
}

pub(crate) struct StepPlan {
    pub def: StepDef,
    pub namespace: String,
    pub tools: Toolbox,
    pub output: Option<OutputShape>,
    pub questions: Option<(Vec<Question>, Schema)>,
    pub form: Option<FormPlan>,
    /// It or one of its tool sets has a handler for a signal.
    pub has_handlers: bool,
    /// It exposes the tools of [`TakeNotes`](crate::customers::TakeNotes).
    pub takes_notes: bool,
    /// The engine's, the flow's, and then the step's own.
    pub middleware: Chain,
    pub config: StepConfig,
}

impl Plan {
    pub fn build(
        def: FlowDef,
        steps: &[StepDef],
        mut config: FlowConfig,
        external: &ExternalTools,
    ) -> Result<Self, Error> {
        let registry = Registry::build(&def, steps, external)?;
        let signals = signals::all_of(&def, steps);
        let mut plans = Vec::new();
        let mut by_type = HashMap::default();
        let mut by_name = HashMap::default();
        for (index, step) in steps.iter().enumerate() {
            let overrides = config.steps.remove(&step.state.id);
            let overrides = overrides.unwrap_or_else(|| StepConfig::new(step.id()));
            let tools = registry.toolbox(index, steps)?;
            plans.push(StepPlan::build(
                *step,
                tools,
                overrides,
                &config.middleware,
            )?);
            by_type.insert(step.state.id, index);
            by_name.insert(step.id(), index);
            by_name.extend(step.info.aliases.iter().map(|alias| (alias.text, index)));
        }
        let has_notes = by_type.contains_key(&TypeId::of::<Notes>());
        for plan in &mut plans {
            plan.takes_notes = has_notes && plan.tools.binding(KEEP_NOTE).is_some();
        }
        if let Some(unlisted) = config.steps.values().next() {
            return Err(Error::config(format!(
                "Flow '{}' configures step '{}' but does not list it",
                def.info.id, unlisted.step
            )));
        }
        let (call_policy, decision_policy) = def.hooks.policies();
        Ok(Self {
            by_name,
            by_type,
            has_customer_states: steps.iter().any(|step| step.is_customers),
            def,
            steps: plans,
            compaction: config.compaction,
            shows_remarks: config.shows_remarks,
            bursts: config.bursts,
            idle_limit: config.idle_limit,
            answers: config.answers,
            variants: config.variants,
            signals,
            middleware: config.middleware,
            model: config.model,
            call_policy,
            decision_policy,
        })
    }

    /// Finds what would otherwise fail in the middle of a conversation.
    pub fn validate(&self, providers: &Providers) -> Result<(), Error> {
        self.call_policy.budget(self.id())?;
        self.check_variants(providers)?;
        if let Some(word) = self.answers.ambiguous() {
            let flow = self.id();
            return Err(Error::config(format!(
                "Flow '{flow}' has the answer '{word}', which is blank, or both a yes and a no"
            )));
        }
        let of_steps = self.steps.iter().flat_map(|step| &step.config.middleware.0);
        for layer in self.middleware.0.iter().chain(of_steps) {
            let middleware = layer.name;
            let checked = layer.methods.check(&Setup {
                providers,
                middleware,
            });
            let what = format_args!("The setup of middleware `{middleware}`");
            checked.map_err(|error| error.into_error(ErrorCode::InvalidConfig, what))?;
        }
        for step in &self.steps {
            let state = (step.def.state.new)();
            let (model, _) = match step.def.kind {
                Kind::Chat(hooks) => self.chat_settings(step, hooks, &*state)?,
                Kind::Decision(hooks) => self.decision_settings(step, hooks, &*state)?,
                Kind::Logic(_) | Kind::State => continue,
            };
            step.check_model(&model, providers)?;
        }
        for (namespace, compaction) in &self.compaction {
            if let Some(problem) = self.problem_with(compaction, namespace) {
                return Err(Error::config(format!(
                    "Flow '{}' sets a compaction for '{namespace}', but {problem}",
                    self.id()
                )));
            }
            if let Some(model) = &compaction.summariser {
                providers.check_chat(model, namespace)?;
            }
        }
        Ok(())
    }

    fn problem_with(&self, compaction: &Compaction, namespace: &str) -> Option<&'static str> {
        let Compaction { after, keep, .. } = *compaction;
        if self.steps.iter().all(|step| step.namespace != namespace) {
            Some("no step uses that namespace")
        } else if keep == 0 {
            Some("it must keep at least 1 message")
        } else if compaction.summariser.is_some() && after <= keep {
            Some("`after` must be more than `keep`")
        } else {
            (after < keep).then_some("`after` must not be less than `keep`")
        }
    }

    pub fn id(&self) -> &'static str {
        self.def.info.id
    }

    pub fn find(&self, step: &StepRef) -> Result<usize, Error> {
        let index = match step {
            StepRef::Type(id, _) => self.by_type.get(id).copied(),
            StepRef::Name(name) => self.find_name(name),
        };
        index.ok_or_else(|| {
            let (kind, list) = match step {
                StepRef::Type(_, info) if !info.is_step => ("state", "state"),
                _ => ("step", "steps"),
            };
            let message = format!(
                "Flow '{}' does not list {kind} '{}'. Add it to #[flow({list}(..))]",
                self.id(),
                step.name()
            );
            Error::new(ErrorCode::StepNotFound, message)
        })
    }

    /// A step that a stored session is at, or has suspended.
    pub fn find_stored(&self, step: &str, session: SessionId) -> Result<usize, Error> {
        let found = self
            .find_name(step)
            .filter(|index| self.steps[*index].def.info.is_step);
        found.ok_or_else(|| {
            let remedy = "Add an alias, or move it in `restore`";
            let message = format!(
                "Session {session} is at step '{step}', which flow '{}' lacks. {remedy}",
                self.id()
            );
            Error::new(ErrorCode::SessionUnreadable, message)
        })
    }

    pub fn find_name(&self, id_or_alias: &str) -> Option<usize> {
        self.by_name.get(id_or_alias).copied()
    }

    pub fn chat_settings(
        &self,
        step: &StepPlan,
        hooks: &dyn ChatHooks,
        state: &dyn DynState,
    ) -> Result<(Model, Budget), Error> {
        let config = &step.config;
        let own_model = config.model.clone().or_else(|| hooks.model(state));
        let model = own_model.unwrap_or_else(|| self.model.clone());
        let own_policy = config.call_policy.over(hooks.call_policy(state));
        let budget = own_policy.over(self.call_policy).budget(step.def.id())?;
        Ok((model, budget))
    }

    pub fn decision_settings(
        &self,
        step: &StepPlan,
        hooks: &dyn DecisionHooks,
        state: &dyn DynState,
    ) -> Result<(Model, Budget), Error> {
        let configured = step.config.decision_policy.clone();
        let own_policy = configured.over(&hooks.decision_policy(state));
        let policy = own_policy.over(&self.decision_policy);
        let budget = policy.budget(self.call_policy, step.def.id())?;
        let own_model = step.config.model.clone().or(policy.model);
        Ok((own_model.unwrap_or_else(|| self.model.clone()), budget))
    }

    /// For a model call that is no step's own.
    pub fn budget(&self, policy: CallPolicy) -> Result<Budget, Error> {
        policy.over(self.call_policy).budget(self.id())
    }
}

impl StepPlan {
    /// Checks that a provider would answer the step under this model.
    pub fn check_model(&self, model: &Model, providers: &Providers) -> Result<(), Error> {
        let id = self.def.id();
        match self.def.kind {
            Kind::Chat(_) => providers.check_chat(model, id),
            Kind::Decision(_) => providers.check_decider(model, id),
            Kind::Logic(_) | Kind::State => {
                Err(Error::config(format!("Logic step '{id}' uses no model")))
            }
        }
    }

    fn build(
        def: StepDef,
        mut tools: Toolbox,
        config: StepConfig,
        outer: &Chain,
    ) -> Result<Self, Error> {
        let unused = match def.kind {
            Kind::State if !config.is_plain() => Some("setting"),
            Kind::Logic(_) if config.model.is_some() => Some("model"),
            Kind::Logic(_) | Kind::Decision(_) if config.call_policy != CallPolicy::new() => {
                Some("call policy")
            }
            Kind::Logic(_) | Kind::Chat(_) if config.decision_policy != DecisionPolicy::new() => {
                Some("decision policy")
            }
            _ => None,
        };
        if let Some(setting) = unused {
            return Err(Error::config(format!(
                "Step '{}' is given a {setting}, which its kind of step does not use",
                def.id()
            )));
        }
        let namespace = def.namespace(Some(&config)).to_owned();
        let mut output = None;
        if let Kind::Chat(hooks) = def.kind
            && let Some(schema) = hooks.output_schema()
        {
            output = Some(OutputShape::new(schema, def.id())?);
        }
        let mut form = None;
        if let Some((info, hooks)) = def.form {
            let plan = FormPlan::new(info, hooks, def.body.hooks.has(Hook::Confirmation))?;
            tools.add_form(info, &plan.spec);
            form = Some(plan);
        }
        let mut questions = None;
        if let Kind::Decision(hooks) = def.kind {
            let all = Question::all_in(&hooks.answers_schema());
            let schema = Schema::compile(Question::schema_of(&all), def.id())?;
            questions = Some((all, schema));
        }
        Ok(Self {
            def,
            namespace,
            tools,
            output,
            questions,
            form,
            has_handlers: def.bodies().any(|body| !body.handlers.is_empty()),
            takes_notes: false,
            middleware: outer.around(&config.middleware),
            config,
        })
    }
}
