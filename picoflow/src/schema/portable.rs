//! Rewrites a schema into the subset that OpenAI, Gemini, llama.cpp and Ollama all take.

use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::{Map, Value, json};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnknownFields {
    /// serde would ignore a misspelt optional field, and the tool would run without it.
    Refuse,
    /// The schema keeps its own meaning.
    Keep,
}

pub(crate) fn make_portable(schema: &mut Schema, unknown_fields: UnknownFields) {
    schema.remove("$schema");
    schema.remove("title");
    rewrite(schema, unknown_fields);
}

fn rewrite(schema: &mut Schema, unknown_fields: UnknownFields) {
    if schema.as_bool() == Some(false) {
        return;
    }
    let object = schema.ensure_object();
    if object.contains_key("$ref") {
        // Only a recursive type keeps its reference, and OpenAI refuses keywords beside one.
        object.retain(|keyword, _| keyword == "$ref" || keyword == "$defs");
    } else if object.keys().all(|keyword| matches!(&**keyword, "description" | "default" | "title")) {
        return spell_out_any_value(object);
    }
    if let Some(value) = object.shift_remove("const") {
        object.insert("enum".into(), json!([value]));
    }
    if !object.contains_key("anyOf")
        && let Some(variants) = object.shift_remove("oneOf")
    {
        object.insert("anyOf".into(), variants);
    }
    if has_type(object, "integer") || has_type(object, "number") {
        // Formats such as `uint32` are schemars' own.
        object.shift_remove("format");
    }

    // The fields of a flattened enum are split between the object and its variants.
    let is_split = has_type(object, "object") && (object.contains_key("anyOf") || object.contains_key("allOf"));
    let unknown_fields = if is_split { UnknownFields::Keep } else { unknown_fields };
    if has_type(object, "object") {
        object.entry("properties").or_insert(json!({}));
        if unknown_fields == UnknownFields::Refuse && !object.contains_key("patternProperties") {
            object.entry("additionalProperties").or_insert(false.into());
        }
    }
    let is_open = object.get("additionalProperties") == Some(&Value::Bool(true));

    transform_subschemas(&mut |inner: &mut Schema| rewrite(inner, unknown_fields), schema);

    let object = schema.ensure_object();
    if is_open {
        object.insert("additionalProperties".into(), true.into());
    }
    merge_string_variants(object);
}

pub(super) fn has_type(schema: &Map<String, Value>, name: &str) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|each| each == name),
        Some(only) => only == name,
        None => false,
    }
}

/// llama.cpp refuses `true` as a schema, and others refuse one without a type.
fn spell_out_any_value(schema: &mut Map<String, Value>) {
    let types = json!([
        { "type": "string" },
        { "type": "number" },
        { "type": "boolean" },
        { "type": "object", "properties": {}, "additionalProperties": true },
        { "type": "array", "items": {} },
        { "type": "null" },
    ]);
    schema.insert("anyOf".into(), types);
}

/// Turns a unit enum with doc comments back into a plain `enum`, with the comments in its description.
fn merge_string_variants(schema: &mut Map<String, Value>) {
    let Some(Value::Array(variants)) = schema.get("anyOf") else { return };
    let mut values = Vec::new();
    let mut lines: Vec<String> =
        schema.get("description").and_then(Value::as_str).map(Into::into).into_iter().collect();
    for variant in variants {
        let Some(names) = variant["enum"].as_array().filter(|_| variant["type"] == "string") else { return };
        if let (Some(description), [Value::String(name)]) = (variant["description"].as_str(), &names[..]) {
            lines.push(format!("{name}: {description}"));
        }
        values.extend_from_slice(names);
    }
    schema.shift_remove("anyOf");
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), values.into());
    if !lines.is_empty() {
        schema.insert("description".into(), lines.join("\n").into());
    }
}
