//! The share of JSON Schema that Anthropic's structured output takes.

use serde_json::Value;

use crate::schema::subset::Subset;

/// Only a recursive type has a `$ref`, and recursion is refused.
const SUBSET: Subset = Subset {
    takes,
    refuses: &["$ref", "allOf", "patternProperties"],
    takes_open_objects: false,
    requires_all: false,
};

const FORMATS: [&str; 10] = [
    "date",
    "date-time",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "time",
    "uri",
    "uuid",
];
const MOST_OPTIONAL: usize = 24;
const MOST_UNIONS: usize = 16;

pub(super) fn narrow(schema: &Value) -> Option<Value> {
    let narrowed = SUBSET.narrow(schema)?;
    let mut count = Count::default();
    count.add(&narrowed);
    (count.optional <= MOST_OPTIONAL && count.unions <= MOST_UNIONS).then_some(narrowed)
}

fn takes(keyword: &str, value: &Value) -> bool {
    match keyword {
        "format" => value
            .as_str()
            .is_some_and(|format| FORMATS.contains(&format)),
        "minItems" => value == 0 || value == 1,
        _ => false,
    }
}

#[derive(Default)]
struct Count {
    optional: usize,
    unions: usize,
}

impl Count {
    fn add(&mut self, schema: &Value) {
        let required = schema["required"].as_array().map_or(0, Vec::len);
        let properties = schema["properties"].as_object();
        self.optional +=
            properties.map_or(0, |properties| properties.len().saturating_sub(required));
        self.unions += usize::from(schema["anyOf"].is_array() || schema["type"].is_array());

        let properties = properties
            .into_iter()
            .flat_map(|properties| properties.values());
        let variants = schema["anyOf"].as_array().into_iter().flatten();
        properties
            .chain(variants)
            .chain(schema.get("items"))
            .for_each(|inner| self.add(inner));
    }
}
