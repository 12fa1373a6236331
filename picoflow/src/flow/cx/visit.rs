//! What a step has until it is left: its input and its form.

use serde::de::DeserializeOwned;

use super::Cx;
use crate::data::decode_data;
use crate::document::Visit;
use crate::error::{Error, ErrorCode};
use crate::flow::form::{self, DraftOf, FormStep};
use crate::flow::input::{TakesInput, input_of};
use crate::flow::tables::StepState;

impl Cx {
    /// The input that step `S` was reached with. `S` must be executing, current or suspended.
    pub fn input<S: TakesInput>(&self) -> Result<S::Input, Error> {
        input_of::<S>(self.visit_of::<S>())
    }

    /// The values that form step `S` has so far. A nested struct is there once it is whole.
    pub fn draft<S: FormStep>(&self) -> Result<DraftOf<S>, Error> {
        self.turn.plan.draft::<S>(self.visit_of::<S>())
    }

    /// Fills in the values that `draft` has: from `on_enter` to start from known ones, or from a tool.
    /// Before the step's next pass they are checked as a model's are. One that fails is left out,
    /// with a warning. Only the model completes the form.
    pub fn fill<S: FormStep>(&mut self, draft: DraftOf<S>) -> Result<(), Error> {
        form::offer::<S>(self.visit_of_mut::<S>(), &draft)
    }

    /// In `on_complete`, a key for [`once`](Self::once). A retry of this completion gets the same one,
    /// and the next form another.
    ///
    /// If a value changes after an attempt whose effect began and failed, that effect may stand with the
    /// earlier values. The next completion then fails with [`EffectRepeated`](ErrorCode::EffectRepeated),
    /// which names the idempotency key to look up. The one after it has a new key.
    ///
    /// The session's `errors` name that key too. The request that failed so cannot be repeated.
    pub fn form_key(&self) -> Result<String, Error> {
        let filling = self.visit().form.as_ref();
        let Some(completion) = filling.and_then(|it| it.completion.as_ref()) else {
            let message = "A form has its key only in `on_complete`";
            return Err(Error::new(ErrorCode::InvalidData, message));
        };
        Ok(completion.effect_key())
    }

    /// Empties the form of step `S`, to take another without leaving the step.
    pub fn clear_form<S: FormStep>(&mut self) -> Result<(), Error> {
        self.visit_of_mut::<S>()
            .ok_or_else(form::not_open::<S>)?
            .form = None;
        Ok(())
    }

    /// The ids of the steps that wait for a [detour](crate::detour) to end, outermost first.
    pub fn suspended_steps(&self) -> impl Iterator<Item = &str> {
        (self.session.flow.suspended().iter()).map(|waiting| &*waiting.step)
    }

    /// In a detour, the [data](crate::Route::with_data) of the last reply at the step that it will go
    /// back to. Attach it to a side answer, to show that step's buttons again.
    pub fn suspended_data<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        let innermost = self.session.flow.suspended().last();
        let data = innermost.and_then(|waiting| waiting.visit.data.as_deref());
        data.map(decode_data).transpose()
    }

    fn visit_of<S: StepState>(&self) -> Option<&Visit> {
        match S::INFO.id.text {
            step if step == self.step_id() => Some(self.visit()),
            step => self.session.flow.visit_of(step),
        }
    }

    fn visit_of_mut<S: StepState>(&mut self) -> Option<&mut Visit> {
        match S::INFO.id.text {
            step if step == self.step_id() => Some(self.visit_mut()),
            step => self.session.flow.visit_of_mut(step),
        }
    }
}
