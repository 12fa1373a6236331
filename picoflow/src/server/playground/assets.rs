//! The page's files. `npm run build` in `web/` makes them, so that a user's build needs no Node.

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;

pub(super) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let file = |media_type: &'static str, text: &'static str| {
        get(async move || {
            (
                [(CONTENT_TYPE, format!("{media_type}; charset=utf-8"))],
                text,
            )
        })
    };
    Router::new()
        .route(
            "/playground/",
            file("text/html", include_str!("assets/index.html")),
        )
        .route(
            "/playground/app.css",
            file("text/css", include_str!("assets/app.css")),
        )
        .route(
            "/playground/app.js",
            file("text/javascript", include_str!("assets/app.js")),
        )
}
