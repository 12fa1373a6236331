use super::config::FlowConfig;
use super::cx::Cx;
use super::directions::Destination;
use super::input::TakesInput;
use super::policy::{CallPolicy, DecisionPolicy};
use super::recovery::{DecisionError, LlmError, Recovery, Refusal};
use super::restore::{Restore, StoredSession};
use super::route::Route;
use super::tables::{FlowSteps, StepState};
use crate::data::{Message, Model};
use crate::error::{Error, Result};

/// A set of steps that share one session, with their defaults. Put [`#[flow]`](macro@crate::flow)
/// on the unit struct and on this impl.
///
/// `#[tool]` methods in the impl are offered by the steps that name them in `use_tools`, and
/// `#[tool(everywhere)]` methods by all. The recovery hooks run when a step's hook of the same name delegates.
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
/// #[flow(steps(Greet))]
/// struct Reception;
///
/// #[flow]
/// impl Flow for Reception {
///     fn model(&self) -> Model {
///         Model::new("openai", "gpt-6-luna")
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait Flow: FlowSteps {
    /// The model of every step that has none of its own.
    fn model(&self) -> Model;

    /// Overrides steps' defaults, and sets how memory is kept. It runs once, when the engine is built.
    fn configure(&self, config: &mut FlowConfig) {}

    /// The policy of every chat step, under the step's own settings.
    fn call_policy(&self) -> CallPolicy {
        CallPolicy::new()
    }

    /// The policy of every decision step, under the step's own settings.
    fn decision_policy(&self) -> DecisionPolicy {
        DecisionPolicy::new()
    }

    /// Where a new session begins: [`start_at`] a step, or by default the first one listed.
    fn initial_step(&self, cx: &Cx) -> Result<InitialStep> {
        Ok(InitialStep::default())
    }

    /// Migrates or rejects a stored session, before any state is decoded. Aliases are already
    /// resolved. If it fails, the stored session is untouched.
    ///
    /// A stored field that its state no longer has is kept. A value that is kept for a list's item goes back to that
    /// item wherever it has moved, unless the item was changed meanwhile. Below `#[serde(flatten)]`, `tag` or
    /// `untagged`, serde does not say what it passes over, so give those an alias at once.
    fn restore(&self, session: &mut StoredSession) -> impl Future<Output = Result<Restore>> + Send {
        async { Ok(Restore::Resume) }
    }

    /// Sees each of the user's messages before any step does, also a session's first and one in a
    /// [hand-over](crate::HandOver). A route is followed from the current step, which has been entered.
    /// With `None`, that step takes the message.
    ///
    /// It gets the message as middleware left it, and a merged [burst](crate::Bursts) as one. It runs again when
    /// a request is repeated whose message is still unanswered. A detour to a step that is current or suspended
    /// already does not move, and with no reply it counts as `None`.
    fn on_message(
        &self,
        cx: &mut Cx,
        message: &Message,
    ) -> impl Future<Output = Result<Option<Route>>> + Send {
        async { Ok(None) }
    }

    /// See [`Step::should_retry_llm_error`](crate::Step::should_retry_llm_error). `None`
    /// retries the errors that are [retryable](crate::provider::ProviderError::is_retryable).
    fn should_retry_llm_error(&self, cx: &Cx, error: &LlmError) -> Option<bool> {
        None
    }

    /// See [`Step::on_llm_error`](crate::Step::on_llm_error). Delegating fails the turn.
    fn on_llm_error(
        &self,
        cx: &mut Cx,
        error: &LlmError,
    ) -> impl Future<Output = Result<Recovery>> + Send {
        async { Ok(Recovery::Delegate) }
    }

    /// See [`Step::on_llm_blocked`](crate::Step::on_llm_blocked). `None` fails the turn.
    fn on_llm_blocked(
        &self,
        cx: &mut Cx,
        refusal: &Refusal,
    ) -> impl Future<Output = Result<Option<Route>>> + Send {
        async { Ok(None) }
    }

    /// See [`DecisionStep::on_decision_error`](crate::DecisionStep::on_decision_error). `None`
    /// fails the turn.
    fn on_decision_error(
        &self,
        cx: &mut Cx,
        error: &DecisionError,
    ) -> impl Future<Output = Result<Option<Route>>> + Send {
        async { Ok(None) }
    }

    /// What becomes of the session after a turn fails. The caller gets the error either way.
    fn on_turn_error(&self, cx: &Cx, error: &Error) -> AfterError {
        AfterError::Resume
    }
}

/// The choice of [`Flow::initial_step`]. The default is the first step listed.
#[derive(Clone, Debug, Default)]
pub struct InitialStep(pub(crate) Option<Destination>);

/// Begins the session at step `S`.
pub fn start_at<S: StepState>() -> InitialStep {
    InitialStep(Some(Destination::of::<S>()))
}

/// As [`start_at`], for a step that [takes an input](TakesInput).
pub fn start_with<S: TakesInput>(input: S::Input) -> InitialStep {
    InitialStep(Some(Destination::with::<S>(input)))
}

/// The choice of [`Flow::on_turn_error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AfterError {
    /// The next turn carries on from the current step.
    Resume,
    /// The session ends, and its id starts a new one.
    Abort,
}
