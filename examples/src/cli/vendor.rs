//! Connects a vendor's model.

use picoflow::provider::{Anthropic, Gemini, OpenAi};
use picoflow::{EngineBuilder, Result};

use crate::provider::{Api, NAMED};

/// Also gives a line that says which model it is.
pub fn add(
    builder: EngineBuilder,
    api: Api,
    model: Option<String>,
) -> Result<(EngineBuilder, String)> {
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

    let chosen = model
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
