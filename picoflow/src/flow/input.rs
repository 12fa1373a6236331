//! Steps that can be reached only with a value, and values that no model can write.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::tables::RegisteredStep;
use crate::document::Visit;
use crate::error::{Error, ErrorCode};
use crate::json;

/// A step with `#[step(input = T)]`, which implements this. It can be reached only with a `T`, and
/// has that until it is left.
///
/// ```
/// # use picoflow::prelude::*;
/// #[step(input = u32)]
/// struct Track;
///
/// #[step]
/// impl Step for Track {
///     fn prompt(&self, cx: &Cx) -> Result<String> {
///         Ok(format!("Say where order {} is.", cx.input::<Self>()?))
///     }
/// }
///
/// let route = go_with::<Track>(1001);
/// ```
///
/// # Every way in
///
/// | Way | With the input | Without it |
/// |---|---|---|
/// | A route | `go_with`, `detour_with`, `direct(..).and(go_with(..))` | Does not compile |
/// | A child | `self.run_step_with`, `branch_with` | Does not compile |
/// | The start of a session | `start_with`, from `initial_step` | Does not compile, nor does a flow whose first step needs an input and that has no `initial_step` |
/// | A function outside the macros' impls, or `go_named` | | `INPUT_MISSING`, before `on_exit` |
/// | A stored session, after a deploy gave its step an input | `set_input`, in `restore` | `INPUT_MISSING`. No hook or tool of the step runs. |
///
/// In `restore`, `session.lacks_input::<S>()` finds such a session, to move it or supply the input. Another step cannot
/// borrow a handler of a step that takes an input.
#[diagnostic::on_unimplemented(
    message = "`{Self}` takes no input",
    note = "write `#[step(input = YourType)]` on its struct, or use the form without `_with`"
)]
pub trait TakesInput: RegisteredStep {
    /// What the step must be given.
    type Input: Storable;

    /// Only `#[step]` implements the trait, since the flow's tables must know of the input.
    #[doc(hidden)]
    const IS_DECLARED: ();
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a step's input, which is stored in the session",
    note = "put `#[data]` or `#[proof]` on your type"
)]
#[doc(hidden)]
pub trait Storable: Send + Sync + 'static {
    /// The type itself. As supertraits, each of serde's would be an error of its own.
    type Serde: Serialize + DeserializeOwned;

    fn as_serde(&self) -> &Self::Serde;

    fn from_serde(value: Self::Serde) -> Self;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Storable for T {
    type Serde = T;

    fn as_serde(&self) -> &T {
        self
    }

    fn from_serde(value: T) -> T {
        value
    }
}

#[doc(hidden)]
pub type StoredInput<S> = <<S as TakesInput>::Input as Storable>::Serde;

/// A struct with [`#[proof]`](macro@crate::proof), which implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a proof",
    note = "put `#[proof]` on the struct"
)]
pub trait Proof: Serialize + DeserializeOwned {
    #[doc(hidden)]
    const ID: &'static str;
}

pub(crate) fn input_of<S: TakesInput>(visit: Option<&Visit>) -> Result<S::Input, Error> {
    let step = S::INFO.id.text;
    let input = visit
        .and_then(|visit| visit.input.as_ref())
        .ok_or_else(|| {
            let message = format!("Step '{step}' has its input only while it runs or is suspended");
            Error::new(ErrorCode::InputMissing, message)
        })?;
    json::decode_stored(input.get(), format_args!("The input of '{step}'"))
        .map(Storable::from_serde)
}
