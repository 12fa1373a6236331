//! An engine's providers, by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::health::Health;
use super::{DynDecisionProvider, DynProvider, FairQueue, Prices};
use crate::data::{Model, Timestamp, Usage};
use crate::error::Error;

#[derive(Default)]
pub(crate) struct Providers {
    pub chat: BTreeMap<String, Arc<dyn DynProvider>>,
    pub deciders: BTreeMap<String, Arc<dyn DynDecisionProvider>>,
    /// By provider, the one model that is called in place of any of its own.
    pub redirects: BTreeMap<String, Model>,
    /// By provider.
    pub caps: BTreeMap<String, FairQueue>,
    pub health: Health,
    pub prices: Option<Prices>,
    /// A test's mock, which answers under any other name.
    pub fallback: Option<(Arc<dyn DynProvider>, Arc<dyn DynDecisionProvider>)>,
}

impl Providers {
    /// The model that is called when a flow names `model`.
    pub fn serving(&self, model: Model) -> Model {
        match self.redirects.get(model.provider()) {
            Some(target) => model.moved_to(target),
            None => model,
        }
    }

    /// Call it once every provider is also a decider.
    pub fn check_settings(&self) -> Result<(), Error> {
        if let Some(name) = self
            .caps
            .keys()
            .find(|name| !self.deciders.contains_key(*name))
        {
            return Err(Error::config(format!(
                "`max_calls` names the provider '{name}', which the engine lacks"
            )));
        }
        match self.prices.as_ref().and_then(Prices::invalid) {
            Some(model) => Err(Error::config(format!(
                "The price of '{model}' is negative, or no number"
            ))),
            None => Ok(()),
        }
    }

    fn candidates(&self, model: &Model) -> impl Iterator<Item = Model> {
        let named = std::iter::once(model).chain(model.fallbacks());
        named.map(|it| self.serving(it.clone()))
    }

    /// Adds its cost to the usage of one call.
    pub fn priced(&self, model: &Model, usage: Usage, now: impl FnOnce() -> Timestamp) -> Usage {
        let Some(prices) = &self.prices else {
            return usage;
        };
        let vendor = self.chat.get(model.provider()).and_then(|it| it.vendor());
        usage.costing(prices.of(model, vendor, usage, now().into()))
    }

    /// Of a usage that was [priced](Self::priced). Without prices, even a call of no tokens is not known to be free.
    pub fn dollars_of(&self, call: Usage) -> Option<f64> {
        self.prices.as_ref().and(call.dollars())
    }

    /// Checks that a provider answers a chat step for which a flow names `model`.
    pub fn check_chat(&self, model: &Model, user: &str) -> Result<(), Error> {
        self.candidates(model)
            .try_for_each(|it| self.chat(&it, user).map(drop))
    }

    /// As [`Self::check_chat`], for a decision step.
    pub fn check_decider(&self, model: &Model, user: &str) -> Result<(), Error> {
        self.candidates(model)
            .try_for_each(|it| self.decider(&it, user).map(drop))
    }

    pub fn chat(&self, model: &Model, user: &str) -> Result<&dyn DynProvider, Error> {
        let mock = self.fallback.as_ref().map(|(chat, _)| chat);
        find(&self.chat, mock, model, user)
    }

    pub fn decider(&self, model: &Model, user: &str) -> Result<&dyn DynDecisionProvider, Error> {
        let mock = self.fallback.as_ref().map(|(_, decider)| decider);
        find(&self.deciders, mock, model, user)
    }
}

fn find<'a, P: ?Sized>(
    providers: &'a BTreeMap<String, Arc<P>>,
    fallback: Option<&'a Arc<P>>,
    model: &Model,
    user: &str,
) -> Result<&'a P, Error> {
    let name = model.provider();
    providers.get(name).or(fallback).map(|provider| &**provider).ok_or_else(|| {
        Error::config(format!("'{user}' uses model {model}, but the engine has no provider '{name}'. Add it with .provider(\"{name}\", ..)"))
    })
}
