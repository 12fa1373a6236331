use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::SystemTime;

use foldhash::HashMap;

use crate::store::{Additions, Total, TotalsQuery};

#[derive(Default)]
pub(super) struct Totals(HashMap<Which, i64>);

#[derive(PartialEq, Eq, Hash)]
struct Which {
    flow: &'static str,
    tenant: Option<String>,
    day: u32,
    variant: Cow<'static, str>,
    name: Cow<'static, str>,
    ends: Option<SystemTime>,
}

impl Totals {
    pub fn add(&mut self, tenant: Option<&str>, additions: Additions) {
        for total in additions.totals {
            let which = Which {
                flow: additions.flow,
                tenant: tenant.map(Into::into),
                day: total.day,
                variant: total.variant,
                name: total.name,
                ends: total.ends,
            };
            *self.0.entry(which).or_default() += total.amount;
        }
    }

    pub fn find(&self, query: &TotalsQuery) -> Vec<Total> {
        let mut sums = BTreeMap::<_, i64>::new();
        for (which, amount) in &self.0 {
            let is_current =
                which.day >= query.first_day && which.ends.is_none_or(|ends| ends > query.now);
            let is_of_tenant = query.tenants.include(which.tenant.as_deref());
            if which.flow == query.flow && is_of_tenant && is_current {
                let key = (which.day, which.variant.clone(), which.name.clone());
                *sums.entry(key).or_default() += amount;
            }
        }
        let total = |((day, variant, name), amount)| Total {
            day,
            variant,
            name,
            ends: None,
            amount,
        };
        sums.into_iter().map(total).collect()
    }

    pub fn expire(&mut self, time: SystemTime) {
        self.0
            .retain(|which, _| which.ends.is_none_or(|ends| ends >= time));
    }
}
