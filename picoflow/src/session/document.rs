//! The stored session, format 1. `docs/session.schema.json` describes it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::history::History;
use crate::data::{
    Answer, Approval, ContentType, Diagnostic, Message, Model, SequenceEntry, SessionId, Status, Timestamp, Usage,
};
use crate::error::{BoxError, Error, ErrorCode};

const FORMAT: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Document {
    format: u32,
    pub id: SessionId,
    /// The number of saves so far.
    pub revision: u64,
    pub status: Status,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(default, skip_serializing_if = "Usage::is_zero")]
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Usage::is_zero")]
    pub decision_usage: Usage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Diagnostic>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Diagnostic>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<Receipt>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub effects: BTreeMap<String, EffectRecord>,
    /// A running turn holds the envelope apart, and hands it to [`Self::encode`].
    #[serde(skip_serializing)]
    pub flow: Envelope,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Envelope {
    pub name: String,
    pub version: u32,
    pub current_step: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arrival: Option<Arrival>,
    #[serde(default, skip_serializing_if = "Visit::is_plain")]
    pub visit: Visit,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<Arc<RawValue>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<String, Model>,
    pub steps: Vec<StoredStep>,
    pub memory: BTreeMap<String, History>,
    pub sequence: Vec<SequenceEntry>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredStep {
    pub name: String,
    pub state: Box<RawValue>,
}

/// Hooks that the current step is still owed. Stored, so that a crash cannot skip them.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Arrival {
    Start,
    Crossing {
        from: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message: Option<Box<Message>>,
    },
}

/// What the route into a step replaced, until the step is left.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Visit {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content_type: Option<ContentType>,
}

impl Visit {
    fn is_plain(&self) -> bool {
        self.prompt.is_none() && self.content_type.is_none()
    }
}

/// A turn that carried a request id. With no reply, its input is stored but it did not finish.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub id: String,
    pub digest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<Answer>,
    /// A later turn took the session first, so this one will never have a reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abandoned: bool,
}

impl Receipt {
    pub fn is_open(&self) -> bool {
        self.reply.is_none() && !self.abandoned
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum EffectRecord {
    Started,
    Finished(Box<RawValue>),
}

impl Document {
    pub fn new(id: SessionId, owner: Option<String>, flow: Envelope) -> Self {
        let now = Timestamp::now();
        Self {
            format: FORMAT,
            id,
            revision: 0,
            status: Status::Running,
            created_at: now,
            updated_at: now,
            owner,
            usage: Usage::default(),
            decision_usage: Usage::default(),
            warnings: Vec::new(),
            errors: Vec::new(),
            requests: Vec::new(),
            effects: BTreeMap::new(),
            flow,
        }
    }

    pub fn encode(&self, flow: &Envelope, capacity: usize) -> Result<String, Error> {
        #[derive(Serialize)]
        struct Whole<'a> {
            #[serde(flatten)]
            header: &'a Document,
            flow: &'a Envelope,
        }

        let mut json = Vec::with_capacity(capacity);
        serde_json::to_writer(&mut json, &Whole { header: self, flow })
            .map_err(BoxError::from)
            .and_then(|()| Ok(String::from_utf8(json)?))
            .map_err(|cause| Error::caused_by(ErrorCode::InvalidData, "The session cannot be written as JSON", cause))
    }

    /// Reads only the owner, so that a document which does not decode can still be deleted.
    #[cfg(feature = "server")]
    pub fn owner_in(json: &str) -> serde_json::Result<Option<String>> {
        #[derive(Deserialize)]
        struct Header {
            owner: Option<String>,
        }

        serde_json::from_str(json).map(|header: Header| header.owner)
    }

    pub fn decode(id: SessionId, json: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }

        let decoded = serde_json::from_str::<Self>(json);
        // A newer format may not decode at all, and should still be reported as newer.
        let format = match &decoded {
            Ok(document) => document.format,
            Err(_) => serde_json::from_str(json).map_or(FORMAT, |header: Header| header.format),
        };
        if format > FORMAT {
            let message = format!("Session {id} has format {format}, and this picoflow reads up to format {FORMAT}");
            return Err(Error::new(ErrorCode::SessionTooNew, message));
        }
        decoded.map_err(|cause| {
            Error::caused_by(ErrorCode::SessionUnreadable, format_args!("Session {id} is corrupt"), cause)
        })
    }
}

impl Envelope {
    pub fn messages(&self, namespace: &str) -> &[Message] {
        self.memory.get(namespace).map_or(&[], History::messages)
    }

    pub fn history_mut(&mut self, namespace: &str) -> &mut History {
        // `entry` would allocate the key on each of the many calls that find it.
        if !self.memory.contains_key(namespace) {
            self.memory.insert(namespace.to_owned(), History::default());
        }
        self.memory.get_mut(namespace).expect("the namespace was just inserted")
    }

    pub fn state(&self, step: &str) -> Option<&RawValue> {
        self.steps.iter().find(|stored| stored.name == step).map(|stored| &*stored.state)
    }

    pub fn set_state(&mut self, step: &str, state: Box<RawValue>) {
        match self.steps.iter_mut().find(|stored| stored.name == step) {
            Some(stored) => stored.state = state,
            None => self.steps.push(StoredStep { name: step.to_owned(), state }),
        }
    }

    pub fn rename_memory(&mut self, from: &str, to: &str) {
        if let Some(older) = self.memory.remove(from) {
            self.history_mut(to).replace_oldest(0, older.messages().iter().cloned());
        }
    }

    /// The context as JSON. A session that was given none has an empty object.
    pub fn context_json(&self) -> &str {
        self.context.as_deref().map_or("{}", RawValue::get)
    }
}
