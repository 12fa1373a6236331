//! OpenAI's strict mode, in which the provider itself holds the model to the schema.

use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::Value;

use super::portable::has_type;

/// A portable schema with every property required, or `None` if strict mode cannot express it,
/// as with a map or a free-form value.
pub(crate) fn to_strict(schema: &Value) -> Option<Value> {
    let mut schema = Schema::try_from(schema.clone()).ok()?;
    let mut expressible = true;
    require_all(&mut schema, &mut expressible);
    expressible.then(|| schema.to_value())
}

fn require_all(schema: &mut Schema, expressible: &mut bool) {
    let Some(object) = schema.as_object_mut() else { return };
    object.shift_remove("default");
    *expressible &= !["allOf", "not", "prefixItems", "uniqueItems"].iter().any(|keyword| object.contains_key(*keyword));
    if has_type(object, "object") {
        *expressible &= object.get("additionalProperties") == Some(&Value::Bool(false));
        let properties = object.get("properties").and_then(Value::as_object);
        let names = properties.into_iter().flat_map(|properties| properties.keys().cloned()).collect();
        object.insert("required".into(), names);
    }
    transform_subschemas(&mut |inner: &mut Schema| require_all(inner, expressible), schema);
}
