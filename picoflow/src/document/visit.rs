//! What a step has from when it is entered until it is left. A detour keeps it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};
use uuid::Uuid;

use super::Review;
use crate::data::{Approval, ContentType, ToolCall, fingerprint, is_default};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Visit {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_type: Option<ContentType>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(deserialize_with = "even_null")]
    pub input: Option<Arc<RawValue>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub form: Option<Box<Filling>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub reviews: Vec<Review>,
    /// Of the last reply that left the session at this step.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<Value>>,
}

/// A form, as far as it has come.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Filling {
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub values: Map<String, Value>,
    /// What code has filled in, which the next pass checks.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub offered: Map<String, Value>,
    /// The user was shown exactly these values, to confirm them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub was_shown: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completion: Option<Completion>,
}

/// One completion of a form. Attempts at it share the key, until one succeeds and a value then changes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Completion {
    pub key: Uuid,
    pub is_done: bool,
    /// A value has changed since an attempt that failed.
    pub was_corrected: bool,
}

impl Completion {
    pub const PREFIX: &str = "form ";

    /// `nth` counts the forms whose effects the session has used. After a rewind or in a fork, the same form
    /// thus gets the key that it had.
    pub fn new(step: &str, nth: usize, values: &Value) -> Self {
        let key = fingerprint(&[step, &nth.to_string(), &values.to_string()]);
        Self {
            key: Uuid::from_u128(key),
            is_done: false,
            was_corrected: false,
        }
    }

    pub fn effect_key(&self) -> String {
        format!("{}{}", Self::PREFIX, self.key)
    }

    pub fn succeed(&mut self) {
        self.is_done = true;
        self.was_corrected = false;
    }
}

/// A step that waits for a detour to end.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Suspended {
    pub step: String,
    #[serde(default, skip_serializing_if = "Visit::is_plain")]
    pub visit: Visit,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub asked: Option<Box<Asked>>,
}

impl Visit {
    pub fn with_input(input: Option<Arc<RawValue>>) -> Self {
        Self {
            input,
            ..Self::default()
        }
    }

    pub fn filling(&mut self) -> &mut Filling {
        self.form.get_or_insert_default()
    }

    pub(super) fn is_plain(&self) -> bool {
        self.prompt.is_none()
            && self.content_type.is_none()
            && self.input.is_none()
            && self.form.is_none()
            && self.reviews.is_empty()
            && self.data.is_none()
    }
}

/// An input of `None` or `()` is an input all the same.
fn even_null<'de, D: serde::Deserializer<'de>>(json: D) -> Result<Option<Arc<RawValue>>, D::Error> {
    Deserialize::deserialize(json).map(Some)
}

/// What a step has put to the customer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Asked {
    pub(super) approval: Approval,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) later: Option<Vec<ToolCall>>,
}
