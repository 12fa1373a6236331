//! All that is taken from a client's request. Of the assistant's, tools' and system messages in its
//! history that is only where they stand.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::label::Subject;
use crate::{ApprovalId, Attachment, Error, ErrorCode, Message};

/// A request id has room for this and a label.
const ID_BYTES: usize = 200;

pub(super) struct Ask {
    pub history: History,
    pub answer: Option<Answer>,
    pub intent: Intent,
    /// The id of the message that the last one is an edit of, where a client gives edits new ids.
    pub replaces: Option<String>,
    pub config: Option<Map<String, Value>>,
}

/// What a client means by a message that the session already has.
#[derive(PartialEq)]
pub(super) enum Intent {
    /// It may be a repeat. If its content differs, it is an edit.
    Send,
    /// As `Send`, and the message is not new.
    Edit,
    Regenerate,
    /// Under the first attempt's run id it is a repeat. Under any other it asks for a new reply.
    Run(String),
}

pub(super) struct Answer {
    pub approval: ApprovalId,
    /// The reason, if it is denied.
    pub denial: Option<String>,
    /// The client has seen the call's outcome, so this is history.
    pub is_old: bool,
}

impl Answer {
    pub fn subject(&self) -> Subject {
        Subject::Answer {
            approval: self.approval,
            approved: self.denial.is_none(),
        }
    }
}

/// One message of a client's history.
pub(super) enum Line<Content> {
    User { id: String, content: Content },
    Assistant,
}

pub(super) struct History {
    /// The id of the user's last message before `latest`.
    earlier: Option<String>,
    /// The last messages that the user sent in a row.
    latest: Vec<(String, Result<Message, Error>)>,
    pub ends_with_user: bool,
}

/// The user's last message, with any just before it that never arrived.
pub(super) struct Said {
    pub id: String,
    pub message: Message,
    /// The id of the user's message that it follows.
    pub follows: Option<String>,
}

impl History {
    pub fn of<Content>(
        lines: impl IntoIterator<Item = Line<Content>>,
        read: impl Fn(Content) -> Result<Message, Error>,
    ) -> Self {
        let mut earlier = None;
        let mut latest = Vec::new();
        let mut ends_with_user = false;
        for line in lines {
            let follows_user =
                std::mem::replace(&mut ends_with_user, matches!(line, Line::User { .. }));
            let Line::User { id, content } = line else {
                continue;
            };
            if !follows_user {
                earlier = std::mem::take(&mut latest).pop().map(|(id, _)| id);
            }
            latest.push((id, content));
        }
        let latest = latest.into_iter().map(|(id, content)| (id, read(content)));
        Self {
            earlier,
            latest: latest.collect(),
            ends_with_user,
        }
    }

    pub fn last_id(&self) -> Option<&str> {
        self.latest.last().map(|(id, _)| &**id)
    }

    pub fn previous_id(&self) -> Option<&str> {
        let in_a_row = self.latest.iter().nth_back(1).map(|(id, _)| id);
        in_a_row.or(self.earlier.as_ref()).map(String::as_str)
    }

    pub fn has_several_in_a_row(&self) -> bool {
        self.latest.len() > 1
    }

    /// An earlier message that cannot be used is left out. Its sender was told so, and still has it
    /// in the history, where it would fail every later message.
    pub fn said(&self, has_arrived: impl Fn(&str) -> bool, limit: usize) -> Result<Said, Error> {
        let ((id, message), before) = (self.latest.split_last())
            .ok_or_else(|| Error::invalid("The request has no message from the user"))?;
        let message = message.clone()?;
        if !(1..=ID_BYTES).contains(&id.len()) {
            return Err(Error::invalid(format!(
                "A message's id has 1 to {ID_BYTES} bytes"
            )));
        }
        if message.is_empty() {
            return Err(Error::invalid("The user's message has no text and no file"));
        }

        let arrived = before.iter().rposition(|(id, _)| has_arrived(id));
        let missed = &before[arrived.map_or(0, |index| index + 1)..];
        let mut room = limit.saturating_sub(message.stored_bytes());
        let mut parts = vec![message];
        for usable in missed
            .iter()
            .rev()
            .filter_map(|(_, message)| message.as_ref().ok())
        {
            if let Some(left) = room.checked_sub(usable.stored_bytes() + 1) {
                room = left;
                parts.push(usable.clone());
            }
        }
        parts.reverse();
        Ok(Said {
            id: id.clone(),
            message: message_of(
                parts.iter().map(Message::text),
                parts.iter().flat_map(Message::attachments).cloned(),
            ),
            follows: arrived
                .map(|index| &before[index].0)
                .or(self.earlier.as_ref())
                .cloned(),
        })
    }
}

pub(super) fn message_of<'a>(
    texts: impl Iterator<Item = &'a str>,
    files: impl IntoIterator<Item = Attachment>,
) -> Message {
    let texts: Vec<_> = texts.filter(|text| !text.is_empty()).collect();
    (files.into_iter()).fold(Message::user(texts.join("\n")), Message::with_attachment)
}

/// `data` is base64, or a `data:` URL.
pub(super) fn file(
    media_type: Option<&str>,
    name: Option<&str>,
    data: &str,
) -> Result<Attachment, Error> {
    let encoded = json!({ "mediaType": media_type, "name": name, "data": data });
    Attachment::deserialize(encoded).map_err(|cause| {
        Error::invalid(format!(
            "A file cannot be read: {cause:.300}",
            cause = cause.to_string()
        ))
    })
}

/// The server fetches nothing that a client names.
pub(super) fn file_at(
    media_type: Option<&str>,
    name: Option<&str>,
    url: &str,
) -> Result<Attachment, Error> {
    if url.starts_with("data:") {
        return file(media_type, name, url);
    }
    let name = name.unwrap_or("attachment");
    let message =
        format!("The file '{name:.100}' is only a link. Send its content, as a data: URL");
    Err(Error::new(ErrorCode::FileRefused, message))
}
