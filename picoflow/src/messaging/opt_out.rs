use base64::prelude::{BASE64_STANDARD, Engine as _};
use sha2::{Digest, Sha256};

use crate::store::{AnyStore, CustomerQuery, CustomerRecord, Store};
use crate::{Engine, Error};

/// A message of one word that opts out, or in again. Case and punctuation do not count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keyword {
    /// STOP, STOPALL, UNSUBSCRIBE or OPTOUT.
    Stop,
    /// START or UNSTOP. From someone who has not opted out, it is an ordinary message.
    Start,
}

impl Keyword {
    pub(super) fn of(text: &str) -> Option<Self> {
        let word = text.trim_matches(|letter: char| !letter.is_alphanumeric());
        match &*word.to_ascii_uppercase() {
            "STOP" | "STOPALL" | "STOP ALL" | "UNSUBSCRIBE" | "OPTOUT" | "OPT OUT" => {
                Some(Self::Stop)
            }
            "START" | "UNSTOP" => Some(Self::Start),
            _ => None,
        }
    }
}

/// The addresses that one tenant may not write to. Each is stored as a hash, which outlasts sessions and an
/// [erasure](crate::customers::Customer::erase), or the next follow-up would reach them again.
#[derive(Clone, Debug)]
pub struct OptOuts {
    store: AnyStore,
    tenant: Option<String>,
}

impl OptOuts {
    /// Those of a tenant or, with `None`, of the sessions that have none.
    pub fn new(engine: &Engine, tenant: Option<&str>) -> Self {
        Self {
            store: engine.store().clone(),
            tenant: tenant.map(Into::into),
        }
    }

    /// Whether the address has opted out.
    pub async fn has(&self, address: &str) -> Result<bool, Error> {
        let query = CustomerQuery::Id(self.id_of(address));
        Ok(!self.store.customers(&query).await?.is_empty())
    }

    /// Opts it out.
    pub async fn add(&self, address: &str) -> Result<(), Error> {
        let record = CustomerRecord {
            id: self.id_of(address),
            ..CustomerRecord::default()
        };
        self.store.put_customer(record, None).await?;
        Ok(())
    }

    /// Opts it in again, and says whether it had opted out.
    pub async fn remove(&self, address: &str) -> Result<bool, Error> {
        Ok(self.store.delete_customer(&self.id_of(address)).await?)
    }

    /// Stores keep it, so what goes into it must never change.
    fn id_of(&self, address: &str) -> String {
        let whom = serde_json::json!([self.tenant, address]).to_string();
        format!("opt-out {}", BASE64_STANDARD.encode(Sha256::digest(whom)))
    }
}
