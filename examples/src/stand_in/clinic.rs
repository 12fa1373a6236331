use picoflow::provider::ModelResponse;
use serde_json::json;

use super::{Heard, calls, says, words};

const DAYS: [&str; 5] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday"];

pub(super) fn answer(heard: &Heard) -> ModelResponse {
    match heard.0.step() {
        _ if heard.mentions(&["person", "human"]) => calls("fetch_person", json!({})),
        _ if heard.mentions(&["pain", "swollen"]) => calls("report_emergency", json!({})),
        _ if heard.text().ends_with('?') && day(heard).is_none() => {
            calls("ask_question", json!({}))
        }
        "Verify" => verify(heard),
        _ => serve(heard),
    }
}

fn verify(heard: &Heard) -> ModelResponse {
    let Some(born) = words::date(heard.text()) else {
        return says(match heard.tool_result() {
            Some(_) => "I cannot find you. What are your name and date of birth?",
            None => "What are your name and date of birth?",
        });
    };
    let name = words::name(words::after(heard.text(), &["soy "]));
    calls("verify", json!({ "name": name, "born": born }))
}

fn serve(heard: &Heard) -> ModelResponse {
    let booked = heard
        .context_line("Appointment ")
        .split(' ')
        .next()
        .and_then(words::number);
    match heard.tool_result() {
        Some(result) if result.starts_with("Not run") => says("Nothing has changed."),
        Some(result) if !result.contains("verified") => says(result),
        _ if heard.mentions(&["cancel"]) => {
            calls("cancel", json!({ "number": booked.unwrap_or(0) }))
        }
        _ if heard.mentions(&["prefer", "afraid"]) => {
            calls("keep_note", json!({ "note": heard.text() }))
        }
        _ if let Some(day) = day(heard) => calls("find_times", json!({ "day": day })),
        _ if let Some(hour) = hour(heard) => {
            let replaces = booked.filter(|_| heard.mentions(&["instead", "move"]));
            calls("book", json!({ "hour": hour, "replaces": replaces }))
        }
        _ => says("On which weekday would you like to come?"),
    }
}

fn day(heard: &Heard) -> Option<&'static str> {
    DAYS.into_iter()
        .find(|day| heard.mentions(&[&day.to_lowercase()]))
}

/// The clinic is closed before nine, so a lower number is in the afternoon.
fn hour(heard: &Heard) -> Option<u32> {
    let mut numbers = heard.text().split(|it: char| !it.is_ascii_digit());
    let hour = numbers.find_map(words::number)?;
    Some(if hour < 9 { hour + 12 } else { hour })
}
