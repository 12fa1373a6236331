//! The schema of a tool's parameters, from a table. Deriving a struct for each tool gives the same
//! schema, and takes most of the time that a large flow needs to compile.

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value};

pub struct Parameter {
    name: &'static str,
    description: &'static str,
    schema_of_holder: fn(&mut SchemaGenerator) -> Schema,
}

// Only a derive can ask schemars whether a type may be left out.
#[derive(JsonSchema)]
struct Holder<T> {
    #[expect(dead_code, reason = "only its schema is used")]
    value: T,
}

impl Parameter {
    pub const fn of<T: JsonSchema>(name: &'static str, description: &'static str) -> Self {
        Self {
            name,
            description,
            schema_of_holder: Holder::<T>::json_schema,
        }
    }
}

pub fn schema_of_parameters(parameters: &[Parameter]) -> Value {
    let mut generator = super::generator();
    let mut root = json_schema!({ "type": "object" });
    for parameter in parameters {
        let mut holder = (parameter.schema_of_holder)(&mut generator).to_value();
        let mut property = Schema::try_from(holder["properties"]["value"].take())
            .expect("the derive gives the field a schema");
        if !parameter.description.is_empty() {
            property.insert("description".into(), parameter.description.into());
        }

        let root = root.ensure_object();
        let properties = root.entry("properties").or_insert(Map::new().into());
        properties[parameter.name] = property.to_value();
        if holder.get("required").is_some()
            && let Value::Array(required) = root.entry("required").or_insert(Value::Array(vec![]))
        {
            required.push(parameter.name.into());
        }
    }
    let recursive_types = generator.take_definitions(false);
    if !recursive_types.is_empty() {
        root.insert("$defs".into(), recursive_types.into());
    }
    super::into_portable(root)
}
