use std::sync::Arc;

use serde_json::Value;

use crate::error::Error;
use crate::schema::Schema;

/// A tool, as a model sees it.
#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub(crate) name: Arc<str>,
    pub(crate) description: Arc<str>,
    pub(crate) schema: Schema,
}

impl ToolSpec {
    /// A tool for a [`ModelRequest`](super::ModelRequest) that you build. The name must match
    /// `[A-Za-z0-9_-]{1,64}`, and `parameters` must be a valid JSON Schema of an object.
    pub fn new(name: &str, description: &str, parameters: Value) -> Result<Self, Error> {
        if Self::valid_name(name) != name {
            let rule = "must have 1 to 64 letters, digits, `_` or `-`";
            return Err(Error::config(format!("The name of tool '{name}' {rule}")));
        }
        let schema = Schema::of_object(parameters, format_args!("tool '{name}'"))?;
        Ok(Self {
            name: name.into(),
            description: description.into(),
            schema,
        })
    }

    /// The name, which matches `[A-Za-z0-9_-]{1,64}`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the tool does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments.
    pub fn parameters(&self) -> &Value {
        self.schema.json()
    }

    /// The nearest name to `name` that every provider takes.
    pub(crate) fn valid_name(name: &str) -> String {
        let allowed = |character: char| {
            if character.is_ascii_alphanumeric() || character == '-' {
                character
            } else {
                '_'
            }
        };
        match name.trim() {
            "" => "unnamed".into(),
            name => name.chars().map(allowed).take(64).collect(),
        }
    }
}
