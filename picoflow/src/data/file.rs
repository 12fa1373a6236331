use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Attachment, hex};
use crate::error::BoxError;

/// The content of files, by fingerprint.
pub(crate) type Contents = BTreeMap<u128, Arc<[u8]>>;

/// An attachment without its content, which [`Journal::file`](crate::journal::Journal::file) fetches.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct File {
    media_type: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    size: usize,
    #[serde(rename = "digest", with = "hex")]
    pub(crate) fingerprint: u128,
}

impl File {
    pub(crate) fn of(attachment: &Attachment) -> Self {
        Self {
            media_type: attachment.media_type().into(),
            name: attachment.name().map(Into::into),
            size: attachment.data().len(),
            fingerprint: attachment.fingerprint(),
        }
    }

    /// The media type, as its sender gave it.
    pub fn media_type(&self) -> &str {
        &self.media_type
    }

    /// The file name, as its sender gave it.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Its length in bytes.
    pub fn size(&self) -> usize {
        self.size
    }

    pub(crate) fn attach(&self, contents: &Contents) -> Result<Attachment, BoxError> {
        let content = contents.get(&self.fingerprint).ok_or("a file is missing")?;
        let attachment = Attachment::new(&self.media_type, Arc::clone(content))
            .with_known_fingerprint(self.fingerprint);
        Ok(self.name.iter().fold(attachment, Attachment::with_name))
    }
}
