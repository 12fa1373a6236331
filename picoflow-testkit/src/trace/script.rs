//! Gives a turn's model calls the answers that they once got.

use std::sync::Arc;

use parking_lot::Mutex;
use picoflow::__private::replay::{Call, gist};
use picoflow::provider::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};

/// The calls that the running turn has yet to make.
#[derive(Clone, Default)]
pub(crate) struct Script(Arc<Mutex<Vec<Call>>>);

impl Script {
    pub fn set(&self, calls: &[Call]) {
        *self.0.lock() = calls.to_vec();
    }

    /// By step, and not by the whole request, which the fix under test may well change.
    fn take(&self, request: &ModelRequest) -> Option<Call> {
        let mut calls = self.0.lock();
        let of_step = |call: &Call| call.step == request.step();
        let first = calls.iter().position(of_step)?;
        let asked = Some(gist(request));
        let same = calls
            .iter()
            .position(|call| of_step(call) && call.asked == asked);
        Some(calls.remove(same.unwrap_or(first)))
    }
}

#[derive(Clone)]
pub(crate) struct Traced<P> {
    pub script: Script,
    pub otherwise: P,
}

impl<P: Provider> Provider for Traced<P> {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        match self.script.take(request) {
            Some(call) => call.outcome.inspect(|response| sink.push(response.text())),
            None => self.otherwise.complete(request, sink).await,
        }
    }

    fn telemetry_name(&self) -> Option<&str> {
        self.otherwise.telemetry_name()
    }
}
