use serde_json::Value;

use crate::error::Error;
use crate::flow::tables::ChatHooks;
use crate::json;
use crate::schema::{Mend, Schema, WRAPPED, wrap};

/// A step's structured output. Providers take only an object, so any other type is wrapped in one.
pub(crate) struct OutputShape {
    pub schema: Schema,
    is_wrapped: bool,
}

impl OutputShape {
    pub fn new(schema: Value, step: &str) -> Result<Self, Error> {
        let is_wrapped = schema["type"] != "object";
        let schema = if is_wrapped { wrap(schema) } else { schema };
        Ok(Self {
            schema: Schema::compile(schema, format_args!("the output of step '{step}'"))?,
            is_wrapped,
        })
    }

    /// The JSON of the output type, or why `text` does not fit it.
    pub fn accept(&self, text: &str, hooks: &dyn ChatHooks) -> Result<String, String> {
        let answer = json::from_model(json::unfenced(text))
            .map_err(|cause| format!("it is not JSON: {cause}"))?;
        let answer = self.schema.mend(&answer, Mend::Nulls).unwrap_or(answer);
        self.schema.check(&answer)?;
        let output = if self.is_wrapped {
            &answer[WRAPPED]
        } else {
            &answer
        };
        hooks.check_output(output)?;
        Ok(output.to_string())
    }
}
