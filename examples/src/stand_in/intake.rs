use picoflow::provider::ModelResponse;
use serde_json::json;

use super::{Heard, calls, says, words};

pub(super) fn answer(heard: &Heard) -> ModelResponse {
    let missing = heard.context_line("Missing: ");
    let question = match missing.split(", ").next() {
        Some("name") => "What is your full name?",
        Some("born") => "What is your date of birth?",
        _ => "What is your home address?",
    };
    if let Some(result) = heard.tool_result() {
        let problem = result
            .strip_prefix("Not saved: ")
            .and_then(|rest| rest.split(['.', ';']).next());
        let reason = problem.and_then(|problem| problem.split_once(": "));
        return says(reason.map_or(question.into(), |(_, reason)| {
            format!("Sorry, {reason}. {question}")
        }));
    }
    let text = heard.text();
    let born = words::date(text);
    let says_name = heard.mentions(&["name"]);
    let gives_name =
        says_name || missing.starts_with("name") && !text.to_lowercase().starts_with("i live");
    let gives_address = heard.mentions(&["live", "address"])
        || missing == "address" && born.is_none() && !says_name;
    let values = json!({
        "name": gives_name.then(|| words::name(text)).filter(|name| !name.is_empty()),
        "born": born,
        "address": gives_address.then(|| words::after(text, &["live at ", "live in ", "address is ", "it's "])),
    });
    match values
        .as_object()
        .is_some_and(|values| values.values().all(|value| value.is_null()))
    {
        true => says(question),
        false => calls("update_patient", values),
    }
}
