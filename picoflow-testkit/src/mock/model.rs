use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use picoflow::provider::{
    FinishReason, ModelRequest, ModelResponse, Provider, ProviderError, TextSink,
};
use picoflow::traits::StepState;
use picoflow::{Role, ToolCall, Usage};
use serde::Serialize;
use serde_json::Value;

use super::{check_transcript, fatal};

type Rule = Arc<dyn Fn(&ModelRequest) -> Option<ModelResponse> + Send + Sync>;

/// A scripted model. Clones share the script and the record of requests.
///
/// A request takes the first scripted answer that its step may have, or else the first rule's. With
/// neither, the turn fails and the error shows the request. It also fails on any transcript that
/// [`check_transcript`] refuses.
///
/// ```
/// use picoflow_testkit::{MockModel, json};
///
/// let model = MockModel::new().calls("save_name", json!({ "name": "Ada" })).says("And your last name?");
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct MockModel(Arc<Mutex<Script>>);

#[derive(Default)]
struct Script {
    answers: Vec<Answer>,
    rules: Vec<Rule>,
    /// What applies to the answers that are added next.
    step: Option<&'static str>,
    next_delay: Duration,
    latency: Duration,
    requests: Vec<ModelRequest>,
}

#[derive(Debug)]
struct Answer {
    step: Option<&'static str>,
    delay: Duration,
    chunks: Vec<String>,
    result: Result<ModelResponse, ProviderError>,
    output: Option<Value>,
}

impl Answer {
    fn new(chunks: Vec<String>, result: Result<ModelResponse, ProviderError>) -> Self {
        Self {
            step: None,
            delay: Duration::ZERO,
            chunks,
            result,
            output: None,
        }
    }

    fn whole(response: ModelResponse) -> Self {
        Self::new(vec![response.text().into()], Ok(response))
    }

    /// The engine asks for output that is not a struct as the `value` of an object.
    fn wrapped_for(self, request: &ModelRequest) -> Self {
        let is_wrapper = |object: &Value| {
            object
                .as_object()
                .is_some_and(|object| object.keys().eq(["value"]))
        };
        let wants_wrapper = request
            .output_schema()
            .is_some_and(|schema| is_wrapper(&schema["properties"]));
        match &self.output {
            Some(output) if wants_wrapper && !is_wrapper(output) => {
                let text = serde_json::json!({ "value": output }).to_string();
                Self {
                    result: Ok(ModelResponse::new(&text)),
                    chunks: vec![text],
                    ..self
                }
            }
            _ => self,
        }
    }
}

impl MockModel {
    /// A model with an empty script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers with text. With `""`, it is an empty reply.
    pub fn says(self, text: impl Into<String>) -> Self {
        self.responds(ModelResponse::new(text))
    }

    /// Answers with text that arrives in these pieces.
    pub fn streams(self, chunks: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let chunks: Vec<String> = chunks.into_iter().map(Into::into).collect();
        let response = ModelResponse::new(chunks.concat());
        self.add(Answer::new(chunks, Ok(response)))
    }

    /// Answers with one tool call.
    pub fn calls(self, tool: &str, arguments: Value) -> Self {
        self.calls_together([(tool, arguments)])
    }

    /// Answers with several tool calls in one response.
    pub fn calls_together<'a>(self, calls: impl IntoIterator<Item = (&'a str, Value)>) -> Self {
        let calls = calls
            .into_iter()
            .map(|(tool, arguments)| ToolCall::new("", tool, arguments.to_string()));
        self.responds(calls.fold(ModelResponse::default(), ModelResponse::with_call))
    }

    /// Answers with structured output, or with a decision's answers.
    #[track_caller]
    pub fn outputs(self, output: impl Serialize) -> Self {
        let output = serde_json::to_value(output).expect("the output can be written as JSON");
        let answer = Answer::whole(ModelResponse::new(output.to_string()));
        self.add(Answer {
            output: Some(output),
            ..answer
        })
    }

    /// Refuses to answer.
    pub fn refuses(self, reason: impl Into<String>) -> Self {
        self.responds(ModelResponse::new(reason).with_finish_reason(FinishReason::Blocked))
    }

    /// Fails one attempt.
    pub fn fails(self, error: ProviderError) -> Self {
        self.add(Answer::new(Vec::new(), Err(error)))
    }

    /// Answers with exactly this response.
    pub fn responds(self, response: ModelResponse) -> Self {
        self.add(Answer::whole(response))
    }

    /// Delays the next scripted answer, on tokio's clock.
    pub fn waits(self, delay: Duration) -> Self {
        self.0.lock().next_delay = delay;
        self
    }

    /// Delays every answer, and every piece of a streamed one, on tokio's clock.
    pub fn latency(self, latency: Duration) -> Self {
        self.0.lock().latency = latency;
        self
    }

    /// Keeps the answers that follow for step `S`, whatever order concurrent steps ask in.
    pub fn in_step<S: StepState>(self) -> Self {
        self.0.lock().step = Some(S::INFO.id.text);
        self
    }

    /// Answers any number of requests that the script has no answer for. With `None`, the next
    /// rule is tried.
    pub fn rule(
        self,
        rule: impl Fn(&ModelRequest) -> Option<ModelResponse> + Send + Sync + 'static,
    ) -> Self {
        self.0.lock().rules.push(Arc::new(rule));
        self
    }

    /// Every request so far, oldest first.
    pub fn requests(&self) -> Vec<ModelRequest> {
        self.0.lock().requests.clone()
    }

    /// Panics if a scripted answer was never asked for. The harnesses do this when they are dropped.
    #[track_caller]
    pub fn assert_used_up(&self) {
        let unused: Vec<_> = self
            .0
            .lock()
            .answers
            .iter()
            .map(Answer::to_string)
            .collect();
        assert!(
            unused.is_empty(),
            "the mock model's script was not used up. Left over:\n  {}",
            unused.join("\n  ")
        );
    }

    fn add(self, answer: Answer) -> Self {
        {
            let mut script = self.0.lock();
            let step = script.step;
            let delay = std::mem::take(&mut script.next_delay);
            script.answers.push(Answer {
                step,
                delay,
                ..answer
            });
        }
        self
    }

    fn answer(&self, request: &ModelRequest) -> Option<Answer> {
        let rules = {
            let mut script = self.0.lock();
            match script
                .answers
                .iter()
                .position(|answer| answer.step.is_none_or(|step| step == request.step()))
            {
                Some(index) => return Some(script.answers.remove(index).wrapped_for(request)),
                None => script.rules.clone(),
            }
        };
        rules
            .iter()
            .find_map(|rule| rule(request))
            .map(Answer::whole)
    }
}

impl Provider for MockModel {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let latency = {
            let mut script = self.0.lock();
            script.requests.push(request.clone());
            script.latency
        };
        check_transcript(request.messages()).map_err(|problem| {
            fatal(format!(
                "a provider would refuse this request: {problem}\n{request}"
            ))
        })?;
        if request
            .messages()
            .last()
            .is_none_or(|last| last.role() == Role::Assistant)
        {
            return Err(fatal(format!(
                "a provider would refuse this request: there is nothing to answer\n{request}"
            )));
        }
        let answer = self.answer(request).ok_or_else(|| {
            fatal(format!(
                "the mock model's script has no answer for this request:\n{request}"
            ))
        })?;

        wait(answer.delay + latency).await;
        for (index, chunk) in answer.chunks.iter().enumerate() {
            if index > 0 {
                wait(latency).await;
                tokio::task::yield_now().await;
            }
            sink.push(chunk);
        }
        // One token a message, so that a test of usage can count on it.
        let usage = Usage::new(request.messages().len() as u64, 1);
        answer.result.map(|response| {
            if response.usage() == Usage::default() {
                response.with_usage(usage)
            } else {
                response
            }
        })
    }
}

async fn wait(delay: Duration) {
    if !delay.is_zero() {
        tokio::time::sleep(delay).await;
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.result {
            Ok(response) if response.calls().is_empty() => write!(f, "says {:?}", response.text()),
            Ok(response) => {
                write!(
                    f,
                    "calls {}",
                    response
                        .calls()
                        .iter()
                        .map(ToolCall::to_string)
                        .collect::<Vec<_>>()
                        .join(", ")
                )
            }
            Err(error) => write!(f, "fails with {error}"),
        }?;
        self.step
            .map_or(Ok(()), |step| write!(f, " in step {step}"))
    }
}

impl fmt::Debug for MockModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MockModel")
            .field("answers", &self.0.lock().answers)
            .finish_non_exhaustive()
    }
}
