//! The step and flow traits as trait objects, so that the runners are compiled once.

use std::any::Any;
use std::marker::PhantomData;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{downcast, downcast_mut, is_text};
use crate::data::{ContentType, Message, Model};
use crate::error::{Error, Result};
use crate::flow::config::FlowConfig;
use crate::flow::cx::Cx;
use crate::flow::decision::DecisionStep;
use crate::flow::definition::{AfterError, Flow, InitialStep};
use crate::flow::policy::{CallPolicy, DecisionPolicy};
use crate::flow::recovery::{DecisionError, Fallback, LlmError, Recovery, Refusal, Retry};
use crate::flow::restore::{Restore, StoredSession};
use crate::flow::route::Route;
use crate::flow::step::{IntoPrompt, LogicStep, Start, Step, Streaming, Verdict};
use crate::json;
use crate::provider::{ModelResponse, Question};
use crate::schema::schema_of;

type Pending<'a, T> = BoxFuture<'a, Result<T>>;

pub struct Chat<S>(pub PhantomData<S>);
pub struct Logic<S>(pub PhantomData<S>);
pub struct Decision<S>(pub PhantomData<S>);

/// The defaults are for a test's stand-ins, which have no hooks of their own.
pub trait SharedHooks: Sync {
    fn on_start<'a>(&self, _: &'a mut dyn Any, _: &'a mut Cx) -> Pending<'a, Start> {
        Box::pin(async { Ok(Start::Enter) })
    }

    fn on_restore<'a>(&self, _: &'a mut dyn Any, _: &'a mut Cx) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    fn on_enter<'a>(&self, _: &'a mut dyn Any, _: &'a mut Cx) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    fn on_exit<'a>(&self, _: &'a mut dyn Any, _: &'a mut Cx) -> Pending<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    fn on_crossing<'a>(
        &self,
        _: &'a dyn Any,
        _: &'a Cx,
        message: Option<Message>,
        _: Option<&'a str>,
    ) -> Pending<'a, Option<Message>> {
        Box::pin(async { Ok(message) })
    }

    fn content_type(&self, _: &dyn Any) -> Option<ContentType> {
        None
    }

    fn is_end(&self, _: &dyn Any, cx: &Cx) -> bool {
        cx.is_completed()
    }
}

macro_rules! erase_shared_hooks {
    ($($erased:ident: $kind:ident),*) => {$(
        impl<S: $kind> SharedHooks for $erased<S> {
            fn on_start<'a>(&self, step: &'a mut dyn Any, cx: &'a mut Cx) -> Pending<'a, Start> {
                Box::pin(S::on_start(downcast_mut(step), cx))
            }

            fn on_restore<'a>(&self, step: &'a mut dyn Any, cx: &'a mut Cx) -> Pending<'a, ()> {
                Box::pin(S::on_restore(downcast_mut(step), cx))
            }

            fn on_enter<'a>(&self, step: &'a mut dyn Any, cx: &'a mut Cx) -> Pending<'a, ()> {
                Box::pin(S::on_enter(downcast_mut(step), cx))
            }

            fn on_exit<'a>(&self, step: &'a mut dyn Any, cx: &'a mut Cx) -> Pending<'a, ()> {
                Box::pin(S::on_exit(downcast_mut(step), cx))
            }

            fn on_crossing<'a>(
                &self,
                step: &'a dyn Any,
                cx: &'a Cx,
                message: Option<Message>,
                from: Option<&'a str>,
            ) -> Pending<'a, Option<Message>> {
                Box::pin(S::on_crossing(downcast(step), cx, message, from))
            }

            fn content_type(&self, step: &dyn Any) -> Option<ContentType> {
                S::content_type(downcast(step))
            }

            fn is_end(&self, step: &dyn Any, cx: &Cx) -> bool {
                S::is_end(downcast(step), cx)
            }
        }
    )*};
}

erase_shared_hooks!(Chat: Step, Logic: LogicStep, Decision: DecisionStep);

pub trait ChatHooks: SharedHooks {
    fn output_schema(&self) -> Option<Value>;
    fn check_output(&self, output: &Value) -> Result<(), String>;
    fn prompt(&self, step: &dyn Any, cx: &Cx) -> Result<String>;
    fn model(&self, step: &dyn Any) -> Option<Model>;
    fn call_policy(&self, step: &dyn Any) -> CallPolicy;
    fn offers(&self, step: &dyn Any, cx: &Cx, tool: &str) -> bool;
    fn streaming(&self, step: &dyn Any) -> Streaming;
    fn check_response(&self, step: &dyn Any, cx: &Cx, response: &ModelResponse) -> Result<Verdict>;
    fn on_response<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        text: String,
    ) -> Pending<'a, Route>;
    fn should_retry_llm_error(&self, step: &dyn Any, cx: &Cx, error: &LlmError) -> Retry;
    fn on_llm_error<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        error: LlmError,
    ) -> Pending<'a, Recovery>;
    fn on_llm_blocked<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        refusal: Refusal,
    ) -> Pending<'a, Fallback>;
}

impl<S: Step> ChatHooks for Chat<S> {
    fn output_schema(&self) -> Option<Value> {
        (!is_text::<S::Output>()).then(schema_of::<S::Output>)
    }

    fn check_output(&self, output: &Value) -> Result<(), String> {
        json::from_value::<S::Output>(output).map(drop)
    }

    fn prompt(&self, step: &dyn Any, cx: &Cx) -> Result<String> {
        S::prompt(downcast(step), cx).into_prompt()
    }

    fn model(&self, step: &dyn Any) -> Option<Model> {
        S::model(downcast(step))
    }

    fn call_policy(&self, step: &dyn Any) -> CallPolicy {
        S::call_policy(downcast(step))
    }

    fn offers(&self, step: &dyn Any, cx: &Cx, tool: &str) -> bool {
        S::offers(downcast(step), cx, tool)
    }

    fn streaming(&self, step: &dyn Any) -> Streaming {
        S::streaming(downcast(step))
    }

    fn check_response(&self, step: &dyn Any, cx: &Cx, response: &ModelResponse) -> Result<Verdict> {
        S::check_response(downcast(step), cx, response)
    }

    fn on_response<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        text: String,
    ) -> Pending<'a, Route> {
        let step = downcast_mut(step);
        Box::pin(async move {
            S::on_response(step, cx, super::parse_output(text, S::INFO.id.text)?).await
        })
    }

    fn should_retry_llm_error(&self, step: &dyn Any, cx: &Cx, error: &LlmError) -> Retry {
        S::should_retry_llm_error(downcast(step), cx, error)
    }

    fn on_llm_error<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        error: LlmError,
    ) -> Pending<'a, Recovery> {
        let step = downcast_mut(step);
        Box::pin(async move { S::on_llm_error(step, cx, &error).await })
    }

    fn on_llm_blocked<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        refusal: Refusal,
    ) -> Pending<'a, Fallback> {
        let step = downcast_mut(step);
        Box::pin(async move { S::on_llm_blocked(step, cx, &refusal).await })
    }
}

pub trait LogicHooks: SharedHooks {
    fn run<'a>(&self, step: &'a mut dyn Any, cx: &'a mut Cx) -> Pending<'a, Route>;
}

impl<S: LogicStep> LogicHooks for Logic<S> {
    fn run<'a>(&self, step: &'a mut dyn Any, cx: &'a mut Cx) -> Pending<'a, Route> {
        Box::pin(S::run(downcast_mut(step), cx))
    }
}

pub trait DecisionHooks: SharedHooks {
    fn answers_schema(&self) -> Value;
    fn prompt(&self, step: &dyn Any, cx: &Cx) -> Result<String>;
    fn questions(&self, step: &dyn Any, cx: &Cx, questions: &mut [Question]) -> Result<()>;
    fn facts(&self, step: &dyn Any, cx: &Cx) -> Result<Value>;
    fn input(&self, step: &dyn Any, cx: &Cx) -> Result<Vec<Message>>;
    fn decision_policy(&self, step: &dyn Any) -> DecisionPolicy;
    fn on_decision<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        answers: Value,
    ) -> Pending<'a, Route>;
    fn on_decision_error<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        error: DecisionError,
    ) -> Pending<'a, Fallback>;
}

impl<S: DecisionStep> DecisionHooks for Decision<S> {
    fn answers_schema(&self) -> Value {
        schema_of::<S::Answers>()
    }

    fn prompt(&self, step: &dyn Any, cx: &Cx) -> Result<String> {
        S::prompt(downcast(step), cx).into_prompt()
    }

    fn questions(&self, step: &dyn Any, cx: &Cx, questions: &mut [Question]) -> Result<()> {
        S::questions(downcast(step), cx, questions)
    }

    fn facts(&self, step: &dyn Any, cx: &Cx) -> Result<Value> {
        Ok(serde_json::to_value(S::facts(downcast(step), cx)?)?)
    }

    fn input(&self, step: &dyn Any, cx: &Cx) -> Result<Vec<Message>> {
        S::input(downcast(step), cx)
    }

    fn decision_policy(&self, step: &dyn Any) -> DecisionPolicy {
        S::decision_policy(downcast(step))
    }

    fn on_decision<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        answers: Value,
    ) -> Pending<'a, Route> {
        let step = downcast_mut(step);
        Box::pin(async move { S::on_decision(step, cx, serde_json::from_value(answers)?).await })
    }

    fn on_decision_error<'a>(
        &self,
        step: &'a mut dyn Any,
        cx: &'a mut Cx,
        error: DecisionError,
    ) -> Pending<'a, Fallback> {
        let step = downcast_mut(step);
        Box::pin(async move { S::on_decision_error(step, cx, &error).await })
    }
}

pub trait FlowHooks: Sync {
    fn config(&self) -> FlowConfig;
    fn policies(&self) -> (CallPolicy, DecisionPolicy);
    fn initial_step(&self, cx: &Cx) -> Result<InitialStep>;
    fn restore<'a>(&'a self, session: &'a mut StoredSession) -> Pending<'a, Restore>;
    fn should_retry_llm_error(&self, cx: &Cx, error: &LlmError) -> Retry;
    fn on_llm_error<'a>(&'a self, cx: &'a mut Cx, error: LlmError) -> Pending<'a, Recovery>;
    fn on_llm_blocked<'a>(&'a self, cx: &'a mut Cx, refusal: Refusal) -> Pending<'a, Fallback>;
    fn on_decision_error<'a>(
        &'a self,
        cx: &'a mut Cx,
        error: DecisionError,
    ) -> Pending<'a, Fallback>;
    fn on_turn_error(&self, cx: &Cx, error: &Error) -> AfterError;
}

#[diagnostic::do_not_recommend]
impl<F: Flow> FlowHooks for F {
    fn config(&self) -> FlowConfig {
        let mut config = FlowConfig::new(self.model());
        self.configure(&mut config);
        config
    }

    fn policies(&self) -> (CallPolicy, DecisionPolicy) {
        (self.call_policy(), self.decision_policy())
    }

    fn initial_step(&self, cx: &Cx) -> Result<InitialStep> {
        Flow::initial_step(self, cx)
    }

    fn restore<'a>(&'a self, session: &'a mut StoredSession) -> Pending<'a, Restore> {
        Box::pin(Flow::restore(self, session))
    }

    fn should_retry_llm_error(&self, cx: &Cx, error: &LlmError) -> Retry {
        Flow::should_retry_llm_error(self, cx, error)
    }

    fn on_llm_error<'a>(&'a self, cx: &'a mut Cx, error: LlmError) -> Pending<'a, Recovery> {
        Box::pin(async move { Flow::on_llm_error(self, cx, &error).await })
    }

    fn on_llm_blocked<'a>(&'a self, cx: &'a mut Cx, refusal: Refusal) -> Pending<'a, Fallback> {
        Box::pin(async move { Flow::on_llm_blocked(self, cx, &refusal).await })
    }

    fn on_decision_error<'a>(
        &'a self,
        cx: &'a mut Cx,
        error: DecisionError,
    ) -> Pending<'a, Fallback> {
        Box::pin(async move { Flow::on_decision_error(self, cx, &error).await })
    }

    fn on_turn_error(&self, cx: &Cx, error: &Error) -> AfterError {
        Flow::on_turn_error(self, cx, error)
    }
}
