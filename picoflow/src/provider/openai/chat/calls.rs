//! Puts tool calls together from the pieces that servers stream them in.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::data::ToolCall;
use crate::provider::wire::{Block, Extra};

/// A small model may repeat one call until its context is full, which takes minutes.
const MOST_REPEATS: usize = 16;

#[derive(Deserialize)]
pub(super) struct CallDelta {
    index: Option<u64>,
    id: Option<String>,
    function: Option<Function>,
    extra_content: Option<Value>,
}

#[derive(Default, Deserialize)]
struct Function {
    name: Option<String>,
    /// JSON text, a piece of it, or an object.
    arguments: Option<Value>,
}

#[derive(Default)]
pub(super) struct Calls(Vec<PartialCall>);

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra: Extra,
}

impl Calls {
    pub fn add_whole(&mut self, call: CallDelta) {
        self.0
            .push_mut(PartialCall {
                index: call.index,
                ..PartialCall::default()
            })
            .extend(call);
    }

    pub fn add_delta(&mut self, delta: CallDelta) {
        match self
            .0
            .iter_mut()
            .rfind(|call| delta.index.is_none() || call.index == delta.index)
        {
            Some(call) if call.continues_with(&delta) => call.extend(delta),
            _ => self.add_whole(delta),
        }
    }

    /// The newest call does not count, since it may be incomplete.
    pub fn is_looping(&self) -> bool {
        let earlier = self.0.split_last().map_or(&[][..], |(_, earlier)| earlier);
        let is_same = |one: &PartialCall, other: &PartialCall| {
            (&one.name, &one.arguments) == (&other.name, &other.arguments)
        };
        let newest = earlier.last_chunk::<MOST_REPEATS>();
        newest.is_some_and(|calls| calls.iter().all(|call| is_same(call, &calls[0])))
    }

    pub fn into_blocks(self) -> impl Iterator<Item = Block> {
        self.0.into_iter().map(|call| {
            Block::Call(
                ToolCall::new(call.id, call.name, call.arguments),
                call.extra,
            )
        })
    }
}

impl PartialCall {
    /// Some servers give every call one index, or none. A new id starts a new call, and without
    /// ids so does a name that follows complete arguments.
    fn continues_with(&self, delta: &CallDelta) -> bool {
        if let Some(id) = delta.id.as_deref().filter(|id| !id.is_empty()) {
            return self.id.is_empty() || self.id == id;
        }
        let name = delta
            .function
            .as_ref()
            .and_then(|function| function.name.as_deref());
        name.is_none_or(str::is_empty) || !self.is_complete()
    }

    fn is_complete(&self) -> bool {
        self.arguments.trim_end().ends_with('}')
            && serde_json::from_str::<IgnoredAny>(&self.arguments).is_ok()
    }

    fn extend(&mut self, delta: CallDelta) {
        let Function { name, arguments } = delta.function.unwrap_or_default();
        if let Some(id) = delta.id.filter(|id| !id.is_empty()) {
            self.id = id;
        }
        // Some servers repeat the name in each piece, and others split it.
        let name = name.filter(|name| *name != self.name);
        self.name.extend(name);
        match arguments {
            Some(Value::String(piece)) => self.arguments.push_str(&piece),
            Some(object) => self.arguments = object.to_string(),
            None => {}
        }
        self.extra.extend(
            delta
                .extra_content
                .map(|extra| ("extra_content".to_owned(), extra)),
        );
    }
}
