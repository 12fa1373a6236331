//! What a turn keeps only while it runs.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::InvalidCalls;
use crate::data::{Message, Model};
use crate::document::Visit;
use crate::event::EventQueue;
use crate::flow::middleware::{Chain, Point};
use crate::flow::plan::Plan;
use crate::hook::Hook;
use crate::queue::NewerMessages;
use crate::session::Runtime;

/// The step that is executing: the current step, or a child.
#[derive(Default)]
pub(crate) struct Frame {
    pub step: usize,
    pub level: usize,
    /// A child's. The current step's is in the session.
    pub visit: Option<Box<Visit>>,
    /// The message that this step was last handed in this turn.
    pub incoming: Option<Message>,
    /// A child's whole chain, if its callers have middleware of their own.
    pub middleware: Option<Chain>,
    /// The step's middleware refused its message, with this reply.
    pub refusal: Option<String>,
    /// Middleware is at a model call, so its own calls do not come back to it.
    pub is_at_model_call: bool,
    /// The counts that budgets have added the last model call to.
    pub charged: Vec<String>,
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

    /// All that a child needs of its caller's frame.
    pub fn for_children(&self) -> Self {
        Self {
            middleware: self.middleware.clone(),
            visit: self.visit.as_ref().map(|_| Box::default()),
            ..Self::new(self.step, self.level)
        }
    }
}

/// What the turn has used of its limits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Spent {
    pub model_calls: usize,
    /// Calls that ended since the model had gone silent.
    pub silences: u8,
    pub transitions: usize,
    pub branches: usize,
    /// A summariser that is down is not asked again at each pass.
    pub summary_failed: bool,
    /// A handler has given the model something to tell.
    pub has_news: bool,
}

/// A place in users' code, for error messages.
#[derive(Clone, Copy)]
pub(crate) enum Site<'a> {
    Hook(&'static str, Hook),
    Tool(&'a str),
    /// The `check` of this tool.
    Check(&'a str),
    Signal(&'a str),
    Step(&'static str),
    Middleware(&'static str, Point),
}

impl Site<'_> {
    /// Whether it returns a route, and so tells the user of its effects as if they had just happened.
    pub(super) fn acts(self) -> bool {
        use Hook::{OnDecision, OnResponse, OnReturn};
        self.changes_the_world()
            || matches!(
                self,
                Self::Hook(_, OnResponse | OnDecision | OnReturn | Hook::OnMessage)
            )
    }

    /// Whether it runs while another hook's or tool's route is followed.
    pub(super) fn is_part_of_route(self) -> bool {
        matches!(
            self,
            Self::Hook(_, Hook::OnEnter | Hook::OnExit) | Self::Middleware(..)
        )
    }

    /// Whether it may have undone an effect without using one.
    pub(super) fn changes_the_world(self) -> bool {
        matches!(
            self,
            Self::Tool(_) | Self::Signal(_) | Self::Hook(_, Hook::Run | Hook::OnComplete)
        )
    }
}

impl fmt::Display for Site<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hook(owner, hook) => write!(f, "`{hook}` of '{owner}'"),
            Self::Tool(name) => write!(f, "Tool '{name}'"),
            Self::Check(name) => write!(f, "The check of tool '{name}'"),
            Self::Signal(name) => write!(f, "The handler of signal '{name}'"),
            Self::Step(id) => write!(f, "Step '{id}'"),
            Self::Middleware(name, point) => write!(f, "`{point}` of middleware `{name}`"),
        }
    }
}

pub(crate) struct TurnScope {
    pub runtime: Arc<Runtime>,
    pub plan: Arc<Plan>,
    /// Set once it has passed the middleware.
    pub user_message: OnceLock<Message>,
    pub events: Option<Arc<EventQueue>>,
    /// Set if a newer message may interrupt the turn.
    pub newer: Option<Arc<NewerMessages>>,
    /// A signal or an approval began it, and no request.
    pub is_unasked: bool,
    /// Its request has a receipt already.
    pub is_repeat: bool,
    /// Its message was sent after all that the session had said could be seen.
    pub follows_reply: OnceLock<bool>,
    /// The same for each attempt at its request.
    pub request: OnceLock<String>,
}
