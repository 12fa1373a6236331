use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// A model of a registered provider, with its parameters. It is cheap to clone.
///
/// ```
/// use picoflow::Model;
///
/// let model = Model::new("openai", "gpt-6-luna").with_temperature(0.2).with_param("seed", 7);
/// assert_eq!(model.to_string(), "openai/gpt-6-luna");
/// ```
///
/// # What is sent
///
/// | `Model` method | What is sent |
/// |---|---|
/// | `with_temperature` | It is left out where it is refused: while an OpenAI model reasons or Claude thinks, and from Claude 4.7 on. |
/// | `with_max_tokens` | It covers reasoning too. Anthropic requires one, and gets 16,384 by default. Responses gets at least 16. |
/// | `with_reasoning_effort` | The vendor's word, or `none`, which a model that always thinks gets as a low effort. Gemini 2 and Claude before 4.6 get a budget: 1,024, 2,048, 4,096 or 8,192 tokens for `minimal`, `low`, `medium` or more, or a number that you give. |
/// | `with_param` | Any other field. Null takes one out. An object joins the one that picoflow sends, field by field, except on Chat Completions, where it replaces it. |
///
/// What a model takes is told from its name, or for a deployment from `Model::new("azure",
/// "desk").alias_of("gpt-6-luna")`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
#[must_use]
pub struct Model(Arc<Settings>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    provider: String,
    name: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    alias_of: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    temperature: Option<f64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_tokens: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    reasoning_effort: Option<String>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    params: Map<String, Value>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    fallbacks: Vec<Model>,
}

impl Model {
    /// The model `name` of the provider that the engine knows as `provider`.
    pub fn new(provider: impl Into<String>, name: impl Into<String>) -> Self {
        Self(Arc::new(Settings {
            provider: provider.into(),
            name: name.into(),
            ..Settings::default()
        }))
    }

    /// Sets the sampling temperature.
    pub fn with_temperature(mut self, temperature: f64) -> Self {
        Arc::make_mut(&mut self.0).temperature = Some(temperature);
        self
    }

    /// Limits the tokens of one answer.
    pub fn with_max_tokens(mut self, tokens: u32) -> Self {
        Arc::make_mut(&mut self.0).max_tokens = Some(tokens);
        self
    }

    /// Sets the reasoning effort in the provider's own words, such as `low`. They differ by model.
    pub fn with_reasoning_effort(mut self, effort: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).reasoning_effort = Some(effort.into());
        self
    }

    /// Adds a parameter that the provider passes through unchanged. Null takes out one that it would send.
    pub fn with_param(mut self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        Arc::make_mut(&mut self.0)
            .params
            .insert(name.into(), value.into());
        self
    }

    /// Names another model of the same provider. The parameters stay.
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        let settings = Arc::make_mut(&mut self.0);
        let name = name.into();
        if name != settings.name {
            settings.alias_of = None;
        }
        settings.name = name;
        self
    }

    /// Says which model a deployment or an alias stands for, so that it is sent only what that one takes.
    ///
    /// ```
    /// let model = picoflow::Model::new("azure", "front-desk").alias_of("gpt-6-luna");
    /// assert_eq!((model.name(), model.underlying_name()), ("front-desk", "gpt-6-luna"));
    /// ```
    pub fn alias_of(mut self, model: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).alias_of = Some(model.into());
        self
    }

    /// Adds a model to ask when this one is down, silent, rate limited or out of credit. One that keeps failing is passed over
    /// at once, and tried again later. A refusal of the request itself goes to no fallback.
    ///
    /// After one timeout or three failures in a row, a process passes the model over for 30 s. Then one call tries it,
    /// and each failure doubles the rest, up to 5 minutes. A rate limit or a refused key counts only for its tenant.
    ///
    /// ```
    /// use picoflow::Model;
    ///
    /// let model = Model::new("openai", "gpt-6-luna").or(Model::new("anthropic", "claude-haiku-4-5"));
    /// ```
    pub fn or(mut self, mut fallback: Self) -> Self {
        let later = std::mem::take(&mut Arc::make_mut(&mut fallback.0).fallbacks);
        Arc::make_mut(&mut self.0)
            .fallbacks
            .extend([fallback].into_iter().chain(later));
        self
    }

    pub(crate) fn fallbacks(&self) -> &[Self] {
        &self.0.fallbacks
    }

    /// Parameters that are passed through mean something only to the provider that they were set for.
    pub(crate) fn moved_to(mut self, target: &Self) -> Self {
        let settings = Arc::make_mut(&mut self.0);
        if settings.provider != target.provider() {
            settings.provider = target.provider().into();
            settings.params.clear();
        }
        self.with_name(target.name())
    }

    /// The name that the provider is registered under.
    pub fn provider(&self) -> &str {
        &self.0.provider
    }

    /// The provider's name for the model.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The model that it is an [alias of](Self::alias_of), or else its name.
    pub fn underlying_name(&self) -> &str {
        self.0.alias_of.as_deref().unwrap_or(self.name())
    }

    /// The sampling temperature, if set.
    pub fn temperature(&self) -> Option<f64> {
        self.0.temperature
    }

    /// The limit on an answer's tokens, if set.
    pub fn max_tokens(&self) -> Option<u32> {
        self.0.max_tokens
    }

    /// The reasoning effort, if set.
    pub fn reasoning_effort(&self) -> Option<&str> {
        self.0.reasoning_effort.as_deref()
    }

    /// The parameters to pass through.
    pub fn params(&self) -> &Map<String, Value> {
        &self.0.params
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.provider(), self.name())
    }
}
