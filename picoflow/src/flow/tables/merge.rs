//! Merges two changes of one state, field by field.

use std::sync::Arc;

use serde_json::Value;

use super::{DynState, Field, StepDef, unique};
use crate::document::StoredStep;
use crate::error::BoxError;

impl StepDef {
    /// Adds the change from `before` to `after` to `theirs`, which also began as `before`.
    pub(crate) fn merge(
        &self,
        theirs: &StoredStep,
        before: Option<&StoredStep>,
        after: &StoredStep,
    ) -> Result<StoredStep, BoxError> {
        let open = |stored| self.state.open(stored).map(|(state, _)| state);
        let before = before.map_or_else(|| Ok((self.state.new)()), open)?;
        let after = open(after)?;
        let (mut total, revised) = self.state.open(theirs)?;
        let taken = changed_fields(self.info.fields, &before, &total)?;
        for field in changed_fields(self.info.fields, &before, &after)? {
            match field.reducer {
                Some(reduce) => reduce(unique(&mut total), &*before, &*after)?,
                None if taken.iter().any(|other| other.name == field.name) => {
                    let name = field.name;
                    let conflict = format!("both changed `{name}`. Give the field a #[reduce(..)]");
                    return Err(conflict.into());
                }
                None => (field.swap)(unique(&mut total), unique(&mut after.duplicate())),
            }
        }
        Ok(StoredStep {
            state: total.encode()?,
            ..revised.unwrap_or_else(|| theirs.clone())
        })
    }
}

/// A field changed if taking it alone from `after` changes the stored JSON. That needs no
/// `PartialEq`, and holds under any serde attribute.
pub(crate) fn changed_fields(
    fields: &'static [Field],
    before: &Arc<dyn DynState>,
    after: &Arc<dyn DynState>,
) -> Result<Vec<&'static Field>, BoxError> {
    if Arc::ptr_eq(before, after) {
        return Ok(Vec::new());
    }
    let stored =
        |state: &dyn DynState| Ok::<Value, BoxError>(serde_json::from_str(state.encode()?.get())?);
    let original = stored(&**before)?;
    let mut probe = before.duplicate();
    let mut donor = after.duplicate();
    let mut changed = Vec::new();
    for field in fields {
        (field.swap)(unique(&mut probe), unique(&mut donor));
        if stored(&*probe)? != original {
            changed.push(field);
        }
        (field.swap)(unique(&mut probe), unique(&mut donor));
    }
    Ok(changed)
}
