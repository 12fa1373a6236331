use super::Pending;
use crate::data::Message;
use crate::error::{Error, Result};
use crate::flow::config::FlowConfig;
use crate::flow::cx::Cx;
use crate::flow::definition::{AfterError, Flow, InitialStep};
use crate::flow::policy::{CallPolicy, DecisionPolicy};
use crate::flow::recovery::{DecisionError, LlmError, Recovery, Refusal};
use crate::flow::restore::{Restore, StoredSession};
use crate::flow::route::Route;

pub trait FlowHooks: Sync {
    fn config(&self) -> FlowConfig;
    fn policies(&self) -> (CallPolicy, DecisionPolicy);
    fn initial_step(&self, cx: &Cx) -> Result<InitialStep>;
    fn restore<'a>(&'a self, session: &'a mut StoredSession) -> Pending<'a, Restore>;
    fn should_retry_llm_error(&self, cx: &Cx, error: &LlmError) -> Option<bool>;
    fn on_llm_error<'a>(&'a self, cx: &'a mut Cx, error: LlmError) -> Pending<'a, Recovery>;
    fn on_llm_blocked<'a>(&'a self, cx: &'a mut Cx, refusal: Refusal)
    -> Pending<'a, Option<Route>>;
    fn on_decision_error<'a>(
        &'a self,
        cx: &'a mut Cx,
        error: DecisionError,
    ) -> Pending<'a, Option<Route>>;
    fn on_turn_error(&self, cx: &Cx, error: &Error) -> AfterError;
    fn on_message<'a>(&'a self, cx: &'a mut Cx, message: Message) -> Pending<'a, Option<Route>>;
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

    fn should_retry_llm_error(&self, cx: &Cx, error: &LlmError) -> Option<bool> {
        Flow::should_retry_llm_error(self, cx, error)
    }

    fn on_llm_error<'a>(&'a self, cx: &'a mut Cx, error: LlmError) -> Pending<'a, Recovery> {
        Box::pin(async move { Flow::on_llm_error(self, cx, &error).await })
    }

    fn on_llm_blocked<'a>(
        &'a self,
        cx: &'a mut Cx,
        refusal: Refusal,
    ) -> Pending<'a, Option<Route>> {
        Box::pin(async move { Flow::on_llm_blocked(self, cx, &refusal).await })
    }

    fn on_decision_error<'a>(
        &'a self,
        cx: &'a mut Cx,
        error: DecisionError,
    ) -> Pending<'a, Option<Route>> {
        Box::pin(async move { Flow::on_decision_error(self, cx, &error).await })
    }

    fn on_message<'a>(&'a self, cx: &'a mut Cx, message: Message) -> Pending<'a, Option<Route>> {
        Box::pin(async move { Flow::on_message(self, cx, &message).await })
    }

    fn on_turn_error(&self, cx: &Cx, error: &Error) -> AfterError {
        Flow::on_turn_error(self, cx, error)
    }
}
