use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The media type of a reply. The default is [`TEXT`](Self::TEXT).
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ContentType(Cow<'static, str>);

impl ContentType {
    /// `text/plain`
    pub const TEXT: Self = Self(Cow::Borrowed("text/plain"));
    /// `text/markdown`
    pub const MARKDOWN: Self = Self(Cow::Borrowed("text/markdown"));
    /// `text/html`
    pub const HTML: Self = Self(Cow::Borrowed("text/html"));
    /// `application/json`
    pub const JSON: Self = Self(Cow::Borrowed("application/json"));

    /// Any other media type, such as `text/csv`.
    pub fn new(media_type: impl Into<Cow<'static, str>>) -> Self {
        Self(media_type.into())
    }

    /// The media type.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Default for ContentType {
    fn default() -> Self {
        Self::TEXT
    }
}

impl fmt::Display for ContentType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
