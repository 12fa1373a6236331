//! What a turn reports while it runs, and the queue that carries it to the stream.

use std::collections::VecDeque;
use std::task::Waker;
use std::time::Duration;

use parking_lot::Mutex;

use crate::data::{Reply, SessionId, ToolCall, Usage};
use crate::hook::Hook;
use crate::provider::Model;

/// One thing that happened in a [streamed](crate::Engine::stream) turn.
///
/// The [`Text`](Self::Text) events since the last [`Discard`](Self::Discard) add up to the text of
/// the [`Reply`](Self::Reply).
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Event {
    /// The turn has its session. This comes first.
    Started(SessionId),
    /// The next piece of the reply. A child's text is never sent.
    Text(String),
    /// The text so far is not the reply: it was rejected, retried or rewritten, or led to a tool
    /// call or another step. Remove it.
    Discard,
    /// The model called a tool.
    #[non_exhaustive]
    ToolCalled {
        /// The step whose model called it.
        step: &'static str,
        /// The call.
        call: ToolCall,
    },
    /// A call got its result.
    #[non_exhaustive]
    ToolReturned {
        /// The step whose model called it.
        step: &'static str,
        /// The call.
        call: ToolCall,
        /// What the model is told.
        result: String,
    },
    /// The cursor moved.
    #[non_exhaustive]
    Transition {
        /// The step that was left.
        from: &'static str,
        /// The step that was entered.
        to: &'static str,
    },
    /// A child began.
    #[non_exhaustive]
    ChildStarted {
        /// The child.
        step: &'static str,
        /// The key of the parallel branch that it runs in.
        branch: Option<String>,
    },
    /// A child ended.
    #[non_exhaustive]
    ChildFinished {
        /// The child.
        step: &'static str,
        /// The key of the parallel branch that it ran in.
        branch: Option<String>,
        /// Whether it returned a result.
        succeeded: bool,
    },
    /// The session recorded a warning. Only in a [detailed](crate::TurnStream::detailed) stream.
    #[non_exhaustive]
    Warning {
        /// The step that was running.
        step: &'static str,
        /// What happened.
        message: String,
    },
    /// The lifecycle reached a hook, whether it is overridden or not. Only in a
    /// [detailed](crate::TurnStream::detailed) stream.
    #[non_exhaustive]
    HookFired {
        /// The id of the step or flow that owns the hook.
        owner: &'static str,
        /// The hook.
        hook: Hook,
    },
    /// An attempt to call a model ended. Only in a [detailed](crate::TurnStream::detailed) stream.
    #[non_exhaustive]
    ModelCalled {
        /// The step that asked.
        step: &'static str,
        /// The model.
        model: Model,
        /// The system prompt.
        prompt: String,
        /// The names of the tools on offer.
        tools: Vec<String>,
        /// The tokens that it used.
        usage: Usage,
        /// How long it took.
        elapsed: Duration,
        /// The provider's error, if it failed.
        error: Option<String>,
    },
    /// The turn is saved. This comes last.
    Reply(Reply),
}

/// The turn runs only while its reader polls, so the queue holds one poll's events at most.
#[derive(Default)]
pub(crate) struct EventQueue(Mutex<Queue>);

#[derive(Default)]
struct Queue {
    events: VecDeque<Event>,
    /// The text that the reader has since the last discard.
    shown: String,
    detailed: bool,
    reader: Option<Waker>,
}

impl EventQueue {
    pub fn set_detailed(&self) {
        self.0.lock().detailed = true;
    }

    pub fn is_detailed(&self) -> bool {
        self.0.lock().detailed
    }

    pub fn push(&self, event: Event) {
        self.0.lock().push(event);
    }

    pub fn text(&self, text: &str) {
        self.0.lock().text(text);
    }

    pub fn discard(&self) {
        self.0.lock().discard();
    }

    /// Sends whatever makes the reader's text equal to `reply`.
    pub fn settle(&self, reply: &str) {
        let mut queue = self.0.lock();
        if !reply.starts_with(&queue.shown) {
            queue.discard();
        }
        let rest = &reply[queue.shown.len()..];
        queue.text(rest);
    }

    pub fn pop(&self) -> Option<Event> {
        let mut queue = self.0.lock();
        queue.reader = None;
        queue.events.pop_front()
    }

    /// Takes an event, or else wakes `reader` at the next: a provider may push from another thread.
    pub fn pop_or_wait(&self, reader: &Waker) -> Option<Event> {
        let mut queue = self.0.lock();
        queue.reader = queue.events.is_empty().then(|| reader.clone());
        queue.events.pop_front()
    }
}

impl Queue {
    fn push(&mut self, event: Event) {
        self.events.push_back(event);
        if let Some(reader) = self.reader.take() {
            reader.wake();
        }
    }

    fn text(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.shown.push_str(text);
        match self.events.back_mut() {
            Some(Event::Text(unread)) => unread.push_str(text),
            _ => self.push(Event::Text(text.to_owned())),
        }
    }

    fn discard(&mut self) {
        if !self.shown.is_empty() {
            self.shown.clear();
            self.push(Event::Discard);
        }
    }
}
