use std::any::{Any, TypeId};
use std::fmt;

use super::tables::{DynState, StepState, downcast_mut};
use crate::data::{ContentType, Message};

/// Where the turn goes next. Make one with [`go`], [`stay`], [`direct`] or [`finish`].
#[must_use = "a route does nothing until it is returned"]
pub struct Route(pub(crate) Box<Directions>);

#[derive(Default)]
pub(crate) struct Directions {
    pub reply: Option<String>,
    pub completes: bool,
    pub destination: Option<StepRef>,
    pub feedback: Option<String>,
    pub prompt: Option<String>,
    pub message: Option<Message>,
    pub content_type: Option<ContentType>,
    pub edits: Vec<StateEdit>,
}

#[derive(Clone, Debug)]
pub(crate) enum StepRef {
    Type(TypeId, &'static str),
    Name(String),
}

impl StepRef {
    pub fn of<S: StepState>() -> Self {
        Self::Type(TypeId::of::<S>(), S::INFO.id.text)
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Type(_, id) => id,
            Self::Name(name) => name,
        }
    }
}

type Edit = Box<dyn FnOnce(&mut dyn DynState) + Send>;

pub(crate) struct StateEdit {
    pub step: StepRef,
    pub apply: Edit,
}

impl StateEdit {
    pub fn new<S: StepState>(edit: impl FnOnce(&mut S) + Send + 'static) -> Self {
        let apply = Box::new(|state: &mut dyn DynState| edit(downcast_mut(state as &mut dyn Any)));
        Self { step: StepRef::of::<S>(), apply }
    }
}

fn route(directions: Directions) -> Route {
    Route(Box::new(directions))
}

/// Moves to step `S`, which carries on with the turn. Going to the current step fires no hooks.
///
/// Inside a `#[step]` or `#[flow]` impl, a flow that does not list `S` fails to compile.
pub fn go<S: StepState>() -> Route {
    route(Directions { destination: Some(StepRef::of::<S>()), ..Directions::default() })
}

/// Moves to the step with this id or alias, for targets that are data. An unknown name fails the
/// turn before `on_exit` runs.
pub fn go_named(step: impl Into<String>) -> Route {
    route(Directions { destination: Some(StepRef::Name(step.into())), ..Directions::default() })
}

/// Stays in this step, and runs it again with `feedback` for the model.
///
/// From a tool, the feedback is the call's result. From a hook, it is a new message.
pub fn stay(feedback: impl Into<String>) -> Route {
    route(Directions { feedback: Some(feedback.into()), ..Directions::default() })
}

/// Ends the turn with `reply`, without another model call. From a child, `reply` is its result.
pub fn direct(reply: impl Into<String>) -> Route {
    route(Directions { reply: Some(reply.into()), ..Directions::default() })
}

/// Ends the turn with `reply`, and completes the session.
pub fn finish(reply: impl Into<String>) -> Route {
    route(Directions { reply: Some(reply.into()), completes: true, ..Directions::default() })
}

impl Route {
    /// Also moves to step `S`. After [`direct`], `S` is entered now and takes the next turn; its
    /// `on_crossing` does not fire, and its memory gets the reply.
    pub fn and_go<S: StepState>(mut self) -> Self {
        self.0.destination = Some(StepRef::of::<S>());
        self
    }

    /// Replaces the destination's prompt until that step is left.
    pub fn with_prompt(mut self, prompt: impl Into<String>) -> Self {
        self.0.prompt = Some(prompt.into());
        self
    }

    /// Changes the state of step `S`, after the destination's `on_enter` has run.
    pub fn with_state<S: StepState>(mut self, edit: impl FnOnce(&mut S) + Send + 'static) -> Self {
        self.0.edits.push(StateEdit::new(edit));
        self
    }

    /// Gives the destination a message to answer. It passes through `on_crossing`.
    pub fn with_message(mut self, message: impl Into<Message>) -> Self {
        self.0.message = Some(message.into());
        self
    }

    /// Sets the result of the tool call that returned this route.
    pub fn with_tool_feedback(mut self, feedback: impl Into<String>) -> Self {
        self.0.feedback = Some(feedback.into());
        self
    }

    /// Sets the content type of this route's reply or, if it has none, of the destination's
    /// replies until that step is left.
    pub fn with_content_type(mut self, content_type: ContentType) -> Self {
        self.0.content_type = Some(content_type);
        self
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Route")
            .field("destination", &self.0.destination.as_ref().map(StepRef::name))
            .field("reply", &self.0.reply)
            .field("completes", &self.0.completes)
            .field("feedback", &self.0.feedback)
            .finish_non_exhaustive()
    }
}
