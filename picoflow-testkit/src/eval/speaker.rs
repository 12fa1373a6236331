//! A model that is no part of the flow: the user's, or the judge's.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use picoflow::provider::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
use picoflow::{Model, Usage};

const ATTEMPTS: u32 = 3;
const TIMEOUT: Duration = Duration::from_secs(300);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

type Ask =
    dyn Fn(ModelRequest) -> BoxFuture<'static, Result<ModelResponse, ProviderError>> + Send + Sync;

pub(super) struct Speaker {
    ask: Box<Ask>,
    model: Model,
}

impl Speaker {
    pub fn new(provider: impl Provider, model: Model) -> Self {
        let provider = Arc::new(provider);
        let ask = move |request: ModelRequest| -> BoxFuture<'static, _> {
            let provider = Arc::clone(&provider);
            Box::pin(async move { provider.complete(&request, TextSink::default()).await })
        };
        Self {
            ask: Box::new(ask),
            model,
        }
    }

    pub fn request(&self, prompt: String) -> ModelRequest {
        ModelRequest::new(self.model.clone()).with_prompt(prompt)
    }

    /// It asks again after a fault that may pass, and after an answer that `read` cannot use.
    pub async fn ask<T>(
        &self,
        request: ModelRequest,
        usage: &mut Usage,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<T, String> {
        let mut problem = String::new();
        for attempt in 0..ATTEMPTS {
            match tokio::time::timeout(TIMEOUT, (self.ask)(request.clone())).await {
                Ok(Ok(response)) => {
                    *usage += response.usage();
                    match read(response.text().trim()) {
                        Some(answer) => return Ok(answer),
                        None => {
                            problem =
                                format!("its answer cannot be used: '{:.200}'", response.text())
                        }
                    }
                }
                Ok(Err(error)) if error.is_retryable() && attempt + 1 < ATTEMPTS => {
                    let pause = error
                        .retry_after()
                        .unwrap_or(Duration::from_secs(1 << attempt));
                    tokio::time::sleep(pause.min(LONGEST_PAUSE)).await;
                }
                Ok(Err(error)) => return Err(error.to_string()),
                Err(_) => problem = format!("it did not answer in {TIMEOUT:?}"),
            }
        }
        Err(problem)
    }
}
