use picoflow::provider::ModelResponse;
use serde_json::json;

use super::{Heard, calls, says, words};
use crate::support::Billing;

pub(super) fn answer(heard: &Heard) -> ModelResponse {
    let wants_refund = heard.mentions(&["refund", "money"]);
    let records: Vec<_> = heard.0.prompt().lines().skip(1).collect();
    match (heard.0.step(), heard.tool_result()) {
        ("Triage", _) => {
            let topics: [(&str, &[&str]); 2] = [
                ("billing", &["charg", "pay", "paid", "bill", "refund"]),
                ("technical", &["error", "broken", "crash", "down", "work"]),
            ];
            let topic = topics
                .into_iter()
                .find(|(_, stems)| heard.mentions(stems))
                .map_or("other", |(topic, _)| topic);
            let urgency = if heard.mentions(&["urgent", "asap", "immediately"]) {
                5
            } else {
                2
            };
            says(json!({ "topic": topic, "urgency": urgency, "wants_refund": f64::from(wants_refund) }).to_string())
        }
        ("CheckSource", _) => says(records.join(" ")),
        (_, Some(result)) if result.starts_with("Not run") => {
            says("That refund was not approved. Is there anything else?")
        }
        (_, Some(result)) => says(format!("{result} Is there anything else?")),
        _ if let Some((order, cents)) = order(heard) => {
            calls("refund", json!({ "order": order, "cents": cents }))
        }
        _ if !wants_refund
            && words::split(heard.text()).len() < 6
            && heard.mentions(&["bye", "thank", "no", "done"]) =>
        {
            calls("close_ticket", json!({}))
        }
        _ if records.is_empty() => says("I can refund an order. Which number is it?"),
        _ => says(format!(
            "This is what I found:\n\n{}\n\nFor a refund, give me the order's number.",
            records.join("\n")
        )),
    }
}

fn order(heard: &Heard) -> Option<(u32, u32)> {
    words::split(heard.text())
        .iter()
        .filter_map(|word| word.parse().ok())
        .find_map(|order| Some((order, Billing::default().price_in_cents(order)?)))
}
