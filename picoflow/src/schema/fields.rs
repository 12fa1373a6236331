//! The schema of a struct that is filled in a value at a time.
//!
//! A nested struct is filled in the same way. Anything else, such as a list or an enum, is one value.

use serde_json::{Map, Value, json};

use super::{Mend, Schema, is_required};
use crate::error::Error;
use crate::json;

pub(crate) type Values = Map<String, Value>;

pub(crate) struct Fields {
    whole: Value,
    /// The same, with nothing required.
    partial: Schema,
}

/// The paths that have no value, such as `address.town`.
#[derive(Default)]
pub(crate) struct Gaps {
    pub required: Vec<String>,
    pub optional: Vec<String>,
}

impl Fields {
    pub fn new(whole: Value, owner: impl std::fmt::Display) -> Result<Self, Error> {
        if members(&whole).is_none() {
            let message =
                format!("The schema of {owner} must be that of a struct with named fields");
            return Err(Error::config(message));
        }
        let mut partial = whole.clone();
        require_nothing(&mut partial);
        Ok(Self {
            partial: Schema::compile(partial, owner)?,
            whole,
        })
    }

    pub fn partial(&self) -> &Schema {
        &self.partial
    }

    /// Every field and nested field.
    pub fn paths(&self) -> Vec<String> {
        paths_in(&self.whole)
    }

    /// Takes each value of `given` that fits, and says what is wrong with the others. Models write
    /// null or an empty string for what they do not know, so those change nothing.
    pub fn merge(&self, values: &mut Values, given: Values) -> Vec<String> {
        let mut leaves = Vec::new();
        collect_leaves(&self.whole, &[], given, &mut leaves);
        let mut problems = Vec::new();
        for (path, value) in leaves {
            let alone = (path.iter().rev()).fold(value, |inner, name| json!({ name: inner }));
            let alone = self
                .partial
                .mend(&alone, Mend::NullsAndQuotes)
                .unwrap_or(alone);
            match (self.partial.check(&alone), alone.as_object()) {
                (Ok(()), Some(alone)) if let Some(value) = get(alone, &path) => {
                    set(values, &path, Some(value.clone()))
                }
                (Ok(()), _) => {}
                (Err(problem), _) => problems.push(problem),
            }
        }
        problems
    }

    /// The paths of the lists and maps that have items in `before`, and none in `after`.
    pub fn emptied(&self, before: &Values, after: &Values) -> Vec<Vec<String>> {
        let is_empty = |value: &Value| *value == json!([]) || *value == json!({});
        let paths = self.paths().into_iter().map(|path| segments(&path));
        let is_emptied = |path: &Vec<String>| {
            get(after, path).is_some_and(is_empty)
                && get(before, path).is_some_and(|it| !is_empty(it))
        };
        paths.filter(is_emptied).collect()
    }

    pub fn gaps(&self, values: &Values) -> Gaps {
        let mut gaps = Gaps::default();
        find_gaps(&self.whole, "", values, &mut gaps);
        gaps
    }

    /// The top-level fields that lack nothing, as their types read them.
    pub fn whole_fields(&self, values: &Values) -> Values {
        let mut whole = values.clone();
        add_required_structs(&self.whole, &mut whole);
        let missing = self.gaps(values).required;
        whole.retain(|name, _| {
            missing
                .iter()
                .all(|path| path.split('.').next() != Some(name))
        });
        whole
    }

    /// As much of `path` as leads through structs: the one value that it lies in.
    pub fn value_along(&self, path: impl Iterator<Item = String>) -> Vec<String> {
        let mut schema = &self.whole;
        path.map_while(|name| {
            schema = members(schema)?.get(&name)?;
            Some(name)
        })
        .collect()
    }
}

pub(crate) fn segments(path: &str) -> Vec<String> {
    path.split('.').map(String::from).collect()
}

pub(crate) fn get<'a>(values: &'a Values, path: &[String]) -> Option<&'a Value> {
    let (first, rest) = path.split_first()?;
    rest.iter()
        .try_fold(values.get(first)?, |value, name| value.get(name))
}

/// With `None` it removes the value, and any struct that this leaves empty.
pub(crate) fn set(values: &mut Values, path: &[String], value: Option<Value>) {
    let replacement = match path {
        [] => return,
        [_] => value,
        [name, rest @ ..] => {
            let mut inner = values
                .get(name)
                .and_then(Value::as_object)
                .cloned()
                .unwrap_or_default();
            set(&mut inner, rest, value);
            (!inner.is_empty()).then(|| inner.into())
        }
    };
    match replacement {
        Some(value) => values.insert(path[0].clone(), value),
        None => values.shift_remove(&path[0]),
    };
}

/// The fields of a plain struct.
fn members(schema: &Value) -> Option<&Values> {
    let is_closed = schema["additionalProperties"] == false && schema.get("anyOf").is_none();
    schema["properties"].as_object().filter(|_| is_closed)
}

fn require_nothing(schema: &mut Value) {
    let has_members = members(schema).is_some();
    let Some(object) = schema.as_object_mut() else {
        return;
    };
    // A field that is left out keeps its value, which a default would deny.
    object.shift_remove("default");
    if has_members {
        object.shift_remove("required");
        if let Some(Value::Object(members)) = object.get_mut("properties") {
            members.values_mut().for_each(require_nothing);
        }
    }
}

fn paths_in(schema: &Value) -> Vec<String> {
    let mut paths = Vec::new();
    for (name, member) in members(schema).into_iter().flatten() {
        paths.push(name.clone());
        for inner in paths_in(member) {
            paths.push(format!("{name}.{inner}"));
        }
    }
    paths
}

fn collect_leaves(
    schema: &Value,
    above: &[String],
    given: Values,
    leaves: &mut Vec<(Vec<String>, Value)>,
) {
    for (name, value) in given {
        // A model that is told of `address.town` may write just that.
        let (name, value) = match name.split_once('.') {
            Some((outer, inner)) if schema["properties"].get(&name).is_none() => {
                (outer.into(), json!({ inner: value }))
            }
            _ => (name, value),
        };
        let member = &schema["properties"][&name];
        let is_struct = members(member).is_some();
        let path = [above, &[name]].concat();
        match value {
            Value::Null => {}
            Value::String(text) if text.trim().is_empty() => {}
            Value::String(text)
                if is_struct && let Ok(Value::Object(inner)) = json::from_model(&text) =>
            {
                collect_leaves(member, &path, inner, leaves);
            }
            Value::Object(inner) if is_struct => collect_leaves(member, &path, inner, leaves),
            value => leaves.push((path, value)),
        }
    }
}

fn find_gaps(schema: &Value, prefix: &str, values: &Values, gaps: &mut Gaps) {
    for (name, member) in members(schema).into_iter().flatten() {
        let path = format!("{prefix}{name}");
        match (values.get(name), members(member).is_some()) {
            (None, _) if !is_required(schema, name) => gaps.optional.push(path),
            (None, false) => gaps.required.push(path),
            (None, true) => find_gaps(member, &(path + "."), &Values::new(), gaps),
            (Some(Value::Object(inner)), true) => find_gaps(member, &(path + "."), inner, gaps),
            (Some(_), _) => {}
        }
    }
}

/// A required struct whose own fields are all optional needs no value from the user.
fn add_required_structs(schema: &Value, values: &mut Values) {
    for (name, member) in members(schema).into_iter().flatten() {
        if members(member).is_some() && is_required(schema, name) {
            values.entry(name).or_insert_with(|| Values::new().into());
        }
        if let Some(Value::Object(inner)) = values.get_mut(name) {
            add_required_structs(member, inner);
        }
    }
}
