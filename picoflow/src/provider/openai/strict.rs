//! OpenAI's strict mode, in which the server itself holds the model to the schema.

use serde_json::Value;

use crate::schema::subset::Subset;

pub(super) const STRICT: Subset = Subset {
    takes,
    refuses: &[
        "allOf",
        "not",
        "prefixItems",
        "uniqueItems",
        "patternProperties",
    ],
    takes_open_objects: false,
    requires_all: true,
};

const FORMATS: [&str; 9] = [
    "date",
    "date-time",
    "duration",
    "email",
    "hostname",
    "ipv4",
    "ipv6",
    "time",
    "uuid",
];
const LOOKAROUND: [&str; 4] = ["(?=", "(?!", "(?<=", "(?<!"];

fn takes(keyword: &str, value: &Value) -> bool {
    let text = value.as_str().unwrap_or_default();
    match keyword {
        "format" => FORMATS.contains(&text),
        "pattern" => !LOOKAROUND.iter().any(|group| text.contains(group)),
        "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" => true,
        "minItems" | "maxItems" | "minLength" | "maxLength" => true,
        _ => false,
    }
}
