//! What a flow's sessions have achieved and cost.

mod figures;
mod interval;

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

pub use figures::{Figures, StepFigures};
pub use interval::Interval;

use super::Engine;
use crate::document::Count;
use crate::error::Error;
use crate::flow::config::Variant;
use crate::store::{Store, TotalsQuery};

/// The figures of one flow over its last days, from [`Engine::report`].
///
/// The counts change in each session's own save, so they add no round trip. A rewind takes back no outcome and no cost.
/// Of a fork, only the cost counts. A session that began before reports were kept adds only its cost and failures.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Of all those days together.
    pub total: Figures,
    /// By the start of each day in UTC. A day on which nothing happened is left out.
    pub days: BTreeMap<SystemTime, Figures>,
    /// By [variant](crate::FlowConfig::variant), with `control`. Sessions that began while the flow had none are in neither.
    pub variants: BTreeMap<String, Figures>,
}

impl Engine {
    /// What the sessions of a flow achieved and cost, today and on the days before, `days` in all. It has those that
    /// began while the engine kept [reports](crate::EngineBuilder::reports), also after they are deleted. For one tenant's,
    /// see [`Tenant::report`](crate::customers::Tenant::report).
    ///
    /// ```
    /// # async fn print(engine: picoflow::Engine) -> Result<(), picoflow::Error> {
    /// let week = engine.report("Booking", 7).await?.total;
    /// println!("{} sessions, and {:?} booked", week.sessions, week.rate("booked"));
    /// # Ok(()) }
    /// ```
    pub async fn report(&self, flow: &str, days: u32) -> Result<Report, Error> {
        let (plan, now) = (self.plan(flow)?, self.0.runtime.now());
        let query = TotalsQuery {
            flow: plan.first_id(),
            tenants: self.tenants().clone(),
            first_day: (Count::day_of(now) + 1).saturating_sub(days),
            now: now.into(),
        };
        let totals = self.store().totals(&query).await?;
        if totals.is_empty() && !self.0.runtime.keeps_reports {
            return Err(Error::config(
                "To have reports, build the engine with .reports()",
            ));
        }
        let mut report = Report::default();
        for total in &totals {
            let Some(count) = Count::named(&total.name) else {
                continue;
            };
            let start = UNIX_EPOCH + Duration::from_hours(24) * total.day;
            let day = report.days.entry(start).or_default();
            let variant = (!total.variant.is_empty()).then(|| {
                report
                    .variants
                    .entry(total.variant.to_string())
                    .or_default()
            });
            for figures in [&mut report.total, day].into_iter().chain(variant) {
                figures.add(plan, count, total.amount);
            }
        }
        Ok(report)
    }
}

impl Report {
    /// By how much a variant's [rate](Figures::rate) of an outcome is above that of `control`. If the interval has 0 in it,
    /// the difference may be chance. `None` while either has no session.
    pub fn compare(&self, variant: &str, outcome: &str) -> Option<Interval> {
        let rate_of = |variant| self.variants.get(variant)?.rate(outcome);
        Some(rate_of(variant)?.minus(rate_of(Variant::CONTROL)?))
    }
}
