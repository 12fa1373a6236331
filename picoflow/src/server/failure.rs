//! Failures as clients see them: a true status, a stable code, and nothing internal.

use std::time::Duration;

use axum::Json;
use axum::extract::rejection::{JsonRejection, PathRejection, QueryRejection};
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use axum::http::header::RETRY_AFTER;
use axum::response::{IntoResponse, Response};
use serde::de::DeserializeOwned;
use tokio::task::JoinError;

use super::wire::{Envelope, common_headers};
use crate::{Error, ErrorCode};

pub(super) struct Failure {
    status: StatusCode,
    retry_after: Option<Duration>,
    pub envelope: Box<Envelope>,
}

impl Failure {
    pub fn new(status: StatusCode, code: ErrorCode, message: impl Into<String>) -> Self {
        let is_brief = matches!(
            status,
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE
        );
        Self {
            status,
            retry_after: is_brief.then_some(Duration::from_secs(1)),
            envelope: Box::new(Envelope {
                success: false,
                code: Some(code.as_str()),
                ..Envelope::plain(message, None)
            }),
        }
    }

    pub fn too_large() -> Self {
        Self::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            ErrorCode::InputTooLarge,
            "The request body is too large",
        )
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::log(&error);
        Self::of(&error)
    }
}

impl Failure {
    /// Logs what is the server's fault.
    pub fn log(error: &Error) {
        use ErrorCode::*;
        if !status_of(error.code()).is_server_error() {
            return;
        }
        let cause = match error.code() {
            StoreFailed | SessionTooNew | ShuttingDown | InvalidConfig | ServiceMissing | StateInUse
            | InvalidRoute | LimitExceeded | ToolTimeout | ApprovalUnavailable => error.to_string(),
            _ => "left out, as it may quote the conversation; see the session's `errors`, or use `trace_content`"
                .into(),
        };
        tracing::error!(code = %error.code(), session = error.session().map(tracing::field::display), cause, "a request failed");
    }

    /// For an error that is logged elsewhere.
    pub fn of(error: &Error) -> Self {
        let mut failure = Self::new(status_of(error.code()), error.code(), message_of(error));
        failure.envelope.session = error.session();
        failure.retry_after = error.retry_after().or(failure.retry_after);
        failure
    }
}

fn status_of(code: ErrorCode) -> StatusCode {
    use ErrorCode::*;
    match code {
        InvalidRequest => StatusCode::BAD_REQUEST,
        Refused => StatusCode::FORBIDDEN,
        FlowNotFound | EntryNotFound => StatusCode::NOT_FOUND,
        SessionConflict | SessionFlowMismatch | RequestIdReused | RequestAbandoned
        | ApprovalNotPending | NotHandedOver | RewindRefused | EffectRepeated | Cancelled => {
            StatusCode::CONFLICT
        }
        SessionGone => StatusCode::GONE,
        InputTooLarge | ContextOverflow => StatusCode::PAYLOAD_TOO_LARGE,
        FileRefused => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        ModelBlocked | SignalNotHandled => StatusCode::UNPROCESSABLE_ENTITY,
        SessionBusy | TooManySignals => StatusCode::TOO_MANY_REQUESTS,
        ModelFailed | EmptyResponse | ResponseRejected | OutputTruncated | InvalidDecision => {
            StatusCode::BAD_GATEWAY
        }
        StoreFailed | ShuttingDown | SessionTooNew => StatusCode::SERVICE_UNAVAILABLE,
        ModelTimeout | ToolTimeout => StatusCode::GATEWAY_TIMEOUT,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// An error's own message is passed on only where it just describes the request.
fn message_of(error: &Error) -> String {
    use ErrorCode::*;
    let fixed = match error.code() {
        FlowNotFound => "There is no such flow",
        SessionFlowMismatch => "The session belongs to another flow",
        EffectRepeated => "That may have been done already",
        Cancelled => "The turn was stopped",
        SessionBusy => "The session is busy with other turns",
        ModelBlocked => "The model refused to answer",
        ContextOverflow => "The conversation is too long for the model",
        SessionUnreadable => "The stored session cannot be read",
        // The whole error also names the step and the model.
        FileRefused if let Some(cause) = std::error::Error::source(error) => {
            return format!("A file cannot be used: {cause}");
        }
        code => match status_of(code) {
            StatusCode::BAD_GATEWAY => "The model gave no usable answer",
            StatusCode::SERVICE_UNAVAILABLE => "The service is unavailable; try again",
            StatusCode::GATEWAY_TIMEOUT => "The turn took too long",
            status if status.is_client_error() => return error.to_string(),
            _ => "The turn failed",
        },
    };
    fixed.into()
}

pub(super) fn missing_session() -> Error {
    Error::new(ErrorCode::SessionGone, "The session is missing")
}

impl From<JoinError> for Failure {
    fn from(cause: JoinError) -> Self {
        Error::caused_by(ErrorCode::Panicked, "The request's task failed", cause).into()
    }
}

impl From<JsonRejection> for Failure {
    fn from(rejection: JsonRejection) -> Self {
        let mut message = rejection.body_text();
        message.truncate(message.floor_char_boundary(300));
        match rejection.status() {
            StatusCode::PAYLOAD_TOO_LARGE => Self::too_large(),
            status @ StatusCode::UNSUPPORTED_MEDIA_TYPE => {
                Self::new(status, ErrorCode::InvalidRequest, message)
            }
            _ => Self::new(StatusCode::BAD_REQUEST, ErrorCode::InvalidRequest, message),
        }
    }
}

impl From<QueryRejection> for Failure {
    fn from(rejection: QueryRejection) -> Self {
        Error::invalid(rejection.body_text()).into()
    }
}

impl From<PathRejection> for Failure {
    fn from(rejection: PathRejection) -> Self {
        Error::invalid(rejection.body_text()).into()
    }
}

impl Failure {
    pub fn code(&self) -> &'static str {
        self.envelope.code.unwrap_or_default()
    }

    /// With its status, and a body in another protocol's form.
    pub fn with_body(&self, body: impl IntoResponse) -> Response {
        let seconds = self.retry_after.map(|wait| wait.as_millis().div_ceil(1000));
        (
            self.status,
            seconds.map(|seconds| [(RETRY_AFTER, seconds.to_string())]),
            common_headers(self.envelope.session),
            body,
        )
            .into_response()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        self.with_body(Json(&self.envelope))
    }
}

/// A JSON body whose rejection is an envelope. Requiring its content type keeps other sites' forms out.
pub(super) struct Body<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, state: &S) -> Result<Self, Failure> {
        Ok(Self(Json::from_request(request, state).await?.0))
    }
}
