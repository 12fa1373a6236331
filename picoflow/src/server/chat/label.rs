//! The request ids of chat clients' turns. Sessions store them, so their form must never change.

use std::fmt;

use crate::ApprovalId;

/// What a turn brought.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Subject {
    /// The user's message with this id.
    Message(String),
    Answer {
        approval: ApprovalId,
        approved: bool,
    },
    /// Nothing: the flow spoke first.
    Opening,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Label {
    pub subject: Subject,
    /// An edit keeps its message's id, and is another request.
    pub version: u32,
}

impl Subject {
    /// What the ids of the turn's own messages are made from.
    pub fn tag(&self) -> String {
        match self {
            Self::Message(id) => id.clone(),
            Self::Answer { approval, .. } => approval.to_string(),
            Self::Opening => "opening".into(),
        }
    }

    pub fn first(self) -> Label {
        Label {
            subject: self,
            version: 0,
        }
    }
}

impl Label {
    /// `None` for the id of any other request.
    pub fn parse(request: &str) -> Option<Self> {
        let (version, subject) = request.strip_prefix("chat:")?.split_once(':')?;
        let subject = match subject.split_once(':')? {
            ("message", id) => Subject::Message(id.into()),
            (verb @ ("approve" | "deny"), id) => Subject::Answer {
                approval: id.parse().ok()?,
                approved: verb == "approve",
            },
            ("open", _) => Subject::Opening,
            _ => return None,
        };
        Some(Self {
            subject,
            version: version.parse().ok()?,
        })
    }

    pub fn next(&self) -> Self {
        Self {
            subject: self.subject.clone(),
            version: self.version.wrapping_add(1),
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "chat:{}:", self.version)?;
        match &self.subject {
            Subject::Message(id) => write!(f, "message:{id}"),
            Subject::Answer {
                approval,
                approved: true,
            } => write!(f, "approve:{approval}"),
            Subject::Answer { approval, .. } => write!(f, "deny:{approval}"),
            Subject::Opening => write!(f, "open:"),
        }
    }
}
