use serde_json::{Value, json};

use crate::authoring::tables::ChatHooks;
use crate::error::Error;
use crate::json;
use crate::schema::Schema;

/// A step's structured output. Providers take only an object, so any other type is wrapped in one.
pub(crate) struct OutputShape {
    pub schema: Schema,
    is_wrapped: bool,
}

impl OutputShape {
    pub fn new(mut schema: Value, step: &str) -> Result<Self, Error> {
        let is_wrapped = schema["type"] != "object";
        if is_wrapped {
            let definitions = schema.as_object_mut().and_then(|schema| schema.shift_remove("$defs"));
            point_below_wrapper(&mut schema);
            schema = json!({ "type": "object", "properties": { "value": schema }, "required": ["value"], "additionalProperties": false });
            if let Some(mut definitions) = definitions {
                point_below_wrapper(&mut definitions);
                schema["$defs"] = definitions;
            }
        }
        Ok(Self { schema: Schema::compile(schema, format_args!("the output of step '{step}'"))?, is_wrapped })
    }

    /// The JSON of the output type, or why `text` does not fit it.
    pub fn accept(&self, text: &str, hooks: &dyn ChatHooks) -> Result<String, String> {
        let answer = json::from_model(json::unfenced(text)).map_err(|cause| format!("it is not JSON: {cause}"))?;
        self.schema.check(&answer)?;
        let output = if self.is_wrapped { &answer["value"] } else { &answer };
        hooks.check_output(output)?;
        Ok(output.to_string())
    }
}

/// A recursive type refers to the schema's root, which is now the wrapper.
fn point_below_wrapper(schema: &mut Value) {
    match schema {
        Value::Object(object) if object.get("$ref").is_some_and(|target| target == "#") => {
            object["$ref"] = "#/properties/value".into();
        }
        Value::Object(object) => object.values_mut().for_each(point_below_wrapper),
        Value::Array(items) => items.iter_mut().for_each(point_below_wrapper),
        _ => {}
    }
}
