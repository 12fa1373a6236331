use std::any::{Any, TypeId};
use std::fmt;

use super::tables::{DynState, StepState, downcast_mut};
use crate::data::{ContentType, Message};

/// Where the turn goes next. Make one with [`go`], [`stay`], [`direct`] or [`finish`].
///
/// ```
/// # use picoflow::prelude::*;
/// # #[step]
/// # struct Greet;
/// # #[step]
/// # impl Step for Greet {
/// #     fn prompt(&self, _cx: &Cx) -> &str {
/// #         "Greet the guest."
/// #     }
/// # }
/// fn after_booking(is_full: bool) -> Route {
///     if is_full { stay("No room is free.") } else { direct("Booked.").and_go::<Greet>() }
/// }
/// ```
#[must_use = "a route does nothing until it is returned"]
pub struct Route(pub(crate) Box<Directions>);

pub(crate) struct Directions {
    pub next: Next,
    pub extras: Extras,
}

/// What follows a route.
#[derive(Debug)]
pub(crate) enum Next {
    /// Another pass of this step.
    Stay,
    /// A pass of that step.
    Go(StepRef),
    /// The turn ends, here or at another step.
    Reply { text: String, at: Option<StepRef> },
    /// The turn and the session end.
    Finish { text: String, at: Option<StepRef> },
}

impl Next {
    pub fn destination(&self) -> Option<&StepRef> {
        match self {
            Self::Stay => None,
            Self::Go(step) => Some(step),
            Self::Reply { at, .. } | Self::Finish { at, .. } => at.as_ref(),
        }
    }

    pub fn replies(&self) -> bool {
        matches!(self, Self::Reply { .. } | Self::Finish { .. })
    }
}

/// What a route's builders add.
#[derive(Default)]
pub(crate) struct Extras {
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
        Self {
            step: StepRef::of::<S>(),
            apply,
        }
    }
}

fn route(next: Next) -> Route {
    Route(Box::new(Directions {
        next,
        extras: Extras::default(),
    }))
}

/// Moves to step `S`, which carries on with the turn. Going to the current step fires no hooks.
///
/// Inside a `#[step]` or `#[flow]` impl, a flow that does not list `S` fails to compile.
pub fn go<S: StepState>() -> Route {
    route(Next::Go(StepRef::of::<S>()))
}

/// Moves to the step with this id or alias, for targets that are data. An unknown name fails the
/// turn before `on_exit` runs.
pub fn go_named(step: impl Into<String>) -> Route {
    route(Next::Go(StepRef::Name(step.into())))
}

/// Stays in this step, and runs it again with `feedback` for the model.
///
/// From a tool, the feedback is the call's result. From a hook, it is a new message.
pub fn stay(feedback: impl Into<String>) -> Route {
    route(Next::Stay).with_tool_feedback(feedback)
}

/// Ends the turn with `reply`, without another model call. From a child, `reply` is its result.
pub fn direct(reply: impl Into<String>) -> Route {
    route(Next::Reply {
        text: reply.into(),
        at: None,
    })
}

/// Ends the turn with `reply`, and completes the session.
pub fn finish(reply: impl Into<String>) -> Route {
    route(Next::Finish {
        text: reply.into(),
        at: None,
    })
}

impl Route {
    /// Also moves to step `S`. After [`direct`], `S` is entered now and takes the next turn; its
    /// `on_crossing` does not fire, and its memory gets the reply.
    pub fn and_go<S: StepState>(mut self) -> Self {
        let step = StepRef::of::<S>();
        match &mut self.0.next {
            Next::Reply { at, .. } | Next::Finish { at, .. } => *at = Some(step),
            next => *next = Next::Go(step),
        }
        self
    }

    /// Replaces the destination's prompt until that step is left.
    pub fn with_prompt(mut self, prompt: impl Into<String>) -> Self {
        self.0.extras.prompt = Some(prompt.into());
        self
    }

    /// Changes the state of step `S`, after the destination's `on_enter` has run.
    pub fn with_state<S: StepState>(mut self, edit: impl FnOnce(&mut S) + Send + 'static) -> Self {
        self.0.extras.edits.push(StateEdit::new(edit));
        self
    }

    /// Gives the destination a message to answer. It passes through `on_crossing`.
    pub fn with_message(mut self, message: impl Into<Message>) -> Self {
        self.0.extras.message = Some(message.into());
        self
    }

    /// Sets the result of the tool call that returned this route.
    pub fn with_tool_feedback(mut self, feedback: impl Into<String>) -> Self {
        self.0.extras.feedback = Some(feedback.into());
        self
    }

    /// Sets the content type of this route's reply or, if it has none, of the destination's
    /// replies until that step is left.
    pub fn with_content_type(mut self, content_type: ContentType) -> Self {
        self.0.extras.content_type = Some(content_type);
        self
    }
}

impl fmt::Debug for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Route")
            .field("next", &self.0.next)
            .field("feedback", &self.0.extras.feedback)
            .finish_non_exhaustive()
    }
}
