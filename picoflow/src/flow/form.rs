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
