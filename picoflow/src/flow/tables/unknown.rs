//! Keeps the stored values that a state's type has no field for, as after a rename, and gives them
//! back once it has one.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;
use serde_json::value::to_raw_value;

use super::anchors::{anchored, field_of, is_blank, located};
use super::{DynState, StateType};
use crate::document::StoredStep;
use crate::error::BoxError;
use crate::json::{split_pointer, take_field};

impl StateType {
    /// Also gives what to store in place of `stored`, if a value has become known or unknown.
    pub(crate) fn open(
        &self,
        stored: &StoredStep,
    ) -> Result<(Arc<dyn DynState>, Option<StoredStep>), BoxError> {
        let (state, passed_over) = (self.decode)(stored.state.get())?;
        if passed_over.is_empty() && stored.unknown.is_empty() {
            return Ok((state, None));
        }

        let mut json: Value = serde_json::from_str(stored.state.get())?;
        let pointers: Vec<_> = passed_over
            .iter()
            .filter_map(|at| with_variants(&json, at))
            .collect();
        let taken: Vec<_> = pointers
            .into_iter()
            .filter_map(|at| take_field(&mut json, &at).map(|value| (at, value)))
            .collect();
        let mut unknown = stored.unknown.clone();
        // All are located first, since an item that gains a field is no longer the same.
        let earlier = stored
            .unknown
            .keys()
            .filter_map(|at| Some((located(&json, at)?, unknown.remove(at)?)));
        let mut found: BTreeMap<_, _> = earlier.collect();
        found.extend(taken);

        let defaults = serde_json::from_str((self.new)().encode()?.get())?;
        found.retain(|at, value| !self.adopt(&mut json, &defaults, at, value));
        let anchor = |(at, value): (String, Value)| (anchored(&json, &at).unwrap_or(at), value);
        unknown.extend(found.into_iter().map(anchor));
        if passed_over.is_empty() && unknown == stored.unknown {
            return Ok((state, None));
        }
        let revised = StoredStep {
            name: stored.name.clone(),
            state: to_raw_value(&json)?,
            unknown,
        };
        Ok(((self.decode)(revised.state.get())?.0, Some(revised)))
    }

    /// Puts `value` back if the type now has a field for it, and nothing was written to that field since.
    fn adopt(&self, json: &mut Value, defaults: &Value, pointer: &str, value: &Value) -> bool {
        let mut with_value = json.clone();
        let Some(siblings) = put(&mut with_value, pointer, value) else {
            return false;
        };
        // Under an alias, the field is there twice, and its other name has to go.
        let is_untouched = |at: &&String| {
            let default = defaults.pointer(at).or(defaults.pointer(pointer));
            let is_default = |value| default.map_or(is_blank(value), |default| value == default);
            json.pointer(at).is_some_and(is_default)
        };
        let without_sibling = siblings.iter().filter(is_untouched).map(|at| {
            let mut without = with_value.clone();
            take_field(&mut without, at);
            without
        });
        let mut candidates = std::iter::once(with_value.clone()).chain(without_sibling);
        let decodes = |json: Value| Some(((self.decode)(&json.to_string()).ok()?.1, json));
        match candidates.find_map(decodes) {
            Some((passed_over, adopted)) if passed_over.is_empty() => {
                *json = adopted;
                true
            }
            _ => false,
        }
    }
}

impl StoredStep {
    /// The state as an earlier type of it would read it.
    pub(crate) fn with_unknown(&self) -> Option<Value> {
        let mut json = serde_json::from_str(self.state.get()).ok()?;
        let found = self
            .unknown
            .iter()
            .filter_map(|(at, value)| Some((located(&json, at)?, value)));
        for (pointer, value) in Vec::from_iter(found) {
            put(&mut json, &pointer, value);
        }
        Some(json)
    }

    /// Each once, also if every item of a list has it.
    pub(crate) fn unknown_fields(&self) -> BTreeSet<String> {
        self.unknown.keys().map(|at| field_of(at)).collect()
    }
}

/// serde leaves the names of enums' variants out of a path.
fn with_variants(mut json: &Value, pointer: &str) -> Option<String> {
    let mut whole = String::new();
    for segment in pointer.split('/').skip(1) {
        let segment = format!("/{segment}");
        while json.pointer(&segment).is_none() {
            let (variant, fields) = json.as_object().filter(|it| it.len() == 1)?.iter().next()?;
            whole += &format!("/{variant}");
            json = fields;
        }
        json = json.pointer(&segment)?;
        whole += &segment;
    }
    Some(whole)
}

/// Gives the pointers of the other fields there.
fn put(json: &mut Value, pointer: &str, value: &Value) -> Option<Vec<String>> {
    let (parent, name) = split_pointer(pointer)?;
    let fields = json.pointer_mut(parent)?.as_object_mut()?;
    let siblings = fields.keys().map(|it| format!("{parent}/{it}")).collect();
    fields.insert(name, value.clone());
    Some(siblings)
}
