//! Chooses who answers, from the flags and the environment.

use picoflow::provider::{Price, Prices};
use picoflow::{EngineBuilder, Result};
use picoflow_examples::stand_in::StandIn;

/// The provider that the flows name.
pub const NAMED: &str = "openai";

#[derive(clap::Args)]
#[group(skip)]
pub struct Options {
    /// The API to call. The default is the first whose API_KEY or BASE_URL is set
    #[arg(long, global = true)]
    provider: Option<Api>,
    /// The model for every step. Or set OPENAI_MODEL, ANTHROPIC_MODEL or GEMINI_MODEL
    #[arg(long, global = true)]
    model: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Api {
    /// Chat Completions at OPENAI_BASE_URL. With no URL, OpenAI's own Responses API
    Openai,
    /// The Responses API, also at OPENAI_BASE_URL
    OpenaiResponses,
    /// Anthropic's Messages API
    Anthropic,
    /// The Gemini API
    Gemini,
}

impl Api {
    pub fn variable(self, name: &str) -> Option<String> {
        let vendor = match self {
            Self::Openai | Self::OpenaiResponses => "OPENAI",
            Self::Anthropic => "ANTHROPIC",
            Self::Gemini => "GEMINI",
        };
        std::env::var(format!("{vendor}_{name}"))
            .ok()
            .filter(|value| !value.trim().is_empty())
    }

    fn is_set_up(&self) -> bool {
        self.variable("API_KEY").is_some() || self.variable("BASE_URL").is_some()
    }
}

impl Options {
    /// With `None` the stand-in answers.
    pub fn api(&self) -> Option<Api> {
        let mut vendors = [Api::Openai, Api::Anthropic, Api::Gemini].into_iter();
        self.provider.or_else(|| vendors.find(Api::is_set_up))
    }
}

/// Adds a real model or else the stand-in, and gives a line that says which.
#[cfg_attr(not(feature = "network"), expect(unused_variables))]
pub fn add(builder: EngineBuilder, options: &Options) -> Result<(EngineBuilder, String)> {
    #[cfg(feature = "network")]
    if let Some(api) = options.api() {
        return crate::vendor::add(builder, api, options.model.clone());
    }
    let banner = "Using a rule-based stand-in, not a model. \
        For a real one, set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY.";
    let free = Prices::new().with(NAMED, "stand-in", Price::per_million(0.0, 0.0));
    let builder = builder.provider(NAMED, StandIn).prices(free);
    Ok((builder.only_model(NAMED, "stand-in"), banner.into()))
}
