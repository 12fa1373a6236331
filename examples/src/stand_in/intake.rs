use picoflow::provider::ModelResponse;
use serde_json::json;

use super::{Heard, call, calls, says, words};

pub(super) fn answer(heard: &Heard) -> ModelResponse {
    let text = heard.text();
    let was_refused = heard
        .tool_result()
        .is_some_and(|result| !result.starts_with("Saved"));
    let save_date = words::date(text).map(|date| call("save_birth_date", json!({ "date": date })));
    match heard.0.step() {
        "AskName" if was_refused => says("I need both your first and your last name."),
        "AskName" => match words::name(text) {
            name if name.is_empty() => says("Welcome to the clinic. What is your full name?"),
            name => save_date.into_iter().fold(
                calls("save_name", json!({ "name": name })),
                ModelResponse::with_call,
            ),
        },
        "AskBirthDate" => match save_date {
            Some(save) => ModelResponse::default().with_call(save),
            None if text.is_empty() && !was_refused => says("What is your date of birth?"),
            None => says("I need a real date of birth, such as 10 December 1990."),
        },
        _ if was_refused => says("I need the house number, street and town."),
        _ if text.is_empty() => says("What is your home address?"),
        _ => calls(
            "save_address",
            json!({ "address": words::after(text, &["live at ", "live in ", "address is ", "it's "]) }),
        ),
    }
}
