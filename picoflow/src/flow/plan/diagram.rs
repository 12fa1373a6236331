use serde::Serialize;

use super::{Plan, StepPlan};
use crate::flow::tables::{Edge, ImplInfo, Kind, Method, MethodRole, Target};

/// A flow's steps, and the targets that the macros found in their impls.
///
/// It lacks targets that are chosen by name, or written in a function outside those impls.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Diagram {
    /// The steps, as the flow lists them.
    pub steps: Vec<DiagramStep>,
    /// The ways from one to another.
    pub edges: Vec<DiagramEdge>,
    /// The id of each [`#[state]`](macro@crate::state).
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub states: Vec<&'static str>,
    /// The type names of the engine's and the flow's middleware, outermost first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub middleware: Vec<&'static str>,
    /// The id of each signal that the flow handles, at any step.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<&'static str>,
}

/// One step of a [`Diagram`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DiagramStep {
    /// The step's id.
    pub id: &'static str,
    /// The trait that it implements.
    pub kind: StepKind,
    /// Its memory namespace.
    pub memory: String,
    /// Whether a session can begin at it.
    pub initial: bool,
    /// The type of its [input](crate::traits::TakesInput).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<&'static str>,
    /// The [step set](macro@crate::step_set) that it comes from.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<&'static str>,
    /// The type names of its own middleware.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub middleware: Vec<&'static str>,
    /// The id of each signal that it handles.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signals: Vec<&'static str>,
}

/// The trait that a step implements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StepKind {
    /// [`Step`](crate::Step)
    Chat,
    /// [`LogicStep`](crate::LogicStep)
    Logic,
    /// [`DecisionStep`](crate::DecisionStep)
    Decision,
    /// [`FormStep`](crate::FormStep)
    Form,
}

/// One arrow of a [`Diagram`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DiagramEdge {
    /// The step that names the target. With `None` the flow does, from any step.
    pub from: Option<&'static str>,
    /// The target.
    pub to: &'static str,
    /// What is done with the target.
    pub kind: EdgeKind,
}

/// What a step does with a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum EdgeKind {
    /// It moves the cursor there.
    Transition,
    /// It runs it as a child or a branch.
    Child,
    /// It waits for a detour that begins there.
    Detour,
    /// It has that entered [later](crate::Cx::follow_up), in this session or another.
    FollowUp,
}

impl Plan {
    pub fn diagram(&self) -> Diagram {
        let (steps, states): (Vec<_>, Vec<_>) =
            self.steps.iter().partition(|step| step.def.info.is_step);
        let mut edges = Vec::new();
        let mut add = |from: Option<&'static str>, target: &Target| {
            let kind = match target.edge {
                Edge::Go => EdgeKind::Transition,
                Edge::Child => EdgeKind::Child,
                Edge::Detour => EdgeKind::Detour,
                Edge::FollowUp => EdgeKind::FollowUp,
                Edge::Start | Edge::Use => return,
            };
            let edge = DiagramEdge {
                from,
                to: target.info.id.text,
                kind,
            };
            if !edges.contains(&edge) {
                edges.push(edge);
            }
        };
        for step in &self.steps {
            let own = step.def.bodies().flat_map(ImplInfo::all_targets);
            let used = step.def.info.use_tools.iter();
            let borrowed = used.flat_map(|tool| self.targets_of_tool(tool.text));
            for target in own.chain(borrowed) {
                add(Some(step.def.id()), target);
            }
        }
        let is_everywhere = |method: &&Method| match method.role {
            MethodRole::Defines { is_everywhere, .. } => is_everywhere,
            MethodRole::Handles | MethodRole::Group => false,
        };
        let everywhere = self.def.body.methods.iter().filter(is_everywhere);
        let of_tools = everywhere.flat_map(|method| method.targets);
        for target in self.def.body.targets.iter().chain(of_tools) {
            add(None, target);
        }
        Diagram {
            steps: steps.into_iter().map(|step| self.draw(step)).collect(),
            edges,
            states: states.iter().map(|state| state.def.id()).collect(),
            middleware: self.middleware.names(),
            signals: signals_of(&self.def.body).collect(),
        }
    }

    fn draw(&self, step: &StepPlan) -> DiagramStep {
        let id = step.def.id();
        let is_start = |target: &Target| target.edge == Edge::Start && target.info.id.text == id;
        let is_first = self.steps[0].def.id() == id && step.def.info.input.is_none();
        let mut sets = self.def.info.sets.iter();
        let set = sets.find(|set| set.listing.steps.iter().any(|listed| listed.id() == id));
        DiagramStep {
            id,
            kind: match step.def.kind {
                Kind::Chat(_) if step.form.is_some() => StepKind::Form,
                Kind::Chat(_) => StepKind::Chat,
                Kind::Logic(_) | Kind::State => StepKind::Logic,
                Kind::Decision(_) => StepKind::Decision,
            },
            memory: step.namespace.clone(),
            initial: is_first || self.def.body.targets.iter().any(is_start),
            input: step.def.info.input.as_ref().map(|input| input.type_name),
            set: set.map(|set| set.name),
            middleware: step.config.middleware.names(),
            signals: step.def.bodies().flat_map(signals_of).collect(),
        }
    }

    fn targets_of_tool(&self, name: &str) -> impl Iterator<Item = &'static Target> {
        let of_steps = self.steps.iter().flat_map(|step| step.def.bodies());
        let bodies = of_steps.chain([&self.def.body]);
        bodies
            .flat_map(|body| body.methods)
            .filter(move |method| method.is_definition() && method.tools[0].text == name)
            .flat_map(|method| method.targets)
    }
}

fn signals_of(body: &ImplInfo) -> impl Iterator<Item = &'static str> + use<> {
    body.handlers.iter().map(|handler| handler.signal.id.text)
}
