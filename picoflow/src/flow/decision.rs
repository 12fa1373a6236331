use serde::Serialize;

use super::cx::Cx;
use super::hooks::{request_hook, shared_hooks};
use super::policy::DecisionPolicy;
use super::questions::Questions;
use super::recovery::DecisionError;
use super::route::Route;
use super::step::IntoPrompt;
use super::tables::StepState;
use crate::data::Message;
use crate::error::Result;
use crate::provider::Question;

/// A step that asks typed questions about the conversation, and routes on the answers. Put
/// [`#[step]`](macro@crate::step) on the struct and on this impl.
///
/// ```
/// use picoflow::prelude::*;
///
/// #[questions]
/// struct Mood {
///     /// Is the customer angry?
///     angry: Probability,
/// }
///
/// #[step]
/// struct Triage;
///
/// #[step]
/// impl DecisionStep for Triage {
///     type Answers = Mood;
///
///     fn prompt(&self, _cx: &Cx) -> &str {
///         "Read a support ticket."
///     }
///
///     fn on_decision(&mut self, _cx: &mut Cx, mood: Mood) -> Result<Route> {
///         Ok(direct(if mood.angry.get() > 0.8 { "A person will call you." } else { "How can I help?" }))
///     }
/// }
/// ```
#[allow(unused_variables)]
pub trait DecisionStep: StepState {
    /// A [`#[questions]`](macro@crate::questions) struct.
    type Answers: Questions;

    /// The instructions that come with the questions.
    fn prompt(&self, cx: &Cx) -> impl IntoPrompt;

    /// Takes the validated answers.
    fn on_decision(
        &mut self,
        cx: &mut Cx,
        answers: Self::Answers,
    ) -> impl Future<Output = Result<Route>> + Send;

    shared_hooks!();
    request_hook!();

    /// Rewords questions or narrows choices for this decision.
    fn questions(&self, cx: &Cx, questions: &mut [Question]) -> Result<()> {
        Ok(())
    }

    /// What the application knows that bears on the decision. By default, nothing.
    fn facts(&self, cx: &Cx) -> Result<impl Serialize> {
        Ok(())
    }

    /// The messages to judge. By default they are the step's memory, and the turn's message if the
    /// step was handed none, as after a tool's [`go`](crate::go).
    fn input(&self, cx: &Cx) -> Result<Vec<Message>> {
        let memory = cx.messages();
        let lacks_this_turn = memory.is_empty() || cx.frame.incoming.is_none();
        let said = cx
            .user_message()
            .filter(|said| lacks_this_turn && memory.last() != Some(said));
        Ok(memory.iter().chain(said).cloned().collect())
    }

    /// Settings that replace those of the flow's decision policy. It is also called on the default
    /// state, when the engine is built.
    fn decision_policy(&self) -> DecisionPolicy {
        DecisionPolicy::new()
    }

    /// Runs when the provider failed on every attempt, or its answers are invalid. `None` leaves it to the flow.
    fn on_decision_error(
        &mut self,
        cx: &mut Cx,
        error: &DecisionError,
    ) -> impl Future<Output = Result<Option<Route>>> + Send {
        async { Ok(None) }
    }
}
