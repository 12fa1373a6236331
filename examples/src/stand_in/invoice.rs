use picoflow::provider::ModelResponse;
use serde_json::json;

use super::{Heard, says};

/// Reads a text invoice that is laid out like `sample-invoice.txt`.
pub(super) fn answer(heard: &Heard) -> ModelResponse {
    let document = heard
        .0
        .messages()
        .iter()
        .flat_map(|message| message.attachments())
        .last();
    let text = document
        .map(|document| String::from_utf8_lossy(document.data()))
        .unwrap_or_default();
    let field = |label: &str| {
        text.lines()
            .find_map(|line| line.strip_prefix(label))
            .map(str::trim)
    };
    let amounts = text
        .lines()
        .filter(|line| !line.contains(':'))
        .filter_map(|line| {
            let (description, amount) = line.trim().rsplit_once(char::is_whitespace)?;
            Some((description.trim(), amount.parse::<f64>().ok()?))
        });
    let (totals, lines): (Vec<_>, Vec<_>) =
        amounts.partition(|(description, _)| description.eq_ignore_ascii_case("total"));
    let lines: Vec<_> = lines
        .into_iter()
        .map(|(description, amount)| json!({ "description": description, "amount": amount }))
        .collect();
    says(json!({ "vendor": field("Vendor:"), "number": field("Invoice:"), "lines": lines, "total": totals.last().map(|total| total.1) }).to_string())
}
