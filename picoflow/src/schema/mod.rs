//! JSON Schemas: built once from Rust types, advertised to models, and enforced on their output.

pub(crate) mod fields;
mod mend;
#[allow(missing_docs, reason = "generated code is its only user")]
mod parameters;
mod portable;
mod references;
#[cfg(any(feature = "anthropic", feature = "gemini", feature = "openai"))]
pub(crate) mod subset;

use std::fmt;
use std::sync::Arc;

use jsonschema::error::ValidationErrorKind;
use jsonschema::{ValidationError, Validator};
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::Value;

pub(crate) use mend::Mend;
pub use parameters::{Parameter, schema_of_parameters};
pub(crate) use portable::{UnknownFields, make_portable, unit_variants_as_objects};
pub(crate) use references::{WRAPPED, wrap};

use crate::error::Error;

/// The schema of `T`, in the form that providers agree on.
pub fn schema_of<T: JsonSchema>() -> Value {
    into_portable(generator().into_root_schema_for::<T>())
}

fn generator() -> SchemaGenerator {
    SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
}

fn into_portable(mut schema: schemars::Schema) -> Value {
    make_portable(&mut schema, UnknownFields::Refuse);
    schema.to_value()
}

#[derive(Clone)]
pub(crate) struct Schema {
    json: Arc<Value>,
    validator: Arc<Validator>,
}

impl Schema {
    /// More would drown the one problem that the model has to fix.
    const PROBLEMS_SHOWN: usize = 5;

    pub fn compile(json: Value, owner: impl fmt::Display) -> Result<Self, Error> {
        let options = jsonschema::options().should_validate_formats(true);
        let invalid = |cause| Error::config(format!("The schema of {owner} is invalid: {cause}"));
        Ok(Self {
            validator: Arc::new(options.build(&json).map_err(invalid)?),
            json: Arc::new(json),
        })
    }

    /// For a schema that users' code gives. Providers take only an object at the root.
    pub fn of_object(json: Value, owner: impl fmt::Display) -> Result<Self, Error> {
        if !describes_objects(&json) {
            return Err(Error::config(format!(
                "The schema of {owner} must have the type `object`"
            )));
        }
        Self::compile(json, owner)
    }

    pub fn json(&self) -> &Value {
        &self.json
    }

    pub fn fits(&self, value: &Value) -> bool {
        self.validator.is_valid(value)
    }

    /// Says what is wrong with `value`, field by field, in words for a model.
    pub fn check(&self, value: &Value) -> Result<(), String> {
        if self.fits(value) {
            return Ok(());
        }
        let problems = self.validator.iter_errors(value).take(Self::PROBLEMS_SHOWN);
        let explained: Vec<_> = problems.map(|problem| explain(&problem)).collect();
        Err(explained.join("; "))
    }
}

/// Whether it is the schema of a struct, or of an enum whose variants are objects.
pub(crate) fn describes_objects(schema: &Value) -> bool {
    schema["type"] == "object" || schema["anyOf"].is_array()
}

pub(crate) fn is_required(schema: &Value, name: &str) -> bool {
    (schema["required"].as_array()).is_some_and(|all| all.iter().any(|each| each == name))
}

fn explain(problem: &ValidationError<'_>) -> String {
    let text = match problem.kind() {
        // The stock message lists only the first few.
        ValidationErrorKind::Enum { options } => format!("the value is not one of {options}"),
        ValidationErrorKind::AnyOf { context } => {
            let attempts = context
                .iter()
                .filter_map(|problems| problems.first())
                .map(explain);
            return attempts.collect::<Vec<_>>().join(", or else ");
        }
        _ => problem.masked_with("the value").to_string(),
    };
    match problem.instance_path().as_str().strip_prefix('/') {
        Some(field) => format!("`{}`: {text}", field.replace('/', ".")),
        None => text,
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.json, f)
    }
}
