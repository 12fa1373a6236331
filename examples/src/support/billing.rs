use std::collections::HashMap;
use std::sync::Mutex;

use picoflow::data;

use super::Verified;

#[data]
#[derive(Copy, Default)]
pub enum Source {
    #[default]
    Orders,
    Payments,
    Outages,
}

/// Stands in for a shop's systems, with one made-up customer.
#[derive(Default)]
pub struct Billing {
    /// By idempotency key.
    refunds: Mutex<HashMap<String, Refund>>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Refund {
    pub order: u32,
    pub cents: u32,
}

impl Billing {
    pub fn records(&self, source: Source) -> &'static str {
        match source {
            Source::Orders => {
                "Order 1001 is a kettle for €79.00. Order 1002 is a filter for €12.00. Order 1003 is an oven for €249.00."
            }
            Source::Payments => "Order 1001 was charged twice. Order 1002 was charged once.",
            Source::Outages => "Checkout was down for 20 minutes on the day of order 1001.",
        }
    }

    pub fn price_in_cents(&self, order: u32) -> Option<u32> {
        [(1001, 7900), (1002, 1200), (1003, 24_900)]
            .into_iter()
            .find_map(|(number, cents)| (number == order).then_some(cents))
    }

    /// Pays out, unless this key already has, and returns the cents paid under it. Its signature asks for the
    /// proof, so no caller can forget to verify.
    pub async fn refund(
        &self,
        _customer: &Verified,
        idempotency_key: &str,
        refund: Refund,
    ) -> Result<u32, String> {
        let mut refunds = self
            .refunds
            .lock()
            .map_err(|poisoned| poisoned.to_string())?;
        Ok(refunds
            .entry(idempotency_key.into())
            .or_insert(refund)
            .cents)
    }

    pub fn refunds(&self) -> Result<Vec<Refund>, String> {
        let refunds = self
            .refunds
            .lock()
            .map_err(|poisoned| poisoned.to_string())?;
        Ok(refunds.values().copied().collect())
    }
}
