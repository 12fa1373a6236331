//! The steps that an impl names, and the checks that need only the step.

use std::marker::PhantomData;

use super::const_panic::fail;
use super::{RegisteredStep, StateInfo, StepDef, StepVisitor};
use crate::flow::end_session::EndSession;
use crate::flow::input::TakesInput;
use crate::flow::signal::Signal;

#[derive(Clone, Copy)]
pub struct Target {
    pub(crate) info: &'static StateInfo,
    pub(crate) edge: Edge,
    /// A function, because steps that route to each other would otherwise be a cycle of constants.
    pub(crate) def: fn() -> &'static StepDef,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    Go,
    Detour,
    Child,
    Start,
    /// Its state, input, form or model is read or set.
    Use,
    /// The call was to a user's own function of the same name. There is no target.
    Foreign,
}

impl Target {
    const fn of<S: RegisteredStep>(edge: Edge) -> Self {
        Self {
            info: S::INFO,
            edge,
            def: || S::DEF,
        }
    }

    /// For a call that gives no input.
    #[track_caller]
    pub const fn new<S: RegisteredStep>(edge: Edge) -> Self {
        Self::of::<S>(edge).checked()
    }

    /// For a call that gives the input or reads it. `step` is [`Named::WITH_INPUT`].
    pub const fn with_input(step: Option<Self>, edge: Edge) -> Self {
        match step {
            Some(step) => Self { edge, ..step },
            None => Self::of::<EndSession>(Edge::Foreign),
        }
    }

    /// `probe` is never called: the type that it returns says whose `detour` it is.
    #[track_caller]
    pub const fn detour<W: Whose>(step: Option<Self>, _probe: &impl Fn() -> W) -> Self {
        Self::with_input(if W::IS_OURS { step } else { None }, Edge::Detour).checked()
    }

    #[track_caller]
    #[rustfmt::skip]
    const fn checked(self) -> Self {
        let name = self.info.type_name;
        let fix = match self.edge {
            Edge::Use | Edge::Foreign => return self,
            Edge::Go => "go_with",
            Edge::Detour => "detour_with",
            Edge::Child => "run_step_with or branch_with",
            Edge::Start => "start_with",
        };
        if !self.info.is_step {
            fail(&["'", name, "' is a #[state], which cannot run. Name a #[step] here"]);
        }
        if let Some(input) = &self.info.input {
            fail(&["Step '", name, "' can be reached only with its input, a `", input.type_name, "`. Give it one with ", fix]);
        }
        self
    }
}

/// A type in a turbofish. Its inherent constants win over those of [`NotAStep`] where they apply.
pub struct Named<S: ?Sized>(PhantomData<S>);

impl<S: RegisteredStep> Named<S> {
    pub const STEP: Option<Target> = Some(Target::of::<S>(Edge::Use));
}

impl<S: TakesInput> Named<S> {
    pub const WITH_INPUT: Option<Target> = Self::STEP;
}

impl<S: Signal> Named<S> {
    pub fn visit_signal(visitor: &mut impl StepVisitor) {
        visitor.visit_signal::<S>();
    }
}

/// So that a type which is no signal is one error, and not two.
pub trait NotASignal {
    fn visit_signal(_: &mut impl StepVisitor) {}
}

impl<S: ?Sized> NotASignal for Named<S> {}

pub trait NotAStep {
    const STEP: Option<Target> = None;
    const WITH_INPUT: Option<Target> = None;
}

impl<S: ?Sized> NotAStep for Named<S> {}

/// The function that the user called, and ours. The inherent method wins if they are one.
pub struct Functions<Called, Ours>(pub Called, pub Ours);

impl<F> Functions<F, F> {
    pub fn whose<Any>(self, _: Any) -> Ours {
        Ours
    }
}

pub trait Differ<Ours>: Sized {
    /// The argument settles the type parameter of our function, which nothing else would.
    fn whose(self, _: Ours) -> Theirs {
        Theirs
    }
}

impl<Called, Ours> Differ<Ours> for Functions<Called, Ours> {}

pub struct Ours;
pub struct Theirs;

pub trait Whose {
    const IS_OURS: bool;
}

impl Whose for Ours {
    const IS_OURS: bool = true;
}

impl Whose for Theirs {
    const IS_OURS: bool = false;
}
