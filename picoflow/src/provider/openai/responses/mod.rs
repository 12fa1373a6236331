//! The Responses API, used without its stored state.

mod reply;
mod request;

use reqwest::Url;

use super::dialect::Dialect;
use crate::provider::wire::{Api, Body, Outgoing, end_path_with};
use crate::provider::{ModelRequest, OutputMode};

pub(super) struct Responses(pub Dialect);

impl Api for Responses {
    const NAME: &'static str = "responses";

    type Reader = reply::Assembly;

    fn takes_file(&self, media_type: &str) -> bool {
        !["audio/", "video/"]
            .iter()
            .any(|kind| media_type.starts_with(kind))
    }

    fn output_mode(&self, request: &ModelRequest) -> OutputMode {
        self.0.output_mode(request)
    }

    fn route(&self, base: &mut Url, _: &Outgoing<'_>) {
        end_path_with(base, "/responses");
    }

    fn body(&self, outgoing: &Outgoing<'_>) -> Body {
        request::body(self.0, outgoing)
    }
}
