//! Chat front ends that choose their own thread ids, and send their whole history with each request.
//!
//! A protocol's `input` makes an [`Ask`](ask::Ask) of a request. [`Chat`] finds what is new in it, and
//! gives the turns to tell. The protocol's `output` words their [`Update`](update::Update)s.

pub(super) mod ag_ui;
pub(super) mod ai_sdk;
mod ask;
mod body;
mod known;
mod label;
mod outcomes;
mod recall;
mod revise;
mod send;
mod shown_turn;
mod update;

use std::sync::Arc;

use super::{Api, Caller};
use crate::Error;
use crate::engine::Thread;

/// One client's thread.
struct Chat {
    api: Arc<Api>,
    thread: Thread,
    flow: String,
    key: String,
    caller: Caller,
}

impl Chat {
    fn new(api: Arc<Api>, flow: String, key: String, caller: Caller) -> Result<Self, Error> {
        Ok(Self {
            thread: Thread::of_key(
                &caller.own(&api.engine),
                &flow,
                &key,
                caller.owner.as_deref(),
            )?,
            api,
            flow,
            key,
            caller,
        })
    }
}
