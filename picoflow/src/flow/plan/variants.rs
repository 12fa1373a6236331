//! Gives each new session one of its flow's variants.

use super::Plan;
use crate::data::{Model, fingerprint};
use crate::document::Document;
use crate::error::Error;
use crate::flow::config::Variant;
use crate::provider::Providers;

impl Plan {
    /// `None` if the flow has none. Each variant draws by itself, so that two tests in a row do not get the same customers.
    pub fn variant_for(&self, session: &Document) -> Option<&'static str> {
        self.variants.first()?;
        let known = session
            .owner
            .as_deref()
            .or(session.key())
            .or(session.customer.as_deref());
        let whom = known.map_or_else(|| session.id.to_string(), Into::into);
        let tenant = session.tenant.as_deref().unwrap_or_default();
        let mut share_left = 1.0;
        for variant in &self.variants {
            let hash = fingerprint(&[self.first_id(), variant.name, tenant, &whom]);
            let draw = hash as f64 / u128::MAX as f64;
            if draw * share_left < variant.share {
                return Some(variant.name);
            }
            share_left -= variant.share;
        }
        Some(Variant::CONTROL)
    }

    /// `configured` is the step's model as the flow has it.
    pub fn model_in(&self, variant: Option<&Variant>, configured: Model) -> Model {
        let own = variant.and_then(|it| it.model.as_ref());
        own.filter(|_| configured == self.model)
            .cloned()
            .unwrap_or(configured)
    }

    pub(super) fn check_variants(&self, providers: &Providers) -> Result<(), Error> {
        let mut shares = 0.0;
        for (index, Variant { name, share, model }) in self.variants.iter().enumerate() {
            shares += share;
            let is_taken = ["", Variant::CONTROL].contains(name)
                || self.variants[..index].iter().any(|it| it.name == *name);
            let needs = |what| format!("Variant '{name}' of flow '{}' needs {what}", self.id());
            if is_taken {
                return Err(Error::config(needs("a name of its own")));
            }
            if !(0.0..=1.0).contains(share) || shares > 1.0 + 1e-9 {
                let what = "a share from 0 to what the others leave of 1";
                return Err(Error::config(needs(what)));
            }
            if let Some(model) = model {
                providers.check_chat(model, name)?;
            }
        }
        Ok(())
    }
}
