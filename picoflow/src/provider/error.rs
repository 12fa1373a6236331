use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::data::{Model, Usage, is_default};
use crate::error::{Error, ErrorCode};

/// The kinds of [`ProviderError`], which decide whether the engine retries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ProviderErrorKind {
    /// No connection, or it broke. Retried.
    Unreachable,
    /// No answer in time. Retried.
    Timeout,
    /// Too many requests for now. Retried.
    RateLimited,
    /// The provider failed. Retried.
    Server,
    /// The reply could not be understood, or was cut short. Retried.
    MalformedResponse,
    /// The key is missing, wrong or not allowed.
    Unauthorized,
    /// The account has no credit left.
    QuotaExhausted,
    /// The provider refuses the request as it is.
    InvalidRequest,
    /// The request does not fit the model's context window.
    ContextOverflow,
    /// A safety filter refused the request. It takes the path of a refusal.
    Blocked,
    /// A fault that no recovery hook may hide, such as a mock whose script ran out.
    Fatal,
}

/// A failed attempt to call a provider.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ProviderError {
    kind: ProviderErrorKind,
    pub(super) message: String,
    pub(super) status: Option<u16>,
    pub(super) retry_after: Option<Duration>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) retryable: Option<bool>,
    /// What picoflow adds to the provider's own message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) hint: Option<Box<str>>,
    /// The adapter refused a file of the user's, and sent nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) is_about_file: bool,
    /// The server has no model of that name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_about_model: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    usage: Option<Box<Usage>>,
}

impl ProviderError {
    /// A failure with the provider's own message. It must not contain a key.
    pub fn new(kind: ProviderErrorKind, message: impl Into<String>) -> Self {
        Self {
            kind,
            message: message.into(),
            status: None,
            retry_after: None,
            retryable: None,
            hint: None,
            is_about_file: false,
            is_about_model: false,
            usage: None,
        }
    }

    /// Sets the HTTP status.
    #[must_use]
    pub fn with_status(mut self, status: u16) -> Self {
        self.status = Some(status);
        self
    }

    /// Sets how long the provider asked to be left alone.
    #[must_use]
    pub fn with_retry_after(mut self, wait: Duration) -> Self {
        self.retry_after = Some(wait);
        self
    }

    /// Says whether another attempt can help, whatever the kind.
    #[must_use]
    pub fn with_retryable(mut self, is_retryable: bool) -> Self {
        self.retryable = Some(is_retryable);
        self
    }

    /// Sets the tokens of an answer that was billed, and could not be used.
    #[must_use]
    pub fn with_usage(mut self, usage: Usage) -> Self {
        self.usage = (!usage.is_zero()).then(|| usage.into());
        self
    }

    /// The kind of failure.
    pub fn kind(&self) -> ProviderErrorKind {
        self.kind
    }

    /// The provider's message.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The HTTP status.
    pub fn status(&self) -> Option<u16> {
        self.status
    }

    /// How long the provider asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Whether the engine tries again when no hook decides.
    pub fn is_retryable(&self) -> bool {
        use ProviderErrorKind::*;
        let usually = matches!(
            self.kind,
            Unreachable | Timeout | RateLimited | Server | MalformedResponse
        );
        self.retryable.unwrap_or(usually)
    }

    /// The tokens that the attempt used although it failed.
    pub fn usage(&self) -> Usage {
        self.usage.as_deref().copied().unwrap_or_default()
    }

    pub(crate) fn of_fallback(mut self, model: &Model) -> Self {
        self.message = format!("its fallback {model} failed: {}", self.message);
        self
    }

    pub(crate) fn into_error(self, what: String) -> Error {
        let wait = self.retry_after;
        Error::caused_by(self.code(), what, self).with_retry_after(wait)
    }

    pub(crate) fn code(&self) -> ErrorCode {
        match self.kind {
            ProviderErrorKind::Timeout => ErrorCode::ModelTimeout,
            ProviderErrorKind::ContextOverflow => ErrorCode::ContextOverflow,
            ProviderErrorKind::Blocked => ErrorCode::ModelBlocked,
            _ if self.is_about_file => ErrorCode::FileRefused,
            _ => ErrorCode::ModelFailed,
        }
    }
}

impl fmt::Display for ProviderError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(status) = self.status {
            write!(f, "HTTP {status}: ")?;
        }
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, " ({hint})"))
    }
}

impl std::error::Error for ProviderError {}
