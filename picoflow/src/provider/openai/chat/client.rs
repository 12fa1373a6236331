//! Posts a chat completion through async-openai, and takes the response back unread.
//!
//! async-openai would retry by itself, drop an error's headers, log a reply that it cannot parse,
//! and read a stream ahead with no bound.

use std::fmt;

use async_openai::config::Config;
use async_openai::error::OpenAIError;
use async_openai::middleware::HttpRequestFactory;
use reqwest::header::HeaderMap;
use reqwest::{Client, Response, Url};
use secrecy::SecretString;
use serde::Serialize;

use crate::error::BoxError;
use crate::provider::wire::Post;

pub(super) async fn post(
    http: &Client,
    post: Post<impl Serialize + Send>,
) -> Result<Response, BoxError> {
    let endpoint = Endpoint {
        url: post.url,
        headers: post.headers,
        no_key: SecretString::default(),
    };
    let sender = http.clone();
    let service = tower::service_fn(move |request: HttpRequestFactory| {
        let sender = sender.clone();
        async move {
            let response = sender.execute(request.build().await?).await?;
            Err::<Response, _>(OpenAIError::Boxed(Box::new(Unread(response))))
        }
    });
    let client = async_openai::Client::build(http.clone(), endpoint).with_http_service(service);
    match client.chat().create_byot::<_, ()>(post.body).await {
        Err(OpenAIError::Boxed(unread)) => Ok(unread.downcast::<Unread>()?.0),
        Err(OpenAIError::Reqwest(cause)) => Err(cause.into()),
        Err(other) => Err(other.into()),
        Ok(()) => Err("async-openai took the response".into()),
    }
}

/// An error is the one thing that async-openai passes from its HTTP service to its caller untouched.
#[derive(Debug)]
struct Unread(Response);

impl fmt::Display for Unread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an unread response")
    }
}

impl std::error::Error for Unread {}

/// async-openai's own configuration panics on a key with a newline, and can send an admin key.
struct Endpoint {
    url: Url,
    headers: HeaderMap,
    no_key: SecretString,
}

impl Config for Endpoint {
    fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    fn url(&self, _path: &str) -> String {
        self.url.to_string()
    }

    fn query(&self) -> Vec<(&str, &str)> {
        Vec::new()
    }

    fn api_base(&self) -> &str {
        self.url.as_str()
    }

    fn api_key(&self) -> &SecretString {
        &self.no_key
    }
}
