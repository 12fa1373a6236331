//! A flow's report, as the Overview shows it.

use axum::Json;
use axum::extract::Query;
use serde::{Deserialize, Serialize};

use super::refusal::Answer;
use crate::report::{Figures, Interval};
use crate::server::caller::Reached;
use crate::server::staff::milliseconds;

#[derive(Deserialize)]
pub(super) struct Wanted {
    flow: String,
    tenant: Option<String>,
    days: u32,
}

#[derive(Serialize)]
pub(super) struct ReportView {
    /// In milliseconds since 1970, as is the start of each day.
    now: u64,
    total: Figures,
    days: Vec<(u64, Figures)>,
    variants: Vec<VariantView>,
}

#[derive(Serialize)]
struct VariantView {
    name: String,
    figures: Figures,
    /// For each outcome of the total, its rate and how far that is above the control's.
    rates: Vec<(Option<Interval>, Option<Interval>)>,
}

pub(super) async fn report(reached: Reached, Query(wanted): Query<Wanted>) -> Answer<ReportView> {
    let engine = reached.narrowed_to(wanted.tenant)?;
    let report = engine.report(&wanted.flow, wanted.days).await?;
    let view = |(name, figures): (&String, &Figures)| {
        let rates = |outcome: &String| (figures.rate(outcome), report.compare(name, outcome));
        VariantView {
            name: name.clone(),
            figures: figures.clone(),
            rates: report.total.outcomes.keys().map(rates).collect(),
        }
    };
    Ok(Json(ReportView {
        now: milliseconds(engine.now()),
        variants: report.variants.iter().map(view).collect(),
        days: report
            .days
            .into_iter()
            .map(|(start, figures)| (milliseconds(start), figures))
            .collect(),
        total: report.total,
    }))
}
