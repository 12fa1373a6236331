use std::ops::AddAssign;

use serde::{Deserialize, Serialize};

use super::is_default;

/// Tokens, as providers report them. Input and output are totals, and the other counts are parts
/// of them.
///
/// ```
/// let usage = picoflow::Usage::new(1200, 80).with_cached_tokens(1024);
/// assert_eq!(usage.input_tokens() - usage.cached_tokens(), 176);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    input: u64,
    output: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    cached: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    cache_write: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    reasoning: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    nanodollars: u64,
    /// The tokens that those are for.
    #[serde(default, skip_serializing_if = "is_default")]
    priced: u64,
    /// Answers that came with no count of their tokens.
    #[serde(default, skip_serializing_if = "is_default")]
    unmetered: u64,
}

impl Usage {
    /// Tokens read and tokens written.
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self {
            input: input_tokens,
            output: output_tokens,
            ..Self::default()
        }
    }

    /// Sets how much of the input came from the provider's prompt cache.
    #[must_use]
    pub fn with_cached_tokens(mut self, tokens: u64) -> Self {
        self.cached = tokens;
        self
    }

    /// Sets how much of the input was written to the provider's prompt cache.
    #[must_use]
    pub fn with_cache_write_tokens(mut self, tokens: u64) -> Self {
        self.cache_write = tokens;
        self
    }

    /// Sets how much of the output was reasoning.
    #[must_use]
    pub fn with_reasoning_tokens(mut self, tokens: u64) -> Self {
        self.reasoning = tokens;
        self
    }

    /// Tokens that the model read, cached or not.
    pub fn input_tokens(&self) -> u64 {
        self.input
    }

    /// Tokens that the model wrote, with its reasoning.
    pub fn output_tokens(&self) -> u64 {
        self.output
    }

    /// The part of the input that came from the provider's prompt cache.
    pub fn cached_tokens(&self) -> u64 {
        self.cached
    }

    /// The part of the input that was written to the provider's prompt cache.
    pub fn cache_write_tokens(&self) -> u64 {
        self.cache_write
    }

    /// The part of the output that was reasoning.
    pub fn reasoning_tokens(&self) -> u64 {
        self.reasoning
    }

    /// What it cost in US dollars, at the engine's [prices](crate::EngineBuilder::prices). It is `None` if a model in it has
    /// no price, or has not reported its tokens.
    pub fn dollars(&self) -> Option<f64> {
        let is_known = self.priced == self.tokens() && self.unmetered == 0;
        is_known.then(|| self.known_dollars())
    }

    /// What the calls cost whose price is known: no more than the whole.
    pub fn known_dollars(&self) -> f64 {
        self.nanodollars as f64 / 1e9
    }

    pub(crate) fn tokens(&self) -> u64 {
        self.input.saturating_add(self.output)
    }

    /// Whole numbers, so that sums are exact.
    pub(crate) fn nanodollars(&self) -> u64 {
        self.nanodollars
    }

    /// For the usage of one call.
    pub(crate) fn costing(self, dollars: Option<f64>) -> Self {
        Self {
            nanodollars: (dollars.unwrap_or(0.0) * 1e9).round() as u64,
            priced: dollars.map_or(0, |_| self.tokens()),
            unmetered: u64::from(self.tokens() == 0 && dollars.is_none()),
            ..self
        }
    }

    pub(crate) fn is_zero(&self) -> bool {
        *self == Self::default()
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cached = self.cached.saturating_add(other.cached);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
        self.reasoning = self.reasoning.saturating_add(other.reasoning);
        self.nanodollars = self.nanodollars.saturating_add(other.nanodollars);
        self.priced = self.priced.saturating_add(other.priced);
        self.unmetered = self.unmetered.saturating_add(other.unmetered);
    }
}
