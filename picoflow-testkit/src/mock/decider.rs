use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use picoflow::Usage;
use picoflow::provider::{DecisionProvider, DecisionRequest, DecisionResponse, ProviderError};
use serde::Serialize;

use super::fatal;

/// A scripted decision provider. Clones share the script and the record of requests.
///
/// ```
/// use picoflow_testkit::{MockDecider, json};
///
/// let decider = MockDecider::new().answers(json!({ "angry": 0.9 }));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct MockDecider(Arc<Mutex<Script>>);

#[derive(Debug, Default)]
struct Script {
    answers: VecDeque<Result<DecisionResponse, ProviderError>>,
    requests: Vec<DecisionRequest>,
}

impl MockDecider {
    /// A provider with an empty script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers with a `#[questions]` struct or a JSON object. Each answer uses one token in and one out.
    #[track_caller]
    pub fn answers(self, answers: impl Serialize) -> Self {
        let Ok(serde_json::Value::Object(answers)) = serde_json::to_value(answers) else {
            panic!("answers must be a struct or a JSON object")
        };
        let response = DecisionResponse::new().with_usage(Usage::new(1, 1));
        let response = answers
            .into_iter()
            .fold(response, |response, (question, answer)| {
                response.with_answer(question, answer)
            });
        self.0.lock().answers.push_back(Ok(response));
        self
    }

    /// Fails one attempt.
    pub fn fails(self, error: ProviderError) -> Self {
        self.0.lock().answers.push_back(Err(error));
        self
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<DecisionRequest> {
        self.0.lock().requests.clone()
    }

    /// Panics if a scripted answer was never asked for.
    #[track_caller]
    pub fn assert_used_up(&self) {
        let unused = self.0.lock().answers.clone();
        assert!(
            unused.is_empty(),
            "the mock decider's script was not used up. Left over: {unused:#?}"
        );
    }
}

impl DecisionProvider for MockDecider {
    async fn decide(&self, request: &DecisionRequest) -> Result<DecisionResponse, ProviderError> {
        let mut script = self.0.lock();
        script.requests.push(request.clone());
        script.answers.pop_front().unwrap_or_else(|| {
            Err(fatal(format!(
                "the mock decider's script has no answer for {request:#?}"
            )))
        })
    }
}
