//! The port to whatever answers a decision step's questions.

mod chat;
mod question;

use futures_util::future::BoxFuture;
use serde_json::{Map, Value};

pub(crate) use chat::ChatDecider;
pub use question::{Question, QuestionKind};

use super::TextSink;
use super::origin::{Origin, origin_getters};
use super::{ModelResponse, ProviderError};
use crate::data::{Message, Model, Usage};
use crate::schema::Schema;

/// Answers typed questions: a classifier, a rules engine or a hosted service.
///
/// You need none to start. A chat [`Provider`](super::Provider) decides through structured output
/// unless a decision provider is registered under the same name.
///
/// ```
/// use picoflow::provider::{DecisionProvider, DecisionRequest, DecisionResponse, ProviderError};
///
/// struct Keywords;
///
/// impl DecisionProvider for Keywords {
///     async fn decide(&self, request: &DecisionRequest) -> Result<DecisionResponse, ProviderError> {
///         let is_billing = request.input().iter().any(|message| message.text().contains("refund"));
///         let team = if is_billing { "Billing" } else { "Repairs" };
///         Ok(DecisionResponse::new().with_answer("team", team))
///     }
/// }
/// ```
pub trait DecisionProvider: Send + Sync + 'static {
    /// Makes one attempt to answer every question. The engine validates the answers.
    fn decide(
        &self,
        request: &DecisionRequest,
    ) -> impl Future<Output = Result<DecisionResponse, ProviderError>> + Send;
}

pub(crate) trait DynDecisionProvider: Send + Sync {
    fn decide_boxed<'a>(
        &'a self,
        request: &'a DecisionRequest,
        sink: TextSink<'a>,
    ) -> BoxFuture<'a, Result<DecisionResponse, ProviderError>>;

    fn vendor(&self) -> Option<&str> {
        None
    }
}

impl<P: DecisionProvider> DynDecisionProvider for P {
    fn decide_boxed<'a>(
        &'a self,
        request: &'a DecisionRequest,
        _: TextSink<'a>,
    ) -> BoxFuture<'a, Result<DecisionResponse, ProviderError>> {
        Box::pin(self.decide(request))
    }
}

/// The questions of a decision step, and what to judge them by.
#[derive(Clone, Debug)]
pub struct DecisionRequest {
    pub(crate) model: Model,
    pub(crate) origin: Origin,
    pub(crate) prompt: String,
    pub(crate) questions: Vec<Question>,
    pub(crate) facts: Value,
    pub(crate) input: Vec<Message>,
    pub(crate) schema: Schema,
    pub(crate) correction: Option<String>,
    pub(crate) answer_bytes: usize,
}

impl DecisionRequest {
    /// The model to ask.
    pub fn model(&self) -> &Model {
        &self.model
    }

    origin_getters!();

    /// The step's instructions.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// The questions, in the author's order.
    pub fn questions(&self) -> &[Question] {
        &self.questions
    }

    /// What the application knows. It is null if the step gives none.
    pub fn facts(&self) -> &Value {
        &self.facts
    }

    /// The messages to judge.
    pub fn input(&self) -> &[Message] {
        &self.input
    }

    /// What was wrong with the last attempt's answers, if the step
    /// [retries invalid ones](crate::DecisionPolicy::retry_invalid).
    pub fn correction(&self) -> Option<&str> {
        self.correction.as_deref()
    }
}

/// A decision provider's answers, by the name of each question.
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct DecisionResponse {
    pub(crate) answers: Map<String, Value>,
    pub(crate) usage: Usage,
    /// The chat model's answer that these were read from, for the span.
    pub(crate) source: Option<ModelResponse>,
}

impl DecisionResponse {
    /// A response with no answers yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers one question: a string for a choice, and a number for a score or a probability.
    pub fn with_answer(mut self, question: impl Into<String>, answer: impl Into<Value>) -> Self {
        self.answers.insert(question.into(), answer.into());
        self
    }

    /// Sets the tokens that the call used.
    pub fn with_usage(mut self, usage: Usage) -> Self {
        self.usage = usage;
        self
    }
}
