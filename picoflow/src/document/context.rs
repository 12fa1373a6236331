use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use super::{Item, List};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Given {
    value: Arc<RawValue>,
}

impl Item for Given {}

/// Any value in JSON. Here it is a list of at most one, so that a large one is written once.
#[derive(Clone, Debug, Default)]
pub(crate) struct Context(pub(super) List<Given>);

impl Context {
    pub fn new(value: Option<Arc<RawValue>>) -> Self {
        Self(Vec::from_iter(value.map(|value| Given { value })).into())
    }

    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self) -> Option<&Arc<RawValue>> {
        self.0.first().map(|given| &given.value)
    }

    /// A session that was given none has an empty object.
    pub fn json(&self) -> &str {
        self.get().map_or("{}", |value| value.get())
    }
}

impl Serialize for Context {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.get().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Context {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // Not as an `Option`, which would read a context of `null` as none.
        Arc::deserialize(deserializer).map(|value| Self::new(Some(value)))
    }
}
