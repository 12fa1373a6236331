//! Definition, exposure and dispatch: the flow's registry of tools, and each step's share of it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::error::{BoxError, Error};
use crate::flow::tables::{
    Ask, Check, FlowDef, FormInfo, Handler, ImplInfo, Kind, Method, MethodRole, NeedsApproval,
    StaffRule, StepDef,
};
use crate::provider::ToolSpec;
use crate::schema::{Schema, describes_objects, is_required, unit_variants_as_objects};

type ExternalHandler =
    Arc<dyn Fn(Value) -> BoxFuture<'static, Result<String, BoxError>> + Send + Sync>;

/// Gives a tool as its server describes it now, if it has been listed again.
type Revised = Arc<dyn Fn() -> Option<ToolSpec> + Send + Sync>;

/// A tool that is known only at run time, as an MCP server's are.
#[derive(Clone)]
pub(crate) struct ExternalTool {
    pub spec: ToolSpec,
    pub revised: Option<Revised>,
    pub source: String,
    pub needs_approval: bool,
    pub handler: ExternalHandler,
}

#[derive(Clone, Default)]
pub(crate) struct ExternalTools {
    pub usable: Vec<ExternalTool>,
    /// By name, why a tool that a server listed cannot be used.
    pub unusable: BTreeMap<String, Error>,
}

#[derive(Clone)]
pub(crate) enum Implementation {
    /// A method of the step with this index or, with none, of a flow or tool set.
    Method(Handler, Option<usize>),
    External(ExternalHandler),
    /// It updates the step's form.
    Form,
}

/// A tool as it is defined, whoever handles it.
#[derive(Clone)]
pub(crate) struct Tool {
    pub spec: ToolSpec,
    revised: Option<Revised>,
    /// With the index of the step that defines it, if one does.
    pub check: Option<(Check, Option<usize>)>,
    pub needs_approval: Option<NeedsApproval>,
    pub ask: Option<Ask>,
    pub staff: Option<StaffRule>,
}

/// A tool with the handler that one step has for it.
pub(crate) struct Binding {
    pub tool: Tool,
    pub implementation: Implementation,
}

pub(crate) struct Group {
    pub tools: Vec<&'static str>,
    pub implementation: Implementation,
}

/// The tools that one step exposes.
pub(crate) struct Toolbox {
    pub specs: Arc<[ToolSpec]>,
    /// Without those that it has only from `#[tool(everywhere)]`.
    pub own_specs: Arc<[ToolSpec]>,
    pub bindings: Vec<Binding>,
    /// The step's own come before those of its tool sets, and so override them.
    pub groups: Vec<Group>,
}

impl Tool {
    fn plain(spec: ToolSpec) -> Self {
        Self {
            spec,
            revised: None,
            check: None,
            needs_approval: None,
            ask: None,
            staff: None,
        }
    }

    pub fn current_spec(&self) -> ToolSpec {
        let revised = self.revised.as_ref().and_then(|revised| revised());
        revised.unwrap_or_else(|| self.spec.clone())
    }
}

impl Toolbox {
    pub fn binding(&self, name: &str) -> Option<&Binding> {
        self.bindings.iter().find(|it| it.tool.spec.name() == name)
    }

    /// Some of its specs, as their servers describe them now.
    pub fn current(&self, specs: Arc<[ToolSpec]>) -> Arc<[ToolSpec]> {
        if self.bindings.iter().all(|it| it.tool.revised.is_none()) {
            return specs;
        }
        let bindings = specs.iter().filter_map(|spec| self.binding(spec.name()));
        bindings.map(|it| it.tool.current_spec()).collect()
    }

    pub fn add_form(&mut self, form: &FormInfo, spec: &ToolSpec) {
        for specs in [&mut self.specs, &mut self.own_specs] {
            *specs = std::iter::once(spec).chain(&**specs).cloned().collect();
        }
        self.bindings.push(Binding {
            tool: Tool::plain(spec.clone()),
            implementation: Implementation::Form,
        });
        // So that the first of several calls does not complete the form without the others.
        self.groups.push(Group {
            tools: vec![form.tool.text],
            implementation: Implementation::Form,
        });
    }
}

struct Definition {
    tool: Tool,
    owner: String,
    implementation: Option<Implementation>,
}

pub(crate) struct Registry {
    flow: &'static str,
    definitions: HashMap<Arc<str>, Definition>,
    everywhere: Vec<&'static str>,
    unusable: BTreeMap<String, Error>,
}

impl Registry {
    pub fn build(
        flow: &FlowDef,
        steps: &[StepDef],
        external: &ExternalTools,
    ) -> Result<Self, Error> {
        let mut registry = Self {
            flow: flow.info.id,
            definitions: HashMap::new(),
            everywhere: Vec::new(),
            unusable: external.unusable.clone(),
        };
        let mut sets = Vec::new();
        for (index, step) in steps.iter().enumerate() {
            let owner = format!("step '{}'", step.info.type_name);
            registry.define_all(&step.body, owner, Some(index))?;
            for set in step.includes {
                if !sets.contains(&set.key) {
                    sets.push(set.key);
                    registry.define_all(&set.body, format!("tool set '{}'", set.name), None)?;
                }
            }
        }
        registry.define_all(&flow.body, format!("flow '{}'", flow.info.id), None)?;
        let forms = || steps.iter().filter_map(|step| Some(step.form?.0));
        for tool in &external.usable {
            let name = tool.spec.name();
            let is_taken = registry.definitions.contains_key(name)
                || forms().any(|form| form.tool.text == name);
            // A server may add a tool at any time, and that must not stop a flow that does not use it.
            if is_taken && !steps.iter().any(|step| step.info.mcp_tools.contains(&name)) {
                continue;
            }
            registry.define(Definition {
                tool: Tool {
                    revised: tool.revised.clone(),
                    needs_approval: tool.needs_approval.then_some(|_| Ok(true)),
                    ..Tool::plain(tool.spec.clone())
                },
                owner: tool.source.clone(),
                implementation: Some(Implementation::External(Arc::clone(&tool.handler))),
            })?;
        }
        // The compiler has compared forms with all but the servers' tools.
        for form in forms() {
            if let Some(other) = registry.definitions.get(form.tool.text) {
                let form_owner = format!("form '{}'", form.type_name);
                return Err(registry.duplicate(form.tool.text, &form_owner, &other.owner));
            }
        }
        Ok(registry)
    }

    fn define_all(
        &mut self,
        body: &ImplInfo,
        owner: String,
        step: Option<usize>,
    ) -> Result<(), Error> {
        for method in body.methods {
            let (
                &MethodRole::Defines {
                    description,
                    check,
                    needs_approval,
                    ask,
                    staff,
                    is_everywhere,
                },
                [tool],
                [schema],
            ) = (&method.role, method.tools, method.schemas)
            else {
                continue;
            };
            self.everywhere.extend(is_everywhere.then_some(tool.text));
            let mut schema = schema();
            unit_variants_as_objects(&mut schema);
            if !describes_objects(&schema) {
                return Err(Error::config(format!(
                    "The #[args] of tool '{}' must be a struct with named fields",
                    tool.text
                )));
            }
            let schema = Schema::compile(schema, format_args!("tool '{}'", tool.text))?;
            let spec = ToolSpec {
                name: tool.text.into(),
                description: description.into(),
                schema,
            };
            self.define(Definition {
                tool: Tool {
                    check: check.map(|check| (check, step)),
                    needs_approval,
                    ask,
                    staff,
                    ..Tool::plain(spec)
                },
                owner: owner.clone(),
                implementation: implement(method, step),
            })?;
        }
        Ok(())
    }

    fn define(&mut self, definition: Definition) -> Result<(), Error> {
        let name = Arc::clone(&definition.tool.spec.name);
        let second = definition.owner.clone();
        match self.definitions.insert(Arc::clone(&name), definition) {
            None => Ok(()),
            Some(first) => Err(self.duplicate(&name, &first.owner, &second)),
        }
    }

    fn duplicate(&self, tool: &str, first: &str, second: &str) -> Error {
        let flow = self.flow;
        Error::config(format!(
            "Duplicate tool '{tool}' registered in flow '{flow}': {first} and {second} both define it"
        ))
    }

    fn definition(&self, tool: &str, step: &StepDef) -> Result<&Definition, Error> {
        self.definitions.get(tool).ok_or_else(|| {
            let flow = self.flow;
            let step = step.info.type_name;
            if let Some(reason) = self.unusable.get(tool) {
                return Error::config(format!("Step '{step}' names tool '{tool}', which cannot be used. {reason}"));
            }
            Error::config(format!("Flow '{flow}' has no tool '{tool}', which step '{step}' names. Give the engine an MCP server that lists it"))
        })
    }

    pub fn toolbox(&self, index: usize, steps: &[StepDef]) -> Result<Toolbox, Error> {
        let step = &steps[index];
        let mut exposed = Vec::new();
        let mut groups = Vec::new();
        // By tool, the nearest handler: the step's own, then a set's.
        let mut handlers = HashMap::new();
        for (position, body) in step.bodies().enumerate() {
            for method in body.methods {
                let Some(implementation) = implement(method, (position == 0).then_some(index))
                else {
                    continue;
                };
                self.check_parameters(method, step)?;
                let tools: Vec<_> = method.tools.iter().map(|tool| tool.text).collect();
                exposed.extend_from_slice(&tools);
                if let [only] = tools[..] {
                    handlers
                        .entry(only)
                        .or_insert_with(|| (position, implementation.clone()));
                }
                let is_overridden = matches!(tools[..], [only] if handlers[only].0 < position);
                if matches!(method.role, MethodRole::Group) && !is_overridden {
                    groups.push(Group {
                        tools,
                        implementation,
                    });
                }
            }
        }
        let mut everywhere = &[][..];
        if let Kind::Chat(_) = step.kind {
            exposed.extend(step.info.borrowed_tools());
            everywhere = &self.everywhere;
        }

        let name = step.info.type_name;
        let mut bindings: Vec<Binding> = Vec::new();
        for &tool in exposed.iter().chain(everywhere) {
            if bindings.iter().any(|it| it.tool.spec.name() == tool) {
                continue;
            }
            let definition = self.definition(tool, step)?;
            let own = handlers.remove(tool).map(|(_, handler)| handler);
            let Some(implementation) = own.or_else(|| definition.implementation.clone()) else {
                let message = format!("Step '{name}' exposes tool '{tool}', which has no handler");
                return Err(Error::config(message));
            };
            if let Implementation::Method(_, Some(owner)) = implementation
                && owner != index
                && steps[owner].info.input.is_some()
            {
                let owner = steps[owner].info.type_name;
                return Err(Error::config(format!(
                    "Step '{name}' exposes tool '{tool}', which would run step '{owner}' without its input"
                )));
            }
            bindings.push(Binding {
                tool: definition.tool.clone(),
                implementation,
            });
        }
        let specs = || bindings.iter().map(|binding| binding.tool.spec.clone());
        let own_specs = specs().filter(|spec| exposed.contains(&spec.name()));
        Ok(Toolbox {
            specs: specs().collect(),
            own_specs: own_specs.collect(),
            bindings,
            groups,
        })
    }

    /// A handler whose parameters differ from the definition's would refuse every valid call.
    fn check_parameters(&self, method: &Method, step: &StepDef) -> Result<(), Error> {
        if method.is_definition() {
            return Ok(());
        }
        for (tool, taken) in method.tools.iter().zip(method.schemas) {
            let defined = self.definition(tool.text, step)?.tool.spec.parameters();
            if let Some(name) = mismatched_parameter(&taken(), defined) {
                let step = step.info.type_name;
                let tool = tool.text;
                return Err(Error::config(format!(
                    "Step '{step}' handles tool '{tool}' with a parameter `{name}` that does not match the tool's definition"
                )));
            }
        }
        Ok(())
    }
}

fn mismatched_parameter<'a>(taken: &'a Value, defined: &Value) -> Option<&'a String> {
    taken["properties"].as_object()?.keys().find(|name| {
        let (taken_as, defined_as) = (&taken["properties"][name], &defined["properties"][name]);
        let types = taken_as["type"].as_str().zip(defined_as["type"].as_str());
        let is_retyped = types.is_some_and(|(taken, defined)| taken != defined);
        let may_be_missing = is_required(taken, name) && !is_required(defined, name);
        defined_as.is_null() || is_retyped || may_be_missing
    })
}

fn implement(method: &Method, step: Option<usize>) -> Option<Implementation> {
    method
        .handler
        .map(|handler| Implementation::Method(handler, step))
}
