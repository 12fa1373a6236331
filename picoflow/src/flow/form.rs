//! Steps that fill a struct.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cx::Cx;
use super::hooks::{chat_hooks, request_hook, shared_hooks};
use super::route::{Route, direct};
use super::step::{IntoPrompt, Verdict};
use super::tables::{FormInfo, StepState};
use crate::document::Visit;
use crate::error::{Error, ErrorCode, Result};
use crate::json;

/// A struct with [`#[form]`](macro@crate::form), which implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a form",
    note = "put `#[form]` on the struct"
)]
pub trait Form: DeserializeOwned + Send + Sync + 'static {
    /// The same fields, each an `Option`. For `Order` it is `OrderDraft`.
    type Draft: Default + Serialize + DeserializeOwned + Send + Sync + 'static;

    /// One field with its value. For `Order` it is the enum `OrderField`.
    type Field: Send + Sync + 'static;

    #[doc(hidden)]
    const INFO: &'static FormInfo;

    #[doc(hidden)]
    fn fields_of(draft: Self::Draft) -> Vec<Self::Field>;
}

/// A chat step that fills a struct. Put [`#[step]`](macro@crate::step) on the struct and on this impl.
///
/// The model gets a tool that takes any of the fields, in any order, and corrections. Each pass tells
/// it what is known and what is missing. The values last until the step is left.
///
/// ```
/// use picoflow::prelude::*;
///
/// #[form]
/// struct Table {
///     /// The name to book under.
///     name: String,
///     #[schemars(range(min = 1, max = 12))]
///     guests: u8,
///     wishes: Option<String>,
/// }
///
/// #[step]
/// struct Book;
///
/// #[step]
/// impl FormStep for Book {
///     type Form = Table;
///
///     fn prompt(&self, _cx: &Cx) -> &str {
///         "You book tables at a restaurant."
///     }
///
///     fn on_complete(&mut self, _cx: &mut Cx, table: Table) -> Result<Route> {
///         Ok(finish(format!("A table for {}, under {}.", table.guests, table.name)))
///     }
/// }
/// ```
///
/// # Fields
///
/// | Field | Is filled |
/// |---|---|
/// | An `Option`, or one with `#[serde(default)]` | If the user gives it. The form does not wait for it. |
/// | A nested `#[data]` struct | Value by value. `check_field` and the draft get it once it is whole, and a refusal takes back all that the call changed in it. |
/// | A list or an enum | Whole: a new value replaces the old |
/// | Another crate's type, such as a date | As its serde form. If it has no `JsonSchema`, depend on `schemars` 1 with that crate's feature, such as `chrono04`, or add `#[schemars(with = "String")]`. |
///
/// A value must fit its schema, its type, and then `check_field`, which sees each field that changed. One that does not
/// is left out, and the model is told why. The valid values beside it are kept.
///
/// A rule over two fields, such as a return after the pick-up, goes on one, and reads the other from the draft. Before
/// the form completes, every field is judged again. One that no longer fits is dropped, and asked for.
///
/// # Completing
///
/// The form completes with the call that gives its last required value, unless that call had an invalid one. It is
/// always a call of the model, even if `fill` gave every value.
///
/// With `confirmation`, its reply, which is a `direct` with no move, is sent first. `on_complete` then waits until the
/// user agrees, in a later turn, to exactly those values. A correction asks again. It is the model that reports the
/// agreement, so where money moves, follow it with a tool that needs approval.
///
/// If `on_complete` does not leave the step, as with `stay("That slot was just taken.")`, the values stay, and the next
/// update completes the form again.
///
/// | On `cx` | Does |
/// |---|---|
/// | `draft::<S>()` | Gives the values so far, also while `S` is suspended |
/// | `fill::<S>(draft)` | Adds known values, from `on_enter` or a tool. They are checked as a model's are, and one that fails leaves a warning. |
/// | `clear_form::<S>()` | Empties the form, to take another |
///
/// To edit a record, pass it as the step's input, and `fill` the form with `parcel.into()` in `on_enter`.
///
/// The values are dropped when the step is left, so keep what you need in `on_complete`. After a deploy, a stored value
/// that no longer fits is asked for again, and that of a renamed field is kept.
///
/// Each pass repeats a user's message of up to 500 bytes beside the values, which helps a small model to notice a
/// correction. Several steps may fill one form type.
#[allow(unused_variables)]
pub trait FormStep: StepState {
    /// A [`#[form]`](macro@crate::form) struct.
    type Form: Form + JsonSchema;

    /// The system prompt. It need not mention the form.
    fn prompt(&self, cx: &Cx) -> impl IntoPrompt;

    /// Takes the form once each required field has a value, and any confirmation is given. If the
    /// route does not leave the step, the values stay, and the next update completes it again.
    fn on_complete(
        &mut self,
        cx: &mut Cx,
        form: Self::Form,
    ) -> impl Future<Output = Result<Route>> + Send;

    /// Judges a new value that fits its schema. `draft` has all values, the new ones included. With
    /// [`Verdict::Revise`] the field stays as it was, and the model is told why.
    fn check_field(
        &self,
        cx: &Cx,
        field: &<Self::Form as Form>::Field,
        draft: &<Self::Form as Form>::Draft,
    ) -> impl Future<Output = Result<Verdict>> + Send {
        async { Ok(Verdict::Accept) }
    }

    /// A [`direct`] reply that shows the whole form and asks whether it is right. `on_complete` then
    /// waits until the user agrees, in a later turn, to those same values.
    fn confirmation(
        &self,
        cx: &Cx,
        form: &Self::Form,
    ) -> impl Future<Output = Result<Option<Route>>> + Send {
        async { Ok(None) }
    }

    shared_hooks!();
    chat_hooks!();
    request_hook!();

    /// Takes an accepted answer that has no tool calls. By default it becomes the reply.
    fn on_response(
        &mut self,
        cx: &mut Cx,
        output: String,
    ) -> impl Future<Output = Result<Route>> + Send {
        async { Ok(direct(output)) }
    }
}

pub(crate) type DraftOf<S> = <<S as FormStep>::Form as Form>::Draft;

/// Leaves the values of `draft` for the step's next pass to check.
pub(crate) fn offer<S: FormStep>(
    visit: Option<&mut Visit>,
    draft: &DraftOf<S>,
) -> Result<(), Error> {
    let values: serde_json::Map<_, _> =
        json::decode(json::encode(draft, "The draft")?.get(), "The draft")?;
    visit
        .ok_or_else(not_open::<S>)?
        .filling()
        .offered
        .extend(values);
    Ok(())
}

pub(crate) fn not_open<S: FormStep>() -> Error {
    let step = S::INFO.id.text;
    let message = format!("Step '{step}' has its form only while it runs or is suspended");
    Error::new(ErrorCode::InvalidData, message)
}
