//! Keeps each `$ref` pointing at the root or at a top-level definition, as OpenAI demands.

use std::collections::HashMap;

use serde_json::{Map, Value, json};

use crate::json::take_field;

const DEFINITIONS: &str = "#/$defs/";

/// The one property of a schema that [`wrap`] made.
pub(crate) const WRAPPED: &str = "value";

/// Makes any schema that of an object, which is all that providers take at the root.
pub(crate) fn wrap(mut inner: Value) -> Value {
    let name = free_name("Root", |name| inner["$defs"].get(name).is_some());
    let mut is_recursive = false;
    each_reference(&mut inner, &mut |target| {
        if target == "#" {
            *target = format!("{DEFINITIONS}{name}");
            is_recursive = true;
        }
    });

    let mut definitions = take_definitions(&mut inner);
    if is_recursive {
        let reference = json!({ "$ref": format!("{DEFINITIONS}{name}") });
        definitions.insert(name, std::mem::replace(&mut inner, reference));
    }
    let mut wrapper = json!({
        "type": "object",
        "properties": { WRAPPED: inner },
        "required": [WRAPPED],
        "additionalProperties": false,
    });
    put_definitions(&mut wrapper, definitions);
    wrapper
}

/// Copies whatever else is referred to into `$defs`, and puts a root that is a reference in line.
pub(super) fn hoist(schema: &mut Value) {
    let original = schema.clone();
    let mut names = HashMap::new();
    if let Some(root) = schema.as_object_mut() {
        // Draft 7's, which are copied like any other target.
        root.shift_remove("definitions");
        inline_root(root, &original);
    }
    // A copy may hold more references.
    loop {
        let defined = schema["$defs"].clone();
        let mut copies = Map::new();
        each_reference(schema, &mut |target| {
            let Some(found) = resolve(&original, target).filter(|_| !is_top_level(target)) else {
                return;
            };
            let name = names.entry(target.clone()).or_insert_with(|| {
                let is_taken =
                    |name: &str| defined.get(name).is_some() || copies.contains_key(name);
                let name = free_name(target.rsplit('/').next().unwrap_or_default(), is_taken);
                copies.insert(name.clone(), found.clone());
                name
            });
            *target = format!("{DEFINITIONS}{name}");
        });
        if copies.is_empty() {
            return;
        }
        let mut definitions = take_definitions(schema);
        definitions.extend(copies);
        put_definitions(schema, definitions);
    }
}

fn inline_root(root: &mut Map<String, Value>, original: &Value) {
    let target = root
        .get("$ref")
        .and_then(Value::as_str)
        .and_then(|target| resolve(original, target));
    let Some(Value::Object(target)) = target else {
        return;
    };
    root.shift_remove("$ref");
    for (keyword, value) in target {
        root.entry(keyword).or_insert_with(|| value.clone());
    }
}

fn resolve<'a>(root: &'a Value, target: &str) -> Option<&'a Value> {
    root.pointer(target.strip_prefix('#')?)
}

fn is_top_level(target: &str) -> bool {
    target == "#"
        || target
            .strip_prefix(DEFINITIONS)
            .is_some_and(|name| !name.contains('/'))
}

fn free_name(wanted: &str, is_taken: impl Fn(&str) -> bool) -> String {
    let mut name = wanted.replace(|character: char| !character.is_ascii_alphanumeric(), "_");
    while name.is_empty() || is_taken(&name) {
        name.push('_');
    }
    name
}

fn take_definitions(schema: &mut Value) -> Map<String, Value> {
    match take_field(schema, "/$defs") {
        Some(Value::Object(definitions)) => definitions,
        _ => Map::new(),
    }
}

fn put_definitions(schema: &mut Value, definitions: Map<String, Value>) {
    if !definitions.is_empty() {
        schema["$defs"] = definitions.into();
    }
}

fn each_reference(schema: &mut Value, visit: &mut impl FnMut(&mut String)) {
    match schema {
        Value::Object(fields) => {
            for (key, value) in fields {
                match value {
                    Value::String(target) if key == "$ref" => visit(target),
                    inner => each_reference(inner, visit),
                }
            }
        }
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| each_reference(item, visit)),
        _ => {}
    }
}
