//! The port to language models. Implement [`Provider`] to add one.

#[cfg(feature = "anthropic")]
mod anthropic;
mod decision;
#[cfg(feature = "knowledge")]
mod embedder;
mod error;
mod fair_queue;
#[cfg(feature = "gemini")]
mod gemini;
mod health;
#[cfg(feature = "openai")]
mod openai;
mod origin;
mod prices;
mod registry;
mod request;
mod response;
mod tool;
#[cfg(any(feature = "anthropic", feature = "gemini", feature = "openai"))]
#[cfg_attr(
    not(all(feature = "anthropic", feature = "gemini", feature = "openai")),
    allow(dead_code, reason = "no one adapter uses all of it")
)]
mod wire;

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;

#[cfg(feature = "anthropic")]
pub use anthropic::{Anthropic, AnthropicBuilder};
pub(crate) use decision::{ChatDecider, DynDecisionProvider};
pub use decision::{DecisionProvider, DecisionRequest, DecisionResponse, Question, QuestionKind};
#[cfg(feature = "knowledge")]
pub use embedder::{Embedder, EmbeddingRequest};
pub use error::{ProviderError, ProviderErrorKind};
pub(crate) use fair_queue::FairQueue;
#[cfg(feature = "gemini")]
pub use gemini::{Gemini, GeminiBuilder};
#[cfg(feature = "openai")]
pub use openai::{Dialect, OpenAi, OpenAiBuilder};
pub(crate) use origin::{Context, Origin};
pub use prices::{Price, Prices};
pub(crate) use registry::Providers;
pub use request::ModelRequest;
pub use response::{FinishReason, ModelResponse};
pub use tool::ToolSpec;
#[cfg(any(feature = "anthropic", feature = "gemini", feature = "openai"))]
pub use wire::{Credential, OutputMode};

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
///
/// # The built-in providers
///
/// They shape each request so that the strictest server takes it, and what is stored does not change:
///
/// - The user and the assistant take turns. Neighbouring messages of one side are joined, words that the assistant
///   opened with are quoted in the first message, and a short note stands between a tool's result and a user's message.
/// - A call id that the server would refuse is mapped, always to the same one.
/// - Reasoning and signatures are stored, and go back only to the same provider name, API and host. If that server
///   refuses them, the request is sent once more without them.
/// - A leading `<think>` block is reasoning, and is never shown.
/// - A file that the provider cannot take is refused by name. If another provider has already answered it, a note
///   stands in.
///
/// A stream that is cut short is a failed attempt, never a partial answer. So is an unknown stop reason, except on Chat
/// Completions, whose servers have many words for a normal end.
///
/// # Prompt caching
///
/// It needs no set-up. While a step's prompt and tools stay the same, each request starts with the bytes of the last.
/// OpenAI and Gemini cache that by themselves. Anthropic gets one mark after the prompt, which sessions share, and one
/// after the history. `with_param("cache_control", ..)` changes both, and null turns them off.
///
/// Added context and a form's progress come after the last mark, and spoil nothing. For that, Responses requests to
/// GPT-5.6 and later get marks too, at OpenAI and Azure; Chat Completions gets none. From Claude 5.5 on, the server
/// drops the thinking that followed such context, since the next request lacks it. A prompt that changes, `offers`, a
/// summary and a cut each spoil the cache from that point, so prefer a batched window to one that slides.
/// `Session::usage` and spans count cached, cache-written and reasoning tokens.
pub trait Provider: Send + Sync + 'static {
    /// Returns the model's whole answer. A provider that can stream also pushes the answer's
    /// text to `sink` as it arrives. One that gives `sink` nothing for [30 s](crate::Limits::model_silence) has timed out.
    fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> impl Future<Output = Result<ModelResponse, ProviderError>> + Send;

    /// What spans give as `gen_ai.provider.name`, such as `gcp.gemini`. With `None`, they give the
    /// name that the provider is registered under.
    fn telemetry_name(&self) -> Option<&str> {
        None
    }
}

impl<P: Provider> Provider for Arc<P> {
    fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> impl Future<Output = Result<ModelResponse, ProviderError>> + Send {
        P::complete(self, request, sink)
    }

    fn telemetry_name(&self) -> Option<&str> {
        P::telemetry_name(self)
    }
}

pub(crate) trait DynProvider: Send + Sync {
    /// The response is boxed, since it is moved through a dozen futures.
    fn complete_boxed<'a>(
        &'a self,
        request: &'a ModelRequest,
        sink: TextSink<'a>,
    ) -> BoxFuture<'a, Result<Box<ModelResponse>, ProviderError>>;

    fn vendor(&self) -> Option<&str>;
}

impl<P: Provider> DynProvider for P {
    fn complete_boxed<'a>(
        &'a self,
        request: &'a ModelRequest,
        sink: TextSink<'a>,
    ) -> BoxFuture<'a, Result<Box<ModelResponse>, ProviderError>> {
        Box::pin(async move { self.complete(request, sink).await.map(Box::new) })
    }

    fn vendor(&self) -> Option<&str> {
        self.telemetry_name()
    }
}

/// Where a [`Provider`] sends text as the model writes it. The default has no reader.
#[derive(Clone, Copy, Default)]
pub struct TextSink<'a> {
    reader: Option<&'a (dyn Fn(&str) + Sync)>,
    /// It is told of each sign of life.
    watcher: Option<&'a (dyn Fn() + Sync)>,
}

impl<'a> TextSink<'a> {
    /// A sink that hands each piece of text to `reader`.
    pub fn new(reader: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self {
            reader: Some(reader),
            watcher: None,
        }
    }

    /// Whether anyone reads it, or watches it for [silence](crate::Limits::model_silence). If not, there is no need to stream.
    pub fn has_reader(&self) -> bool {
        self.reader.is_some() || self.watcher.is_some()
    }

    /// Sends the next piece of text.
    pub fn push(&self, text: &str) {
        self.keep_alive();
        if let Some(reader) = self.reader.filter(|_| !text.is_empty()) {
            reader(text);
        }
    }

    /// Says that the model is at work although it has no text, as while it reasons or writes a tool call.
    pub fn keep_alive(&self) {
        self.watcher.iter().for_each(|watcher| watcher());
    }

    pub(crate) fn watched_by(self, watcher: Option<&'a (dyn Fn() + Sync)>) -> Self {
        Self { watcher, ..self }
    }
}

impl fmt::Debug for TextSink<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextSink")
            .field("has_reader", &self.has_reader())
            .finish()
    }
}
