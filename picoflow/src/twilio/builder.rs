use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use reqwest::redirect::Policy;
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;
use tokio::sync::Semaphore;

use super::Twilio;
use super::api::{Api, Lines};
use crate::messaging::Messaging;
use crate::voice::Voice;
use crate::{Engine, Result, tls};

/// Sets up a [`Twilio`].
#[must_use]
pub struct TwilioBuilder {
    account: String,
    token: SecretString,
    base_url: String,
    public_url: Option<String>,
    lines: Lines,
    apology: Option<String>,
    voice: Voice,
    max_calls: u16,
}

/// What holds for one of your numbers.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Line {
    pub(super) tenant: Option<String>,
    pub(super) context: Option<Value>,
    pub(super) template: Option<String>,
    pub(super) transfer_to: Option<String>,
    pub(super) relay: BTreeMap<&'static str, String>,
}

impl Twilio {
    /// For the account with this SID and auth token.
    pub fn builder(account_sid: &str, auth_token: &str) -> TwilioBuilder {
        TwilioBuilder {
            account: account_sid.trim().into(),
            token: auth_token.trim().into(),
            base_url: "https://api.twilio.com".into(),
            public_url: None,
            lines: Box::new(|_| Some(Line::new())),
            apology: None,
            voice: Voice::new(),
            max_calls: 2000,
        }
    }
}

impl TwilioBuilder {
    /// Names another API than `https://api.twilio.com`, such as a region's.
    pub fn base_url(mut self, url: &str) -> Self {
        self.base_url = url.trim().into();
        self
    }

    /// Says where Twilio reaches the router, such as `https://example.com/hooks`. By default that is read from each request's
    /// `Host`, `X-Forwarded-Host` and `X-Forwarded-Prefix`, and a replica asks for no delivery status before its first request.
    pub fn public_url(mut self, url: &str) -> Self {
        self.public_url = Some(url.trim().trim_end_matches('/').into());
        self
    }

    /// Sets what holds for each of your numbers, which `line_of` gets without any `whatsapp:`. One with `None` is not served.
    ///
    /// ```
    /// use picoflow::twilio::{Line, Twilio};
    ///
    /// let twilio = Twilio::builder("AC…", "the auth token").lines(|number| match number {
    ///     "+15125550100" => Some(Line::new().tenant("austin").transfer_to("+15125550199")),
    ///     "+13055550100" => Some(Line::new().tenant("miami").relay("language", "es-US")),
    ///     _ => None,
    /// });
    /// ```
    pub fn lines(mut self, line_of: impl Fn(&str) -> Option<Line> + Send + Sync + 'static) -> Self {
        self.lines = Box::new(line_of);
        self
    }

    /// Sets what is texted when a turn fails.
    pub fn apology(mut self, text: impl Into<String>) -> Self {
        self.apology = Some(text.into());
        self
    }

    /// Sets the phrases and the patience of calls.
    pub fn voice(mut self, voice: Voice) -> Self {
        self.voice = voice;
        self
    }

    /// Limits the calls of this process. A further caller gets the busy signal. The default is 2,000.
    pub fn max_calls(mut self, calls: u16) -> Self {
        self.max_calls = calls;
        self
    }

    /// For the flows of `engine`. It fails on an empty token, and on an SID or a URL that is malformed.
    pub fn build(self, engine: Engine) -> Result<Twilio> {
        let is_sid = self.account.starts_with("AC")
            && self.account.bytes().all(|it| it.is_ascii_alphanumeric());
        if !is_sid {
            return Err(
                "Twilio's account SID begins with AC, and has only letters and digits".into(),
            );
        }
        if self.token.expose_secret().is_empty() {
            return Err("Twilio's auth token is empty, so anyone could sign a request".into());
        }
        let base_url = http_url("base", &self.base_url)?;
        if let Some(url) = &self.public_url {
            http_url("public", url)?;
        }
        let api = Api {
            // A file's link leads on to Twilio's storage. No other host gets the token.
            client: tls::client_for(&base_url, Policy::limited(3))?,
            engine: engine.clone(),
            account: self.account,
            token: self.token,
            base_url,
            last_root: self.public_url.clone().into(),
            public_url: self.public_url,
            lines: self.lines,
        };
        let mut messaging = Messaging::new(engine.clone(), api);
        if let Some(apology) = &self.apology {
            messaging = messaging.apology(apology);
        }
        Ok(Twilio {
            engine,
            messaging,
            voice: self.voice.into(),
            free_calls: Arc::new(Semaphore::new(self.max_calls.into())),
        })
    }
}

fn http_url(which: &str, text: &str) -> Result<reqwest::Url> {
    let url = reqwest::Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| format!("Twilio's {which} URL must be one of https:// or http://").into())
}

impl fmt::Debug for TwilioBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TwilioBuilder").field(&self.account).finish()
    }
}

impl Line {
    /// One with no tenant.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets its sessions' [tenant](crate::Turn::tenant).
    pub fn tenant(mut self, tenant: impl Into<String>) -> Self {
        self.tenant = Some(tenant.into());
        self
    }

    /// Sets its sessions' [context](crate::Turn::context).
    pub fn context(mut self, context: Value) -> Self {
        self.context = Some(context);
        self
    }

    /// Names the approved template for a WhatsApp reply that comes over 24 hours after the customer's last message. Its
    /// variable `{{1}}` gets the reply. With none, such a reply is cancelled.
    pub fn whatsapp_template(mut self, content_sid: impl Into<String>) -> Self {
        self.template = Some(content_sid.into());
        self
    }

    /// Sets the number that a call goes to when it is [handed over](crate::HandOver). With none, the call ends.
    pub fn transfer_to(mut self, number: impl Into<String>) -> Self {
        self.transfer_to = Some(number.into());
        self
    }

    /// Sets an attribute of `<ConversationRelay>`, such as `language`, `voice` or `hints`.
    pub fn relay(mut self, attribute: &'static str, value: impl Into<String>) -> Self {
        self.relay.insert(attribute, value.into());
        self
    }
}
