//! The constant tables that the macros emit, and the traits that carry them. Only the traits that
//! the crate root exports are public API.

pub(crate) mod check;
mod const_panic;
mod erased;
mod state;
mod tool;

use std::any::{Any, TypeId};

use serde::de::DeserializeOwned;

pub use erased::{Chat, Decision, Logic};
pub(crate) use erased::{ChatHooks, DecisionHooks, FlowHooks, LogicHooks, SharedHooks};
pub use state::DynState;
pub use state::{Field, StateInfo, StateType, StepState, downcast, downcast_mut};
pub use tool::{Calls, Method, MethodRole, PlainData, Returned, ToolFuture};
pub(crate) use tool::{Handler, NeedsApproval};

use crate::error::Error;
use crate::hook::Hook;
use crate::json;

/// A name with the hash that the macro computed, so that constant evaluation compares no text.
#[derive(Clone, Copy, Debug)]
pub struct Name {
    pub text: &'static str,
    pub hash: u64,
}

/// Stands for a type during constant evaluation, where a `TypeId` cannot be compared.
pub const fn type_key(module: &str, name: u64, line: u32) -> u64 {
    let mut hash = name ^ line as u64;
    let mut rest = module.as_bytes();
    while let [byte, tail @ ..] = rest {
        hash = (hash ^ *byte as u64).wrapping_mul(0x0100_0000_01b3);
        rest = tail;
    }
    hash
}

/// The hooks that an impl overrides. The engine skips the others.
#[derive(Clone, Copy, Debug, Default)]
pub struct HookSet(u32);

impl HookSet {
    pub const fn of(mut hooks: &[Hook]) -> Self {
        let mut set = 0;
        while let [hook, rest @ ..] = hooks {
            set |= 1 << *hook as u32;
            hooks = rest;
        }
        Self(set)
    }

    pub(crate) fn has(self, hook: Hook) -> bool {
        self.0 & 1 << hook as u32 != 0
    }
}

/// What a macro found in an impl block.
#[derive(Clone, Copy, Default)]
pub struct ImplInfo {
    pub methods: &'static [Method],
    /// Those of the hooks. Each method has its own.
    pub targets: &'static [Target],
    pub hooks: HookSet,
}

impl ImplInfo {
    pub(crate) fn all_targets(&self) -> impl Iterator<Item = &'static Target> + use<> {
        self.targets
            .iter()
            .chain(self.methods.iter().flat_map(|method| method.targets))
    }
}

/// A step that an impl names.
#[derive(Clone, Copy)]
pub struct Target {
    pub(crate) key: u64,
    pub(crate) id: &'static str,
    pub(crate) edge: Edge,
    /// A function, because steps that route to each other would otherwise be a cycle of constants.
    pub(crate) def: fn() -> &'static StepDef,
}

impl Target {
    pub const fn new<S: RegisteredStep>(edge: Edge) -> Self {
        Self {
            key: S::INFO.key,
            id: S::INFO.id.text,
            edge,
            def: || S::DEF,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Go,
    Child,
    Start,
    /// Its state or its model is read or set.
    Use,
}

#[derive(Clone, Copy)]
pub struct StepDef {
    pub info: &'static StateInfo,
    pub includes: &'static [&'static ToolSetDef],
    pub state: StateType,
    pub body: ImplInfo,
    pub kind: Kind,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Chat(&'static dyn ChatHooks),
    Logic(&'static dyn LogicHooks),
    Decision(&'static dyn DecisionHooks),
}

impl StepDef {
    pub const fn new<S: StepState>(kind: Kind, body: ImplInfo) -> Self {
        Self {
            info: S::INFO,
            includes: S::INCLUDES,
            state: StateType::of::<S>(),
            body,
            kind,
        }
    }

    pub(crate) fn id(&self) -> &'static str {
        self.info.id.text
    }

    pub(crate) fn namespace<'a>(&self, config: Option<&'a super::config::StepConfig>) -> &'a str {
        config
            .and_then(|config| config.memory.as_deref())
            .or(self.info.memory)
            .unwrap_or(self.id())
    }

    pub(crate) fn shared_hooks(&self) -> &'static dyn SharedHooks {
        match self.kind {
            Kind::Chat(hooks) => hooks,
            Kind::Logic(hooks) => hooks,
            Kind::Decision(hooks) => hooks,
        }
    }

    /// The step's own impl, and then those of the tool sets that it includes.
    pub(crate) fn bodies(&self) -> impl Iterator<Item = &ImplInfo> {
        std::iter::once(&self.body).chain(self.includes.iter().map(|set| &set.body))
    }
}

#[derive(Clone, Copy)]
pub struct ToolSetDef {
    pub name: &'static str,
    pub key: u64,
    pub body: ImplInfo,
}

pub struct FlowInfo {
    pub key: u64,
    pub id: &'static str,
    pub aliases: &'static [&'static str],
    pub version: u32,
    pub steps: &'static [&'static StepDef],
}

#[derive(Clone, Copy)]
pub struct FlowDef {
    pub info: &'static FlowInfo,
    pub body: ImplInfo,
    pub hooks: &'static dyn FlowHooks,
}

impl FlowDef {
    pub const fn new<F: super::definition::Flow>(flow: &'static F, body: ImplInfo) -> Self {
        Self {
            info: F::INFO,
            body,
            hooks: flow,
        }
    }
}

pub const fn offers_no_tools<S: StepState>() -> bool {
    S::INFO.use_tools.is_empty() && S::INFO.mcp_tools.is_empty() && S::INCLUDES.is_empty()
}

/// A flow's entry in the inventory.
pub struct Discovered(pub &'static FlowDef);

inventory::collect!(Discovered);

/// A step whose impl has [`#[step]`](macro@crate::step), which implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `#[step]` impl",
    note = "put `#[step]` on the struct, and also on its `impl Step`, `impl LogicStep` or `impl DecisionStep`"
)]
pub trait RegisteredStep: StepState {
    /// What the step returns as a child: a chat step's `Output`, and otherwise `String`.
    type Returns: DeserializeOwned + Send + 'static;
    #[doc(hidden)]
    const DEF: &'static StepDef;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a tool set",
    note = "put `#[tool_set]` on its `impl` block"
)]
pub trait ToolSet {
    const DEF: &'static ToolSetDef;
}

/// A unit struct with [`#[flow(steps(..))]`](macro@crate::flow), which implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a flow",
    note = "put `#[flow(steps(..))]` on the struct"
)]
pub trait FlowSteps: Send + Sync + 'static {
    #[doc(hidden)]
    const INFO: &'static FlowInfo;

    #[doc(hidden)]
    fn visit_steps(visitor: &mut impl StepVisitor);
}

/// Meets each step's type. It costs nothing to compile until something uses it.
pub trait StepVisitor {
    fn visit<S: StepState>(&mut self);
}

/// A flow whose impl has [`#[flow]`](macro@crate::flow), which implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `#[flow]` impl",
    note = "put `#[flow(steps(..))]` on the struct, and `#[flow]` on its `impl Flow`"
)]
pub trait RegisteredFlow: FlowSteps {
    #[doc(hidden)]
    const DEF: &'static FlowDef;
}

/// A step, flow or tool set: whatever can be `self` in a hook or tool.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a step, a flow or a tool set")]
pub trait Caller: Sync {
    /// A copy of a step for its children to read.
    fn snapshot(&self) -> Option<std::sync::Arc<dyn DynState>> {
        None
    }
}

pub(crate) fn is_text<T: 'static>() -> bool {
    TypeId::of::<T>() == TypeId::of::<String>()
}

/// A child's reply as a `String`, or parsed as any other type.
pub(crate) fn parse_output<T: DeserializeOwned + 'static>(
    text: String,
    child: &str,
) -> Result<T, Error> {
    let mut text = Some(text);
    match (&mut text as &mut dyn Any)
        .downcast_mut::<Option<T>>()
        .and_then(Option::take)
    {
        Some(text) => Ok(text),
        None => json::decode(
            &text.unwrap_or_default(),
            format_args!("The result of '{child}'"),
        ),
    }
}
