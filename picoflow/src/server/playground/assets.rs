//! The page's files, embedded as they are: there is no build step.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

macro_rules! files {
    ($($media_type:literal: $($file:literal),+;)*) => {
        [$($((concat!("/playground/", $file), $media_type, include_str!(concat!("assets/", $file))),)+)*]
    };
}

pub(super) fn add_to<S: Clone + Send + Sync + 'static>(router: Router<S>) -> Router<S> {
    let page = (
        "/playground/",
        "text/html; charset=utf-8",
        include_str!("assets/index.html"),
    );
    let files = files! {
        "text/css; charset=utf-8": "style.css";
        "text/javascript; charset=utf-8": "app.js", "api.js", "chat.js", "diagram.js", "dom.js", "inspector.js", "timeline.js",
            "vendor/dagre.js", "vendor/marked.js", "vendor/purify.js", "vendor/eventsource-parser.js";
    };
    let add = |router: Router<S>, (path, media_type, text)| {
        router.route(
            path,
            get(async move || ([(CONTENT_TYPE, media_type)], text)),
        )
    };
    files.into_iter().chain([page]).fold(router, add)
}
