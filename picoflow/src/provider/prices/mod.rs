//! What model calls cost.

#[cfg(feature = "prices")]
mod list;

use std::time::SystemTime;

use crate::data::{Model, Usage};

/// The prices of an engine's models, for [`EngineBuilder::prices`](crate::EngineBuilder::prices).
///
/// ```
/// use picoflow::provider::{Price, Prices};
///
/// let prices = Prices::new().with("openai", "gpt-6-luna", Price::per_million(0.10, 0.50).cached(0.01));
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Prices {
    /// By provider and model. Later ones win.
    own: Vec<(String, String, Price)>,
    #[cfg(feature = "prices")]
    list: Option<std::sync::Arc<list::List>>,
}

/// One model's price, in US dollars for a million tokens. Reasoning is part of the output.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Price {
    input: f64,
    output: f64,
    cached: f64,
    cache_write: f64,
}

impl Price {
    /// Cached input costs as much as other input, unless that is set. For a model of your own, both may be 0.
    pub fn per_million(input: f64, output: f64) -> Self {
        Self {
            input,
            output,
            cached: input,
            cache_write: input,
        }
    }

    /// Sets the price of input that is read from the prompt cache.
    pub fn cached(self, cached: f64) -> Self {
        Self { cached, ..self }
    }

    /// Sets the price of input that is written to it.
    pub fn cache_write(self, cache_write: f64) -> Self {
        Self {
            cache_write,
            ..self
        }
    }

    fn rates(self) -> [f64; 4] {
        [self.input, self.cached, self.cache_write, self.output]
    }

    fn of(self, usage: Usage) -> Option<f64> {
        let (cached, written) = (usage.cached_tokens(), usage.cache_write_tokens());
        let plain = usage
            .input_tokens()
            .saturating_sub(cached)
            .saturating_sub(written);
        let parts = [plain, cached, written, usage.output_tokens()]
            .into_iter()
            .zip(self.rates());
        let dollars = parts.map(|(tokens, rate)| tokens as f64 * rate / 1e6).sum();
        (usage.tokens() > 0 || self.rates() == [0.0; 4]).then_some(dollars)
    }
}

impl Prices {
    /// With no model in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// The list prices of the crate `genai-prices`, as of its version in your lock file. It needs the feature `prices`.
    ///
    /// A model is looked up under the name that its provider is registered by, such as `together`, or else under the
    /// provider's vendor. Give a deployment its [`alias_of`](Model::alias_of).
    #[cfg(feature = "prices")]
    pub fn listed() -> Self {
        Self {
            list: Some(list::List::read().into()),
            ..Self::default()
        }
    }

    /// Sets the price of one model, in place of any other.
    pub fn with(
        mut self,
        provider: impl Into<String>,
        model: impl Into<String>,
        price: Price,
    ) -> Self {
        self.own.push((provider.into(), model.into(), price));
        self
    }

    /// The name of a model whose price is negative, or no number.
    pub(crate) fn invalid(&self) -> Option<&str> {
        let is_invalid = |price: &Price| {
            price
                .rates()
                .iter()
                .any(|rate| !(0.0..f64::INFINITY).contains(rate))
        };
        self.own
            .iter()
            .find(|(.., price)| is_invalid(price))
            .map(|(_, model, _)| &**model)
    }

    /// In dollars, for one call.
    #[cfg_attr(not(feature = "prices"), expect(unused_variables))]
    pub(crate) fn of(
        &self,
        model: &Model,
        vendor: Option<&str>,
        usage: Usage,
        at: SystemTime,
    ) -> Option<f64> {
        let is_for = |name: &str| [model.name(), model.underlying_name()].contains(&name);
        let own = self
            .own
            .iter()
            .rfind(|(provider, name, _)| provider == model.provider() && is_for(name));
        #[cfg(feature = "prices")]
        if let (None, Some(list)) = (own, &self.list) {
            return list.cost(model, vendor, usage, at);
        }
        own?.2.of(usage)
    }
}
