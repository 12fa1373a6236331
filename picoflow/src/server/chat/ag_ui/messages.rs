//! A client's messages. A `MESSAGES_SNAPSHOT` removes each one that it lacks, so those that came
//! with the request are sent back in it. No model ever sees them.

use std::collections::HashSet;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Value, json};

use crate::{Attachment, Message, ToolCall};

/// A client may claim any number of either, and each costs work.
const MOST_OPEN_CALLS: usize = 128;
const MOST_COLONS: usize = 8;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Role {
    User,
    Assistant,
    Tool,
    System,
    Developer,
    Activity,
    Reasoning,
}

/// One message, as the client has it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Held {
    pub id: String,
    pub role: Role,
    tool_calls: Option<Vec<Named>>,
    tool_call_id: Option<String>,
    #[serde(skip)]
    pub json: Value,
}

#[derive(Deserialize)]
struct Named {
    id: String,
}

impl Serialize for Held {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl Held {
    pub fn of(json: Value) -> serde_json::Result<Self> {
        let read = Self::deserialize(&json)?;
        Ok(Self { json, ..read })
    }

    fn own(json: Value) -> Self {
        Self::of(json).expect("it has an id and a role")
    }

    pub fn user(id: &str, message: &Message) -> Self {
        let text = json!({ "type": "text", "text": message.text() });
        let files = message.attachments().iter().map(file_part);
        let content = match message.attachments() {
            [] => message.text().into(),
            _ => Value::from_iter([text].into_iter().chain(files)),
        };
        Self::own(json!({ "id": id, "role": "user", "content": content }))
    }

    pub fn assistant(id: &str, text: &str) -> Self {
        Self::own(json!({ "id": id, "role": "assistant", "content": text }))
    }

    pub fn call(id: &str, call_id: &str, call: &ToolCall) -> Self {
        let function = json!({ "name": call.name(), "arguments": call.arguments() });
        let call = json!({ "id": call_id, "type": "function", "function": function });
        Self::own(json!({ "id": id, "role": "assistant", "toolCalls": [call] }))
    }

    pub fn result(id: &str, call_id: &str, content: &str) -> Self {
        Self::own(json!({ "id": id, "role": "tool", "toolCallId": call_id, "content": content }))
    }

    /// Whether a turn with this tag made it.
    pub fn is_of(&self, tag: &str) -> bool {
        self.role != Role::User
            && self
                .id
                .strip_prefix(tag)
                .is_some_and(|rest| rest.starts_with(':'))
    }
}

fn file_part(file: &Attachment) -> Value {
    let kind = ["image", "audio", "video"]
        .into_iter()
        .find(|kind| file.media_type().split('/').next() == Some(kind))
        .unwrap_or("document");
    let source = json!({ "type": "data", "value": BASE64_STANDARD.encode(file.data()), "mimeType": file.media_type() });
    let mut part = json!({ "type": kind, "source": source });
    if let Some(name) = file.name() {
        part["metadata"] = json!({ "filename": name });
    }
    part
}

/// The ids of the calls that have no result, oldest first.
pub(super) fn open_calls(messages: &[Held]) -> Vec<String> {
    let closed: HashSet<_> = messages
        .iter()
        .filter_map(|it| it.tool_call_id.as_ref())
        .collect();
    let calls = messages
        .iter()
        .flat_map(|it| it.tool_calls.iter().flatten());
    let open = calls.filter(|call| !closed.contains(&call.id));
    let mut open: Vec<_> = open.map(|call| call.id.clone()).collect();
    open.split_off(open.len().saturating_sub(MOST_OPEN_CALLS))
}

/// Leaves of a client's messages those from before a transcript, which are of the key's earlier
/// sessions. It returns the user's last ones that never arrived.
pub(super) fn before_transcript(own: &mut Vec<Held>, tags: &HashSet<&str>) -> Vec<Held> {
    let is_known = |message: &Held| {
        let prefixes = message
            .id
            .match_indices(':')
            .take(MOST_COLONS)
            .map(|(end, _)| &message.id[..end]);
        prefixes.chain([&*message.id]).any(|tag| tags.contains(tag))
    };
    let first_known = own.iter().position(is_known);
    let mut rest = own.split_off(first_known.unwrap_or(own.len()));
    let mut unsent = rest.split_off(rest.iter().rposition(is_known).map_or(0, |last| last + 1));
    unsent.retain(|message| message.role == Role::User);
    unsent
}
