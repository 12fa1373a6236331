//! A reply in the form that every API's reader gives, and its way to a [`ModelResponse`].

use serde_json::{Map, Value};

use super::kept::{Author, Kept};
use super::{Outgoing, think};
use crate::data::{ToolCall, Usage};
use crate::provider::{FinishReason, ModelResponse};

/// Fields that the server wants back on the same block, such as a signature.
pub type Extra = Map<String, Value>;

pub enum Block {
    Text(String, Extra),
    Call(ToolCall, Extra),
    /// Reasoning, or a kind that picoflow does not know. It goes back as it came.
    Opaque(Value),
}

#[derive(Default)]
pub enum Finish {
    #[default]
    Complete,
    Length,
    /// With the reason.
    Blocked(String),
}

#[derive(Default)]
pub struct Answer {
    pub blocks: Vec<Block>,
    pub finish: Finish,
    pub usage: Usage,
    pub id: Option<String>,
    pub model: Option<String>,
}

/// Adds a streamed piece to a field. Text is appended, and any other value replaces what is there.
pub fn extend_field(fields: &mut Extra, name: &str, piece: Option<Value>) {
    match (fields.get_mut(name), piece) {
        (Some(Value::String(text)), Some(Value::String(more))) => text.push_str(&more),
        (_, Some(value)) => _ = fields.insert(name.into(), value),
        (_, None) => {}
    }
}

impl Answer {
    pub(super) fn into_response(
        self,
        outgoing: &Outgoing<'_>,
        author: Author<'_>,
    ) -> ModelResponse {
        let response = match self.finish {
            Finish::Blocked(reason) => {
                ModelResponse::new(reason).with_finish_reason(FinishReason::Blocked)
            }
            Finish::Length => {
                content(self.blocks, outgoing, author).with_finish_reason(FinishReason::Length)
            }
            Finish::Complete => content(self.blocks, outgoing, author),
        };
        let mut response = response.with_usage(self.usage);
        response.id = self.id.filter(|id| !id.is_empty());
        response.model = self.model.filter(|model| !model.is_empty());
        response
    }
}

fn content(mut blocks: Vec<Block>, outgoing: &Outgoing<'_>, author: Author<'_>) -> ModelResponse {
    let mut response = ModelResponse::default();
    for block in &mut blocks {
        match block {
            Block::Text(text, _) => response.text.push_str(text),
            Block::Call(call, _) => {
                outgoing.unwrap_arguments(call);
                response.calls.push(call.clone());
            }
            Block::Opaque(_) => {}
        }
    }
    let thought: String = response
        .text
        .drain(..think::end_of_block(&response.text))
        .collect();
    let mut kept = Kept::new(author, blocks, thought, &response);
    if let Some(position) = outgoing.take_output(&mut response) {
        kept.forget_call(position);
    }
    response.provider_data = kept.into_data();
    response
}
