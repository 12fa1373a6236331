//! Repairs calls that a model or its server mangled, where they can mean only one thing.

use serde_json::{Map, Value};

use crate::data::ToolCall;
use crate::json;
use crate::provider::ToolSpec;
use crate::schema::{Mend, Schema};

/// A call that cannot be repaired is left as it is, for the model to be told about.
pub(super) fn repair_all(calls: &mut Vec<ToolCall>, tools: &[ToolSpec]) {
    let repairs = |call: &ToolCall| {
        let tool = tools.iter().find(|tool| tool.name() == call.name)?;
        repair(&call.arguments, &tool.schema)
    };
    for call in std::mem::take(calls) {
        let Some(repaired) = repairs(&call) else {
            calls.push(call);
            continue;
        };
        // The engine gives each further call an id of its own.
        calls.extend(
            repaired
                .iter()
                .map(|arguments| ToolCall::new(&call.id, &call.name, arguments.to_string())),
        );
    }
}

/// The arguments of each call that was meant, unless they need no repair or have none.
fn repair(arguments: &str, schema: &Schema) -> Option<Vec<Value>> {
    match json::from_model(arguments) {
        Ok(Value::String(encoded_twice)) => untangle(&encoded_twice, schema),
        Ok(value) => Some(vec![schema.mend(&value, Mend::NullsAndQuotes)?]),
        Err(_) => untangle(json::unfenced(arguments), schema),
    }
}

/// Reads objects that were run together: an echo, parallel calls, or one call in parts.
fn untangle(text: &str, schema: &Schema) -> Option<Vec<Value>> {
    let objects = serde_json::Deserializer::from_str(text).into_iter::<Map<String, Value>>();
    let mut objects: Vec<_> = objects.collect::<Result<_, _>>().ok()?;
    objects.dedup();
    if objects.len() > 1 {
        objects.retain(|object| !object.is_empty());
    }

    let fitted = |object: &Map<String, Value>| {
        let mut value = Value::Object(object.clone());
        json::drop_zero_fractions(&mut value);
        schema
            .mend(&value, Mend::NullsAndQuotes)
            .or(schema.fits(&value).then_some(value))
    };
    if let [only] = &objects[..] {
        // Even if it does not fit, the model then hears of the real problem.
        return Some(vec![fitted(only).unwrap_or_else(|| only.clone().into())]);
    }
    let joined: Map<_, _> = objects
        .iter()
        .flatten()
        .map(|(name, value)| (name.clone(), value.clone()))
        .collect();
    let is_disjoint = joined.len() == objects.iter().map(Map::len).sum::<usize>();
    let as_one = fitted(&joined).filter(|_| is_disjoint);
    let as_several: Option<Vec<_>> = objects.iter().map(fitted).collect();
    match (as_one, as_several) {
        (Some(one), None) => Some(vec![one]),
        (None, Some(several)) => Some(several).filter(|several| !several.is_empty()),
        _ => None,
    }
}
