use std::sync::Arc;

use crate::data::{SessionId, Timestamp};

/// PostgreSQL needs to know the type of a null too.
#[derive(Clone)]
pub enum Value {
    Text(Option<String>),
    Bytes(Option<Arc<[u8]>>),
    Number(Option<i64>),
    Id(SessionId),
    #[cfg(feature = "postgres")]
    NumberArray(Vec<Option<i64>>),
    #[cfg(feature = "postgres")]
    BytesArray(Vec<Arc<[u8]>>),
}

/// SQL whose text holds no value, but a `?` for each.
#[derive(Clone, Default)]
#[must_use]
pub struct Statement {
    pub text: String,
    pub values: Vec<Value>,
}

impl Statement {
    pub fn new(text: &str) -> Self {
        Self::default().then(text)
    }

    pub fn then(mut self, text: &str) -> Self {
        self.text.push_str(text);
        self
    }

    /// Adds `text`, and after it a placeholder for `value`.
    pub fn with(mut self, text: &str, value: impl Into<Value>) -> Self {
        self.values.push(value.into());
        self.then(text).then("?")
    }

    /// Calls [`Self::with`] for each value, if there is any.
    pub fn with_each(self, text: &str, values: impl IntoIterator<Item: Into<Value>>) -> Self {
        let add = |statement: Self, value| statement.with(text, value);
        values.into_iter().fold(self, add)
    }

    /// Adds `text`, and after it `part`.
    pub fn join(mut self, text: &str, part: Self) -> Self {
        self.values.extend(part.values);
        self.then(text).then(&part.text)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(Some(text.into()))
    }
}

impl From<Arc<[u8]>> for Value {
    fn from(bytes: Arc<[u8]>) -> Self {
        Self::Bytes(Some(bytes))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(Some(number))
    }
}

impl From<u64> for Value {
    fn from(number: u64) -> Self {
        number.cast_signed().into()
    }
}

impl From<u32> for Value {
    fn from(number: u32) -> Self {
        i64::from(number).into()
    }
}

impl From<Timestamp> for Value {
    fn from(time: Timestamp) -> Self {
        time.0.into()
    }
}

impl From<Option<Timestamp>> for Value {
    fn from(time: Option<Timestamp>) -> Self {
        Self::Number(time.map(|time| time.0))
    }
}

impl From<SessionId> for Value {
    fn from(id: SessionId) -> Self {
        Self::Id(id)
    }
}
