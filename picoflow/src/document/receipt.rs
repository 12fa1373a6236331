use serde::{Deserialize, Serialize};

use super::Item;
use crate::data::{Answer, is_default};

/// A turn that carried a request id. With no reply, its input is stored but it did not finish.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub id: String,
    pub digest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<Answer>,
    /// A later turn took the session first, so this one will never have a reply.
    #[serde(default, skip_serializing_if = "is_default")]
    pub abandoned: bool,
    /// Only for a chat client: its own name for this attempt, if it gives one. Under another name, the same message asks for a new reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
}

impl Receipt {
    pub fn new(id: String, digest: String) -> Self {
        Self {
            id,
            digest,
            reply: None,
            abandoned: false,
            run: None,
        }
    }

    /// In place of the digest of a message that was refused, which may be a secret.
    pub const REFUSED: &str = "refused";

    pub fn is_open(&self) -> bool {
        self.reply.is_none() && !self.abandoned
    }
}

impl Item for Receipt {}
