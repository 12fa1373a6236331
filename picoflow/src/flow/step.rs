//! Chat steps and logic steps, and the hooks that every kind of step has.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::cx::Cx;
use super::policy::CallPolicy;
use super::recovery::{Fallback, LlmError, Recovery, Refusal, Retry};
use super::route::{Route, direct};
use super::tables::StepState;
use crate::data::{Message, Model};
use crate::error::{HookError, Result};
use crate::json;
use crate::provider::ModelResponse;

macro_rules! shared_hooks {
    () => {
        /// Runs on the initial step of a new session, before `on_enter`. If it, that `on_enter` or
        /// `on_crossing` fails, the next turn starts again from here.
        fn on_start(&mut self, cx: &mut Cx) -> impl Future<Output = Result<$crate::Start>> + Send {
            async { Ok($crate::Start::Enter) }
        }

        /// Runs on the current step when a turn resumes a stored session. Rebuild
        /// `#[serde(skip)]` fields here. `on_enter` does not run again.
        fn on_restore(&mut self, cx: &mut Cx) -> impl Future<Output = Result<()>> + Send {
            async { Ok(()) }
        }

        /// Runs each time the step becomes current or starts as a child, before the route's
        /// `with_state`, `with_prompt` and `with_content_type` apply.
        fn on_enter(&mut self, cx: &mut Cx) -> impl Future<Output = Result<()>> + Send {
            async { Ok(()) }
        }

        /// Runs when the cursor leaves the step, and when it ends as a child, even in failure.
        /// It does not run at the end of a turn.
        fn on_exit(&mut self, cx: &mut Cx) -> impl Future<Output = Result<()>> + Send {
            async { Ok(()) }
        }

        /// Chooses the message that the step gets on arrival from step `from`.
        ///
        /// `message` is the route's, or else the user's if the last step left it unanswered. In a
        /// new session, `message` and `from` are `None`. If a model then has nothing to answer, the
        /// engine adds "Start".
        fn on_crossing(
            &self,
            cx: &Cx,
            message: Option<$crate::Message>,
            from: Option<&str>,
        ) -> impl Future<Output = Result<Option<$crate::Message>>> + Send {
            async { Ok(message) }
        }

        /// The content type of the step's replies. With `None` they are plain text, or JSON for
        /// structured output that was not rewritten.
        fn content_type(&self) -> Option<$crate::ContentType> {
            None
        }

        /// What [`Reply::completed`](crate::Reply::completed) reports. It does not change the
        /// session's status.
        fn is_end(&self, cx: &Cx) -> bool {
            cx.is_completed()
        }
    };
}
pub(super) use shared_hooks;

/// A stage of the conversation that a chat model holds. Put [`#[step]`](macro@crate::step) on the
/// struct and on this impl.
///
/// The struct's fields are its durable state, and its `#[tool]` methods sit in the same impl.
/// Write a hook as `async fn` or as `fn`.
///
/// ```
/// use picoflow::prelude::*;
///
/// #[step]
/// struct Party {
///     guests: u8,
/// }
///
/// #[step]
/// impl Step for Party {
///     fn prompt(&self, _cx: &Cx) -> &str {
///         "Ask how many are coming, then call set_guests."
///     }
///
///     /// Save the size of the party.
///     #[tool]
///     fn set_guests(&mut self, #[schemars(range(min = 1, max = 12))] guests: u8) -> Route {
///         self.guests = guests;
///         finish(format!("A table for {guests}."))
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait Step: StepState {
    /// What the model answers with. `#[step]` sets it to `String` if you leave it out.
    ///
    /// Any other type is structured output: the model gets its schema. If an answer does not fit,
    /// the model is told why, and asked again.
    type Output: Serialize + DeserializeOwned + JsonSchema + Send + 'static;

    /// The system prompt. It is built for each pass and never stored.
    fn prompt(&self, cx: &Cx) -> impl IntoPrompt;

    shared_hooks!();

    /// The step's model, in place of the flow's. A flow's
    /// [configuration](crate::StepConfig::model) and [`Cx::set_model`] override it.
    fn model(&self) -> Option<Model> {
        None
    }

    /// Settings that replace those of the flow's policy. It is also called on the default state,
    /// when the engine is built.
    fn call_policy(&self) -> CallPolicy {
        CallPolicy::new()
    }

    /// Whether this pass offers `tool`, which is one of those that the step exposes.
    fn offers(&self, cx: &Cx, tool: &str) -> bool {
        true
    }

    /// When a streamed turn shows the model's text. Structured output is always held.
    fn streaming(&self) -> Streaming {
        Streaming::Live
    }

    /// Judges each answer of the model, before any of its tool calls run. A rejected answer is not
    /// stored, and uses one attempt.
    fn check_response(&self, cx: &Cx, response: &ModelResponse) -> Result<Verdict> {
        Ok(Verdict::Accept)
    }

    /// Takes an accepted answer that has no tool calls. By default it becomes the reply.
    fn on_response(
        &mut self,
        cx: &mut Cx,
        output: Self::Output,
    ) -> impl Future<Output = Result<Route>> + Send {
        async move { Ok(direct(json::to_text(&output, "The output")?)) }
    }

    /// Whether to spend another attempt after a provider's error. It cannot add attempts.
    fn should_retry_llm_error(&self, cx: &Cx, error: &LlmError) -> Retry {
        Retry::Delegate
    }

    /// Runs when no attempt gave an accepted answer.
    fn on_llm_error(
        &mut self,
        cx: &mut Cx,
        error: &LlmError,
    ) -> impl Future<Output = Result<Recovery>> + Send {
        async { Ok(Recovery::Delegate) }
    }

    /// Runs when the model refuses or a safety filter stops it. A refusal is never retried.
    fn on_llm_blocked(
        &mut self,
        cx: &mut Cx,
        refusal: &Refusal,
    ) -> impl Future<Output = Result<Fallback>> + Send {
        async { Ok(Fallback::Delegate) }
    }
}

/// A step that runs code and calls no model. Put [`#[step]`](macro@crate::step) on the struct and
/// on this impl.
#[allow(unused_variables)]
pub trait LogicStep: StepState {
    /// Does the step's work. Return [`direct`] to wait for the next turn; [`stay`](crate::stay)
    /// runs it again at once.
    fn run(&mut self, cx: &mut Cx) -> impl Future<Output = Result<Route>> + Send;

    shared_hooks!();
}

/// How a session begins, as chosen by `on_start`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Start {
    /// Run `on_enter`, then `on_crossing`.
    Enter,
    /// Skip both, and open the step's memory with this message, if any.
    Instead(Option<Message>),
}

/// The judgement of [`Step::check_response`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// Use the answer.
    Accept,
    /// Ask again. The reason is for errors and recovery hooks; the model is not shown it.
    Reject(String),
    /// Ask again, and show the model its answer with this reason. Neither is stored.
    Revise(String),
}

/// When a step's text reaches the reader of a stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Streaming {
    /// As the model writes it. Text that is then rejected or rewritten is discarded.
    Live,
    /// Only once it is the saved reply.
    Held,
}

/// What `prompt` may return: `&str`, `String`, or a `Result` of either.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a prompt",
    note = "return `&str`, `String` or `Result<String>` from `prompt`"
)]
pub trait IntoPrompt {
    /// The prompt's text.
    fn into_prompt(self) -> Result<String>;
}

impl IntoPrompt for String {
    fn into_prompt(self) -> Result<String> {
        Ok(self)
    }
}

impl<T: AsRef<str> + ?Sized> IntoPrompt for &T {
    fn into_prompt(self) -> Result<String> {
        Ok(self.as_ref().to_owned())
    }
}

impl IntoPrompt for std::borrow::Cow<'_, str> {
    fn into_prompt(self) -> Result<String> {
        Ok(self.into_owned())
    }
}

impl<T: IntoPrompt, E: Into<HookError>> IntoPrompt for Result<T, E> {
    fn into_prompt(self) -> Result<String> {
        self.map_err(Into::into)?.into_prompt()
    }
}
