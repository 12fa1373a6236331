//! The JSON object that is posted.

use serde::Serialize;
use serde_json::{Map, Value};

use crate::data::Model;

/// An object without the fields that are null.
pub fn object(fields: Value) -> Value {
    let Value::Object(mut fields) = fields else {
        return fields;
    };
    fields.retain(|_, value| !value.is_null());
    fields.into()
}

#[derive(Clone, Serialize)]
#[serde(transparent)]
pub struct Body(pub Map<String, Value>);

impl Body {
    /// Fields that are null or an empty object or list are left out.
    pub fn new(fields: Value) -> Self {
        let Value::Object(mut fields) = fields else {
            return Self(Map::new());
        };
        fields.retain(|_, value| match value {
            Value::Object(fields) => !fields.is_empty(),
            Value::Array(items) => !items.is_empty(),
            value => !value.is_null(),
        });
        Self(fields)
    }

    /// Applies [`Model::with_param`]. An object joins the one that is there, field by field.
    pub fn merge_params(&mut self, model: &Model) {
        for (name, value) in model.params() {
            match (self.0.get_mut(name), value) {
                (Some(Value::Object(ours)), Value::Object(theirs)) => {
                    theirs
                        .iter()
                        .for_each(|(name, value)| set(ours, name, value));
                }
                _ => set(&mut self.0, name, value),
            }
        }
    }

    /// Applies [`Model::with_param`]. Each value replaces the one that is there.
    pub fn replace_params(&mut self, model: &Model) {
        model
            .params()
            .iter()
            .for_each(|(name, value)| set(&mut self.0, name, value));
    }

    /// Adds the history last, so that each request starts with the bytes of the one before.
    pub fn end_with(mut self, name: &str, history: Vec<Value>) -> Self {
        self.0.entry(name).or_insert(history.into());
        self
    }
}

/// A null takes out a field that some server refuses.
fn set(fields: &mut Map<String, Value>, name: &str, value: &Value) {
    if value.is_null() {
        fields.shift_remove(name);
    } else {
        fields.insert(name.to_owned(), value.clone());
    }
}
