//! What recovery hooks are told, and what they can answer.

use super::route::Route;
use crate::data::Model;
use crate::error::{Error, ErrorCode};
use crate::provider::ProviderError;

/// The choice of `on_llm_error`.
#[derive(Debug)]
#[non_exhaustive]
pub enum Recovery {
    /// Reply or move on, as a tool would.
    Route(Route),
    /// Use this model, with one attempt a call, until the step is left or the turn ends. A step
    /// gets one alternate: asking for a second fails the turn.
    RetryWith(Model),
    /// Leave it to the flow, or from the flow fail the turn.
    Delegate,
}

impl From<Route> for Recovery {
    fn from(route: Route) -> Self {
        Self::Route(route)
    }
}

/// Why an attempt gave no accepted answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum LlmErrorKind {
    /// The provider failed or timed out.
    Provider(ProviderError),
    /// The answer had no text and no calls.
    Empty,
    /// `check_response` rejected the answer, it did not fit the output type, or it had the same
    /// invalid call for the third time running, for this reason.
    Rejected(String),
    /// The token limit cut a tool call or structured output short.
    Truncated,
}

const EMPTY: &str = "its answer was empty";
const TRUNCATED: &str = "its output was cut at the token limit";

impl LlmErrorKind {
    /// Why an answer was not accepted, if there was one.
    pub(crate) fn rejection(&self) -> Option<&str> {
        match self {
            Self::Provider(_) => None,
            Self::Empty => Some(EMPTY),
            Self::Rejected(reason) => Some(reason),
            Self::Truncated => Some(TRUNCATED),
        }
    }
}

/// A chat model's failure, with the attempts made so far.
#[derive(Clone, Debug)]
pub struct LlmError {
    pub(crate) kind: LlmErrorKind,
    pub(crate) model: Model,
    pub(crate) attempts: u32,
    pub(crate) is_alternate: bool,
}

impl LlmError {
    /// How the last attempt failed.
    pub fn kind(&self) -> &LlmErrorKind {
        &self.kind
    }

    /// The model that was called.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// How many attempts were made.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    /// Whether the model came from [`Recovery::RetryWith`].
    pub fn is_alternate(&self) -> bool {
        self.is_alternate
    }

    pub(crate) fn into_error(self, step: &str) -> Error {
        let after = after(self.attempts);
        let what = format!("Model {} failed in step '{step}'{after}", self.model);
        let (code, cause) = match self.kind {
            LlmErrorKind::Provider(cause) => return cause.into_error(what),
            LlmErrorKind::Empty => (ErrorCode::EmptyResponse, EMPTY.to_owned()),
            LlmErrorKind::Rejected(reason) => (
                ErrorCode::ResponseRejected,
                format!("its answer was rejected: {reason}"),
            ),
            LlmErrorKind::Truncated => (ErrorCode::OutputTruncated, TRUNCATED.to_owned()),
        };
        Error::new(code, format!("{what}: {cause}"))
    }
}

/// A model's refusal, or a safety filter's block.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub(crate) model: Model,
    pub(crate) reason: String,
}

impl Refusal {
    /// The model that was called.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// What the provider said. It may be empty.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    pub(crate) fn into_error(self, step: &str) -> Error {
        let reason = if self.reason.is_empty() {
            "no reason was given"
        } else {
            &self.reason
        };
        Error::new(
            ErrorCode::ModelBlocked,
            format!("Model {} refused in step '{step}': {reason}", self.model),
        )
    }
}

/// Why a decision has no answers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecisionErrorKind {
    /// The provider failed or timed out.
    Provider(ProviderError),
    /// The answers do not fit the questions, for this reason.
    Invalid(String),
}

/// A decision's failure.
#[derive(Clone, Debug)]
pub struct DecisionError {
    pub(crate) kind: DecisionErrorKind,
    pub(crate) model: Model,
    pub(crate) attempts: u32,
}

impl DecisionError {
    /// How the last attempt failed.
    pub fn kind(&self) -> &DecisionErrorKind {
        &self.kind
    }

    /// The model that was asked.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// How many attempts were made.
    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    pub(crate) fn into_error(self, step: &str) -> Error {
        let (model, after) = (self.model, after(self.attempts));
        let what = format!("Model {model} made no decision in step '{step}'{after}");
        match self.kind {
            DecisionErrorKind::Provider(cause) => cause.into_error(what),
            DecisionErrorKind::Invalid(reason) => {
                Error::new(ErrorCode::InvalidDecision, format!("{what}: {reason}"))
            }
        }
    }
}

fn after(attempts: u32) -> String {
    match attempts {
        0 | 1 => String::new(),
        _ => format!(" after {attempts} attempts"),
    }
}
