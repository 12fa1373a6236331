//! Keeps other sites out: a foreign Host is DNS rebinding, and a foreign Origin a forged request.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::uri::{Authority, Uri};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

const POLICY: &str = "default-src 'self'; img-src 'self' data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

pub(super) async fn own_pages_only(
    State(hosts): State<Arc<[String]>>,
    request: Request,
    next: Next,
) -> Response {
    let headers = request.headers();
    // HTTP/2 has the authority in the URI.
    let host = headers
        .get(HOST)
        .map_or(request.uri().authority().cloned(), |host| {
            Authority::try_from(host.as_bytes()).ok()
        });
    let host = host.filter(|host| {
        hosts
            .iter()
            .any(|allowed| allowed.eq_ignore_ascii_case(host.host()))
    });
    let origin = headers.get(ORIGIN).map(|origin| {
        Uri::try_from(origin.as_bytes())
            .ok()
            .and_then(|origin| origin.authority().cloned())
    });
    if host.is_none() || origin.is_some_and(|origin| origin != host) {
        return (
            StatusCode::FORBIDDEN,
            "The playground answers only its own pages, on localhost or an allowed host",
        )
            .into_response();
    }
    (
        [
            (CONTENT_SECURITY_POLICY, POLICY),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (CACHE_CONTROL, "no-store"),
        ],
        next.run(request).await,
    )
        .into_response()
}
