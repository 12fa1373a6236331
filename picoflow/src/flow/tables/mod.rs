//! The constant tables that the macros emit, and the traits that carry them. Only the traits that
//! the crate root exports are public API.

mod anchors;
pub(crate) mod check;
mod const_panic;
mod erased;
mod form;
mod listing;
mod merge;
pub(crate) mod prompt_file;
mod signal;
mod state;
mod target;
mod tool;
mod unknown;

use std::any::{Any, TypeId};

use serde::de::DeserializeOwned;

pub use erased::{Chat, Decision, Logic};
pub(crate) use erased::{ChatHooks, DecisionHooks, FlowHooks, LogicHooks, SharedHooks};
pub(crate) use form::FormHooks;
pub use form::{Filler, FormInfo};
pub use listing::{Listing, StepSet, StepSetDef, StepVisitor, as_state, as_step};
pub(crate) use merge::changed_fields;
pub use signal::{
    OnSignal, SignalFuture, SignalInfo, check_signal, decode_signal, route_of_handler,
};
pub(crate) use state::unique;
pub use state::{
    DynState, Field, InputInfo, StateInfo, StateType, StepState, downcast, downcast_mut,
};
pub use target::{Edge, Named, NotASignal, Target};
pub(crate) use tool::{Ask, Check, Handler, NeedsApproval};
pub use tool::{Calls, Method, MethodRole, PlainData, Returned, StaffRule, ToolFuture};

use super::form::{Form, FormStep};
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

    pub(crate) const fn has(self, hook: Hook) -> bool {
        self.0 & 1 << hook as u32 != 0
    }
}

/// What a macro found in an impl block.
#[derive(Clone, Copy, Default)]
pub struct ImplInfo {
    pub methods: &'static [Method],
    /// Those of the hooks and handlers. Each method has its own.
    pub targets: &'static [Target],
    pub handlers: &'static [OnSignal],
    /// What any of its functions names in `cx.schedule::<T>`.
    pub scheduled: &'static [&'static SignalInfo],
    pub hooks: HookSet,
}

impl ImplInfo {
    pub(crate) fn all_targets(&self) -> impl Iterator<Item = &'static Target> + use<> {
        let of_tools = self.methods.iter().flat_map(|method| method.targets);
        self.targets.iter().chain(of_tools)
    }
}

#[derive(Clone, Copy)]
pub struct StepDef {
    pub info: &'static StateInfo,
    pub includes: &'static [&'static ToolSetDef],
    pub state: StateType,
    pub body: ImplInfo,
    pub kind: Kind,
    pub form: Option<(&'static FormInfo, &'static dyn FormHooks)>,
    /// Its state is stored with the customer, and not in the session.
    pub is_customers: bool,
}

#[derive(Clone, Copy)]
pub enum Kind {
    Chat(&'static dyn ChatHooks),
    Logic(&'static dyn LogicHooks),
    Decision(&'static dyn DecisionHooks),
    /// A `#[state]`, which never runs.
    State,
}

struct NoHooks;

impl SharedHooks for NoHooks {}

impl StepDef {
    pub const fn new<S: StepState>(kind: Kind, body: ImplInfo) -> Self {
        Self {
            info: S::INFO,
            includes: S::INCLUDES,
            state: StateType::of::<S>(),
            body,
            kind,
            form: None,
            is_customers: S::INFO.is_customers,
        }
    }

    pub const fn of_form<S: FormStep>(hooks: &'static Filler<S>, body: ImplInfo) -> Self {
        Self {
            form: Some((<S::Form as Form>::INFO, hooks)),
            ..Self::new::<S>(Kind::Chat(hooks), body)
        }
    }

    pub const fn of_state<S: StepState>() -> Self {
        let body = ImplInfo {
            methods: &[],
            targets: &[],
            handlers: &[],
            scheduled: &[],
            hooks: HookSet::of(&[]),
        };
        Self::new::<S>(Kind::State, body)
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
            Kind::State => &NoHooks,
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
    pub listing: Listing,
    pub sets: &'static [&'static StepSetDef],
}

impl FlowInfo {
    /// Its own steps, then those of its sets, and then each state once.
    pub(crate) fn all_steps(&self) -> Vec<StepDef> {
        let listings =
            || std::iter::once(self.listing).chain(self.sets.iter().map(|set| set.listing));
        let steps = listings().flat_map(|listing| listing.steps);
        let mut all: Vec<_> = steps.map(|step| **step).collect();
        for state in listings().flat_map(|listing| listing.states) {
            if all.iter().all(|listed| listed.state.id != state.state.id) {
                all.push(**state);
            }
        }
        all
    }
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

/// A step whose impl has [`#[step]`](macro@crate::step), or a [`#[state]`](macro@crate::state). Those
/// implement this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `#[step]` impl",
    note = "put `#[step]` on the struct, and also on its `impl Step`, `impl LogicStep` or `impl DecisionStep`"
)]
pub trait RegisteredStep: StepState {
    /// What the step returns as a child: a chat step's `Output`, and otherwise `String`.
    type Returns: DeserializeOwned + Send + 'static;
    #[doc(hidden)]
    const DEF: &'static StepDef;
    #[doc(hidden)]
    fn visit_form(_: &mut impl StepVisitor) {}
    #[doc(hidden)]
    fn visit_signals(_: &mut impl StepVisitor) {}
    #[doc(hidden)]
    fn visit(visitor: &mut impl StepVisitor) {
        visitor.visit::<Self>();
        Self::visit_input(visitor);
        Self::visit_form(visitor);
        Self::visit_signals(visitor);
    }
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

/// A flow whose impl has [`#[flow]`](macro@crate::flow), which implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no `#[flow]` impl",
    note = "put `#[flow(steps(..))]` on the struct, and `#[flow]` on its `impl Flow`"
)]
pub trait RegisteredFlow: FlowSteps {
    #[doc(hidden)]
    const DEF: &'static FlowDef;
    #[doc(hidden)]
    fn visit_signals(_: &mut impl StepVisitor) {}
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
