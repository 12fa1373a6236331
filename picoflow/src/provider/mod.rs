//! The port to language models. Implement [`Provider`] to add one.

mod decision;
mod error;
#[cfg(feature = "openai")]
mod openai;
mod request;
mod response;

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

pub(crate) use decision::{ChatDecider, DynDecisionProvider};
pub use decision::{DecisionProvider, DecisionRequest, DecisionResponse, Question, QuestionKind};
pub use error::{ProviderError, ProviderErrorKind};
#[cfg(feature = "openai")]
pub use openai::{OpenAi, OpenAiBuilder};
pub use request::{ModelRequest, ToolSpec};
pub use response::{FinishReason, ModelResponse};

/// A chat model, or a service that hosts several.
///
/// A provider makes one attempt for each call. Retries, backoff and timeouts are the engine's.
///
/// ```
/// use picoflow::provider::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
///
/// struct Parrot;
///
/// impl Provider for Parrot {
///     async fn complete(&self, request: &ModelRequest, _: TextSink<'_>) -> Result<ModelResponse, ProviderError> {
///         let heard = request.messages().last().map_or("", |message| message.text());
///         Ok(ModelResponse::new(heard))
///     }
/// }
/// ```
pub trait Provider: Send + Sync + 'static {
    /// Returns the model's whole answer. A provider that can stream also pushes the answer's
    /// text to `sink` as it arrives.
    fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> impl Future<Output = Result<ModelResponse, ProviderError>> + Send;
}

impl<P: Provider> Provider for Arc<P> {
    fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> impl Future<Output = Result<ModelResponse, ProviderError>> + Send {
        P::complete(self, request, sink)
    }
}

pub(crate) trait DynProvider: Send + Sync {
    fn complete_boxed<'a>(
        &'a self,
        request: &'a ModelRequest,
        sink: TextSink<'a>,
    ) -> BoxFuture<'a, Result<ModelResponse, ProviderError>>;
}

impl<P: Provider> DynProvider for P {
    fn complete_boxed<'a>(
        &'a self,
        request: &'a ModelRequest,
        sink: TextSink<'a>,
    ) -> BoxFuture<'a, Result<ModelResponse, ProviderError>> {
        Box::pin(self.complete(request, sink))
    }
}

/// Where a [`Provider`] sends text as the model writes it. The default has no reader.
#[derive(Clone, Copy, Default)]
pub struct TextSink<'a>(Option<&'a (dyn Fn(&str) + Sync)>);

impl<'a> TextSink<'a> {
    /// A sink that hands each piece of text to `reader`.
    pub fn new(reader: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self(Some(reader))
    }

    /// Whether anyone reads it. If not, there is no need to stream.
    pub fn has_reader(&self) -> bool {
        self.0.is_some()
    }

    /// Sends the next piece of text.
    pub fn push(&self, text: &str) {
        if let Some(reader) = self.0.filter(|_| !text.is_empty()) {
            reader(text);
        }
    }
}

impl fmt::Debug for TextSink<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextSink").field("has_reader", &self.has_reader()).finish()
    }
}
