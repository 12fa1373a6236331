//! Failures with their own messages, which a developer may see.

use axum::Json;
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Deserialize;

use crate::server::failure::Failure;
use crate::{Error, SessionId};

pub(super) type Answer<T> = Result<Json<T>, Refusal>;

pub(super) struct Refusal(pub Failure);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let mut failure = Failure::of(&error);
        failure.envelope.message = error.to_string();
        Self(failure)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        self.0.into_response()
    }
}

/// The session that the path names.
pub(super) struct Named(pub SessionId);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Failure;

    async fn from_request_parts(request: &mut Parts, state: &S) -> Result<Self, Failure> {
        #[derive(Deserialize)]
        struct Segment {
            id: String,
        }

        let Path(Segment { id }) = Path::from_request_parts(request, state).await?;
        let wrong = |_| Error::invalid(format!("'{id:.64}' is not a session id, which is a UUID"));
        Ok(Self(id.parse().map_err(wrong)?))
    }
}
