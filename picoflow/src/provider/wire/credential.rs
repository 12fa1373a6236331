use std::sync::Arc;

use futures_util::future::BoxFuture;
use reqwest::header::{HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use crate::error::{BoxError, Error, ErrorCode, HookError, describe};
use crate::provider::{ModelRequest, ProviderError, ProviderErrorKind};

pub(super) type CredentialSource =
    Arc<dyn Fn(ModelRequest) -> BoxFuture<'static, Result<Credential, HookError>> + Send + Sync>;

/// What one request is authenticated with, as a builder's `credential_from` gives it. Its `Debug`
/// output hides it.
#[derive(Clone, Debug)]
pub struct Credential {
    secret: SecretString,
    is_token: bool,
}

impl Credential {
    /// An API key, which goes in the provider's own header. White space around it is dropped.
    pub fn api_key(key: impl AsRef<str>) -> Self {
        Self {
            secret: key.as_ref().trim().into(),
            is_token: false,
        }
    }

    /// An OAuth token, as of Microsoft Entra or Google Cloud, which goes in `Authorization`.
    pub fn bearer_token(token: impl AsRef<str>) -> Self {
        Self {
            is_token: true,
            ..Self::api_key(token)
        }
    }

    pub(super) fn secret(&self) -> &str {
        self.secret.expose_secret()
    }

    /// A vendor with no header for keys takes them as tokens.
    pub(super) fn header(
        &self,
        key_header: Option<&str>,
    ) -> Result<(HeaderName, HeaderValue), Error> {
        match key_header.filter(|_| !self.is_token) {
            Some(name) => secret_header(name, self.secret()),
            None => secret_header("authorization", &format!("Bearer {}", self.secret())),
        }
    }
}

pub(super) fn secret_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Error> {
    let convert = || {
        let mut value = HeaderValue::try_from(value)?;
        value.set_sensitive(true);
        Ok::<_, BoxError>((HeaderName::try_from(name)?, value))
    };
    convert().map_err(|cause| {
        Error::caused_by(
            ErrorCode::InvalidConfig,
            format_args!("The header `{name}` cannot be sent"),
            cause,
        )
    })
}

/// The source's own [`ProviderError`] passes through, so that it can ask for a retry.
pub(super) fn unavailable(cause: BoxError) -> ProviderError {
    match cause.downcast::<ProviderError>() {
        Ok(error) => *error,
        Err(cause) => ProviderError::new(
            ProviderErrorKind::Unauthorized,
            format!("no credential: {}", describe(&*cause)),
        ),
    }
}
