//! What follows when a chat or decision step gets no answer that it can use.

use super::course::{Outcome, Source};
use super::refused::{self, Cause};
use super::{hooks, routing};
use crate::error::Error;
use crate::flow::cx::Cx;
use crate::flow::recovery::{
    DecisionError, DecisionErrorKind, LlmError, LlmErrorKind, Recovery, Refusal,
};
use crate::flow::route::Route;
use crate::flow::tables::{ChatHooks, DecisionHooks};
use crate::hook::Hook;

/// Why there is no answer, with the hooks of the step that asked.
pub(super) enum Failure {
    Chat(&'static dyn ChatHooks, LlmError),
    Blocked(&'static dyn ChatHooks, Refusal),
    Decision(&'static dyn DecisionHooks, DecisionError),
}

impl Failure {
    /// What the provider held against the request, if that may be the fault of its messages.
    pub fn cause(&self) -> Option<Cause> {
        match self {
            Self::Blocked(..) => Some(Cause::Blocked),
            Self::Chat(_, error) => match &error.kind {
                LlmErrorKind::Provider(cause) => Cause::of(cause),
                _ => None,
            },
            Self::Decision(_, error) => match &error.kind {
                DecisionErrorKind::Provider(cause) => Cause::of(cause),
                DecisionErrorKind::Invalid(_) => None,
            },
        }
    }

    async fn ask_step(&self, cx: &mut Cx) -> Result<Option<Recovery>, Error> {
        Ok(match self {
            Self::Chat(step, error) => {
                let error = error.clone();
                hooks::call_if_overridden(cx, Hook::OnLlmError, |state, cx| {
                    step.on_llm_error(state, cx, error)
                })
                .await?
            }
            Self::Blocked(step, refusal) => {
                let hook = Hook::OnLlmBlocked;
                let refusal = refusal.clone();
                hooks::call_if_overridden(cx, hook, |state, cx| {
                    step.on_llm_blocked(state, cx, refusal)
                })
                .await?
                .map(widen)
            }
            Self::Decision(step, error) => {
                let hook = Hook::OnDecisionError;
                let error = error.clone();
                hooks::call_if_overridden(cx, hook, |state, cx| {
                    step.on_decision_error(state, cx, error)
                })
                .await?
                .map(widen)
            }
        })
    }

    async fn ask_flow(&self, cx: &mut Cx) -> Result<Option<Recovery>, Error> {
        let flow = cx.turn.plan.def.hooks;
        Ok(match self {
            Self::Chat(_, error) => {
                hooks::call_flow(cx, Hook::OnLlmError, |cx| {
                    flow.on_llm_error(cx, error.clone())
                })
                .await?
            }
            Self::Blocked(_, refusal) => hooks::call_flow(cx, Hook::OnLlmBlocked, |cx| {
                flow.on_llm_blocked(cx, refusal.clone())
            })
            .await?
            .map(widen),
            Self::Decision(_, error) => hooks::call_flow(cx, Hook::OnDecisionError, |cx| {
                flow.on_decision_error(cx, error.clone())
            })
            .await?
            .map(widen),
        })
    }

    fn into_error(self, step: &str) -> Error {
        match self {
            Self::Chat(_, error) => error.into_error(step),
            Self::Blocked(_, refusal) => refusal.into_error(step),
            Self::Decision(_, error) => error.into_error(step),
        }
    }
}

fn widen(route: Option<Route>) -> Recovery {
    route.map_or(Recovery::Delegate, Recovery::Route)
}

/// Asks the step and then the flow what to do, and does it.
pub(super) async fn recover(cx: &mut Cx, failure: Failure) -> Outcome {
    let cause = failure.cause();
    let choice = match failure.ask_step(cx).await {
        Ok(None | Some(Recovery::Delegate)) => failure.ask_flow(cx).await,
        chosen => chosen,
    };
    let error = match choice {
        Ok(Some(Recovery::RetryWith(model))) if cx.frame.alternate.is_none() => {
            cx.frame.alternate = Some(model);
            return Ok(None);
        }
        Ok(Some(Recovery::Route(route))) => {
            let mut redacted = None;
            match cause {
                Some(cause) if route.replies() => redacted = refused::redact(cx, cause),
                // A route that carries on may yet get an answer to the refused input.
                Some(_) => refused::note(cx),
                None => {}
            }
            let outcome = routing::follow(cx, route, Source::Hook).await;
            if let (Err(_), Some(redacted)) = (&outcome, redacted) {
                refused::withdraw_redacted(cx, &redacted);
            }
            return outcome;
        }
        Ok(_) => failure.into_error(cx.step_id()),
        Err(hook_failed) => hook_failed,
    };
    if let Some(cause) = cause {
        refused::withdraw(cx, cause);
    }
    Err(error)
}
