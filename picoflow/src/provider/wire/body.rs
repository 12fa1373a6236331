//! The JSON object that is posted.

use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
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

/// The short fields of a body.
pub struct Fields(pub Map<String, Value>);

impl Fields {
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

    /// Adds the two long lists. A [parameter](Model::with_param) of the same name takes a list's place.
    pub fn with_lists<Tool, Item>(
        self,
        model: &Model,
        tools: impl IntoIterator<Item = Tool>,
        (name, history): (&'static str, Vec<Item>),
    ) -> Body<Tool, Item> {
        let is_offered = |_: &Tool| !model.params().contains_key("tools");
        Body {
            tools: tools.into_iter().take_while(is_offered).collect(),
            history: (!self.0.contains_key(name)).then_some((name, history)),
            fields: self,
        }
    }
}

/// The tools and the history are most of a request, so they are never copied into a [`Value`].
pub struct Body<Tool, Item> {
    pub fields: Fields,
    tools: Vec<Tool>,
    history: Option<(&'static str, Vec<Item>)>,
}

impl<Tool: Serialize, Item: Serialize> Serialize for Body<Tool, Item> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serializer.serialize_map(None)?;
        for (name, value) in &self.fields.0 {
            object.serialize_entry(name, value)?;
        }
        if !self.tools.is_empty() {
            object.serialize_entry("tools", &self.tools)?;
        }
        // It comes last, so that each request starts with the bytes of the one before.
        if let Some((name, history)) = &self.history {
            object.serialize_entry(name, history)?;
        }
        object.end()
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
