use std::fmt;

use serde::Serialize;

use super::directions::{Destination, Directions, Ending, Movement, StateEdit, StepRef};
use super::input::TakesInput;
use super::tables::StepState;
use crate::data::{ContentType, Message};
use crate::error::{Error, ErrorCode};

/// Where the turn goes next. Make one with [`go`], [`stay`], [`direct`], [`finish`], [`detour`] or
/// [`back`].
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

impl From<Movement> for Route {
    fn from(movement: Movement) -> Self {
        Self(Box::new(Directions {
            movement,
            ..Directions::default()
        }))
    }
}

fn end(reply: String, finishes: bool) -> Route {
    Route(Box::new(Directions {
        ending: Some(Ending {
            reply,
            finishes,
            waits: false,
        }),
        ..Directions::default()
    }))
}

/// Moves to step `S`, which carries on with the turn. Going to the current step fires no hooks.
///
/// Inside a `#[step]` or `#[flow]` impl, a flow that does not list `S` fails to compile.
///
/// A move happens whole or not at all. If `on_enter` or an edit such as `with_state` fails, the origin is current
/// again. Their effects stay recorded. A child's hooks do not pair up if the process dies while it runs.
pub fn go<S: StepState>() -> Route {
    Movement::Go(Destination::of::<S>()).into()
}

/// As [`go`], to a step that [takes an input](TakesInput). Going to the current step replaces that.
pub fn go_with<S: TakesInput>(input: S::Input) -> Route {
    Movement::Go(Destination::with::<S>(input)).into()
}

/// Suspends the current step, with no `on_exit`, and moves to step `S` until a step goes [`back`].
/// `S` sees the user's message, and carries on with the turn.
///
/// If `S` is current or suspended already, nothing moves, and the model is told so.
///
/// A `go` to a suspended step gives up that step and those above it, and enters it anew.
///
/// The stack is stored, and follows a step's aliases. `cx.suspended_steps()` lists its steps' ids, outermost first.
///
/// | Mistake | Result |
/// |---|---|
/// | A detour to the current or a suspended step | Nothing moves, and the model is told. From a logic or decision step, it is `INVALID_ROUTE`. |
/// | `back()` with nothing suspended, or either route from a child | `INVALID_ROUTE` |
/// | More suspended steps than `Limits::detours` | `LIMIT_EXCEEDED` |
///
/// Each error comes before any `on_exit`, so the session stays where it was.
pub fn detour<S: StepState>() -> Route {
    Movement::Detour(Destination::of::<S>()).into()
}

/// As [`detour`], to a step that [takes an input](TakesInput).
pub fn detour_with<S: TakesInput>(input: S::Input) -> Route {
    Movement::Detour(Destination::with::<S>(input)).into()
}

/// Leaves this step, and resumes the one that took the last [`detour`]. That one gets `on_return`,
/// and no `on_enter`. Its model is told any [feedback](Route::with_tool_feedback).
///
/// | The detour ended with | The resumed step's memory gets | The route of `on_return` |
/// |---|---|---|
/// | `back()` | Which step and tool ended it, any `with_tool_feedback`, and the user's message | Is followed |
/// | `direct(..).and_back()` | The user's question and that reply | Moves the session, and its feedback waits in memory for the next turn. No step runs, and the first reply stands with its own data. |
pub fn back() -> Route {
    Movement::Back.into()
}

/// Moves to the step with this id or alias, for targets that are data. An unknown name fails the
/// turn before `on_exit` runs.
pub fn go_named(step: impl Into<String>) -> Route {
    Movement::Go(StepRef::Name(step.into()).into()).into()
}

/// Stays in this step, and runs it again with `feedback` for the model.
///
/// From a tool, the feedback is the call's result. From a hook, it is a new message.
pub fn stay(feedback: impl Into<String>) -> Route {
    Route::from(Movement::Stay).with_tool_feedback(feedback)
}

/// Ends the turn with `reply`, without another model call. From a child, `reply` is its result.
pub fn direct(reply: impl Into<String>) -> Route {
    end(reply.into(), false)
}

/// Ends the turn with no reply: the caller's is [silent](crate::Reply::is_silent), and nothing is delivered.
pub fn wait() -> Route {
    let mut route = direct("");
    route.0.ending.iter_mut().for_each(|it| it.waits = true);
    route
}

/// Ends the turn with `reply`, and completes the session.
pub fn finish(reply: impl Into<String>) -> Route {
    end(reply.into(), true)
}

impl Route {
    /// Also moves to step `S`. After [`direct`], `S` is entered now and takes the next turn; its
    /// `on_crossing` does not fire, and its memory gets the reply.
    pub fn and_go<S: StepState>(self) -> Self {
        self.and(go::<S>())
    }

    /// Also goes [`back`]. After [`direct`], `on_return` runs and its move is followed, but this reply
    /// stands. The resumed step's memory gets the question and the reply.
    pub fn and_back(self) -> Self {
        self.and(back())
    }

    /// Also does what `next` does, as in `direct(..).and(detour::<S>())`. Where both set the same
    /// thing, `next` wins.
    pub fn and(mut self, next: Route) -> Self {
        let (own, next) = (&mut *self.0, *next.0);
        if !matches!(next.movement, Movement::Stay) {
            own.movement = next.movement;
        }
        own.ending = next.ending.or(own.ending.take());
        own.extras.add(next.extras);
        self
    }

    /// Gives up the suspended steps, each of which gets its `on_exit`. With [`back`], the outermost
    /// one resumes, and only those between are given up.
    pub fn drop_detours(mut self) -> Self {
        self.0.extras.drops_detours = true;
        self
    }

    /// Attaches data such as buttons to this turn's reply, whichever route or model makes that. It
    /// replaces any that the turn attached before. No model is shown it, and a child's is dropped.
    pub fn with_data(mut self, data: &impl Serialize) -> Self {
        let unwritable = |cause| {
            let what = "The reply's data cannot be written as JSON";
            Error::caused_by(ErrorCode::InvalidData, what, cause)
        };
        self.0.extras.data = Some(serde_json::to_value(data).map_err(unwritable));
        self
    }

    /// Names the person who wrote this route's reply, for clients and the transcript.
    pub fn with_author(mut self, author: impl Into<String>) -> Self {
        self.0.extras.author = Some(author.into());
        self
    }

    pub(crate) fn replies(&self) -> bool {
        self.0.ending.is_some()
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
            .field("movement", &self.0.movement)
            .field("ending", &self.0.ending)
            .field("feedback", &self.0.extras.feedback)
            .finish_non_exhaustive()
    }
}
