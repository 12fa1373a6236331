//! Mends a value that misses its schema only in ways that have one meaning.

use jsonschema::ValidationError;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use super::Schema;
use crate::json;

/// Each round unquotes one level, such as a list in a string, and then the numbers in it.
const ROUNDS: usize = 4;

/// What may be mended.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mend {
    /// A null in place of a property that may be left out, as strict mode writes it.
    Nulls,
    /// Also a number, a flag, a list or an object that was written as a string.
    NullsAndQuotes,
}

/// The JSON pointer of a value, and what replaces it. With `None` it is left out.
type Fix = (String, Option<Value>);

impl Schema {
    /// The mended value, if `value` does not fit and that one does.
    pub fn mend(&self, value: &Value, mend: Mend) -> Option<Value> {
        if self.fits(value) {
            return None;
        }
        let mut value = value.clone();
        for _ in 0..ROUNDS {
            let problems: Vec<_> = self.validator.iter_errors(&value).collect();
            for fix in fix_all(&problems, mend)? {
                apply(&mut value, fix);
            }
            if self.fits(&value) {
                return Some(value);
            }
        }
        None
    }
}

/// `None` unless each problem has a fix.
fn fix_all(problems: &[ValidationError<'_>], mend: Mend) -> Option<Vec<Fix>> {
    let fixes: Option<Vec<_>> = problems.iter().map(|problem| fix(problem, mend)).collect();
    Some(fixes?.concat())
}

fn fix(problem: &ValidationError<'_>, mend: Mend) -> Option<Vec<Fix>> {
    let replacement = match (problem.kind(), &**problem.instance()) {
        (_, Value::Null) => None,
        (ValidationErrorKind::AnyOf { context }, _) => {
            return context.iter().find_map(|variant| fix_all(variant, mend));
        }
        (
            ValidationErrorKind::Type { .. } | ValidationErrorKind::Enum { .. },
            Value::String(text),
        ) if mend == Mend::NullsAndQuotes => Some(unquote(text)?),
        _ => return None,
    };
    Some(vec![(problem.instance_path().to_string(), replacement)])
}

fn unquote(text: &str) -> Option<Value> {
    let value = json::from_model(text).ok()?;
    // An integer past 64 bits would come back rounded.
    let is_rounded = value.is_f64() && !text.contains(['.', 'e', 'E']);
    (!is_rounded).then_some(value)
}

fn apply(root: &mut Value, (pointer, replacement): Fix) -> Option<()> {
    match replacement {
        Some(replacement) => *root.pointer_mut(&pointer)? = replacement,
        None => drop(json::take_field(root, &pointer)),
    }
    Some(())
}
