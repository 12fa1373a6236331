//! Bounds that generated code asserts at the user's own tokens, so that each error says its fix.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::flow::tables::{SignalFuture, ToolFuture};
use crate::{Result, Route};

macro_rules! bounds {
    ($($check:ident, $name:ident: [$($bound:tt)*], $message:literal, $note:literal;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, note = $note)]
        pub trait $name {}

        #[diagnostic::do_not_recommend]
        impl<T: $($bound)*> $name for T {}

        pub const fn $check<T: $name>() {}
    )*};
}

bounds! {
is_state, State: [Clone + Serialize + DeserializeOwned + Send + Sync],
    "`{Self}` cannot be stored in a session",
    "put `#[data]` on your type. Give a client or a pool to the engine as a service, not to a step";
has_default, Initial: [Default],
    "`{Self}` has no default, which a step's field needs before the step has run",
    "make the field an `Option`, derive `Default` for its type, or write `#[step(manual(Default))]`";}

/// A proof passes these, since [`MayWrite`] reports it.
macro_rules! written_bounds {
    ($($check:ident, $name:ident: [$($bound:tt)*], $message:literal, $note:literal;)*) => {$(
        #[diagnostic::on_unimplemented(message = $message, note = $note)]
        pub trait $name<Kind> {}

        #[diagnostic::do_not_recommend]
        impl<T: $($bound)*> $name<AsData> for T {}

        #[diagnostic::do_not_recommend]
        impl<T: HoldsProof> $name<AsProof> for T {}

        pub const fn $check<T: $name<Kind>, Kind>() {}
    )*};
}

written_bounds! {
    is_argument, Argument: [DeserializeOwned + JsonSchema + Send],
        "`{Self}` cannot be a tool's argument",
        "put `#[data]` on your type. For another crate's, write `#[schemars(with = \"String\")]` on the parameter. A `#[proof]` can never be one";

    is_output, Output: [Serialize + DeserializeOwned + JsonSchema + Send],
        "`{Self}` cannot be structured output",
        "put `#[data]` on the type";
}

pub enum AsData {}

pub enum AsProof {}

pub trait HoldsProof {}

impl<T: HoldsProof> HoldsProof for Option<T> {}

impl<T: HoldsProof> HoldsProof for Vec<T> {}

impl<T: HoldsProof> HoldsProof for Box<T> {}

pub enum AModel {}

/// The bound of a proof's `JsonSchema`, which nothing meets. That impl keeps out any other.
#[diagnostic::on_unimplemented(
    message = "`{P}` is a proof, which a model must not be able to write",
    label = "a model would write this",
    note = "take what the user gives, check it in your own code, and make the proof there. To store it beside other values, use a tuple or a #[state]"
)]
pub trait MayWrite<P> {}

#[diagnostic::on_unimplemented(
    message = "a group handler takes a `Vec` of each tool's arguments, not `{Self}`"
)]
pub trait GroupParameter {
    type Arguments;
}

impl<T> GroupParameter for Vec<T> {
    type Arguments = T;
}

// rustc shows the line of the bound, with its comment.
pub fn tool_future<'a, F>(future: F) -> ToolFuture<'a>
where
    F: Future<Output = Result<Route>> + 'a,
    F: Send, // End that value's scope before the `.await`, or use a `Send` type such as `Arc`.
{
    Box::pin(future)
}

pub fn signal_future<'a, F>(future: F) -> SignalFuture<'a>
where
    F: Future<Output = Result<Option<Route>>> + 'a,
    F: Send, // End that value's scope before the `.await`, or use a `Send` type such as `Arc`.
{
    Box::pin(future)
}
