//! A `RunAgentInput`. Its `tools`, `context` and `state` are a client's words too, and are not taken.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::messages::{Held, Role};
use crate::server::chat::ask::{Answer, Ask, History, Intent, Line, file, file_at, message_of};
use crate::{ApprovalId, Attachment, Error, Message};

/// A receipt stores it.
const RUN_ID_BYTES: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunInput {
    pub thread_id: String,
    run_id: String,
    messages: Vec<Value>,
    #[serde(default)]
    forwarded_props: Value,
    resume: Option<Vec<Resume>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Resume {
    interrupt_id: ApprovalId,
    status: Status,
    #[serde(default)]
    payload: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Resolved,
    Cancelled,
}

#[derive(Deserialize)]
struct Verdict {
    approved: bool,
    reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(
    tag = "type",
    rename_all = "lowercase",
    rename_all_fields = "camelCase"
)]
enum Part {
    Text {
        text: String,
    },
    #[serde(alias = "image", alias = "audio", alias = "video")]
    Document {
        source: Source,
        #[serde(default)]
        metadata: Value,
    },
    /// What clients before 1.0 send.
    Binary {
        mime_type: String,
        data: Option<String>,
        url: Option<String>,
        filename: Option<String>,
    },
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    r#type: String,
    value: String,
    mime_type: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct RunName {
    thread_id: String,
    run_id: String,
}

pub(super) struct Request {
    pub run: RunName,
    pub ask: Ask,
    pub messages: Vec<Held>,
}

impl RunInput {
    pub fn read(self) -> Result<Request, Error> {
        if self.run_id.len() > RUN_ID_BYTES {
            return Err(Error::invalid(format!(
                "A `runId` has at most {RUN_ID_BYTES} bytes"
            )));
        }
        let messages = self.messages.into_iter().enumerate().map(|(index, json)| {
            Held::of(json).map_err(|cause| malformed(&format!("Message {index}"), &cause))
        });
        let messages: Vec<_> = messages.collect::<Result<_, _>>()?;
        let lines = messages.iter().filter_map(|message| match message.role {
            Role::User => Some(Line::User {
                id: message.id.clone(),
                content: &message.json["content"],
            }),
            Role::Assistant | Role::Tool => Some(Line::Assistant),
            Role::System | Role::Developer | Role::Activity | Role::Reasoning => None,
        });
        let config = Option::<Map<_, _>>::deserialize(&self.forwarded_props["config"]);
        let ask = Ask {
            history: History::of(lines, said),
            answer: self
                .resume
                .unwrap_or_default()
                .pop()
                .map(Resume::answer)
                .transpose()?,
            replaces: self.forwarded_props["replaces"].as_str().map(Into::into),
            intent: Intent::Run(self.run_id.clone()),
            config: config.map_err(|cause| malformed("`forwardedProps.config`", &cause))?,
        };
        let run = RunName {
            thread_id: self.thread_id,
            run_id: self.run_id,
        };
        Ok(Request { run, ask, messages })
    }
}

impl Resume {
    fn answer(self) -> Result<Answer, Error> {
        let denial = match self.status {
            Status::Cancelled => Some(String::new()),
            // Only a plain yes runs a call.
            Status::Resolved => {
                let Verdict { approved, reason } = Verdict::deserialize(self.payload).map_err(|_| {
                    Error::invalid("An approval is resolved with the payload { approved: boolean, reason?: string }")
                })?;
                (!approved).then(|| reason.unwrap_or_default())
            }
        };
        Ok(Answer {
            approval: self.interrupt_id,
            denial,
            is_old: false,
        })
    }
}

fn said(content: &Value) -> Result<Message, Error> {
    if let Value::String(text) = content {
        return Ok(Message::user(text));
    }
    let parts = Vec::<Part>::deserialize(content)
        .map_err(|cause| malformed("The user's message", &cause))?;
    let texts = parts.iter().filter_map(|part| match part {
        Part::Text { text } => Some(&**text),
        _ => None,
    });
    let files: Result<Vec<_>, _> = parts.iter().filter_map(Part::file).collect();
    Ok(message_of(texts, files?))
}

impl Part {
    fn file(&self) -> Option<Result<Attachment, Error>> {
        Some(match self {
            Self::Text { .. } => return None,
            Self::Document { source, metadata } => {
                let (media_type, name) =
                    (source.mime_type.as_deref(), metadata["filename"].as_str());
                match &*source.r#type {
                    "data" => file(media_type, name, &source.value),
                    _ => file_at(media_type, name, &source.value),
                }
            }
            Self::Binary {
                mime_type,
                data,
                url,
                filename,
            } => {
                let (media_type, name) = (Some(&**mime_type), filename.as_deref());
                match data {
                    Some(data) => file(media_type, name, data),
                    None => file_at(media_type, name, url.as_deref().unwrap_or_default()),
                }
            }
        })
    }
}

fn malformed(what: &str, cause: &serde_json::Error) -> Error {
    let cause = cause.to_string();
    Error::invalid(format!("{what} is malformed: {cause:.200}"))
}
