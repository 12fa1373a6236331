use super::OpenAi;
use super::dialect::{Dialect, Server};
use crate::error::Error;
use crate::provider::Credential;
use crate::provider::wire::{Settings, Vendor, connection_methods};

const OPENAI: Vendor = Vendor {
    name: "OpenAI",
    variables: "OPENAI",
    base_url: "https://api.openai.com/v1",
    key_header: None,
};

/// Sets up an [`OpenAi`] provider.
#[derive(Clone, Default)]
#[must_use]
pub struct OpenAiBuilder {
    settings: Settings,
    is_azure: bool,
    is_strict: bool,
    uses_responses: bool,
}

impl OpenAiBuilder {
    /// Takes the key from `OPENAI_API_KEY` and the URL from `OPENAI_BASE_URL`, where they are set.
    pub fn from_env(mut self) -> Self {
        self.settings.read_env(OPENAI);
        self
    }

    /// Speaks the Responses API in place of Chat Completions. OpenAI's current models use tools while
    /// they reason only through this one. OpenAI is asked to store nothing.
    pub fn responses(mut self) -> Self {
        self.uses_responses = true;
        self
    }

    /// Sets the key, which is sent as a bearer token. White space around it is dropped.
    pub fn api_key(mut self, key: impl Into<String>) -> Self {
        self.settings.key = Some(Credential::api_key(key.into()));
        self.is_azure = false;
        self
    }

    /// Sets an Azure key, which is sent in the `api-key` header. Also set the
    /// [`base_url`](Self::base_url): `https://NAME.openai.azure.com/openai/v1`, or a deployment's
    /// URL with its `?api-version=`.
    pub fn azure_key(self, key: impl Into<String>) -> Self {
        Self {
            is_azure: true,
            ..self.api_key(key)
        }
    }

    /// Sets the URL that `/chat/completions` or `/responses` is added to. Its query is kept.
    pub fn base_url(mut self, url: impl Into<String>) -> Self {
        self.settings.base_url = Some(url.into());
        self
    }

    /// Turns on OpenAI's strict mode for each schema that it can express. The model must then write
    /// every field, with null for one that it would leave out.
    pub fn strict_schemas(mut self) -> Self {
        self.is_strict = true;
        self
    }

    /// Checks the URL, key and headers. It makes no request.
    pub fn build(self) -> Result<OpenAi, Error> {
        let key_header = self.is_azure.then_some("api-key");
        let connection = self.settings.connect(Vendor {
            key_header,
            ..OPENAI
        })?;
        let server = if self.is_azure {
            Server::Azure
        } else {
            Server::at(connection.host())
        };
        let dialect = Dialect {
            server,
            is_strict: self.is_strict,
        };
        Ok(OpenAi {
            connection,
            dialect,
            uses_responses: self.uses_responses,
        })
    }
}

connection_methods!(OpenAiBuilder);
