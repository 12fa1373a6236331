//! One attempt to call a model: its fallbacks, its limit, its cost, its span and its trace.

use std::borrow::Cow;
use std::iter::once;
use std::sync::Arc;

use tokio::time::sleep;

use super::middleware;
use super::watch::{Call, Pulse};
use super::written_calls::Gate;
use crate::data::{Model, Usage};
use crate::error::Error;
use crate::event::Event;
use crate::flow::cx::{Cx, Site};
use crate::flow::policy::Budget;
use crate::limits::within;
use crate::provider::{
    DecisionRequest, DecisionResponse, ModelRequest, ModelResponse, ProviderError,
    ProviderErrorKind, TextSink,
};
use crate::session::Spender;
use crate::telemetry;

/// The outer error ends the turn. The inner one is open to recovery.
type Attempt<T> = Result<Result<T, ProviderError>, Error>;

/// Whose call it is.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// A chat step's own, which a newer message may interrupt.
    Pass { streams: bool },
    /// A decision's, a summary's, or one that users' code makes.
    Other,
}

/// A request for a chat model, or for a decision.
pub(super) trait Request: Clone + Send + Sync {
    type Response: Send;

    fn model(&self) -> &Model;

    fn set_model(&mut self, model: Model);

    /// Asks its model, and none of the fallbacks.
    fn send(
        &self,
        cx: &mut Cx,
        budget: Budget,
        purpose: Purpose,
    ) -> impl Future<Output = Attempt<Self::Response>> + Send;

    /// Notes that the response is not from the first choice.
    fn note_fallback(_response: &mut Self::Response, _model: &Model) {}
}

pub(super) async fn attempt<R: Request>(
    cx: &mut Cx,
    request: &R,
    budget: Budget,
    purpose: Purpose,
) -> Attempt<R::Response> {
    match request.model().fallbacks() {
        [] => request.send(cx, budget, purpose).await,
        _ => Box::pin(send_or_fall_back(cx, request, budget, purpose)).await,
    }
}

async fn send_or_fall_back<R: Request>(
    cx: &mut Cx,
    request: &R,
    budget: Budget,
    purpose: Purpose,
) -> Attempt<R::Response> {
    let runtime = Arc::clone(&cx.turn.runtime);
    let providers = &runtime.providers;
    let first = request.model();
    let mut request = Cow::Borrowed(request);
    let mut errors: Vec<ProviderError> = Vec::new();
    // Models that keep failing are passed over, unless all of them do.
    for tries_all in [false, true] {
        for (place, model) in once(first).chain(first.fallbacks()).enumerate() {
            let is_fallback = place > 0;
            // The first is redirected already, and its fallbacks are not.
            let model = match is_fallback {
                true => &providers.serving(model.clone()),
                false => model,
            };
            if !tries_all && !providers.health.admits(model, cx.tenant()) {
                continue;
            }
            if let Some(error) = errors.last() {
                report_retry(cx, error);
            }
            if is_fallback {
                request.to_mut().set_model(model.clone());
            }
            let mut outcome = request.send(cx, budget, purpose).await?;
            let has_failed = providers
                .health
                .note(model, cx.tenant(), outcome.as_ref().err());
            if is_fallback && let Ok(response) = &mut outcome {
                R::note_fallback(response, model);
            }
            match outcome {
                Err(error) if has_failed && is_fallback => errors.push(error.of_fallback(model)),
                Err(error) if has_failed => errors.push(error),
                outcome => return Ok(outcome),
            }
            if let Purpose::Pass { .. } = purpose {
                cx.discard_text();
            }
        }
        if !errors.is_empty() {
            break;
        }
    }
    Ok(Err(deciding_error(errors)))
}

/// The first that another attempt can mend, unless the customer has waited through a silence already.
fn deciding_error(mut errors: Vec<ProviderError>) -> ProviderError {
    let is_final =
        |it: &ProviderError| it.kind() == ProviderErrorKind::Timeout && !it.is_retryable();
    let index = errors.iter().position(is_final);
    let index = index.or_else(|| errors.iter().position(ProviderError::is_retryable));
    errors.swap_remove(index.unwrap_or(0))
}

impl Request for ModelRequest {
    type Response = Box<ModelResponse>;

    fn model(&self) -> &Model {
        &self.model
    }

    fn set_model(&mut self, model: Model) {
        self.model = model;
    }

    fn note_fallback(response: &mut Self::Response, model: &Model) {
        response.fallback = Some(model.clone());
    }

    async fn send(&self, cx: &mut Cx, budget: Budget, purpose: Purpose) -> Attempt<Self::Response> {
        spend(cx)?;
        let streams = matches!(purpose, Purpose::Pass { streams: true });
        let edited = match middleware::sees_requests(cx) {
            true => Some(Box::pin(edit(cx, self)).await?),
            false => None,
        };
        let request = edited.as_deref().unwrap_or(self);
        let gate = Gate::default();
        let reader = cx.text_reader().filter(|_| streams).map(|events| {
            |text: &str| match &*request.tools {
                [] => events.text(text),
                _ => gate.pass(text, |text| events.text(text)),
            }
        });
        let sink = reader
            .as_ref()
            .map_or_else(TextSink::default, |reader| TextSink::new(reader));
        let pulse = Pulse::default();
        let beat = || pulse.beat(&cx.interrupts.clock);
        let sink = sink.watched_by(budget.limits_silence.then_some(&beat));
        let providers = &cx.turn.runtime.providers;
        let provider = providers.chat(&request.model, request.step())?;
        let work = provider.complete_boxed(request, sink);
        let span =
            telemetry::model_call("chat", &request.model, provider.vendor(), cx.session_id());
        let call = Call {
            operation: "chat",
            vendor: provider.vendor(),
            model: &request.model,
            prompt: &request.prompt,
            context: request.added_context(),
            tools: &request.tools,
            budget: &budget,
            span: &span,
            pulse: &pulse,
            may_be_cut: matches!(purpose, Purpose::Pass { .. }),
        };
        let Some((response, elapsed)) = call.run(cx, work, |response| &mut response.usage).await?
        else {
            return Err(interrupted(cx));
        };
        cx.spent.silences = cx.spent.silences.saturating_add(pulse.has_stopped().into());
        if cx.traces() {
            let outcome = response.clone().map(|response| *response);
            cx.trace_call(request, false, elapsed, outcome)?;
        }
        let response = unless_fatal(cx, &request.model, response)?;
        if let Ok(response) = &response {
            telemetry::record_response(&span, response);
        }
        if cx.turn.runtime.traces_content {
            telemetry::content::record_exchange(&span, request, response.as_deref().ok());
        }
        count(cx, Spender::Chat, &request.model, response, |it| it.usage()).await
    }
}

/// Boxed, so that a call with no middleware has no room to keep for it.
async fn edit(cx: &mut Cx, request: &ModelRequest) -> Result<Box<ModelRequest>, Error> {
    middleware::on_request(cx, request.clone())
        .await
        .map(Box::new)
}

impl Request for DecisionRequest {
    type Response = DecisionResponse;

    fn model(&self) -> &Model {
        &self.model
    }

    fn set_model(&mut self, model: Model) {
        self.model = model;
    }

    async fn send(&self, cx: &mut Cx, budget: Budget, _: Purpose) -> Attempt<Self::Response> {
        spend(cx)?;
        let mut request = Cow::Borrowed(self);
        if middleware::sees_requests(cx) {
            let edited = middleware::on_request(cx, request.to_editable()).await?;
            request.to_mut().adopt(edited);
        }
        let request = &*request;
        let providers = &cx.turn.runtime.providers;
        let provider = providers.decider(&request.model, request.step())?;
        let span =
            telemetry::model_call("decide", &request.model, provider.vendor(), cx.session_id());
        let pulse = Pulse::default();
        let beat = || pulse.beat(&cx.interrupts.clock);
        let call = Call {
            operation: "decide",
            vendor: provider.vendor(),
            model: &request.model,
            prompt: &request.prompt,
            context: None,
            tools: &[],
            budget: &budget,
            span: &span,
            pulse: &pulse,
            may_be_cut: true,
        };
        let sink = TextSink::default().watched_by(budget.limits_silence.then_some(&beat));
        let work = provider.decide_boxed(request, sink);
        let Some((response, elapsed)) = call.run(cx, work, |response| &mut response.usage).await?
        else {
            return Err(interrupted(cx));
        };
        cx.spent.silences = cx.spent.silences.saturating_add(pulse.has_stopped().into());
        if cx.traces() {
            let outcome = response.clone().map(DecisionResponse::into_chat);
            cx.trace_call(&request.to_chat(), true, elapsed, outcome)?;
        }
        let response = unless_fatal(cx, &request.model, response)?;
        if let Some(source) = response.as_ref().ok().and_then(|it| it.source.as_ref()) {
            telemetry::record_response(&span, source);
        }
        count(cx, Spender::Decision, &request.model, response, |it| {
            it.usage
        })
        .await
    }
}

/// An answer that became an error was billed all the same.
async fn count<T>(
    cx: &mut Cx,
    spender: Spender,
    model: &Model,
    response: Result<T, ProviderError>,
    usage_of: fn(&T) -> Usage,
) -> Attempt<T> {
    let usage = response
        .as_ref()
        .map_or_else(ProviderError::usage, usage_of);
    if response.is_ok() || !usage.is_zero() {
        cx.session.ledger().add_usage(spender, usage);
        middleware::on_usage(cx, model, usage).await?;
    }
    Ok(response)
}

pub(super) async fn back_off(
    cx: &Cx,
    budget: Budget,
    attempt: u32,
    error: &ProviderError,
) -> Result<(), Error> {
    report_retry(cx, error);
    let wait = Box::pin(sleep(budget.wait_after(attempt, error)));
    cx.interrupts.run(Site::Step(cx.step_id()), wait).await
}

fn report_retry(cx: &Cx, error: &ProviderError) {
    cx.emit(|| Event::Retrying {
        step: cx.step_id(),
        error: error.clone(),
    });
}

fn spend(cx: &mut Cx) -> Result<(), Error> {
    cx.interrupts.check(Site::Step(cx.step_id()))?;
    cx.spent.model_calls += 1;
    within(cx.spent.model_calls, cx.limits().model_calls, "model_calls")
}

/// The turn ends with a silent reply, so nobody sees this error.
fn interrupted(cx: &mut Cx) -> Error {
    cx.frame.is_interrupted = true;
    Error::cancelled()
}

fn unless_fatal<T>(cx: &Cx, model: &Model, result: Result<T, ProviderError>) -> Attempt<T> {
    match result {
        Err(cause) if cause.kind() == ProviderErrorKind::Fatal => {
            // Not joined into one line, since a mock's message is a transcript or a diff.
            let message = format!("Model {model} failed in step '{}': {cause}", cx.step_id());
            Err(Error::new(cause.code(), message))
        }
        result => Ok(result),
    }
}
