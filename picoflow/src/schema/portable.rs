//! Rewrites a schema into the subset that OpenAI, Gemini, llama.cpp and Ollama all take.

use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::{Map, Value, json};

use super::references;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum UnknownFields {
    /// serde would ignore a misspelt optional field, and the tool would run without it.
    Refuse,
    /// The schema keeps its own meaning.
    Keep,
}

pub(crate) fn make_portable(schema: &mut Schema, unknown_fields: UnknownFields) {
    // First, since the rewrites below move what a reference may point into.
    let mut root = Value::Object(std::mem::take(schema.ensure_object()));
    references::hoist(&mut root);
    if let Value::Object(root) = root {
        *schema = root.into();
    }
    schema.remove("$schema");
    schema.remove("title");
    rewrite(schema, unknown_fields);
}

fn rewrite(schema: &mut Schema, unknown_fields: UnknownFields) {
    if schema.as_bool() == Some(false) {
        return;
    }
    let object = schema.ensure_object();
    set_reference_apart(object);
    if object
        .keys()
        .all(|keyword| matches!(&**keyword, "description" | "default" | "title"))
    {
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

    upgrade_bounds(object);
    if has_type(object, "array") {
        upgrade_tuple(object);
        require_items(object);
    }

    // The fields of a flattened enum are split between the object and its variants.
    let is_split = has_type(object, "object")
        && (object.contains_key("anyOf") || object.contains_key("allOf"));
    let unknown_fields = if is_split {
        UnknownFields::Keep
    } else {
        unknown_fields
    };
    if has_type(object, "object") {
        object.entry("properties").or_insert(json!({}));
        if unknown_fields == UnknownFields::Refuse && !object.contains_key("patternProperties") {
            object.entry("additionalProperties").or_insert(false.into());
        }
    }
    let is_open = object.get("additionalProperties") == Some(&Value::Bool(true));

    transform_subschemas(
        &mut |inner: &mut Schema| rewrite(inner, unknown_fields),
        schema,
    );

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

/// OpenAI refuses keywords beside a reference.
fn set_reference_apart(schema: &mut Map<String, Value>) {
    if schema.len() > 1
        && let Some(target) = schema.shift_remove("$ref")
    {
        let keyword = if schema.contains_key("anyOf") {
            "allOf"
        } else {
            "anyOf"
        };
        schema.insert(keyword.into(), json!([{ "$ref": target }]));
    }
}

/// Draft 4 marks a bound as exclusive with a flag.
fn upgrade_bounds(schema: &mut Map<String, Value>) {
    for (bound, exclusive) in [
        ("minimum", "exclusiveMinimum"),
        ("maximum", "exclusiveMaximum"),
    ] {
        let Some(is_exclusive) = schema.get(exclusive).and_then(Value::as_bool) else {
            continue;
        };
        schema.shift_remove(exclusive);
        if is_exclusive && let Some(limit) = schema.shift_remove(bound) {
            schema.insert(exclusive.into(), limit);
        }
    }
}

/// Draft 7 writes a tuple as a list of `items`.
fn upgrade_tuple(array: &mut Map<String, Value>) {
    if let Some(members) = array.get("items").filter(|items| items.is_array()).cloned() {
        let rest = array.shift_remove("additionalItems");
        array.insert("prefixItems".into(), members);
        array.insert("items".into(), rest.unwrap_or(true.into()));
    }
}

/// OpenAI refuses an array without `items`. A tuple of fixed length gets its members' schemas there,
/// which changes nothing for a validator, and is near the truth for a server that skips `prefixItems`.
fn require_items(array: &mut Map<String, Value>) {
    let members = array
        .get("prefixItems")
        .and_then(Value::as_array)
        .cloned()
        .unwrap_or_default();
    let longest = array
        .get("maxItems")
        .and_then(Value::as_u64)
        .unwrap_or(u64::MAX);
    let is_closed =
        longest <= members.len() as u64 || array.get("items") == Some(&Value::Bool(false));
    if !is_closed || members.is_empty() {
        array.entry("items").or_insert(true.into());
        return;
    }
    array.insert("maxItems".into(), longest.min(members.len() as u64).into());
    let mut distinct = Vec::new();
    for member in members {
        if !distinct.contains(&member) {
            distinct.push(member);
        }
    }
    let items = if distinct.len() == 1 {
        distinct.remove(0)
    } else {
        json!({ "anyOf": distinct })
    };
    array.insert("items".into(), items);
}

/// The names that `schema` lists, if it is that of variants without fields.
fn unit_variants(schema: &Value) -> Option<&Vec<Value>> {
    let is_string = schema["type"] == "string";
    schema["enum"].as_array().filter(|_| is_string)
}

/// Arguments are always an object, so a variant without fields is written `{"Name": null}`, which
/// serde takes too.
pub(crate) fn unit_variants_as_objects(arguments: &mut Value) {
    let Some(variants) = arguments.get_mut("anyOf").and_then(Value::as_array_mut) else {
        return;
    };
    for variant in std::mem::take(variants) {
        let Some(names) = unit_variants(&variant) else {
            variants.push(variant);
            continue;
        };
        for name in names.iter().filter_map(Value::as_str) {
            let object = variants.push_mut(json!({
                "type": "object",
                "properties": { name: { "type": "null" } },
                "required": [name],
                "additionalProperties": false,
            }));
            if let Some(description) = variant.get("description") {
                object["description"] = description.clone();
            }
        }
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
    let Some(Value::Array(variants)) = schema.get("anyOf") else {
        return;
    };
    let mut values = Vec::new();
    let description = schema.get("description").and_then(Value::as_str);
    let mut lines = Vec::from_iter(description.map(String::from));
    for variant in variants {
        let Some(names) = unit_variants(variant) else {
            return;
        };
        if let (Some(description), [Value::String(name)]) =
            (variant["description"].as_str(), &names[..])
        {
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
