//! A diagram as a Mermaid flowchart.

use super::{Diagram, DiagramStep, EdgeKind, StepKind};

const ANY_STEP: &str = "any([\"any step\"])";

impl Diagram {
    /// The diagram as a Mermaid flowchart. Dotted arrows lead to children, arrows with two heads are
    /// detours, and a box holds each step set.
    pub fn to_mermaid(&self) -> String {
        let mut lines = vec!["flowchart TD".to_owned(), "start((start))".to_owned()];
        let by_set = self.steps.chunk_by(|one, next| one.set == next.set);
        for (number, steps) in by_set.enumerate() {
            let set = steps[0].set;
            lines.extend(set.map(|set| format!("subgraph g{number}[\"{}\"]", escape(set))));
            lines.extend(steps.iter().map(|step| self.declare(step)));
            lines.extend(set.map(|_| "end".to_owned()));
        }
        for (number, state) in self.states.iter().enumerate() {
            lines.push(format!("d{number}[(\"{}\")]", escape(state)));
        }
        if !self.middleware.is_empty() {
            let names = escape(&self.middleware.join(" "));
            lines.push(format!("middleware{{{{\"{names}\"}}}} --- start"));
        }
        if !self.signals.is_empty() {
            let names = escape(&self.signals.join(" "));
            lines.push(format!("signals>\"on {names}\"] --- {ANY_STEP}"));
        }
        for step in self.steps.iter().filter(|step| step.initial) {
            lines.push(format!("start --> {}", self.node(step.id)));
        }
        for edge in &self.edges {
            let from = edge.from.map_or(ANY_STEP.into(), |step| self.node(step));
            let arrow = match edge.kind {
                EdgeKind::Transition => "-->",
                EdgeKind::Child => "-.->",
                EdgeKind::Detour => "<-->",
                EdgeKind::FollowUp => "-. later .->",
            };
            lines.push(format!("{from} {arrow} {}", self.node(edge.to)));
        }
        lines.join("\n    ") + "\n"
    }

    /// Nodes are numbered, since an id such as `end` is a keyword there.
    fn node(&self, id: &str) -> String {
        let number = self.steps.iter().take_while(|step| step.id != id).count();
        format!("s{number}")
    }

    fn declare(&self, step: &DiagramStep) -> String {
        let (open, close) = match step.kind {
            StepKind::Chat => ("(", ")"),
            StepKind::Logic => ("[", "]"),
            StepKind::Decision => ("{", "}"),
            StepKind::Form => ("[/", "/]"),
        };
        let mut label = escape(step.id);
        for (relation, names) in [
            ("on", &step.signals[..]),
            ("needs", step.input.as_slice()),
            ("behind", &step.middleware),
        ] {
            for name in names {
                label += &format!("<br>{relation} {}", escape(name));
            }
        }
        format!("{}{open}\"{label}\"{close}", self.node(step.id))
    }
}

fn escape(label: &str) -> String {
    let escaped = |character: char| match character {
        plain if plain.is_alphanumeric() || " _-.".contains(plain) => plain.to_string(),
        other => format!("#{};", other as u32),
    };
    label.chars().map(escaped).collect()
}
