//! A model call that users' code makes itself.

use super::model_call;
use crate::error::Error;
use crate::flow::cx::Cx;
use crate::flow::policy::CallPolicy;
use crate::flow::recovery::{LlmError, LlmErrorKind};
use crate::provider::{ModelRequest, ModelResponse};

impl Cx {
    /// Asks one of the engine's providers, outside any step's memory, as a guard does. The call counts
    /// towards the session's usage and the turn's limits, passes the middleware, and is traced.
    ///
    /// `policy` goes over the flow's. Only a provider's retryable errors are tried again.
    pub async fn call_model(
        &mut self,
        mut request: ModelRequest,
        policy: CallPolicy,
    ) -> Result<ModelResponse, Error> {
        let budget = self.turn.plan.budget(policy)?;
        request.model = self.turn.runtime.providers.serving(request.model);
        request.origin = self.origin();
        request.answer_bytes = self.limits().answer_bytes;
        let mut attempts = 0;
        let cause = loop {
            attempts += 1;
            match model_call::attempt(self, &request, budget, model_call::Purpose::Other).await? {
                Ok(response) => return Ok(*response),
                Err(cause) if cause.is_retryable() && budget.allows_retry(attempts, &cause) => {
                    model_call::back_off(self, budget, attempts, &cause).await?;
                }
                Err(cause) => break cause,
            }
        };
        let error = LlmError {
            kind: LlmErrorKind::Provider(cause),
            model: request.model,
            attempts,
            is_alternate: false,
        };
        Err(error.into_error(self.step_id()))
    }
}
