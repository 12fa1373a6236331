//! What the testkit needs of the engine's insides.

use std::any::Any;
use std::collections::HashMap;
use std::future::ready;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

use crate::document::{Arrival, Context, Document, FlowState, Visit};
use crate::engine::FlowEntry;
use crate::flow::form::{DraftOf, FormStep};
use crate::flow::plan::ExternalTool;
use crate::flow::tables::{
    FlowDef, FlowInfo, ImplInfo, Kind, Listing, LogicHooks, SharedHooks, StepDef,
};
use crate::provider::{ChatDecider, DynProvider, Provider, ToolSpec};
use crate::schema::Schema;
use crate::store::{SessionRecord, SessionSummary};
use crate::traits::{FlowSteps, RegisteredStep};
use crate::{
    Cx, EngineBuilder, Error, Flow, Model, RegisteredFlow, Result, Route, SessionId, direct, json,
};

/// Has `provider` answer under every name that the engine was not given.
pub fn with_fallback_provider(
    mut builder: EngineBuilder,
    provider: impl Provider,
) -> EngineBuilder {
    let provider: Arc<dyn DynProvider> = Arc::new(provider);
    builder.providers.fallback = Some((Arc::clone(&provider), Arc::new(ChatDecider(provider))));
    builder
}

/// Each step's memory namespace in flow `F`, by its id.
pub fn namespaces<F: RegisteredFlow>() -> HashMap<&'static str, String> {
    let config = F::DEF.hooks.config();
    let namespace = |step: &StepDef| step.namespace(config.steps.get(&step.state.id)).to_owned();
    (F::INFO.all_steps().iter())
        .map(|step| (step.id(), namespace(step)))
        .collect()
}

/// Whether flow `F` has a `restore` hook of its own.
pub fn restores<F: RegisteredFlow>() -> bool {
    F::DEF.body.hooks.has(crate::Hook::Restore)
}

/// A flow of one real step. Every other step keeps its state and has its hooks replaced.
#[derive(Clone)]
pub struct Isolated {
    steps: Vec<StepDef>,
    flow: FlowState,
    children: Children,
    tool_results: HashMap<String, String>,
}

/// By step, what it returns as a child or fails with.
#[derive(Clone, Default)]
struct Children(HashMap<&'static str, Result<String, String>>);

/// The hooks of every step but the one under test. As a route's target it ends the turn.
struct StandIn;

impl LogicHooks for StandIn {
    fn run<'a>(&self, _: &'a mut dyn Any, cx: &'a mut Cx) -> BoxFuture<'a, Result<Route>> {
        Box::pin(async {
            match cx.service::<Children>()?.0.get(cx.step_id()) {
                _ if !cx.is_child() => Ok(direct("")),
                Some(result) => Ok(direct(result.clone()?)),
                None => Err(format!(
                    "it has no stub. Add .child::<{}>(..) to the test",
                    cx.step().def.info.type_name
                )
                .into()),
            }
        })
    }
}

impl SharedHooks for StandIn {}

struct StepTest;

impl FlowSteps for StepTest {
    const INFO: &'static FlowInfo = &FlowInfo {
        key: 0,
        id: Isolated::FLOW,
        aliases: &[],
        version: 1,
        listing: Listing {
            steps: &[],
            states: &[],
        },
        sets: &[],
    };

    fn visit_steps(_: &mut impl super::StepVisitor) {}
}

impl Flow for StepTest {
    fn model(&self) -> Model {
        Model::new("mock", "mock")
    }
}

impl Isolated {
    pub const FLOW: &str = "StepTest";

    pub fn new(step: &StepDef) -> Self {
        let flow = FlowState::new(Self::FLOW, 1, step.id());
        let mut isolated = Self {
            steps: vec![*step],
            flow,
            children: Children::default(),
            tool_results: HashMap::new(),
        };
        step.bodies()
            .flat_map(ImplInfo::all_targets)
            .for_each(|target| isolated.list((target.def)()));
        isolated
    }

    fn list(&mut self, step: &StepDef) {
        if self
            .steps
            .iter()
            .all(|listed| listed.state.id != step.state.id)
        {
            self.steps.push(StepDef {
                includes: &[],
                body: ImplInfo::default(),
                kind: if step.info.is_step {
                    Kind::Logic(&StandIn)
                } else {
                    Kind::State
                },
                form: None,
                // A test of one step seeds and reads it as any other state.
                is_customers: false,
                ..*step
            });
        }
    }

    pub fn seed(&mut self, step: &StepDef, state: &impl serde::Serialize) -> Result<(), Error> {
        self.list(step);
        self.flow
            .set_state(step.id(), json::encode(state, "The state")?);
        Ok(())
    }

    /// For the step under test, or one that is suspended.
    pub fn seed_input(
        &mut self,
        step: &StepDef,
        input: &impl serde::Serialize,
    ) -> Result<(), Error> {
        self.visit(step)?.input = Some(json::encode(input, "The input")?.into());
        Ok(())
    }

    pub fn fill<S: FormStep + RegisteredStep>(&mut self, draft: &DraftOf<S>) -> Result<(), Error> {
        let filling = self.visit(S::DEF)?.filling();
        filling.values = json::decode(json::encode(draft, "The draft")?.get(), "The draft")?;
        Ok(())
    }

    fn visit(&mut self, step: &StepDef) -> Result<&mut Visit, Error> {
        let id = step.id();
        let problem = || {
            Error::config(format!(
                "Step '{id}' is neither the one under test nor suspended"
            ))
        };
        self.flow.visit_of_mut(id).ok_or_else(problem)
    }

    /// Puts `step` on the stack, as the innermost.
    pub fn suspend(&mut self, step: &StepDef) {
        self.list(step);
        self.flow.suspend();
        self.flow.move_cursor(step.id());
        self.flow.swap_with_suspended();
    }

    pub fn stub_child(&mut self, step: &StepDef, result: Result<String, String>) {
        self.list(step);
        self.children.0.insert(step.id(), result);
    }

    pub fn stub_tool(&mut self, tool: String, result: String) {
        self.tool_results.insert(tool, result);
    }

    pub fn set_context(&mut self, context: &impl serde::Serialize) -> Result<(), Error> {
        self.flow.context = Context::new(Some(json::encode(context, "The context")?.into()));
        Ok(())
    }

    pub fn start_fresh(&mut self) {
        self.flow.owe(Arrival::Start);
    }

    /// The stored session that the test's first turn resumes.
    pub fn session(&self) -> Result<SessionRecord, Error> {
        let mut document = Document::new(
            SessionId::random(),
            crate::data::Timestamp::now(),
            self.flow.clone(),
        );
        document.revision = 1;
        let summary = SessionSummary::new(
            document.id,
            Self::FLOW,
            self.steps[0].id(),
            document.status,
            document.updated_at.into(),
        );
        Ok(SessionRecord::new(summary, 1, document.to_json()?))
    }

    pub fn install(&self, mut builder: EngineBuilder) -> Result<EngineBuilder, Error> {
        let def = FlowDef::new(&StepTest, ImplInfo::default());
        builder.flows.push(FlowEntry {
            def,
            steps: self.steps.clone(),
            config: def.hooks.config(),
        });
        for (name, schema) in self.tools_from_elsewhere() {
            let result = self.tool_results.get(name).cloned().ok_or_else(|| {
                format!("it is defined elsewhere. Add .tool(\"{name}\", ..) to the test")
            });
            builder.external_tools.usable.push(ExternalTool {
                revised: None,
                spec: ToolSpec {
                    name: name.into(),
                    description: name.into(),
                    schema: Schema::compile(schema, name)?,
                },
                source: "the test".into(),
                needs_approval: false,
                handler: Arc::new(move |_| Box::pin(ready(result.clone().map_err(Into::into)))),
            });
        }
        Ok(builder.service(self.children.clone()))
    }

    /// Each with the schema that the step's own handler takes, or else with one that takes anything.
    fn tools_from_elsewhere(&self) -> HashMap<&'static str, Value> {
        let step = &self.steps[0];
        let takes_anything = |name| (name, json!({ "type": "object" }));
        let mut tools: HashMap<_, _> = step.info.borrowed_tools().map(takes_anything).collect();
        let methods = || step.bodies().flat_map(|body| body.methods);
        tools.extend(
            methods()
                .flat_map(|method| method.tools.iter().zip(method.schemas))
                .map(|(tool, schema)| (tool.text, schema())),
        );
        for method in methods().filter(|method| method.is_definition()) {
            tools.remove(method.tools[0].text);
        }
        tools
    }
}

pub fn to_text(value: &impl serde::Serialize) -> Result<String, Error> {
    json::to_text(value, "The value")
}
