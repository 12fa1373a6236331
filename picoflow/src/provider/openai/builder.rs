use std::fmt;

use async_openai::Client;
use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use reqwest::Url;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use secrecy::{ExposeSecret, SecretString};

use super::request::Dialect;
use super::{OpenAi, failure};
use crate::error::{Error, ErrorCode};

const OPENAI_HOST: &str = "api.openai.com";

/// Sets up an [`OpenAi`] provider.
#[derive(Clone, Default)]
#[must_use]
pub struct OpenAiBuilder {
    base_url: Option<String>,
    key: SecretString,
    is_azure: bool,
    headers: Vec<(String, SecretString)>,
    dialect: Dialect,
}

impl OpenAiBuilder {
    /// Takes the key from `OPENAI_API_KEY` and the URL from `OPENAI_BASE_URL`, where they are set.
    pub fn from_env(mut self) -> Self {
        let read = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        self.key = read("OPENAI_API_KEY").map_or(self.key, Into::into);
        self.base_url = read("OPENAI_BASE_URL").or(self.base_url);
        self
    }

    /// Sets the key, which is sent as a bearer token. White space around it is dropped.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        (self.key, self.is_azure) = (key.into().into(), false);
        self
    }

    /// Sets an Azure key, which is sent in the `api-key` header. Also set the
    /// [`base_url`](Self::base_url): `https://NAME.openai.azure.com/openai/v1`, or a deployment's
    /// URL with its `?api-version=`.
    pub fn azure_key(mut self, key: impl Into<String>) -> Self {
        (self.key, self.is_azure) = (key.into().into(), true);
        self
    }

    /// Sets the URL that `/chat/completions` is added to. Its query is kept.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.base_url = Some(url.into());
        self
    }

    /// Adds a header to every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into().into()));
        self
    }

    /// Turns on OpenAI's strict mode for each schema that it can express. The model must then write
    /// every field, so defaults do not apply.
    pub fn strict_schemas(mut self) -> Self {
        self.dialect.is_strict = true;
        self
    }

    /// Checks the URL, key and headers. It makes no request.
    pub fn build(mut self) -> Result<OpenAi, Error> {
        let url = self.base_url.take().unwrap_or_else(|| format!("https://{OPENAI_HOST}/v1"));
        let url = Url::parse(url.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url =
            url.ok_or_else(|| Error::config("The OpenAI base URL must be a URL that starts with http:// or https://"))?;
        let key = self.key.expose_secret().trim();
        let is_openai = url.host_str() == Some(OPENAI_HOST);
        if key.is_empty() && is_openai {
            return Err(Error::config("OpenAI needs a key. Set OPENAI_API_KEY and call from_env, or call api_key"));
        }
        self.dialect.limits_completion_tokens =
            is_openai || self.is_azure || url.domain().is_some_and(|domain| domain.ends_with(".azure.com"));

        let authentication =
            if self.is_azure { ("api-key", key.to_owned()) } else { ("authorization", format!("Bearer {key}")) };
        let others = self.headers.iter().map(|(name, value)| (&**name, value.expose_secret().trim().to_owned()));
        let headers = (!key.is_empty())
            .then_some(authentication)
            .into_iter()
            .chain(others)
            .map(header)
            .collect::<Result<_, _>>()?;

        let http = crate::tls::http_client(&url)?;
        let client = Client::build(http.clone(), Endpoint { url, key: key.into(), headers });
        // This replaces async-openai's retries, and keeps the status and headers that it would drop.
        let client = client.with_http_service(tower::service_fn(move |request: HttpRequestFactory| {
            let http = http.clone();
            async move {
                let response = http.execute(request.build().await?).await?;
                if response.status().is_success() {
                    Ok(response)
                } else {
                    Err(OpenAIError::Boxed(Box::new(failure::of_response(response).await)))
                }
            }
        }));
        Ok(OpenAi { client, dialect: self.dialect })
    }
}

fn header((name, value): (&str, String)) -> Result<(HeaderName, HeaderValue), Error> {
    let invalid = |cause: crate::error::BoxError| {
        Error::caused_by(ErrorCode::InvalidConfig, format_args!("The header `{name}` cannot be sent"), cause)
    };
    let mut value = HeaderValue::try_from(value).map_err(|cause| invalid(cause.into()))?;
    value.set_sensitive(true);
    Ok((HeaderName::try_from(name).map_err(|cause| invalid(cause.into()))?, value))
}

impl fmt::Debug for OpenAiBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenAiBuilder").finish_non_exhaustive()
    }
}

/// async-openai's own configuration panics on a key with a newline, and can send an admin key.
#[derive(Clone)]
pub(super) struct Endpoint {
    url: Url,
    key: SecretString,
    headers: HeaderMap,
}

impl Endpoint {
    /// The key, and the last word of each header's value, which may be one.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let values = self.headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        std::iter::once(self.key.expose_secret()).chain(values)
    }

    pub fn host(&self) -> Option<&str> {
        self.url.host_str()
    }
}

impl Config for Endpoint {
    fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    fn url(&self, path: &str) -> String {
        let mut url = self.url.clone();
        // Azure's portal shows the whole URL, and people paste that.
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/').trim_end_matches(path)));
        url.into()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        self.url.as_str()
    }

    fn api_key(&self) -> &SecretString {
        &self.key
    }
}
