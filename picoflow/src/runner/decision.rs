//! One pass of a decision step.

use serde_json::Value;

use super::course::{Outcome, Source};
use super::fitting::{self, Asked, Asking};
use super::model_call::{self, Purpose};
use super::recovery::{Failure, recover};
use super::refused::Cause;
use super::{hooks, routing};
use crate::data::Message;
use crate::error::Error;
use crate::flow::cx::Cx;
use crate::flow::policy::Budget;
use crate::flow::recovery::{DecisionError, DecisionErrorKind};
use crate::flow::tables::DecisionHooks;
use crate::hook::Hook;
use crate::journaling::Fact;
use crate::json;
use crate::provider::{DecisionRequest, Question};
use crate::schema::Schema;

struct Attempts {
    decision: &'static dyn DecisionHooks,
    request: DecisionRequest,
    budget: Budget,
}

pub(super) async fn pass(cx: &mut Cx, decision: &'static dyn DecisionHooks) -> Outcome {
    let mut attempts = prepare(cx, decision)?;
    if hooks::overrides(cx, Hook::OnRequest) {
        let mut request = attempts.request.to_editable();
        hooks::consult(
            cx,
            Hook::OnRequest,
            decision.on_request(cx.own_state(), cx, &mut request),
        )
        .await?;
        cx.serve_if_changed(&mut request, &attempts.request.model);
        attempts.request.adopt(request);
    }
    let answers = match fitting::ask(cx, attempts).await? {
        Ok(answers) => answers,
        Err(failure) => return recover(cx, *failure).await,
    };
    let route = hooks::call(cx, Hook::OnDecision, |state, cx| {
        decision.on_decision(state, cx, answers)
    })
    .await?;
    routing::follow(cx, route, Source::Hook).await
}

fn prepare(cx: &mut Cx, decision: &'static dyn DecisionHooks) -> Result<Box<Attempts>, Error> {
    let chosen = cx.chosen_model();
    let step = cx.step();
    let (declared, schema) = step
        .questions
        .as_ref()
        .expect("every decision step is planned with questions");
    let (configured, budget) = cx
        .turn
        .plan
        .decision_settings(step, decision, cx.own_state())?;
    let model = chosen.unwrap_or_else(|| cx.turn.plan.model_in(cx.own_variant(), configured));
    let model = cx.turn.runtime.providers.serving(model);
    let prompt = match &cx.visit().prompt {
        Some(replaced) => replaced.clone(),
        None => hooks::query(cx, Hook::Prompt, |state| decision.prompt(state, cx))?,
    };
    let mut questions = declared.clone();
    hooks::query(cx, Hook::Questions, |state| {
        decision.questions(state, cx, &mut questions)
    })?;
    let schema = if questions == *declared {
        schema.clone()
    } else {
        Schema::compile(Question::schema_of(&questions), cx.step_id())?
    };
    let facts = hooks::query(cx, Hook::Facts, |state| decision.facts(state, cx))?;
    let mut input = hooks::query(cx, Hook::Input, |state| decision.input(state, cx))?;
    let memory = cx.session.flow.history(&step.namespace);
    if let Some(memory) = memory.filter(|it| it.omits_any() && input.starts_with(it.messages())) {
        input.splice(..memory.messages().len(), memory.to_send().iter().cloned());
    }
    let request = DecisionRequest {
        model,
        origin: cx.origin(),
        prompt,
        questions,
        facts,
        input,
        schema,
        correction: None,
        answer_bytes: cx.limits().answer_bytes,
    };
    Ok(Box::new(Attempts {
        decision,
        request,
        budget,
    }))
}

impl Asking for Attempts {
    type Answer = Value;

    async fn ask(&mut self, cx: &mut Cx) -> Asked<Value> {
        let mut attempts = 0;
        let kind = loop {
            attempts += 1;
            let attempt = model_call::attempt(cx, &self.request, self.budget, Purpose::Other);
            let mut answers = match attempt.await? {
                Ok(response) => Value::Object(response.answers),
                Err(cause)
                    if cause.is_retryable() && self.budget.allows_retry(attempts, &cause) =>
                {
                    model_call::back_off(cx, self.budget, attempts, &cause).await?;
                    continue;
                }
                Err(cause) => break DecisionErrorKind::Provider(cause),
            };
            json::drop_zero_fractions(&mut answers);
            let Err(reason) = self.request.schema.check(&answers) else {
                return Ok(Ok(answers));
            };
            cx.trace(|| Fact::Rejected {
                reason: reason.clone(),
            });
            if !self.budget.retries_invalid || attempts >= self.budget.attempts {
                break DecisionErrorKind::Invalid(reason);
            }
            self.request.correction = Some(reason);
        };
        let error = DecisionError {
            kind,
            model: self.request.model.clone(),
            attempts,
        };
        Ok(Err(Failure::Decision(self.decision, error).into()))
    }

    async fn is_accepted(&self, cx: &mut Cx) -> Result<Option<bool>, Error> {
        Ok(
            match model_call::attempt(cx, &self.request, self.budget, Purpose::Other).await? {
                Ok(_) => Some(true),
                Err(error) => Cause::of(&error).map(|_| false),
            },
        )
    }

    fn messages(&self) -> Vec<Message> {
        self.request.input.clone()
    }

    fn set_messages(&mut self, messages: Vec<Message>) {
        self.request.input = messages;
    }
}
