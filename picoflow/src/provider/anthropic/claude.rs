//! What a Claude model takes, going by its name. Any other name is taken to be a current model that
//! refuses nothing.

use serde_json::{Value, json};

use crate::data::Model;
use crate::provider::wire::{thinking_budget, version_in};

const DEFAULT_MAX_TOKENS: u32 = 16_384;
const SMALLEST_BUDGET: u32 = 1024;

pub(super) struct Claude<'a> {
    model: &'a Model,
    version: Option<(u8, u8)>,
}

impl<'a> Claude<'a> {
    pub fn new(model: &'a Model) -> Self {
        let version = model
            .name()
            .split_once("claude-")
            .and_then(|(_, rest)| version_in(rest));
        Self { model, version }
    }

    pub fn is_known(&self) -> bool {
        self.version.is_some()
    }

    fn is_before(&self, version: (u8, u8)) -> bool {
        self.version.is_some_and(|own| own < version)
    }

    fn is_from(&self, version: (u8, u8)) -> bool {
        self.version.is_some_and(|own| own >= version)
    }

    pub fn takes_output_schema(&self) -> bool {
        !self.is_before((4, 5))
    }

    /// From version 5 it thinks unasked, and may tie its thinking to all that came before.
    pub fn binds_thinking(&self) -> bool {
        self.is_from((5, 0))
    }

    /// The API requires it, and it covers thinking.
    pub fn max_tokens(&self) -> u32 {
        self.model.max_tokens().unwrap_or(DEFAULT_MAX_TOKENS)
    }

    /// These refuse to have it turned off in the usual way.
    fn always_thinks(&self) -> bool {
        let is_named = |family| self.model.name().contains(family);
        is_named("claude-fable")
            || is_named("claude-mythos")
            || self.is_from((5, 5)) && !is_named("haiku")
    }

    fn asked_effort(&self) -> Option<&'a str> {
        match self.model.reasoning_effort() {
            Some("none") if self.always_thinks() => Some("low"),
            effort => effort,
        }
    }

    pub fn effort(&self) -> Option<&'a str> {
        self.asked_effort()
            .filter(|effort| *effort != "none" && !self.is_before((4, 6)))
    }

    pub fn thinking(&self) -> Option<Value> {
        match self.asked_effort() {
            Some("none") => Some(json!({ "type": "disabled" })),
            Some(effort) if self.is_before((4, 6)) => {
                let budget = thinking_budget(effort)
                    .min(self.max_tokens() / 2)
                    .max(SMALLEST_BUDGET);
                (budget < self.max_tokens())
                    .then(|| json!({ "type": "enabled", "budget_tokens": budget }))
            }
            None if !self.binds_thinking() => None,
            _ => Some(json!({ "type": "adaptive" })),
        }
    }

    /// It is refused beside thinking, and always from version 4.7.
    pub fn temperature(&self, thinks: bool) -> Option<f64> {
        self.model
            .temperature()
            .filter(|_| !thinks && !self.is_from((4, 7)))
    }
}
