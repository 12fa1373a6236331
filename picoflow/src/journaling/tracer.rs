//! Records model requests without repeating the history, the prompt or the tools.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use super::model_call::{Asked, Offer};
use super::pieces::{Piece, Raw};
use super::{Baseline, ModelCall};
use crate::data::{Attachment, Contents, Message, fingerprint};
use crate::document::{Item, List, Mark, Place};
use crate::error::BoxError;
use crate::provider::{ModelRequest, ModelResponse, ProviderError};

/// One call to a model.
pub(crate) struct Attempt<'a> {
    pub request: &'a ModelRequest,
    pub is_decision: bool,
    pub elapsed: Duration,
    pub outcome: Result<ModelResponse, ProviderError>,
    /// The asking step's memory, which most requests begin with.
    pub namespace: &'a str,
    pub history: Option<&'a List<Message>>,
}

/// What the requests since the last save refer to.
#[derive(Default)]
pub(super) struct Tracer {
    pub messages: Vec<Raw>,
    indexes: HashMap<Mark, usize>,
    pub files: Vec<Attachment>,
    pub texts: Contents,
}

impl Tracer {
    pub fn record(
        &mut self,
        attempt: Attempt<'_>,
        baseline: &Baseline,
    ) -> Result<ModelCall, BoxError> {
        let request = attempt.request;
        let of = Place::memory(attempt.namespace);
        let marks = attempt
            .history
            .map_or(&[][..], |history| marks_in(request, history));
        let mut messages = baseline.pieces(&of, marks, |index| {
            let known = self.indexes.get(&marks[index]).copied();
            let shared = known.map_or_else(|| self.share(&request.messages[index]), Ok)?;
            self.indexes.insert(marks[index], shared);
            Ok(Piece::Shared(shared))
        })?;
        for message in &request.messages[marks.len()..] {
            messages.push(Piece::Shared(self.share(message)?));
        }

        let tools = request.tools().iter();
        let offer = serde_json::to_vec(&Offer {
            tools: tools
                .map(|tool| (tool.name(), tool.description(), tool.parameters()))
                .collect(),
            output: request.output_schema(),
        })?;
        Ok(ModelCall {
            model: request.model.clone(),
            is_decision: attempt.is_decision,
            prompt: String::new(),
            request: Asked {
                prompt: self.keep(request.prompt.as_bytes()),
                offer: self.keep(&offer),
                of,
                messages,
            },
            elapsed: attempt.elapsed,
            outcome: attempt.outcome,
        })
    }

    fn share(&mut self, message: &Message) -> Result<usize, BoxError> {
        self.messages.push(message.pack()?.into());
        self.files.extend_from_slice(message.attachments());
        Ok(self.messages.len() - 1)
    }

    fn keep(&mut self, text: &[u8]) -> u128 {
        let key = fingerprint(&[text]);
        self.texts.entry(key).or_insert_with(|| Arc::from(text));
        key
    }
}

/// The marks of the messages that `request` begins with.
fn marks_in<'a>(request: &ModelRequest, history: &'a List<Message>) -> &'a [Mark] {
    if std::ptr::eq(request.messages(), &**history) {
        return history.marks();
    }
    let pairs = request.messages().iter().zip(history.iter());
    &history.marks()[..pairs.take_while(|(asked, kept)| asked == kept).count()]
}
