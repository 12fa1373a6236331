//! Chooses who answers, from the flags and the environment.

use picoflow::provider::{Anthropic, Gemini, OpenAi};
use picoflow::{EngineBuilder, Result};
use picoflow_examples::stand_in::StandIn;

/// The provider that the flows name.
const NAMED: &str = "openai";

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
enum Api {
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
    fn variable(self, name: &str) -> Option<String> {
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

/// Adds a real model or else the stand-in, and gives a line that says which.
pub fn add(builder: EngineBuilder, options: Options) -> Result<(EngineBuilder, String)> {
    let found = || {
        [Api::Openai, Api::Anthropic, Api::Gemini]
            .into_iter()
            .find(Api::is_set_up)
    };
    let Some(api) = options.provider.or_else(found) else {
        let banner = "Using a rule-based stand-in, not a model. \
            For a real one, set OPENAI_API_KEY, ANTHROPIC_API_KEY or GEMINI_API_KEY.";
        return Ok((
            builder
                .provider(NAMED, StandIn)
                .only_model(NAMED, "stand-in"),
            banner.into(),
        ));
    };

    let openai = OpenAi::builder().from_env();
    let (builder, provider, title, default_model) = match api {
        Api::Openai if api.variable("BASE_URL").is_some() => (
            builder.provider(NAMED, openai.build()?),
            NAMED,
            "Chat Completions",
            None,
        ),
        Api::Openai | Api::OpenaiResponses => (
            builder.provider(NAMED, openai.responses().build()?),
            NAMED,
            "the Responses API",
            None,
        ),
        Api::Anthropic => {
            let builder = builder.provider("anthropic", Anthropic::builder().from_env().build()?);
            (
                builder,
                "anthropic",
                "the Anthropic API",
                Some("claude-sonnet-5-5"),
            )
        }
        Api::Gemini => {
            let builder = builder.provider("gemini", Gemini::builder().from_env().build()?);
            (
                builder,
                "gemini",
                "the Gemini API",
                Some("gemini-3.8-flash"),
            )
        }
    };

    let chosen = options
        .model
        .filter(|model| !model.is_empty())
        .or_else(|| api.variable("MODEL"));
    Ok(match chosen.as_deref().or(default_model) {
        Some(model) => (
            builder.redirect(NAMED, provider, model),
            format!("Using the model {model}, through {title}."),
        ),
        None => (
            builder,
            format!("Using the models that the flows name, through {title}."),
        ),
    })
}
