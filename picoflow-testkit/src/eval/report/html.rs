use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::{Report, Tally};
use crate::eval::{TrialResult, TrialVerdict};

const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";
/// More columns could not be read.
const CHARTED_KS: usize = 12;
const COLUMN: usize = 64;
const AXIS: usize = 36;

pub(super) fn render(report: &Report) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                title { (report.flow) ": evaluation" }
                style { (PreEscaped(include_str!("page.css"))) }
            }
            body {
                h1 { (report.flow) }
                @for line in report.summary() { p { (line) } }
                h2 { "The chance that k trials all pass" }
                (pass_chart(report))
                h2 { "Scenarios" }
                (scenario_chart(report))
                h2 { "Coverage" }
                @for line in report.unreached.to_string().lines() { p { (line) } }
                h2 { "Trials that did not pass" }
                @for (number, trial) in report.not_passed().enumerate() { (transcript(trial, number == 0)) }
            }
        }
    }
}

fn pass_chart(report: &Report) -> Markup {
    let estimates: Vec<_> = report.estimates().take(CHARTED_KS).collect();
    let width = AXIS + COLUMN * estimates.len();
    let y = |chance: f64| 170.0 - 160.0 * chance;
    html! {
        svg viewBox={ "0 0 " (width) " 210" } width=(width) role="img" aria-label="pass^k, with 95% confidence intervals" {
            @for chance in [0.0, 0.5, 1.0] {
                line.grid x1=(AXIS) x2=(width) y1=(y(chance)) y2=(y(chance)) {}
                text x=(AXIS / 2) y=(y(chance) + 4.0) { (chance) }
            }
            @for (k, pass) in &estimates {
                @let x = AXIS + COLUMN * k - COLUMN / 2;
                g {
                    title { (pass) }
                    rect x=(x - 18) width="36" y=(y(pass.value)) height=(y(0.0) - y(pass.value)) {}
                    line.interval x1=(x) x2=(x) y1=(y(pass.low)) y2=(y(pass.high)) {}
                    text x=(x) y="187" { "pass^" (k) }
                    text x=(x) y="203" { (format!("{:.3}", pass.value)) }
                }
            }
        }
        p.quiet { "The lines are 95% confidence intervals." }
    }
}

fn scenario_chart(report: &Report) -> Markup {
    let tokens = |trials: &[TrialResult]| {
        let total: u64 = trials
            .iter()
            .map(|it| it.usage.input_tokens() + it.usage.output_tokens())
            .sum();
        total / trials.len() as u64
    };
    let most = report.scenarios().map(tokens).max().unwrap_or(0).max(1);
    html! {
        table {
            tr { th { "Scenario" } th { "Passed" } th { "Trials" } th { "Tokens a trial" } }
            @for trials in report.scenarios() {
                tr {
                    td { (trials[0].scenario) }
                    td { (Tally::of(trials)) }
                    td { @for trial in trials { (mark(trial.verdict)) } }
                    td { meter max=(most) value=(tokens(trials)) {} " " (tokens(trials)) }
                }
            }
        }
    }
}

fn mark(verdict: TrialVerdict) -> Markup {
    let (class, sign) = match verdict {
        TrialVerdict::Passed => ("passed", "✓"),
        TrialVerdict::Failed => ("failed", "✗"),
        TrialVerdict::Outage => ("outage", "?"),
        TrialVerdict::Unjudged => ("unjudged", "?"),
    };
    html! { span.mark.(class) title=(class) { (sign) } }
}

fn transcript(trial: &TrialResult, is_open: bool) -> Markup {
    html! {
        details open[is_open] {
            summary { (mark(trial.verdict)) " " b { (trial.scenario) ", trial " (trial.index) } ": " (trial.reasons.join("; ")) }
            ol {
                @for line in &trial.transcript {
                    li.user[line.starts_with("user: ")].reply[line.starts_with("assistant: ")] { (line) }
                }
            }
        }
    }
}
