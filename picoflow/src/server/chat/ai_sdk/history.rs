//! A transcript as the `UIMessage`s that a chat starts from, with the ids that its streams gave them.

use serde::Serialize;
use serde_json::Value;

use super::output::{Metadata, approval_id, input_of, message_id};
use super::source::SourcePart;
use crate::server::chat::shown_turn::ShownTurn;
use crate::{Approval, Event, Message, Reply, ToolCall};

#[derive(Serialize)]
pub(super) struct UiMessage {
    id: String,
    role: &'static str,
    parts: Vec<Part>,
    #[serde(skip_serializing_if = "Option::is_none")]
    metadata: Option<Metadata>,
}

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
enum Part {
    StepStart,
    Text {
        text: String,
    },
    File {
        media_type: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        filename: Option<String>,
        url: String,
    },
    DataReply {
        data: Value,
    },
    #[serde(untagged)]
    Tool(ToolPart),
    #[serde(untagged)]
    Source(SourcePart),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolPart {
    r#type: String,
    tool_call_id: String,
    input: Value,
    provider_executed: bool,
    approval: Response,
    #[serde(flatten)]
    state: ToolState,
}

#[derive(Serialize)]
struct Response {
    id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    approved: Option<bool>,
}

#[derive(Serialize)]
#[serde(
    tag = "state",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
enum ToolState {
    ApprovalRequested,
    ApprovalResponded,
    OutputAvailable { output: Option<String> },
    OutputError { error_text: String },
    OutputDenied,
}

pub(super) fn messages(turns: &[ShownTurn]) -> Vec<UiMessage> {
    let mut messages = Vec::<UiMessage>::new();
    let mut following = turns.iter().skip(1);
    for exchange in turns.chunk_by(|one, next| one.subject.is_some() && next.continues(one)) {
        let opening = &exchange[0];
        if let Some(message) = &opening.message {
            messages.push(said(&opening.tag, message));
        }
        let parts = exchange
            .iter()
            .flat_map(|turn| parts_of(turn, following.next()));
        let parts = Vec::from_iter(parts);
        if parts.iter().any(|part| !matches!(part, Part::StepStart)) {
            messages.push(UiMessage {
                id: message_id(opening),
                role: "assistant",
                parts,
                metadata: exchange
                    .iter()
                    .rev()
                    .find_map(ShownTurn::reply)
                    .map(Into::into),
            });
        }
    }
    messages
}

fn said(id: &str, message: &Message) -> UiMessage {
    let files = message.attachments().iter().map(|file| Part::File {
        media_type: file.media_type().into(),
        filename: file.name().map(Into::into),
        url: file.to_data_url(),
    });
    let text = (!message.text().is_empty()).then(|| Part::Text {
        text: message.text().into(),
    });
    UiMessage {
        id: id.into(),
        role: "user",
        parts: files.chain(text).collect(),
        metadata: None,
    }
}

fn parts_of(turn: &ShownTurn, next: Option<&ShownTurn>) -> Vec<Part> {
    let mut parts = vec![Part::StepStart];
    for event in turn.saved().iter().flatten() {
        match event {
            Event::Text(text) | Event::Remark(text) => {
                parts.push(Part::Text { text: text.clone() })
            }
            Event::Reply(reply) => {
                parts.extend(reply.sources().iter().map(|it| Part::Source(it.into())));
                if let Ok(Some(data)) = reply.data() {
                    parts.push(Part::DataReply { data });
                }
                if let Some(approval) = reply.approval() {
                    parts.extend(questions(turn, approval, next));
                }
            }
            _ => {}
        }
    }
    parts
}

fn questions(turn: &ShownTurn, approval: &Approval, next: Option<&ShownTurn>) -> Vec<Part> {
    // Only the last message that puts a question has its calls.
    if next.and_then(ShownTurn::reply).and_then(Reply::approval) == Some(approval) {
        return Vec::new();
    }
    let question = |call: &ToolCall| {
        let (state, approved) = state_of(call, turn, next);
        Part::Tool(ToolPart {
            r#type: format!("tool-{}", call.name()),
            tool_call_id: call.id().into(),
            input: input_of(call),
            provider_executed: true,
            approval: Response {
                id: approval_id(approval, &turn.tag),
                approved,
            },
            state,
        })
    };
    approval.calls().iter().map(question).collect()
}

/// With the user's verdict, if there is one.
fn state_of(
    call: &ToolCall,
    turn: &ShownTurn,
    next: Option<&ShownTurn>,
) -> (ToolState, Option<bool>) {
    match next {
        None => (ToolState::ApprovalRequested, None),
        Some(next) if next.continues(turn) && next.reply().is_none() => {
            (ToolState::ApprovalResponded, next.verdict())
        }
        Some(next) if next.continues(turn) && next.verdict() == Some(true) => {
            let state = match next.outcomes.of(call.id()).into_result() {
                Ok(output) => ToolState::OutputAvailable { output },
                Err(error_text) => ToolState::OutputError { error_text },
            };
            (state, Some(true))
        }
        Some(_) => (ToolState::OutputDenied, Some(false)),
    }
}
