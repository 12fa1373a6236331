//! What the built-in providers share, so that an adapter is little more than its mapping.
//!
//! A request becomes an [`Outgoing`], which an [`Api`] writes as a body. A [`Connection`] posts that,
//! and the API's [`Reader`] makes an [`Answer`] of the reply.

mod answer;
mod body;
mod connection;
mod credential;
mod failure;
mod history;
mod kept;
mod known;
mod outgoing;
mod read;
mod retry_hints;
mod said;
mod settings;
mod speech;
mod think;

use reqwest::header::HeaderMap;
use reqwest::{Client, Response, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) use answer::{Answer, Block, Extra, Finish, extend_field};
pub(super) use body::{Body, Fields, object};
pub(super) use connection::Connection;
pub use credential::Credential;
#[cfg(feature = "openai")]
pub(super) use failure::inside_success;
pub(super) use failure::malformed;
pub(super) use history::{ToolResult, Turn};
#[cfg(any(feature = "anthropic", feature = "openai"))]
pub(super) use known::Maker;
pub(super) use known::{Known, Reasoning};
pub use outgoing::OutputMode;
pub(super) use outgoing::{Outgoing, Output};
pub(super) use said::Said;
pub(super) use settings::{Settings, Vendor, connection_methods};
pub(super) use speech::{Call, Piece, Speech};

use super::{ModelRequest, ProviderError, TextSink};
use crate::error::BoxError;

/// What Gemini takes in place of the signature of a call that it did not make.
pub(super) const SKIP_SIGNATURE: &str = "skip_thought_signature_validator";

/// One wire format.
pub(super) trait Api: Sync {
    /// Stored with provider data, so it must never change.
    const NAME: &'static str;

    type Reader: Reader;

    /// How to ask for structured output, if the user has not chosen.
    fn output_mode(&self, request: &ModelRequest) -> OutputMode;

    /// The schema of structured output as the server can enforce it, if it can.
    fn native_schema(&self, schema: &Value) -> Option<Value> {
        Some(schema.clone())
    }

    /// Whether a file that is not text can be sent.
    fn takes_file(&self, media_type: &str) -> bool;

    /// Whether a request says where its cached part ends, which added context must follow.
    fn marks_cache(&self, _: &ModelRequest) -> bool {
        false
    }

    /// Makes the base URL that of this request.
    fn route(&self, base: &mut Url, outgoing: &Outgoing<'_>);

    fn body(&self, outgoing: &Outgoing<'_>) -> Body<impl Serialize + Send, impl Serialize + Send>;

    fn add_headers(&self, _headers: &mut HeaderMap, _fields: &Fields) {}

    fn post(
        &self,
        http: &Client,
        post: Post<impl Serialize + Send>,
    ) -> impl Future<Output = Result<Response, BoxError>> + Send {
        post.send(http)
    }
}

pub(super) struct Post<Body> {
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Body,
}

impl<Body: Serialize> Post<Body> {
    /// The body is written at once, so that it is not held twice while the model works.
    fn send(self, http: &Client) -> impl Future<Output = Result<Response, BoxError>> {
        let request = http
            .post(self.url)
            .headers(self.headers)
            .header("content-type", "application/json");
        let body = serde_json::to_vec(&self.body);
        async move { Ok(request.body(body?).send().await?) }
    }
}

/// Makes an answer of a reply. Errors that a reply holds are taken out before it gets here.
pub(super) trait Reader: Default + Send {
    type Whole: DeserializeOwned;
    type Event: DeserializeOwned;

    fn whole(reply: Self::Whole) -> Result<Answer, ProviderError>;

    /// Takes the next event of a stream. Gives the answer if that was the last.
    fn event(
        &mut self,
        event: Self::Event,
        sink: TextSink<'_>,
    ) -> Result<Option<Answer>, ProviderError>;

    /// The stream is over, by `[DONE]` or not, and no event has given the answer.
    fn end(self, _is_done: bool) -> Result<Answer, ProviderError> {
        Err(cut_short())
    }
}

pub(super) fn cut_short() -> ProviderError {
    malformed("the stream ended before the answer did")
}

/// Never complete, since vendors keep adding reasons.
pub(super) fn unfinished(reason: &str) -> ProviderError {
    malformed(format!("the model stopped with no usable answer: {reason}"))
}

/// Adds `ending` to a URL's path, unless it is there: portals show the whole URL, and people paste that.
pub(super) fn end_path_with(url: &mut Url, ending: &str) {
    let base = url.path().trim_end_matches('/').trim_end_matches(ending);
    url.set_path(&format!("{base}{ending}"));
}

/// A budget of thinking tokens, for a model that knows no levels of effort.
pub(super) fn thinking_budget(effort: &str) -> u32 {
    match effort {
        "none" => 0,
        "minimal" => 1024,
        "low" => 2048,
        "medium" => 4096,
        other => other.parse().unwrap_or(8192),
    }
}
