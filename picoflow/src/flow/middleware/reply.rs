use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::data::{ContentType, decode_data};
use crate::error::Error;
use crate::json;

/// A reply that the user has not yet seen, for [`Middleware::on_reply`](super::Middleware::on_reply).
#[derive(Clone, Debug, PartialEq)]
pub struct PendingReply {
    pub(crate) text: String,
    pub(crate) content_type: ContentType,
    pub(crate) data: Option<Value>,
    pub(crate) is_refused: bool,
}

impl PendingReply {
    pub(crate) fn new(text: String, content_type: ContentType, data: Option<Value>) -> Self {
        Self {
            text,
            content_type,
            data: data.filter(|data| !data.is_null()),
            is_refused: false,
        }
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// Replaces the text, and keeps the rest.
    pub fn set_text(&mut self, text: impl Into<String>) {
        self.text = text.into();
    }

    /// The media type of the text.
    pub fn content_type(&self) -> &ContentType {
        &self.content_type
    }

    /// Its [data](crate::Route::with_data), as any type that fits it.
    pub fn data<T: DeserializeOwned>(&self) -> Result<Option<T>, Error> {
        self.data.as_ref().map(decode_data).transpose()
    }

    /// Replaces the data. `&()` removes it.
    pub fn set_data(&mut self, data: &impl Serialize) -> Result<(), Error> {
        let what = "The reply's data";
        self.data = json::decode(json::encode(data, what)?.get(), what)?;
        Ok(())
    }

    /// Sends this plain text instead, with no data. A refused remark is left out. The route's move is
    /// still made.
    pub fn refuse(&mut self, instead: impl Into<String>) {
        *self = Self {
            is_refused: true,
            ..Self::new(instead.into(), ContentType::TEXT, None)
        };
    }
}
