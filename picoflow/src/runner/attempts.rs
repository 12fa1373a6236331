//! Calls a chat model until an answer is accepted or the budget is spent.

use std::sync::Arc;

use super::judge::{Rejection, judge};
use super::{compaction, hooks, model_call};
use crate::error::Error;
use crate::flow::cx::{Cx, TurnScope};
use crate::flow::policy::Budget;
use crate::flow::recovery::{LlmError, LlmErrorKind, Refusal, Retry};
use crate::flow::step::Streaming;
use crate::flow::tables::ChatHooks;
use crate::hook::Hook;
use crate::provider::{FinishReason, ModelRequest, ModelResponse, ProviderErrorKind};

pub(super) enum Attempts {
    Accepted(ModelResponse),
    Blocked(Refusal),
    Failed(LlmError),
}

pub(super) async fn run(
    cx: &mut Cx,
    turn: &TurnScope,
    chat: &dyn ChatHooks,
    mut request: ModelRequest,
    budget: Budget,
) -> Result<Attempts, Error> {
    let streams = request.output.is_none() && chat.streaming(cx.own_state()) == Streaming::Live;
    let (mut attempts, mut may_compact) = (0, true);
    loop {
        let Rejection { kind, feedback } = match model_call::complete(cx, &request, budget, streams).await? {
            Ok(response) if response.finish_reason() == FinishReason::Blocked => {
                discard_text(cx);
                return Ok(Attempts::Blocked(Refusal { model: request.model, reason: response.text }));
            }
            Ok(mut response) => match judge(cx, chat, &request.tools, &mut response)? {
                None => return Ok(Attempts::Accepted(response)),
                Some(rejection) => rejection,
            },
            Err(cause) if cause.kind() == ProviderErrorKind::Blocked => {
                discard_text(cx);
                return Ok(Attempts::Blocked(Refusal { model: request.model, reason: cause.message().into() }));
            }
            Err(cause) => Rejection::silent(LlmErrorKind::Provider(cause)),
        };
        discard_text(cx);

        let overflowed =
            matches!(&kind, LlmErrorKind::Provider(cause) if cause.kind() == ProviderErrorKind::ContextOverflow);
        if overflowed && std::mem::take(&mut may_compact) && Box::pin(compaction::compact_now(cx, turn)).await? {
            request.messages = cx.history().share();
            continue;
        }
        attempts += 1;
        let error =
            LlmError { kind, model: request.model.clone(), attempts, is_alternate: cx.frame.alternate.is_some() };
        let has_attempts = attempts < budget.attempts;
        match &error.kind {
            LlmErrorKind::Provider(cause)
                if should_retry(cx, chat, &error).unwrap_or(cause.is_retryable()) && has_attempts =>
            {
                model_call::back_off(cx, budget, attempts, cause).await?;
            }
            LlmErrorKind::Empty | LlmErrorKind::Rejected(_) | LlmErrorKind::Truncated if has_attempts => {
                Arc::make_mut(&mut request.messages).extend(feedback);
            }
            _ => return Ok(Attempts::Failed(error)),
        }
    }
}

pub(super) fn discard_text(cx: &Cx) {
    if let Some(reader) = cx.text_reader() {
        reader.discard();
    }
}

/// The step's choice or else the flow's, if either makes one.
fn should_retry(cx: &Cx, chat: &dyn ChatHooks, error: &LlmError) -> Option<bool> {
    let chosen = |retry| (retry != Retry::Delegate).then_some(retry == Retry::Again);
    hooks::reach(cx, Hook::ShouldRetryLlmError);
    chosen(chat.should_retry_llm_error(cx.own_state(), cx, error)).or_else(|| {
        hooks::reach_flow(cx, Hook::ShouldRetryLlmError);
        chosen(cx.turn.plan.def.hooks.should_retry_llm_error(cx, error))
    })
}
