use std::any::Any;

use serde_json::Value;

use super::{Chat, Pending, SharedHooks};
use crate::data::Model;
use crate::error::Result;
use crate::flow::cx::Cx;
use crate::flow::form::FormStep;
use crate::flow::policy::CallPolicy;
use crate::flow::recovery::{LlmError, Recovery, Refusal};
use crate::flow::route::Route;
use crate::flow::step::{IntoPrompt, Step, Streaming, Verdict};
use crate::flow::tables::{Filler, downcast, downcast_mut, is_text, parse_output};
use crate::json;
use crate::provider::{ModelRequest, ModelResponse};
use crate::schema::schema_of;

pub trait ChatHooks: SharedHooks {
    fn output_schema(&self) -> Option<Value> {
        None
    }

    fn check_output(&self, _: &Value) -> Result<(), String> {
        Ok(())
    }

    fn on_request<'a>(
        &self,
        step: &'a dyn Any,
        cx: &'a Cx,
        request: &'a mut ModelRequest,
    ) -> Pending<'a, ()>;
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
    fn should_retry_llm_error(&self, step: &dyn Any, cx: &Cx, error: &LlmError) -> Option<bool>;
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
    ) -> Pending<'a, Option<Route>>;
}

/// What chat steps and form steps have in common.
macro_rules! erase_chat_hooks {
    () => {
        fn on_request<'a>(
            &self,
            step: &'a dyn Any,
            cx: &'a Cx,
            request: &'a mut ModelRequest,
        ) -> Pending<'a, ()> {
            Box::pin(S::on_request(downcast(step), cx, request))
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

        fn check_response(
            &self,
            step: &dyn Any,
            cx: &Cx,
            response: &ModelResponse,
        ) -> Result<Verdict> {
            S::check_response(downcast(step), cx, response)
        }

        fn on_response<'a>(
            &self,
            step: &'a mut dyn Any,
            cx: &'a mut Cx,
            text: String,
        ) -> Pending<'a, Route> {
            let step = downcast_mut(step);
            Box::pin(
                async move { S::on_response(step, cx, parse_output(text, S::INFO.id.text)?).await },
            )
        }

        fn should_retry_llm_error(
            &self,
            step: &dyn Any,
            cx: &Cx,
            error: &LlmError,
        ) -> Option<bool> {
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
        ) -> Pending<'a, Option<Route>> {
            let step = downcast_mut(step);
            Box::pin(async move { S::on_llm_blocked(step, cx, &refusal).await })
        }
    };
}

impl<S: Step> ChatHooks for Chat<S> {
    fn output_schema(&self) -> Option<Value> {
        (!is_text::<S::Output>()).then(schema_of::<S::Output>)
    }

    fn check_output(&self, output: &Value) -> Result<(), String> {
        json::from_value::<S::Output>(output).map(drop)
    }

    erase_chat_hooks!();
}

impl<S: FormStep> ChatHooks for Filler<S> {
    erase_chat_hooks!();
}
