//! The model of an exploration. It answers by chance or from a script, and notes what it answered.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use picoflow::ToolCall;
use picoflow::provider::{
    ModelRequest, ModelResponse, Provider, ProviderError, ProviderErrorKind, TextSink,
};
use tokio::sync::Notify;

use super::chance::{Chance, harmless};
use super::script::Answer;

#[derive(Clone, Default)]
pub(super) struct Actor {
    part: Arc<Mutex<Part>>,
    pub crashed: Arc<Notify>,
}

/// For the move that is being made.
#[derive(Default)]
pub(super) struct Part {
    pub chance: Option<Chance>,
    pub scripted: Vec<(String, Answer)>,
    pub given: Vec<(String, Answer)>,
    /// Only a user's request is repeated, and only once.
    pub may_crash: bool,
}

impl Actor {
    pub fn part(&self) -> MutexGuard<'_, Part> {
        self.part.lock()
    }
}

impl Part {
    fn answer(&mut self, request: &ModelRequest) -> Answer {
        let step = request.step();
        let answer = match (
            &mut self.chance,
            self.scripted.iter().position(|(own, _)| own == step),
        ) {
            (Some(chance), _) => chance.answer(request, self.given.len(), self.may_crash),
            (None, Some(place)) => self.scripted.remove(place).1,
            (None, None) => return harmless(request),
        };
        if answer == Answer::Crash && !std::mem::take(&mut self.may_crash) {
            return harmless(request);
        }
        self.given.push((step.into(), answer.clone()));
        answer
    }
}

impl Provider for Actor {
    async fn complete(
        &self,
        request: &ModelRequest,
        _: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let answer = self.part().answer(request);
        match answer {
            Answer::Text(text) => Ok(ModelResponse::new(text)),
            Answer::Calls(calls) => {
                let calls = calls
                    .into_iter()
                    .map(|(tool, arguments)| ToolCall::new("", tool, arguments));
                Ok(calls.fold(ModelResponse::default(), ModelResponse::with_call))
            }
            Answer::Failure => Err(ProviderError::new(
                ProviderErrorKind::Server,
                "the explorer's outage",
            )
            .with_retryable(false)),
            Answer::Crash => {
                self.crashed.notify_one();
                std::future::pending().await
            }
        }
    }
}
