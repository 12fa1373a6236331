use std::fmt::Write;

use serde::Serialize;

use super::Plan;
use crate::flow::tables::{Edge, ImplInfo, Kind, MethodRole, Target};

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
}

/// One arrow of a [`Diagram`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DiagramEdge {
    /// The step that names the target. With `None` a hook of the flow does, from any step.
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
}

impl Plan {
    pub fn diagram(&self) -> Diagram {
        let starts = || {
            self.def
                .body
                .targets
                .iter()
                .filter(|target| target.edge == Edge::Start)
        };
        let steps = self
            .steps
            .iter()
            .enumerate()
            .map(|(index, step)| DiagramStep {
                id: step.def.id(),
                kind: match step.def.kind {
                    Kind::Chat(_) => StepKind::Chat,
                    Kind::Logic(_) => StepKind::Logic,
                    Kind::Decision(_) => StepKind::Decision,
                },
                memory: step.namespace.clone(),
                initial: index == 0 || starts().any(|target| target.id == step.def.id()),
            });

        let mut edges = Vec::new();
        let mut add = |from: Option<&'static str>, target: &Target| {
            let kind = match target.edge {
                Edge::Go => EdgeKind::Transition,
                Edge::Child => EdgeKind::Child,
                Edge::Start | Edge::Use => return,
            };
            let edge = DiagramEdge {
                from,
                to: target.id,
                kind,
            };
            if !edges.contains(&edge) {
                edges.push(edge);
            }
        };
        for step in &self.steps {
            let own = step.def.bodies().flat_map(ImplInfo::all_targets);
            let borrowed = step
                .def
                .info
                .use_tools
                .iter()
                .flat_map(|tool| self.targets_of_tool(tool.text));
            own.chain(borrowed)
                .for_each(|target| add(Some(step.def.id()), target));
        }
        self.def
            .body
            .targets
            .iter()
            .for_each(|target| add(None, target));
        Diagram {
            steps: steps.collect(),
            edges,
        }
    }

    fn targets_of_tool(&self, name: &str) -> impl Iterator<Item = &'static Target> {
        let bodies = self
            .steps
            .iter()
            .flat_map(|step| step.def.bodies())
            .chain([&self.def.body]);
        let definitions = bodies
            .flat_map(|body| body.methods)
            .filter(|method| matches!(method.role, MethodRole::Defines { .. }));
        definitions
            .filter(move |method| method.tools.iter().any(|tool| tool.text == name))
            .flat_map(|method| method.targets)
    }
}

impl Diagram {
    /// The diagram as a Mermaid flowchart. Dotted arrows lead to children.
    pub fn to_mermaid(&self) -> String {
        // Nodes are numbered, since an id such as `end` is a keyword there.
        let node = |id: &str| {
            format!(
                "s{}",
                self.steps.iter().take_while(|step| step.id != id).count()
            )
        };
        let mut chart = String::from("flowchart TD\n    start((start))\n");
        for step in &self.steps {
            let (open, close) = match step.kind {
                StepKind::Chat => ("(", ")"),
                StepKind::Logic => ("[", "]"),
                StepKind::Decision => ("{", "}"),
            };
            let _ = writeln!(
                chart,
                "    {}{open}\"{}\"{close}",
                node(step.id),
                escape(step.id)
            );
        }
        for step in self.steps.iter().filter(|step| step.initial) {
            let _ = writeln!(chart, "    start --> {}", node(step.id));
        }
        for edge in &self.edges {
            let from = edge
                .from
                .map_or_else(|| "any([\"any step\"])".to_owned(), node);
            let arrow = if edge.kind == EdgeKind::Child {
                "-.->"
            } else {
                "-->"
            };
            let _ = writeln!(chart, "    {from} {arrow} {}", node(edge.to));
        }
        chart
    }
}

fn escape(label: &str) -> String {
    let is_plain = |character: char| character.is_alphanumeric() || " _-.".contains(character);
    label
        .chars()
        .map(|character| {
            if is_plain(character) {
                character.into()
            } else {
                format!("#{};", character as u32)
            }
        })
        .collect()
}
