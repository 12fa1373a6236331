//! The guard for stored identifiers and state.

mod compare;
mod trace;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::{fs, io};

use picoflow::__private::testing::{namespaces, restores};
use picoflow::__private::{StepVisitor, StoredInput};
use picoflow::signals::Signal;
use picoflow::traits::{Form, RegisteredStep, TakesInput};
use picoflow::{FormStep, RegisteredFlow};
use serde::{Deserialize, Serialize};

/// What stored sessions depend on.
#[derive(PartialEq, Serialize, Deserialize)]
struct Snapshot {
    flow: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<String>,
    version: u32,
    steps: Vec<StepSnapshot>,
    /// By id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    signals: BTreeMap<String, SignalSnapshot>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SignalSnapshot {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<String>,
    data: Shape,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct StepSnapshot {
    id: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    aliases: Vec<String>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    memory: String,
    /// It is a `#[state]`.
    #[serde(default, rename = "shared", skip_serializing_if = "std::ops::Not::not")]
    is_shared: bool,
    state: Shape,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    input: Option<Shape>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    form: Option<Shape>,
}

/// The JSON that a type reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shape {
    /// The type looks at the data to decide, or contains itself.
    Any,
    Option(Box<Shape>),
    List(Box<Shape>),
    Map(Box<Shape>, Box<Shape>),
    Tuple(Vec<Shape>),
    Struct {
        fields: BTreeMap<String, Shape>,
        #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
        required: BTreeSet<String>,
    },
    Enum(BTreeMap<String, Shape>),
    /// Such as `u32` or `string`.
    #[serde(untagged)]
    Scalar(String),
}

#[derive(Default)]
struct Found {
    steps: Vec<StepSnapshot>,
    signals: BTreeMap<String, SignalSnapshot>,
}

impl StepVisitor for Found {
    fn visit<S: RegisteredStep>(&mut self) {
        let id = S::INFO.id.text;
        // Several step sets may list one state.
        if self.steps.iter().any(|listed| listed.id == id) {
            return;
        }
        self.steps.push(StepSnapshot {
            id: id.into(),
            aliases: (S::INFO.aliases.iter())
                .map(|alias| alias.text.into())
                .collect(),
            memory: String::new(),
            is_shared: !S::INFO.is_step,
            state: trace::shape_of::<S>(),
            input: None,
            form: None,
        });
    }

    fn visit_input<S: TakesInput>(&mut self) {
        if let Some(step) = self.steps.last_mut() {
            step.input = Some(trace::shape_of::<StoredInput<S>>());
        }
    }

    fn visit_form<S: FormStep>(&mut self) {
        if let Some(step) = self.steps.last_mut() {
            step.form = Some(trace::shape_of::<<S::Form as Form>::Draft>());
        }
    }

    fn visit_signal<S: Signal>(&mut self) {
        let aliases = S::INFO.aliases.iter().map(|alias| alias.text.into());
        let signal = SignalSnapshot {
            aliases: aliases.collect(),
            data: trace::shape_of::<S>(),
        };
        self.signals.insert(S::INFO.id.text.into(), signal);
    }
}

impl Snapshot {
    fn of<F: RegisteredFlow>() -> Self {
        let mut found = Found::default();
        F::visit_steps(&mut found);
        F::visit_signals(&mut found);
        let mut namespaces = namespaces::<F>();
        for step in found.steps.iter_mut().filter(|step| !step.is_shared) {
            step.memory = namespaces.remove(&*step.id).unwrap_or_default();
        }
        let aliases = F::INFO
            .aliases
            .iter()
            .map(|alias| alias.to_string())
            .collect();
        Self {
            flow: F::INFO.id.into(),
            aliases,
            version: F::INFO.version,
            steps: found.steps,
            signals: found.signals,
        }
    }

    fn write(&self, path: &Path) -> io::Result<()> {
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, serde_json::to_string_pretty(self)? + "\n")
    }
}

/// Panics if flow `F` has changed in a way that would strand stored sessions, and names the alias
/// or migration to add.
///
/// It compares the flow's ids, its namespaces, and the types of its states, inputs, forms and signals
/// with the snapshot file at `path`, which you commit. A compatible change updates the file. A higher `version` with a
/// [`restore`](picoflow::Flow::restore) hook counts as your migration, which is not run here.
/// With no file, it writes one and fails, so that a forgotten file cannot pass.
///
/// It cannot see inside a type that decides by looking at the data: `serde_json::Value`, and
/// `untagged`, `tag` and `flatten` types.
#[track_caller]
pub fn assert_sessions_survive<F: RegisteredFlow>(path: impl AsRef<Path>) {
    let path = path.as_ref();
    let current = Snapshot::of::<F>();
    if !path.exists() {
        current.write(path).expect("the snapshot can be written");
        panic!(
            "There was no snapshot, so {} was written. Commit it, and run the test again.",
            path.display()
        );
    }
    let stored = serde_json::from_slice(&fs::read(path).expect("the snapshot can be read"))
        .expect("the snapshot is valid");
    let problems = compare::problems(&stored, &current, restores::<F>());
    assert!(
        problems.is_empty(),
        "Stored sessions of flow '{}' would not survive this change:\n- {}",
        current.flow,
        problems.join("\n- ")
    );
    if stored != current {
        current.write(path).expect("the snapshot can be written");
    }
}
