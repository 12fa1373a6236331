//! What a reply leaves with its stored message, so that it can go back as it came.
//!
//! Text and calls are not stored twice. Their blocks are slots that the message fills, so a repaired
//! call or a rewritten reply goes back as the session has it.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Block, Extra};
use crate::data::{Message, ToolCall, digest};
use crate::provider::ModelResponse;

/// The API of data that names none.
const CHAT: &str = "chat";
const CHAT_EXTRA: &str = "extra_content";

/// Signatures hold only where they were made.
#[derive(Clone, Copy)]
pub struct Author<'a> {
    pub api: &'static str,
    pub server: &'a str,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "camelCase")]
pub(super) enum Slot {
    Text {
        bytes: usize,
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        extra: Extra,
    },
    Call {
        #[serde(default, skip_serializing_if = "Map::is_empty")]
        extra: Extra,
    },
    Opaque {
        block: Value,
    },
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Kept {
    api: Option<String>,
    server: Option<String>,
    /// Of the text and calls that reasoning led to.
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<String>,
    /// A leading `<think>` block.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub think: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Slot>,
    /// Chat Completions' blocks are stored as this and `calls`, which every release reads.
    #[serde(skip_serializing_if = "Map::is_empty")]
    message: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<Option<Value>>,
}

impl Kept {
    pub fn new(
        author: Author<'_>,
        blocks: Vec<Block>,
        thought: String,
        response: &ModelResponse,
    ) -> Self {
        let has_reasoning = blocks.iter().any(|block| matches!(block, Block::Opaque(_)));
        let slot = |block| match block {
            Block::Text(text, extra) => Slot::Text {
                bytes: text.len(),
                extra,
            },
            Block::Call(_, extra) => Slot::Call { extra },
            Block::Opaque(block) => Slot::Opaque { block },
        };
        Self {
            api: Some(author.api.into()),
            server: Some(author.server.into()),
            digest: (has_reasoning && author.api != CHAT)
                .then(|| digest_of(&response.text, &response.calls)),
            // Models need it between a call and its result, and are trained without it elsewhere.
            think: if response.calls.is_empty() {
                String::new()
            } else {
                thought
            },
            blocks: blocks.into_iter().map(slot).collect(),
            ..Self::default()
        }
    }

    /// What `author` left with `message`, under the name `provider`.
    pub fn recall(message: &Message, provider: &str, author: Author<'_>) -> Option<Self> {
        let mut kept = Self::deserialize(message.provider_data(provider)?).ok()?;
        let is_same_server = kept
            .server
            .as_ref()
            .is_none_or(|server| server == author.server);
        if kept.api.as_deref().unwrap_or(CHAT) != author.api || !is_same_server {
            return None;
        }
        if !kept.message.is_empty() {
            kept.blocks.push(Slot::Opaque {
                block: std::mem::take(&mut kept.message).into(),
            });
        }
        for extra in kept.calls.drain(..) {
            let extra = extra
                .into_iter()
                .map(|extra| (CHAT_EXTRA.to_owned(), extra))
                .collect();
            kept.blocks.push(Slot::Call { extra });
        }
        Some(kept)
    }

    pub fn is_rewritten(&self, message: &Message) -> bool {
        self.digest
            .as_ref()
            .is_some_and(|digest| *digest != digest_of(message.text(), message.calls()))
    }

    pub fn forget_call(&mut self, position: usize) {
        let mut calls = self
            .blocks
            .iter()
            .enumerate()
            .filter(|(_, slot)| matches!(slot, Slot::Call { .. }));
        if let Some((index, _)) = calls.nth(position) {
            self.blocks.remove(index);
        }
    }

    /// `None` if the message alone can rebuild the reply.
    pub fn into_data(mut self) -> Option<Value> {
        let is_chat = self.api.as_deref() == Some(CHAT);
        let matters = |slot: &Slot| match slot {
            Slot::Text { extra, .. } => !extra.is_empty(),
            // Servers of Chat Completions differ in the call ids that they take, so it matters whose they are.
            Slot::Call { extra } => !extra.is_empty() || is_chat,
            Slot::Opaque { .. } => true,
        };
        if self.think.is_empty() && !self.blocks.iter().any(matters) {
            return None;
        }
        if is_chat {
            self.lay_out_for_chat();
        }
        serde_json::to_value(self).ok()
    }

    fn lay_out_for_chat(&mut self) {
        for slot in self.blocks.drain(..) {
            match slot {
                Slot::Opaque {
                    block: Value::Object(fields),
                } => self.message.extend(fields),
                Slot::Call { mut extra } => self.calls.push(extra.remove(CHAT_EXTRA)),
                _ => {}
            }
        }
        while self.calls.pop_if(|extra| extra.is_none()).is_some() {}
    }
}

/// Without the ids, which the engine may replace.
fn digest_of(text: &str, calls: &[ToolCall]) -> String {
    let calls = calls
        .iter()
        .flat_map(|call| [call.name(), call.arguments()]);
    digest(&std::iter::once(text).chain(calls).collect::<Vec<_>>())
}
