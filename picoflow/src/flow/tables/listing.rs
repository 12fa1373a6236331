//! What a flow or a step set lists.

use super::const_panic::fail;
use super::{RegisteredStep, StepDef};
use crate::flow::form::FormStep;
use crate::flow::input::TakesInput;
use crate::flow::signal::Signal;

#[derive(Clone, Copy, Default)]
pub struct Listing {
    pub steps: &'static [&'static StepDef],
    pub states: &'static [&'static StepDef],
}

pub struct StepSetDef {
    pub name: &'static str,
    pub listing: Listing,
}

/// A unit struct with [`#[step_set(..)]`](macro@crate::step_set), which implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a step set",
    note = "put `#[step_set(steps(..))]` on a unit struct. A step goes in `steps(..)`"
)]
pub trait StepSet {
    const DEF: &'static StepSetDef;

    fn visit_steps(visitor: &mut impl StepVisitor);
}

/// Meets each stored type. It costs nothing to compile until something uses it.
pub trait StepVisitor {
    fn visit<S: RegisteredStep>(&mut self);

    /// Of the step that was visited last.
    fn visit_input<S: TakesInput>(&mut self);

    /// Of the step that was visited last.
    fn visit_form<S: FormStep>(&mut self);

    /// Once for each of its handlers.
    fn visit_signal<S: Signal>(&mut self);
}

#[track_caller]
#[rustfmt::skip]
pub const fn as_step(def: &'static StepDef) -> &'static StepDef {
    if !def.info.is_step {
        fail(&["'", def.info.type_name, "' is a #[state]. List it in state(..)"]);
    }
    def
}

#[track_caller]
#[rustfmt::skip]
pub const fn as_state(def: &'static StepDef) -> &'static StepDef {
    if def.info.is_step {
        fail(&["'", def.info.type_name, "' is a #[step]. List it in steps(..)"]);
    }
    def
}
