//! What every built-in provider's builder holds.

use reqwest::Url;
use reqwest::header::HeaderMap;
use secrecy::{ExposeSecret, SecretString};

use super::credential::{CredentialSource, secret_header};
use super::{Connection, Credential, OutputMode};
use crate::error::Error;

#[derive(Clone, Copy)]
pub struct Vendor {
    pub name: &'static str,
    /// What its environment variables start with.
    pub variables: &'static str,
    pub base_url: &'static str,
    /// With none, a key goes as a bearer token.
    pub key_header: Option<&'static str>,
}

#[derive(Clone, Default)]
pub struct Settings {
    pub base_url: Option<String>,
    pub key: Option<Credential>,
    pub credential_source: Option<CredentialSource>,
    pub headers: Vec<(String, SecretString)>,
    pub output_mode: Option<OutputMode>,
}

// `OpenAiBuilder` promises these, and a builder never calls its credential source.
impl std::panic::UnwindSafe for Settings {}
impl std::panic::RefUnwindSafe for Settings {}

impl Settings {
    pub fn read_env(&mut self, vendor: Vendor) {
        let read = |name| {
            let value = std::env::var(format!("{}_{name}", vendor.variables));
            value.ok().filter(|value| !value.trim().is_empty())
        };
        if let Some(key) = read("API_KEY") {
            self.key = Some(Credential::api_key(key));
        }
        if let Some(url) = read("BASE_URL") {
            self.base_url = Some(url);
        }
    }

    pub fn connect(self, vendor: Vendor) -> Result<Connection, Error> {
        let Vendor {
            name, variables, ..
        } = vendor;
        let parse = |url: &str| {
            Url::parse(url.trim())
                .ok()
                .filter(|url| matches!(url.scheme(), "http" | "https"))
        };
        let url = parse(self.base_url.as_deref().unwrap_or(vendor.base_url)).ok_or_else(|| {
            Error::config(format!(
                "The {name} base URL must be a URL that starts with http:// or https://"
            ))
        })?;

        let key = self.key.filter(|key| !key.secret().is_empty());
        let is_hosted = parse(vendor.base_url).is_some_and(|hosted| hosted.host() == url.host());
        if is_hosted && key.is_none() && self.credential_source.is_none() {
            let remedy = format!("Set {variables}_API_KEY and call from_env, or call api_key");
            return Err(Error::config(format!("{name} needs a key. {remedy}")));
        }
        if let Some(key) = &key {
            key.header(vendor.key_header)?;
        }
        let headers = self
            .headers
            .iter()
            .map(|(name, value)| secret_header(name, value.expose_secret().trim()));

        Ok(Connection {
            headers: headers.collect::<Result<HeaderMap, _>>()?,
            http: crate::tls::http_client(&url)?,
            url,
            key,
            key_header: vendor.key_header,
            credential_source: self.credential_source,
            output_mode: self.output_mode,
        })
    }
}

/// The methods and the `Debug` impl of a builder that has a `settings` field.
macro_rules! connection_methods {
    ($builder:ident) => {
        impl $builder {
            /// Adds a header to every request.
            pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
                self.settings
                    .headers
                    .push((name.into(), value.into().into()));
                self
            }

            /// Asks `source` for the credential of each attempt, in place of a fixed key: for a key of
            /// each tenant, or a token that expires.
            ///
            /// Its error fails the attempt as [`Unauthorized`](crate::provider::ProviderErrorKind::Unauthorized),
            /// unless it is a [`ProviderError`](crate::provider::ProviderError) with a kind of its own.
            pub fn credential_from<Source, Pending>(mut self, source: Source) -> Self
            where
                Source: Fn($crate::provider::ModelRequest) -> Pending + Send + Sync + 'static,
                Pending:
                    Future<Output = $crate::Result<$crate::provider::Credential>> + Send + 'static,
            {
                self.settings.credential_source = Some(std::sync::Arc::new(move |request| {
                    Box::pin(source(request))
                }));
                self
            }

            /// Chooses how structured output and decisions are asked for. The default suits the server
            /// and the model.
            pub fn output_mode(mut self, mode: $crate::provider::OutputMode) -> Self {
                self.settings.output_mode = Some(mode);
                self
            }
        }

        impl std::fmt::Debug for $builder {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.debug_struct(stringify!($builder)).finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use connection_methods;
