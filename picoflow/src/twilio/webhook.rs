//! A request that Twilio has signed, and the answers to one.

use std::collections::BTreeSet;

use aws_lc_rs::hmac;
use axum::body::Bytes;
use axum::extract::{FromRequest, OriginalUri, Request};
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::api::Api;
use super::{Line, Twilio};
use crate::{Error, ErrorCode};

/// Twilio's debugger shows it to the account's owner.
pub(super) struct Refusal(pub StatusCode, pub String);

pub(super) struct Webhook {
    /// In the order in which they are signed.
    fields: BTreeSet<(String, String)>,
    /// Where Twilio reached the router.
    pub root: String,
}

impl FromRequest<Twilio> for Webhook {
    type Rejection = Refusal;

    async fn from_request(request: Request, twilio: &Twilio) -> Result<Self, Refusal> {
        let (head, body) = request.into_parts();
        let body = Bytes::from_request(Request::from_parts(head.clone(), body), &()).await;
        let body = body.map_err(|cause| Refusal(cause.status(), cause.body_text()))?;
        let webhook = Self::verify(&head, &body, twilio.api())?;
        *twilio.api().last_root.lock() = Some(webhook.root.clone());
        Ok(webhook)
    }
}

impl Webhook {
    pub fn verify(head: &Parts, body: &[u8], api: &Api) -> Result<Self, Refusal> {
        let signature = header(head, "x-twilio-signature").unwrap_or_default();
        let signature = BASE64_STANDARD.decode(signature).unwrap_or_default();
        let fields: BTreeSet<_> = form_urlencoded::parse(body).into_owned().collect();
        let signed_fields: String = fields
            .iter()
            .flat_map(|(name, value)| [name.as_str(), value])
            .collect();
        let path = head.uri.path_and_query().map_or("", |it| it.as_str());
        let key = api.key();
        let is_signed = |url: &str| {
            hmac::verify(&key, [url, &signed_fields].concat().as_bytes(), &signature).is_ok()
        };
        let is_root = |root: &String| {
            spellings(root).iter().any(|root| match head.method {
                // Twilio's docs warn that a WebSocket's URL may be signed with a slash at its end.
                Method::GET => ["", "/"]
                    .iter()
                    .any(|end| is_signed(&format!("{}{path}{end}", websocket_url(root)))),
                _ => is_signed(&format!("{root}{path}")),
            })
        };
        let roots = api
            .public_url
            .clone()
            .map_or_else(|| likely_roots(head), |url| vec![url]);
        let Some(root) = roots.into_iter().find(is_root) else {
            let message = "X-Twilio-Signature does not fit the auth token and this URL";
            return Err(Refusal(StatusCode::FORBIDDEN, message.into()));
        };
        Ok(Self { fields, root })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        let (_, value) = self.fields.iter().find(|(given, _)| given == name)?;
        Some(value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn require(&self, name: &str) -> Result<&str, Refusal> {
        let lacking = || {
            Refusal(
                StatusCode::BAD_REQUEST,
                format!("The request has no {name}"),
            )
        };
        self.get(name).ok_or_else(lacking)
    }
}

impl Twilio {
    /// Fails unless both the flow and this number of ours are served.
    pub(super) fn line_for(&self, flow: &str, number: &str) -> Result<Line, Refusal> {
        self.engine.diagram(flow)?;
        let unknown = || Refusal(StatusCode::NOT_FOUND, "This number is not served".into());
        self.api().line(number).ok_or_else(unknown)
    }
}

/// The first value, which is that of the outermost proxy.
fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    let values = head.headers.get(name)?.to_str().ok()?;
    values.split(',').next().map(str::trim)
}

/// Anyone can send these headers, but only Twilio a signature that fits them.
fn likely_roots(head: &Parts) -> Vec<String> {
    let whole = head
        .extensions
        .get::<OriginalUri>()
        .map_or("", |uri| uri.path());
    let mount = whole.strip_suffix(head.uri.path()).unwrap_or_default();
    let prefix = header(head, "x-forwarded-prefix")
        .unwrap_or_default()
        .trim_end_matches('/');
    let mut forwarded = header(head, "forwarded").unwrap_or_default().split(';');
    let hosts = [
        forwarded.find_map(|pair| Some(pair.trim().strip_prefix("host=")?.trim_matches('"'))),
        header(head, "x-forwarded-host"),
        header(head, "host"),
        head.uri.authority().map(Authority::as_str),
    ];
    let roots = |host| ["https", "http"].map(|scheme| format!("{scheme}://{host}{prefix}{mount}"));
    hosts.into_iter().flatten().flat_map(roots).collect()
}

/// Twilio signs some URLs with their port, and some without.
fn spellings(root: &str) -> Vec<String> {
    let Ok(url) = reqwest::Url::parse(root) else {
        return Vec::new();
    };
    let start = format!("{}://{}", url.scheme(), url.host_str().unwrap_or_default());
    let (port, path) = (
        url.port_or_known_default().unwrap_or_default(),
        url.path().trim_end_matches('/'),
    );
    vec![
        root.into(),
        format!("{start}{path}"),
        format!("{start}:{port}{path}"),
    ]
}

pub(super) fn websocket_url(url: &str) -> String {
    url.replacen("http", "ws", 1)
}

pub(super) fn twiml(verbs: &str) -> Response {
    let document = format!(r#"<?xml version="1.0" encoding="UTF-8"?><Response>{verbs}</Response>"#);
    ([(CONTENT_TYPE, "text/xml")], document).into_response()
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match error.code() {
            ErrorCode::FlowNotFound => StatusCode::NOT_FOUND,
            ErrorCode::InvalidRequest | ErrorCode::FileRefused => StatusCode::BAD_REQUEST,
            ErrorCode::InputTooLarge => StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::SessionBusy => StatusCode::TOO_MANY_REQUESTS,
            code => return Self(StatusCode::SERVICE_UNAVAILABLE, code.to_string()),
        };
        Self(status, error.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        (self.0, self.1).into_response()
    }
}
