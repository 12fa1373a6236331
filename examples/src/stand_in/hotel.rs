use picoflow::Role;
use picoflow::provider::ModelResponse;
use serde_json::json;

use super::{Heard, calls, says, words};
use crate::hotel::CATALOGUE;

pub(super) fn answer(heard: &Heard) -> ModelResponse {
    let named: Vec<_> = offers(heard)
        .into_iter()
        .enumerate()
        .filter(|(index, name)| is_named(heard, *index, name))
        .map(|(_, name)| name)
        .collect();
    match heard.0.step() {
        "Explore" => explore(heard),
        "Compare" if heard.tool_result().is_some() => calls("show_comparison", json!({})),
        "Compare" => calls("show_comparison", json!({ "hotels": named })),
        _ if heard.mentions(&["change", "another", "different", "instead"]) => {
            calls("change_search", json!({}))
        }
        "Payment" => says("The room is booked as soon as your payment reaches us."),
        "Present" if heard.mentions(&["compar", "differ", "vs"]) && offers(heard).len() > 1 => {
            calls("compare_hotels", json!({}))
        }
        "Present" if let [hotel] = named[..] => calls("choose_hotel", json!({ "hotel": hotel })),
        "Present" => {
            let list: Vec<_> = heard.0.prompt().lines().skip(1).collect();
            says(format!(
                "These hotels fit:\n\n{}\n\nName one to book it, or ask me to compare them or change the search.",
                list.join("\n")
            ))
        }
        _ => match words::name(heard.text()) {
            name if name.is_empty() => says("A good choice. What name shall I book it under?"),
            name => calls("confirm_booking", json!({ "guest_name": name })),
        },
    }
}

/// The hotels that the prompt lists, in its order.
fn offers(heard: &Heard) -> Vec<&'static str> {
    heard
        .0
        .prompt()
        .lines()
        .filter_map(|line| CATALOGUE.iter().find(|hotel| line.contains(hotel.name)))
        .map(|hotel| hotel.name)
        .collect()
}

fn is_named(heard: &Heard, index: usize, name: &str) -> bool {
    let places: [&[&str]; 3] = [
        &["first", "cheapest", "1"],
        &["second", "2"],
        &["third", "3"],
    ];
    words::split(name)
        .iter()
        .any(|word| heard.mentions(&[word]))
        || places.get(index).is_some_and(|place| heard.mentions(place))
}

fn explore(heard: &Heard) -> ModelResponse {
    match heard.tool_result() {
        Some(result) if result.starts_with("That date") => {
            return says("That date has passed. When is your first night?");
        }
        Some(result) if result.starts_with("No hotel") => {
            return says("No hotel fits. Could you raise the budget, or do without an amenity?");
        }
        Some(result) if result.starts_with("Invalid") => {
            return says("I can book 1 to 30 nights, for 1 to 12 guests.");
        }
        Some(_) => return says("What would you like to change?"),
        None => {}
    }
    let said: Vec<_> = heard
        .0
        .messages()
        .iter()
        .filter(|message| message.role() == Role::User)
        .map(|message| message.text())
        .collect();
    let all = said.join(" . ");
    let city = words::split(&all).iter().rev().find_map(|word| {
        ["Lisbon", "Kyoto", "Oslo"]
            .into_iter()
            .find(|city| city.eq_ignore_ascii_case(word))
    });
    let count = |stems: &[&str], question: &str| {
        let is_answer = |pair: &&[picoflow::Message]| pair[0].text().contains(question);
        let answered = heard
            .0
            .messages()
            .windows(2)
            .rev()
            .filter(is_answer)
            .find_map(|pair| {
                words::split(pair[1].text())
                    .iter()
                    .find_map(|word| words::number(word))
            });
        words::number_beside(&all, stems, 0).or(answered)
    };
    let nights = count(&["night"], "How many nights");
    let guests = count(&["guest", "people", "person", "adult"], "How many guests");
    match (
        city,
        said.iter().rev().find_map(|text| words::date(text)),
        nights,
        guests,
    ) {
        (None, ..) => says("I book hotels in Lisbon, Kyoto and Oslo. Where are you going?"),
        (_, None, ..) => says("When is your first night? For example, 14 May."),
        (_, _, None, _) => says("How many nights?"),
        (.., None) => says("How many guests?"),
        (city, check_in, nights, guests) => {
            let amenities: Vec<_> = ["breakfast", "pool", "parking", "spa"]
                .into_iter()
                .filter(|amenity| heard.mentions(&[amenity]))
                .collect();
            let budget = words::number_beside(heard.text(), &["under", "below", "budget"], 1);
            let search = json!({ "city": city, "check_in": check_in, "nights": nights, "guests": guests, "budget": budget, "amenities": amenities });
            calls("search_hotels", search)
        }
    }
}
