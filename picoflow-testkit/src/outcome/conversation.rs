//! Assertions on detours, inputs, forms, added context, and what a reply carries.

use picoflow::traits::{Form, TakesInput};
use picoflow::{Event, FormStep};
use serde::Serialize;
use serde_json::{Value, json};

use super::Outcome;

impl Outcome {
    /// The input of step `S`, which is current or suspended.
    #[track_caller]
    pub fn input<S: TakesInput>(&self) -> S::Input {
        match self.session().input::<S>() {
            Ok(input) => input,
            Err(error) => self.fail(error),
        }
    }

    /// The values of form step `S`, which is current or suspended.
    #[track_caller]
    pub fn draft<S: FormStep>(&self) -> <S::Form as Form>::Draft {
        match self.session().draft::<S>() {
            Ok(draft) => draft,
            Err(error) => self.fail(error),
        }
    }

    /// The [draft](Self::draft) of step `S` has exactly these values.
    #[track_caller]
    pub fn assert_draft<S: FormStep>(&self, values: Value) -> &Self {
        self.expect("draft", json!(self.draft::<S>()), values)
    }

    /// Exactly these steps wait for a detour to end, outermost first.
    #[track_caller]
    pub fn assert_suspended(&self, steps: &[&str]) -> &Self {
        let suspended: Vec<_> = self.session().suspended_steps().collect();
        self.expect("suspended steps", &suspended[..], steps)
    }

    /// The reply has exactly this data.
    #[track_caller]
    pub fn assert_data(&self, data: &impl Serialize) -> &Self {
        let actual: Option<Value> = self.reply().data().unwrap_or_default();
        self.expect("data", actual.unwrap_or_default(), json!(data))
    }

    /// The reply has exactly the [sources](picoflow::Source) with these ids.
    #[track_caller]
    pub fn assert_cites(&self, ids: &[&str]) -> &Self {
        let actual: Vec<_> = self
            .reply()
            .sources()
            .iter()
            .map(picoflow::Source::id)
            .collect();
        self.expect("sources", &actual[..], ids)
    }

    /// The reply comes after exactly these remarks.
    #[track_caller]
    pub fn assert_remarks(&self, remarks: &[&str]) -> &Self {
        let actual: Vec<_> = self.reply().remarks().iter().map(String::as_str).collect();
        self.expect("remarks", &actual[..], remarks)
    }

    /// The context that was added to the turn's last request with any contains `part`. A form's
    /// progress is such context.
    #[track_caller]
    pub fn assert_added_context_contains(&self, part: &str) -> &Self {
        let context = self
            .checked()
            .events
            .iter()
            .rev()
            .find_map(|event| match event {
                Event::ModelCalled { added_context, .. } => added_context.as_deref(),
                _ => None,
            });
        let Some(context) = context else {
            self.fail("no request of the turn had added context")
        };
        self.expect_part("context", context, part)
    }

    /// Neither the stored session nor any event of the turn has `secret`. Files are not searched.
    #[track_caller]
    pub fn assert_redacted(&self, secret: &str) -> &Self {
        let stored = self.session().to_json().expect("a stored session is JSON");
        let seen = format!("{stored}{:?}{:?}", self.events, self.result);
        // As JSON and `Debug` write it.
        let spellings = [json!(secret).to_string(), format!("{secret:?}")];
        if spellings
            .iter()
            .any(|quoted| seen.contains(&quoted[1..quoted.len() - 1]))
        {
            self.fail(format_args!("{secret:?} was not redacted"));
        }
        self
    }
}
