use serde::{Deserialize, Serialize};

use super::{Approval, ContentType, SessionId};

/// How a turn, or a child, ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Answer {
    pub text: String,
    pub content_type: ContentType,
    pub completed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
}

/// What a turn answered. It is returned only after the session is saved.
#[derive(Clone, Debug, PartialEq)]
pub struct Reply {
    session: SessionId,
    answer: Answer,
}

impl Reply {
    pub(crate) fn new(session: SessionId, answer: Answer) -> Self {
        Self { session, answer }
    }

    /// The text for the user.
    pub fn text(&self) -> &str {
        &self.answer.text
    }

    /// The media type of the text.
    pub fn content_type(&self) -> &ContentType {
        &self.answer.content_type
    }

    /// The session to send the next turn to. It differs from the one that the turn named if that
    /// one could take no more turns.
    pub fn session(&self) -> SessionId {
        self.session
    }

    /// Whether the conversation is over.
    pub fn completed(&self) -> bool {
        self.answer.completed
    }

    /// The calls that wait for a person, if the turn stopped at a tool that needs approval.
    pub fn approval(&self) -> Option<&Approval> {
        self.answer.approval.as_ref()
    }
}
