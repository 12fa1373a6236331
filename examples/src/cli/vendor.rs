//! Connects a vendor's model.

use axum::http::Uri;
use picoflow::provider::{Anthropic, Gemini, OpenAi, Price, Prices};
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
    let Some(model) = chosen.as_deref().or(default_model) else {
        let banner = format!("Using the models that the flows name, through {title}.");
        return Ok((builder.prices(Prices::listed()), banner));
    };
    let prices = match is_local(api) {
        true => Prices::new().with(provider, model, Price::per_million(0.0, 0.0)),
        false => Prices::listed(),
    };
    let builder = builder.prices(prices).redirect(NAMED, provider, model);
    Ok((
        builder,
        format!("Using the model {model}, through {title}."),
    ))
}

fn is_local(api: Api) -> bool {
    let url = api
        .variable("BASE_URL")
        .and_then(|url| url.trim().parse::<Uri>().ok());
    url.is_some_and(|url| matches!(url.host(), Some("localhost" | "127.0.0.1" | "[::1]")))
}
