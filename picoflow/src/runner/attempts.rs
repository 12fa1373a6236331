//! Calls a chat model until an answer is accepted or the budget is spent.

use super::fitting::{Asked, Asking};
use super::judge::{Rejection, judge};
use super::recovery::Failure;
use super::refused::Cause;
use super::{hooks, middleware, model_call};
use crate::data::Message;
use crate::error::Error;
use crate::flow::cx::Cx;
use crate::flow::middleware::Point;
use crate::flow::policy::Budget;
use crate::flow::recovery::{LlmError, LlmErrorKind, Refusal};
use crate::flow::step::Streaming;
use crate::flow::tables::ChatHooks;
use crate::hook::Hook;
use crate::journaling::Fact;
use crate::provider::{FinishReason, ModelRequest, ModelResponse, ProviderErrorKind};

pub(super) struct Attempts {
    pub chat: &'static dyn ChatHooks,
    pub request: ModelRequest,
    pub budget: Budget,
    /// How many messages about rejected answers the request's history ends with.
    pub feedback: usize,
}

impl Asking for Attempts {
    type Answer = Box<ModelResponse>;

    async fn ask(&mut self, cx: &mut Cx) -> Asked<Self::Answer> {
        let streams = self.may_stream(cx);
        let purpose = model_call::Purpose::Pass { streams };
        let mut attempts = 0;
        loop {
            attempts += 1;
            let Rejection { kind, feedback } =
                match model_call::attempt(cx, &self.request, self.budget, purpose).await? {
                    Ok(response) if response.finish_reason() == FinishReason::Blocked => {
                        return Ok(Err(self.blocked(cx, response.text)));
                    }
                    Err(cause) if cause.kind() == ProviderErrorKind::Blocked => {
                        return Ok(Err(self.blocked(cx, cause.message().into())));
                    }
                    Ok(mut response) => {
                        match judge(cx, self.chat, &self.request.tools, &mut response)? {
                            None => return Ok(Ok(response)),
                            Some(rejection) => rejection,
                        }
                    }
                    Err(cause) => Rejection::silent(LlmErrorKind::Provider(cause)),
                };
            cx.discard_text();
            if let Some(reason) = kind.rejection() {
                cx.trace(|| Fact::Rejected {
                    reason: reason.into(),
                });
            }

            let is_alternate = cx.frame.alternate.is_some();
            let error = LlmError {
                kind,
                model: self.request.model.clone(),
                attempts,
                is_alternate,
            };
            let has_attempts = attempts < self.budget.attempts;
            match &error.kind {
                LlmErrorKind::Provider(cause)
                    if should_retry(cx, self.chat, &error).unwrap_or(cause.is_retryable())
                        && self.budget.allows_retry(attempts, cause) =>
                {
                    model_call::back_off(cx, self.budget, attempts, cause).await?;
                }
                LlmErrorKind::Empty | LlmErrorKind::Rejected(_) | LlmErrorKind::Truncated
                    if has_attempts =>
                {
                    self.feedback += feedback.len();
                    self.request
                        .edit_history(|history| history.extend(feedback));
                }
                _ => return Ok(Err(Failure::Chat(self.chat, error).into())),
            }
        }
    }

    async fn is_accepted(&self, cx: &mut Cx) -> Result<Option<bool>, Error> {
        let purpose = model_call::Purpose::Other;
        Ok(
            match model_call::attempt(cx, &self.request, self.budget, purpose).await? {
                Ok(response) => Some(response.finish_reason() != FinishReason::Blocked),
                Err(error) => Cause::of(&error).map(|_| false),
            },
        )
    }

    fn messages(&self) -> Vec<Message> {
        let history = self.request.history();
        history[..history.len() - self.feedback].to_vec()
    }

    fn set_messages(&mut self, messages: Vec<Message>) {
        self.feedback = 0;
        self.request.edit_history(|history| *history = messages);
    }
}

impl Attempts {
    /// Text that may yet be rejected or rewritten is held, since no reader can be made to forget it.
    fn may_stream(&self, cx: &Cx) -> bool {
        let is_checked = self.request.output.is_some()
            || hooks::overrides(cx, Hook::CheckResponse)
            || hooks::overrides(cx, Hook::OnResponse)
            || middleware::sees(cx, Point::Reply);
        !is_checked && self.chat.streaming(cx.own_state()) == Streaming::Live
    }

    fn blocked(&self, cx: &mut Cx, reason: String) -> Box<Failure> {
        cx.discard_text();
        let model = self.request.model.clone();
        Failure::Blocked(self.chat, Refusal { model, reason }).into()
    }
}

/// The step's choice or else the flow's, if either makes one.
fn should_retry(cx: &Cx, chat: &dyn ChatHooks, error: &LlmError) -> Option<bool> {
    hooks::reach(cx, Hook::ShouldRetryLlmError);
    chat.should_retry_llm_error(cx.own_state(), cx, error)
        .or_else(|| {
            hooks::reach_flow(cx, Hook::ShouldRetryLlmError);
            cx.turn.plan.def.hooks.should_retry_llm_error(cx, error)
        })
}
