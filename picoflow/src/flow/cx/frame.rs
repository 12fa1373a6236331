//! What a turn keeps only while it runs.

use std::fmt;

use super::InvalidCalls;
use crate::data::{Message, Model};
use crate::document::Visit;
use crate::flow::middleware::Point;
use crate::hook::Hook;

/// The step that is executing: the current step, or a child.
#[derive(Default)]
pub(crate) struct Frame {
    pub step: usize,
    pub level: usize,
    /// A child's. The current step's is in the session.
    pub visit: Visit,
    /// The message that this step was last handed in this turn.
    pub incoming: Option<Message>,
    /// The model had not answered the history when this turn's message came, as after a failed turn.
    pub follows_unanswered: bool,
    /// The step's middleware refused its message, with this reply.
    pub refusal: Option<String>,
    /// Middleware is at a model call, so its own calls do not come back to it.
    pub is_at_model_call: bool,
    pub alternate: Option<Model>,
    pub invalid_calls: InvalidCalls,
    /// The model's last response called the form's tool.
    pub form_call: Option<FormCall>,
    /// The step has been given the signals that waited for it.
    pub has_listened: bool,
    /// A newer message cut the step's model call short.
    pub is_interrupted: bool,
    /// Who approved the call that is running.
    pub approver: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum FormCall {
    /// Every value was taken, and more are needed.
    LeftGaps,
    /// Its result has a refusal, or the step's own words.
    Answered,
}

impl Frame {
    pub fn new(step: usize, level: usize) -> Self {
        Self {
            step,
            level,
            ..Self::default()
        }
    }
}

/// What the turn has used of its limits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub model_calls: usize,
    pub transitions: usize,
    pub branches: usize,
    /// A summariser that is down is not asked again at each pass.
    pub summary_failed: bool,
}

/// A place in users' code, for error messages.
#[derive(Clone, Copy)]
pub(crate) enum Site<'a> {
    Hook(&'static str, Hook),
    Tool(&'a str),
    Signal(&'a str),
    Step(&'static str),
    Middleware(&'static str, Point),
}

impl fmt::Display for Site<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hook(owner, hook) => write!(f, "`{hook}` of '{owner}'"),
            Self::Tool(name) => write!(f, "Tool '{name}'"),
            Self::Signal(name) => write!(f, "The handler of signal '{name}'"),
            Self::Step(id) => write!(f, "Step '{id}'"),
            Self::Middleware(name, point) => write!(f, "`{point}` of middleware `{name}`"),
        }
    }
}
