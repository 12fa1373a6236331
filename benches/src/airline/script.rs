//! The recordings, as the turns that reach a reply.

use std::path::Path;

use picoflow::Result;
use picoflow_airline::benchmark::RECORDINGS;
use picoflow_airline::files::read_json;
use serde::{Deserialize, Serialize};

/// Its result ends a conversation, with no word from the model.
const TRANSFER: &str = "transfer_to_human_agents";

pub type Conversation = Vec<Exchange>;

#[derive(Serialize)]
pub struct Exchange {
    pub said: String,
    #[serde(skip)]
    pub answers: Vec<Line>,
    /// For a peer that has no airline tools of its own.
    results: Vec<String>,
    /// `None` after a transfer.
    pub reply: Option<String>,
}

#[derive(Deserialize)]
struct Recording {
    traj: Vec<Line>,
}

/// A message of the Chat Completions API.
#[derive(Clone, Deserialize, Serialize)]
pub struct Line {
    pub role: Role,
    content: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tool_calls: Option<Vec<Call>>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    System,
    User,
    Assistant,
    Tool,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Call {
    pub id: String,
    r#type: String,
    function: Function,
}

#[derive(Clone, Deserialize, Serialize)]
struct Function {
    name: String,
    arguments: String,
}

pub fn load(folder: &Path) -> Result<Vec<Conversation>> {
    let recordings: Vec<Recording> = read_json(&folder.join(RECORDINGS))?;
    let conversation = |recording: &Recording| {
        let turns = recording.traj.chunk_by(|_, next| next.role != Role::User);
        turns.filter_map(Exchange::of).collect()
    };
    Ok(recordings.iter().map(conversation).collect())
}

impl Exchange {
    /// `None` for the system prompt, the user's goodbye, and a turn that the recording cuts off.
    fn of(lines: &[Line]) -> Option<Self> {
        let by = |role| lines.iter().filter(move |line| line.role == role);
        let last = by(Role::Assistant).next_back()?;
        let reply = match last.tool_calls.as_deref() {
            None | Some([]) => Some(last.content.clone()?),
            Some([call]) if call.function.name == TRANSFER => None,
            Some(_) => return None,
        };
        Some(Self {
            said: by(Role::User).next()?.content.clone()?,
            answers: by(Role::Assistant).cloned().collect(),
            results: by(Role::Tool)
                .flat_map(|line| line.content.clone())
                .collect(),
            reply,
        })
    }
}
