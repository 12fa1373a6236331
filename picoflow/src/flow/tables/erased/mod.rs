//! The step and flow traits as trait objects, so that the runners are compiled once.

mod chat;
mod flow;

use std::any::Any;
use std::marker::PhantomData;

use futures_util::future::BoxFuture;
use serde_json::Value;

pub use chat::ChatHooks;
pub use flow::FlowHooks;

use super::{Filler, downcast, downcast_mut};
use crate::data::{ContentType, Message};
use crate::error::Result;
use crate::flow::cx::Cx;
use crate::flow::decision::DecisionStep;
use crate::flow::form::FormStep;
use crate::flow::policy::DecisionPolicy;
use crate::flow::recovery::DecisionError;
use crate::flow::route::{Route, stay};
use crate::flow::step::{IntoPrompt, LogicStep, Start, Step};
use crate::provider::{ModelRequest, Question};
use crate::schema::schema_of;

pub(super) type Pending<'a, T> = BoxFuture<'a, Result<T>>;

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

    fn on_return<'a>(
        &self,
        _: &'a mut dyn Any,
        _: &'a mut Cx,
        _: &'static str,
    ) -> Pending<'a, Route> {
        Box::pin(async { Ok(stay("")) })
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

            fn on_return<'a>(&self, step: &'a mut dyn Any, cx: &'a mut Cx, from: &'static str) -> Pending<'a, Route> {
                Box::pin(S::on_return(downcast_mut(step), cx, from))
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

erase_shared_hooks!(Chat: Step, Logic: LogicStep, Decision: DecisionStep, Filler: FormStep);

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
    fn on_request<'a>(
        &self,
        step: &'a dyn Any,
        cx: &'a Cx,
        request: &'a mut ModelRequest,
    ) -> Pending<'a, ()>;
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
    ) -> Pending<'a, Option<Route>>;
}

impl<S: DecisionStep> DecisionHooks for Decision<S> {
    fn answers_schema(&self) -> Value {
        schema_of::<S::Answers>()
    }

    fn prompt(&self, step: &dyn Any, cx: &Cx) -> Result<String> {
        S::prompt(downcast(step), cx).into_prompt()
    }

    fn on_request<'a>(
        &self,
        step: &'a dyn Any,
        cx: &'a Cx,
        request: &'a mut ModelRequest,
    ) -> Pending<'a, ()> {
        Box::pin(S::on_request(downcast(step), cx, request))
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
    ) -> Pending<'a, Option<Route>> {
        let step = downcast_mut(step);
        Box::pin(async move { S::on_decision_error(step, cx, &error).await })
    }
}
