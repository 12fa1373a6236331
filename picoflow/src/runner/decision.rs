//! One pass of a decision step.

use serde_json::Value;

use super::routing::{self, Source};
use super::{Outcome, hooks, model_call};
use crate::error::Error;
use crate::flow::cx::{Cx, TurnScope};
use crate::flow::policy::Budget;
use crate::flow::recovery::{DecisionError, DecisionErrorKind, Fallback};
use crate::flow::tables::DecisionHooks;
use crate::hook::Hook;
use crate::json;
use crate::provider::{DecisionRequest, Question};
use crate::schema::Schema;

pub(super) async fn pass(cx: &mut Cx, turn: &TurnScope, decision: &'static dyn DecisionHooks) -> Outcome {
    let (request, budget) = prepare(cx, decision)?;
    let error = match ask(cx, request, budget).await? {
        Ok(answers) => {
            let route = hooks::call(cx, Hook::OnDecision, |state, cx| decision.on_decision(state, cx, answers)).await?;
            return routing::follow(cx, route, Source::Hook).await;
        }
        Err(error) => error,
    };
    let (hook, flow) = (Hook::OnDecisionError, turn.plan.def.hooks);
    let mut fallback =
        hooks::call_if_overridden(cx, hook, |state, cx| decision.on_decision_error(state, cx, error.clone())).await?;
    if let None | Some(Fallback::Delegate) = fallback {
        fallback = hooks::call_flow(cx, hook, |cx| flow.on_decision_error(cx, error.clone())).await?;
    }
    match fallback {
        Some(Fallback::Route(route)) => routing::follow(cx, route, Source::Hook).await,
        _ => Err(error.into_error(cx.step_id())),
    }
}

fn prepare(cx: &mut Cx, decision: &dyn DecisionHooks) -> Result<(DecisionRequest, Budget), Error> {
    let chosen = cx.chosen_model();
    let (step, id) = (cx.step(), cx.step_id());
    let (declared, schema) = step.questions.as_ref().expect("every decision step is planned with questions");
    let (configured, budget) = cx.turn.plan.decision_settings(step, decision, cx.own_state())?;
    let model = cx.turn.runtime.providers.serving(chosen.unwrap_or(configured));
    let prompt = match &cx.visit().prompt {
        Some(replaced) => replaced.clone(),
        None => hooks::query(cx, Hook::Prompt, |state| decision.prompt(state, cx))?,
    };
    let mut questions = declared.clone();
    hooks::query(cx, Hook::Questions, |state| decision.questions(state, cx, &mut questions))?;
    let schema =
        if questions == *declared { schema.clone() } else { Schema::compile(Question::schema_of(&questions), id)? };
    let facts = hooks::query(cx, Hook::Facts, |state| decision.facts(state, cx))?;
    let input = hooks::query(cx, Hook::Input, |state| decision.input(state, cx))?;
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
    Ok((request, budget))
}

async fn ask(cx: &mut Cx, mut request: DecisionRequest, budget: Budget) -> Result<Result<Value, DecisionError>, Error> {
    let mut attempts = 0;
    let kind = loop {
        attempts += 1;
        match model_call::decide(cx, &request, budget).await? {
            Ok(response) => {
                let mut answers = Value::Object(response.answers);
                json::drop_zero_fractions(&mut answers);
                match request.schema.check(&answers) {
                    Ok(()) => return Ok(Ok(answers)),
                    Err(reason) if budget.retries_invalid && attempts < budget.attempts => {
                        request.correction = Some(reason);
                    }
                    Err(reason) => break DecisionErrorKind::Invalid(reason),
                }
            }
            Err(cause) if cause.is_retryable() && attempts < budget.attempts => {
                model_call::back_off(cx, budget, attempts, &cause).await?
            }
            Err(cause) => break DecisionErrorKind::Provider(cause),
        }
    };
    Ok(Err(DecisionError { kind, model: request.model, attempts }))
}
