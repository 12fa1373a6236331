//! The types of a decision's answers.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorCode};

/// A struct whose fields are questions. [`#[questions]`](macro@crate::questions) implements it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a set of questions",
    note = "put `#[questions]` on the struct"
)]
pub trait Questions: DeserializeOwned + JsonSchema + Send + 'static {
    #[doc(hidden)]
    const IS_CHECKED: ();
}

/// The type of one question's answer: a [`Score`], a [`Probability`], or a
/// [`#[data]`](macro@crate::data) enum without fields, which is a choice.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot answer a question",
    note = "use `Score<MIN, MAX>`, `Probability`, or an enum without fields that has `#[data]`"
)]
pub trait AnswerKind {}

/// A whole number from `MIN` to `MAX`, both included. The default is `MIN`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "i64")]
pub struct Score<const MIN: i64, const MAX: i64>(i64);

impl<const MIN: i64, const MAX: i64> Score<MIN, MAX> {
    /// The number.
    pub fn get(self) -> i64 {
        self.0
    }
}

impl<const MIN: i64, const MAX: i64> Default for Score<MIN, MAX> {
    fn default() -> Self {
        Self(MIN)
    }
}

impl<const MIN: i64, const MAX: i64> TryFrom<i64> for Score<MIN, MAX> {
    type Error = Error;

    fn try_from(score: i64) -> Result<Self, Self::Error> {
        if (MIN..=MAX).contains(&score) {
            Ok(Self(score))
        } else {
            Err(out_of_range(score, MIN, MAX))
        }
    }
}

impl<const MIN: i64, const MAX: i64> JsonSchema for Score<MIN, MAX> {
    fn schema_name() -> Cow<'static, str> {
        format!("Score_{MIN}_{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        const { assert!(MIN <= MAX, "a score's MIN is above its MAX") };
        json_schema!({ "type": "integer", "minimum": MIN, "maximum": MAX })
    }
}

impl<const MIN: i64, const MAX: i64> AnswerKind for Score<MIN, MAX> {}

/// The probability, from 0 to 1, that the answer is yes.
///
/// From a chat model it is the model's own estimate, and is not calibrated.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Serialize, Deserialize)]
#[serde(try_from = "f64")]
pub struct Probability(f64);

impl Probability {
    /// The number.
    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Probability {
    type Error = Error;

    fn try_from(probability: f64) -> Result<Self, Self::Error> {
        if (0.0..=1.0).contains(&probability) {
            Ok(Self(probability))
        } else {
            Err(out_of_range(probability, 0.0, 1.0))
        }
    }
}

impl JsonSchema for Probability {
    fn schema_name() -> Cow<'static, str> {
        "Probability".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "number", "minimum": 0, "maximum": 1 })
    }
}

impl AnswerKind for Probability {}

fn out_of_range<T: std::fmt::Display>(value: T, min: T, max: T) -> Error {
    Error::new(
        ErrorCode::InvalidData,
        format!("{value} is not between {min} and {max}"),
    )
}
