//! The list prices of `genai-prices`.
//!
//! A lookup there costs half as much as a whole turn, so ordinary calls use rates that are worked out once a minute.

use std::time::{SystemTime, UNIX_EPOCH};

use genai_prices::{Calculator, PriceRequest, UsageKey};
use parking_lot::Mutex;

use super::Price;
use crate::data::{Model, Usage};

/// Long prompts have rates of their own. A call with more input than this is looked up.
const SHORT_PROMPT: u64 = 32_000;

#[derive(Debug)]
pub(super) struct List {
    calculator: &'static Calculator,
    rates: Mutex<Rates>,
}

/// Prices change on a date, or at a time of day.
#[derive(Debug, Default)]
struct Rates {
    minute: u64,
    /// By provider and model. `None` where the cost is no sum of tokens times rates, as with a fee for each request.
    known: Vec<(&'static str, String, Option<Price>)>,
}

/// One model of the list, at one time.
struct Entry<'a> {
    calculator: &'static Calculator,
    provider: &'static str,
    model: &'a str,
    at: SystemTime,
}

impl List {
    pub fn read() -> Self {
        Self {
            calculator: Calculator::bundled(),
            rates: Mutex::default(),
        }
    }

    pub fn cost(
        &self,
        model: &Model,
        vendor: Option<&str>,
        usage: Usage,
        at: SystemTime,
    ) -> Option<f64> {
        let entry = Entry {
            calculator: self.calculator,
            provider: self.provider(model, vendor)?,
            model: model.underlying_name(),
            at,
        };
        let is_short = usage.input_tokens() <= SHORT_PROMPT;
        let dollars = match self.rates_of(&entry).filter(|_| is_short) {
            Some(price) => price.of(usage),
            None => entry.look_up(usage),
        };
        // The list has models with no rates, whose sum would read as free.
        dollars.filter(|dollars| *dollars > 0.0 && usage.tokens() > 0)
    }

    fn provider(&self, model: &Model, vendor: Option<&str>) -> Option<&'static str> {
        let find = |name| {
            self.calculator
                .providers()
                .map(|it| it.id())
                .find(|id| *id == name)
        };
        find(model.provider()).or_else(|| match vendor? {
            "azure.ai.openai" => Some("azure"),
            "gcp.gemini" | "gcp.vertex_ai" => Some("google"),
            "mistral_ai" => Some("mistral"),
            "x_ai" => Some("x-ai"),
            vendor => find(vendor),
        })
    }

    fn rates_of(&self, entry: &Entry<'_>) -> Option<Price> {
        let minute = entry.at.duration_since(UNIX_EPOCH).ok()?.as_secs() / 60;
        let mut rates = self.rates.lock();
        if rates.minute != minute {
            *rates = Rates {
                minute,
                known: Vec::new(),
            };
        }
        let mut known = rates.known.iter();
        if let Some((.., price)) = known.find(|it| (it.0, &*it.1) == (entry.provider, entry.model))
        {
            return *price;
        }
        let price = entry.work_out_rates();
        rates
            .known
            .push((entry.provider, entry.model.into(), price));
        price
    }
}

impl Entry<'_> {
    /// Takes each rate from the longest of short prompts, and checks them on a tiny one.
    fn work_out_rates(&self) -> Option<Price> {
        let rate = |usage| Some(self.look_up(usage)? * 1e6 / SHORT_PROMPT as f64);
        let prompt = Usage::new(SHORT_PROMPT, 0);
        let input = rate(prompt)?;
        let price = Price {
            input,
            output: rate(Usage::new(SHORT_PROMPT, SHORT_PROMPT))? - input,
            cached: rate(prompt.with_cached_tokens(SHORT_PROMPT))?,
            cache_write: rate(prompt.with_cache_write_tokens(SHORT_PROMPT))?,
        };
        let tiny = Usage::new(10, 7)
            .with_cached_tokens(3)
            .with_cache_write_tokens(2)
            .with_reasoning_tokens(4);
        ((price.of(tiny)? - self.look_up(tiny)?).abs() < 1e-15).then_some(price)
    }

    fn look_up(&self, usage: Usage) -> Option<f64> {
        let mut tokens = genai_prices::Usage::new();
        let counts = [
            ("input_tokens", usage.input_tokens()),
            ("cache_read_tokens", usage.cached_tokens()),
            ("cache_write_tokens", usage.cache_write_tokens()),
            ("output_tokens", usage.output_tokens()),
            ("output_reasoning_tokens", usage.reasoning_tokens()),
        ];
        for (name, count) in counts.into_iter().filter(|(_, count)| *count > 0) {
            tokens.insert(UsageKey::from_static(name), count as f64);
        }
        let request = PriceRequest::new(self.model, &tokens)
            .with_provider_id(self.provider)
            .with_timestamp(self.at);
        Some(self.calculator.calculate(&request).ok()?.total_price)
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn each_model_costs_what_a_lookup_gives() {
        let (list, mut random) = (List::read(), fastrand::Rng::with_seed(1));
        let mut priced = 0;
        for provider in list.calculator.providers() {
            for model in provider.models() {
                let at = UNIX_EPOCH + Duration::from_secs(random.u64(1_750_000_000..1_800_000_000));
                let input = random.u64(2..2 * SHORT_PROMPT);
                let usage = Usage::new(input, 900)
                    .with_cached_tokens(random.u64(..input / 2))
                    .with_cache_write_tokens(random.u64(..input / 2))
                    .with_reasoning_tokens(random.u64(..900));
                let entry = Entry {
                    calculator: list.calculator,
                    provider: provider.id(),
                    model: model.id(),
                    at,
                };
                let expected = entry.look_up(usage).unwrap_or(0.0);
                let cost = list.cost(&Model::new(provider.id(), model.id()), None, usage, at);
                assert!(
                    (cost.unwrap_or(0.0) - expected).abs() < 1e-10,
                    "{}: {cost:?}, and not {expected}",
                    model.id()
                );
                priced += usize::from(cost.is_some());
            }
        }
        assert!(priced > 500, "only {priced} models have a price");
    }
}
