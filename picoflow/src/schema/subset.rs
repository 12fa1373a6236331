//! Narrows a portable schema to the keywords that a provider can hold a model to.

use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::{Map, Value, json};

use super::portable::has_type;

/// What every subset takes.
const STRUCTURE: [&str; 10] = [
    "type",
    "properties",
    "required",
    "additionalProperties",
    "items",
    "enum",
    "anyOf",
    "$ref",
    "$defs",
    "description",
];

/// One provider's share of JSON Schema.
pub(crate) struct Subset {
    /// Whether it takes a further keyword with this value. Any other moves into the description,
    /// and the engine still enforces it.
    pub takes: fn(&str, &Value) -> bool,
    /// Keywords that it can neither take nor do without.
    pub refuses: &'static [&'static str],
    /// Whether it can express a map or a free-form value.
    pub takes_open_objects: bool,
    /// Whether the model must write every property. An optional one then becomes nullable.
    pub requires_all: bool,
}

impl Subset {
    /// `None` if the subset cannot express `schema`.
    pub fn narrow(&self, schema: &Value) -> Option<Value> {
        let mut schema = Schema::try_from(schema.clone()).ok()?;
        self.rewrite(&mut schema).then(|| schema.to_value())
    }

    /// Says whether the subset can express all of it.
    fn rewrite(&self, schema: &mut Schema) -> bool {
        let Some(object) = schema.as_object_mut() else {
            return true;
        };
        let mut is_expressible = self.can_express(object);
        self.describe_the_rest(object);
        split_nullable_enum(object);
        if self.requires_all && has_type(object, "object") {
            require_all(object);
        }
        let mut rewrite = |inner: &mut Schema| is_expressible &= self.rewrite(inner);
        transform_subschemas(&mut rewrite, schema);
        is_expressible
    }

    fn can_express(&self, schema: &Map<String, Value>) -> bool {
        let has = |keyword: &&str| schema.contains_key(*keyword);
        let is_open = has_type(schema, "object")
            && schema.get("additionalProperties") != Some(&Value::Bool(false));
        let is_typed = ["type", "anyOf", "$ref"].iter().any(has);
        !self.refuses.iter().any(has) && (self.takes_open_objects || is_typed && !is_open)
    }

    fn describe_the_rest(&self, schema: &mut Map<String, Value>) {
        let mut rest = Vec::new();
        schema.retain(|keyword, value| {
            let stays = STRUCTURE.contains(&keyword.as_str()) || (self.takes)(keyword, value);
            if !stays && !value.is_null() && keyword != "title" {
                rest.push(format!("{keyword}: {value}"));
            }
            stays
        });
        if !rest.is_empty() {
            let description = schema
                .get("description")
                .and_then(Value::as_str)
                .unwrap_or_default();
            let description = format!("{description} ({})", rest.join(", "));
            schema.insert("description".into(), description.trim_start().into());
        }
    }
}

/// Anthropic and Gemini take no null among an enum's values.
fn split_nullable_enum(schema: &mut Map<String, Value>) {
    let Some(Value::Array(values)) = schema.get("enum") else {
        return;
    };
    let kind = match schema
        .get("type")
        .and_then(Value::as_array)
        .map(Vec::as_slice)
    {
        Some([kind, null]) if null == "null" => kind,
        Some([null, kind]) if null == "null" => kind,
        _ => return,
    };
    if !values.contains(&Value::Null) {
        schema.insert("type".into(), kind.clone());
        return;
    }
    let values: Vec<_> = values.iter().filter(|value| !value.is_null()).collect();
    let variants = json!([{ "type": kind, "enum": values }, { "type": "null" }]);
    schema.shift_remove("type");
    schema.shift_remove("enum");
    schema.insert("anyOf".into(), variants);
}

/// The engine drops a null that stands for a property which was left out.
fn require_all(object: &mut Map<String, Value>) {
    let required = object
        .get("required")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    let Some(Value::Object(properties)) = object.get_mut("properties") else {
        return;
    };
    for (name, property) in properties.iter_mut() {
        if !required.iter().any(|each| each == name) && !takes_null(property) {
            *property = json!({ "anyOf": [property.take(), { "type": "null" }] });
        }
    }
    let names = properties.keys().cloned().collect();
    object.insert("required".into(), names);
}

fn takes_null(schema: &Value) -> bool {
    let has_null_variant = schema["anyOf"]
        .as_array()
        .is_some_and(|variants| variants.iter().any(takes_null));
    has_null_variant
        || schema
            .as_object()
            .is_some_and(|schema| has_type(schema, "null"))
}
