//! The Chat Completions API.

mod calls;
mod client;
mod reply;
mod request;

use reqwest::{Client, Response, Url};

use super::dialect::Dialect;
use crate::error::BoxError;
use crate::provider::wire::{Api, Body, Outgoing, Post, end_path_with};
use crate::provider::{ModelRequest, OutputMode};

pub(super) struct Chat(pub Dialect);

impl Api for Chat {
    const NAME: &'static str = "chat";

    type Reader = reply::Assembly;

    fn output_mode(&self, request: &ModelRequest) -> OutputMode {
        match request.model().params().get("response_format") {
            // That parameter takes the schema's place, so the prompt must have it.
            Some(format) if format["type"] != "json_schema" => OutputMode::Json,
            _ => self.0.output_mode(request),
        }
    }

    fn route(&self, base: &mut Url, _: &Outgoing<'_>) {
        end_path_with(base, "/chat/completions");
    }

    fn body(&self, outgoing: &Outgoing<'_>) -> Body {
        request::body(self.0, outgoing)
    }

    async fn post(&self, http: &Client, post: Post) -> Result<Response, BoxError> {
        client::post(http, post).await
    }
}
