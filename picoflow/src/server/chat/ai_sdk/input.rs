//! What `DefaultChatTransport` posts.

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::server::chat::ask::{Answer, Ask, History, Intent, Line, file_at, message_of};
use crate::{Error, Message};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ChatRequest {
    pub id: String,
    #[serde(default)]
    messages: Vec<UiMessage>,
    /// The SDK's manual sends the last one alone under this name.
    message: Option<UiMessage>,
    trigger: Option<Trigger>,
    message_id: Option<String>,
    replaces: Option<String>,
    config: Option<Map<String, Value>>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Trigger {
    SubmitMessage,
    RegenerateMessage,
}

#[derive(Deserialize)]
struct UiMessage {
    id: String,
    role: Role,
    /// Most are never read.
    parts: Box<RawValue>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Role {
    User,
    Assistant,
    System,
}

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
enum UserPart {
    Text {
        text: String,
    },
    File {
        url: String,
        media_type: Option<String>,
        filename: Option<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AssistantPart {
    tool_call_id: Option<String>,
    state: Option<String>,
    approval: Option<Response>,
}

#[derive(Deserialize)]
struct Response {
    id: String,
    approved: Option<bool>,
    reason: Option<String>,
}

/// The stream adds to an assistant's message that the client has. These calls of it await their outcome.
pub(super) type Continued = Option<Vec<String>>;

impl ChatRequest {
    pub fn read(mut self) -> Result<(Ask, Continued), Error> {
        self.messages.extend(self.message.take());
        self.messages.retain(|message| message.role != Role::System);
        let named = self
            .messages
            .iter()
            .rfind(|it| Some(&it.id) == self.message_id.as_ref());
        let last = self.messages.last();
        let continued = last
            .filter(|last| last.role == Role::Assistant)
            .map(|last| {
                named
                    .filter(|named| named.role == Role::Assistant)
                    .unwrap_or(last)
            });
        let parts: Vec<AssistantPart> = continued.map_or(Ok(Vec::new()), UiMessage::parts)?;
        let awaiting = parts.iter().filter(|part| part.awaits_outcome());
        let continued = continued.map(|_| {
            awaiting
                .filter_map(|part| part.tool_call_id.clone())
                .collect()
        });

        let intent = match (self.trigger, self.message_id) {
            (Some(Trigger::RegenerateMessage), _) => Intent::Regenerate,
            (_, Some(_)) => Intent::Edit,
            (_, None) => Intent::Send,
        };
        let lines = self.messages.iter().map(|message| match message.role {
            Role::User => Line::User {
                id: message.id.clone(),
                content: message,
            },
            _ => Line::Assistant,
        });
        let ask = Ask {
            history: History::of(lines, UiMessage::said),
            answer: parts
                .iter()
                .rev()
                .find_map(AssistantPart::answer)
                .transpose()?,
            intent,
            replaces: self.replaces,
            config: self.config,
        };
        Ok((ask, continued))
    }
}

impl UiMessage {
    fn parts<Part: serde::de::DeserializeOwned>(&self) -> Result<Vec<Part>, Error> {
        serde_json::from_str(self.parts.get()).map_err(|cause| {
            let cause = cause.to_string();
            Error::invalid(format!(
                "The parts of message '{:.64}' are malformed: {cause:.200}",
                self.id
            ))
        })
    }

    fn said(&self) -> Result<Message, Error> {
        let mut texts = Vec::new();
        let mut files = Vec::new();
        for part in self.parts()? {
            match part {
                UserPart::Text { text } => texts.push(text),
                UserPart::File {
                    url,
                    media_type,
                    filename,
                } => {
                    files.push(file_at(media_type.as_deref(), filename.as_deref(), &url)?);
                }
                UserPart::Other => {}
            }
        }
        Ok(message_of(texts.iter().map(String::as_str), files))
    }
}

impl AssistantPart {
    fn awaits_outcome(&self) -> bool {
        self.state.as_deref() == Some("approval-responded")
    }

    fn answer(&self) -> Option<Result<Answer, Error>> {
        let Response {
            id,
            approved,
            reason,
        } = self.approval.as_ref()?;
        let denial = (!(*approved)?).then(|| reason.clone().unwrap_or_default());
        let approval = id.split_once(':').map_or(&**id, |(approval, _)| approval);
        Some(approval.parse().map(|approval| Answer {
            approval,
            denial,
            is_old: !self.awaits_outcome(),
        }))
    }
}
