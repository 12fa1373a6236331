use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::pieces::Piece;
use crate::data::{Model, hex, is_default, millis};
use crate::document::Place;
use crate::provider::{ModelResponse, ProviderError};

/// One attempt to call a model: for a chat step, a decision or a summary.
/// [`Journal::request`](crate::journal::Journal::request) rebuilds all that the model was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ModelCall {
    pub(super) model: Model,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_decision: bool,
    /// Never stored here. A reader fills it in.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) prompt: String,
    pub(super) request: Asked,
    #[serde(with = "millis")]
    pub(super) elapsed: Duration,
    pub(super) outcome: Result<ModelResponse, ProviderError>,
}

/// A request, by reference to what is stored anyway.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Asked {
    #[serde(with = "hex")]
    pub prompt: u128,
    /// Of an [`Offer`].
    #[serde(with = "hex")]
    pub offer: u128,
    /// The list that `messages` keep parts of, as the save before left it.
    pub of: Place,
    pub messages: Vec<Piece>,
}

/// A request's tools, as name, description and schema, and the schema of its answer.
#[derive(Serialize, Deserialize)]
pub(super) struct Offer<Text, Schema = Value> {
    pub tools: Vec<(Text, Text, Schema)>,
    pub output: Option<Schema>,
}

impl ModelCall {
    /// The model.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// Whether a decision step asked. The text of its response is then the answers, as JSON.
    pub fn is_decision(&self) -> bool {
        self.is_decision
    }

    /// The system prompt.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// How long it took, to the millisecond.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The answer as the provider gave it, with its tokens, or the provider's error.
    pub fn outcome(&self) -> Result<&ModelResponse, &ProviderError> {
        self.outcome.as_ref()
    }
}

impl fmt::Display for ModelCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ", self.model)?;
        match &self.outcome {
            Ok(response) => {
                write!(f, "answered in {:?}:", self.elapsed)?;
                if !response.text().is_empty() {
                    write!(f, " {}", response.text())?;
                }
                response
                    .calls()
                    .iter()
                    .try_for_each(|call| write!(f, " {call}"))
            }
            Err(error) => write!(f, "failed after {:?}: {error}", self.elapsed),
        }
    }
}
