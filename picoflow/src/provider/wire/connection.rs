//! One attempt, from a request to its response.

use std::fmt;

use reqwest::header::HeaderMap;
use reqwest::{Client, Response, Url};

use super::credential::{CredentialSource, unavailable};
use super::kept::Author;
use super::{Api, Credential, Outgoing, OutputMode, Post, failure, read};
use crate::provider::{ModelRequest, ModelResponse, ProviderError, TextSink};

const MESSAGE_BYTES: usize = 600;
/// Local servers take any word as a key, and hiding such a word would only garble a message.
const SHORTEST_SECRET: usize = 8;

#[derive(Clone)]
pub struct Connection {
    pub(super) http: Client,
    pub(super) url: Url,
    pub(super) key: Option<Credential>,
    pub(super) key_header: Option<&'static str>,
    pub(super) credential_source: Option<CredentialSource>,
    pub(super) headers: HeaderMap,
    pub(super) output_mode: Option<OutputMode>,
}

impl Connection {
    pub fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    pub async fn complete<A: Api>(
        &self,
        api: &A,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let (headers, credential) = self.authorize(request).await?;
        let response = self.exchange(api, request, &headers, sink).await;
        response.map_err(|error| self.presentable(error, credential.as_ref()))
    }

    /// Posts `body` to the URL that `route` makes of the base URL.
    #[cfg(feature = "knowledge")]
    pub async fn embed<T: serde::de::DeserializeOwned>(
        &self,
        model: &str,
        tenant: Option<&str>,
        route: impl FnOnce(&mut Url),
        body: serde_json::Value,
    ) -> Result<T, ProviderError> {
        /// Enough for a batch of the longest vectors.
        const REPLY_BYTES: usize = 16 << 20;
        let request = ModelRequest::new(crate::data::Model::new("embedder", model));
        let request = tenant.into_iter().fold(request, ModelRequest::with_tenant);
        let (headers, credential) = self.authorize(&request).await?;
        let mut url = self.url.clone();
        route(&mut url);
        let post = Post { url, headers, body };
        let exchange = async {
            let response = failure::check(post.send(&self.http).await).await?;
            let reply = read::Limited::new(response, REPLY_BYTES).text().await?;
            read::parse(&reply, false)
        };
        exchange
            .await
            .map_err(|error| self.presentable(error, credential.as_ref()))
    }

    async fn authorize(
        &self,
        request: &ModelRequest,
    ) -> Result<(HeaderMap, Option<Credential>), ProviderError> {
        let credential = match &self.credential_source {
            Some(source) => Some(
                source(request.clone())
                    .await
                    .map_err(|error| unavailable(error.into_inner()))?,
            ),
            None => self.key.clone(),
        };
        let mut headers = self.headers.clone();
        if let Some(credential) = &credential {
            let (name, value) = credential
                .header(self.key_header)
                .map_err(|error| unavailable(error.into()))?;
            headers.insert(name, value);
        }
        Ok((headers, credential))
    }

    async fn exchange<A: Api>(
        &self,
        api: &A,
        request: &ModelRequest,
        headers: &HeaderMap,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let author = Author {
            api: A::NAME,
            server: self.host(),
        };
        let prepare =
            |author| Outgoing::new(api, request, self.output_mode, author, sink.has_reader());
        let outgoing = prepare(Some(author))?;
        let response = match self.post(api, &outgoing, headers).await {
            // Stored reasoning can go stale, as when a key moves to another account. It would then
            // fail every later turn.
            Err(error) if failure::refuses_reasoning(&error) && outgoing.has_reasoning() => {
                self.post(api, &prepare(None)?, headers).await?
            }
            response => response?,
        };
        let answer = read::answer::<A::Reader>(response, request.answer_bytes, sink).await?;
        Ok(answer.into_response(&outgoing, author))
    }

    async fn post<A: Api>(
        &self,
        api: &A,
        outgoing: &Outgoing<'_>,
        headers: &HeaderMap,
    ) -> Result<Response, ProviderError> {
        let mut post = Post {
            url: self.url.clone(),
            headers: headers.clone(),
            body: api.body(outgoing),
        };
        api.route(&mut post.url, outgoing);
        api.add_headers(&mut post.headers, &post.body.fields);
        failure::check(api.post(&self.http, post).await).await
    }

    /// Some servers quote the key that they refuse. It is hidden before the message is cut, since a
    /// cut could leave half of it.
    fn presentable(
        &self,
        mut error: ProviderError,
        credential: Option<&Credential>,
    ) -> ProviderError {
        let in_headers = self
            .headers
            .values()
            .filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let secrets = credential
            .map(Credential::secret)
            .into_iter()
            .chain(in_headers)
            .chain(self.url.query());
        for secret in secrets.filter(|secret| secret.len() >= SHORTEST_SECRET) {
            error.message = error.message.replace(secret, "[key]");
        }
        error.message = error.message[..error.message.floor_char_boundary(MESSAGE_BYTES)]
            .trim()
            .into();
        error
    }
}

impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection")
            .field("host", &self.host())
            .finish_non_exhaustive()
    }
}
