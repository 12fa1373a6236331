//! An invented airline. Ida is a regular member, Sol a silver one and Gus a gold one.

use std::path::Path;

use picoflow_airline::benchmark::{Benchmark, RECORDINGS};
use picoflow_airline::domain::Database;
use picoflow_testkit::json;
use serde_json::{Map, Value};
use tempfile::TempDir;

pub const POLICY: &str = "You work for Puffin Air. Be fair, and ask before you change anything.";
pub const DAY: &str = "2024-05-20";
const LONG_AGO: &str = "2024-05-01T09:00:00";

pub fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    std::fs::write(folder.path().join("wiki.md"), POLICY).unwrap();
    save(folder.path(), "flights.json", &flights());
    save(folder.path(), "users.json", &users());
    save(folder.path(), "reservations.json", &reservations());
    let greeting = [
        user_says("Hello"),
        agent_says("Hi"),
        user_says("###STOP###"),
    ];
    let recordings = json!([recording(0, 0, &task(&[], &[]), 1.0, &greeting)]);
    save(folder.path(), RECORDINGS, &recordings);
    folder
}

pub fn database() -> Database {
    Benchmark::load(folder().path()).unwrap().database
}

pub fn save(folder: &Path, file: &str, value: &Value) {
    std::fs::write(folder.join(file), format!("{value:#}")).unwrap();
}

/// `value`, with some fields replaced.
pub fn with(mut value: Value, changes: Value) -> Value {
    let changes = changes.as_object().unwrap().clone();
    value.as_object_mut().unwrap().extend(changes);
    value
}

fn flights() -> Value {
    let on_sale = json!({
        "status": "available",
        "available_seats": { "basic_economy": 9, "economy": 9, "business": 1 },
        "prices": { "basic_economy": 60, "economy": 100, "business": 300 },
    });
    let timetable = [
        ("PF1", "OSL", "KEF", "08:00:00", "10:00:00"),
        ("PF2", "KEF", "OSL", "12:00:00", "14:00:00"),
        ("PF3", "KEF", "GOH", "11:00:00", "13:00:00"),
        ("PF4", "KEF", "GOH", "09:00:00", "11:00:00"),
        ("PF5", "OSL", "KEF", "23:00:00", "01:00:00+1"),
    ];
    let rows = timetable.map(|(number, origin, destination, leaves, arrives)| {
        let flight = json!({
            "flight_number": number,
            "origin": origin,
            "destination": destination,
            "scheduled_departure_time_est": leaves,
            "scheduled_arrival_time_est": arrives,
            "dates": {
                "2024-05-13": { "status": "landed" },
                "2024-05-14": { "status": "cancelled" },
                "2024-05-15": { "status": "delayed" },
                "2024-05-20": on_sale,
                "2024-05-21": on_sale,
            },
        });
        (number.to_owned(), flight)
    });
    Map::from_iter(rows).into()
}

fn users() -> Value {
    let mut methods = Map::new();
    for id in ["card", "card2"] {
        let card =
            json!({ "source": "credit_card", "brand": "puffin", "last_four": "0001", "id": id });
        methods.insert(id.into(), card);
    }
    for id in ["gift", "gift2", "gift3", "gift4"] {
        methods.insert(
            id.into(),
            json!({ "source": "gift_card", "amount": 70, "id": id }),
        );
    }
    for id in ["voucher", "voucher2"] {
        methods.insert(
            id.into(),
            json!({ "source": "certificate", "amount": 150, "id": id }),
        );
    }
    let reservations = reservations();
    let rows = [("ida", "regular"), ("sol", "silver"), ("gus", "gold")].map(|(id, membership)| {
        let all = reservations.as_object().unwrap().iter();
        let own: Vec<_> = all
            .filter(|(_, row)| row["user_id"] == id)
            .map(|(id, _)| id)
            .collect();
        let user = json!({
            "name": { "first_name": id, "last_name": "Fjord" },
            "address": {
                "address1": "1 Quay", "address2": "", "city": "Oslo",
                "country": "Norway", "state": "Oslo", "zip": "0150",
            },
            "email": format!("{id}@example.com"),
            "dob": "1980-01-02",
            "payment_methods": methods,
            "saved_passengers": [],
            "membership": membership,
            "reservations": own,
        });
        (id.to_owned(), user)
    });
    Map::from_iter(rows).into()
}

fn reservations() -> Value {
    let on = |date: &str| json!([{ "origin": "OSL", "destination": "KEF", "flight_number": "PF1", "date": date, "price": 80 }]);
    let kinds = [
        ("PLAIN", json!({})),
        ("BASIC", json!({ "cabin": "basic_economy" })),
        ("BUSINESS", json!({ "cabin": "business" })),
        ("INSURED", json!({ "insurance": "yes" })),
        ("DAY_OLD", json!({ "created_at": "2024-05-14T15:00:00" })),
        ("OLDER", json!({ "created_at": "2024-05-14T14:59:59" })),
        (
            "FLOWN",
            json!({ "cabin": "business", "flights": on("2024-05-13") }),
        ),
        ("GROUNDED", json!({ "flights": on("2024-05-14") })),
        (
            "COVERED",
            json!({ "insurance": "yes", "flights": on("2024-05-14") }),
        ),
        (
            "UPFRONT",
            json!({ "cabin": "business", "flights": on("2024-05-14") }),
        ),
        (
            "SOLS",
            json!({ "user_id": "sol", "flights": on("2024-05-14") }),
        ),
        (
            "LATE",
            json!({ "user_id": "gus", "flights": on("2024-05-15") }),
        ),
    ];
    let rows = kinds.map(|(id, changes)| {
        let plain = json!({
            "reservation_id": id,
            "user_id": "ida",
            "origin": "OSL",
            "destination": "KEF",
            "flight_type": "one_way",
            "cabin": "economy",
            "flights": on(DAY),
            "passengers": passengers(2),
            "payment_history": [{ "payment_id": "card", "amount": 160 }],
            "created_at": LONG_AGO,
            "total_baggages": 1,
            "nonfree_baggages": 0,
            "insurance": "no",
        });
        (id.to_owned(), with(plain, changes))
    });
    Map::from_iter(rows).into()
}

pub fn passengers(count: usize) -> Value {
    vec![json!({ "first_name": "Pia", "last_name": "Fjord", "dob": "2001-02-03" }); count].into()
}

pub fn legs(numbers: &[&str]) -> Value {
    let leg = |number| json!({ "flight_number": number, "date": DAY });
    numbers.iter().map(leg).collect()
}

pub fn payments(amounts: &[(&str, i64)]) -> Value {
    let payment = |(id, amount): &(&str, i64)| json!({ "payment_id": id, "amount": amount });
    amounts.iter().map(payment).collect()
}

/// Ida's valid booking of one seat for $100, with some fields replaced.
pub fn booking(changes: Value) -> Value {
    let valid = json!({
        "user_id": "ida",
        "origin": "OSL",
        "destination": "KEF",
        "flight_type": "one_way",
        "cabin": "economy",
        "flights": legs(&["PF1"]),
        "passengers": passengers(1),
        "payment_methods": payments(&[("card", 100)]),
        "total_baggages": 0,
        "nonfree_baggages": 0,
        "insurance": "no",
    });
    with(valid, changes)
}

pub fn flight_change(id: &str, cabin: &str, numbers: &[&str], payment: &str) -> Value {
    json!({ "reservation_id": id, "cabin": cabin, "flights": legs(numbers), "payment_id": payment })
}

pub fn bag_change(id: &str, total: u8, paid: u8, payment: &str) -> Value {
    json!({ "reservation_id": id, "total_baggages": total, "nonfree_baggages": paid, "payment_id": payment })
}

pub fn task(cancelled: &[&str], outputs: &[&str]) -> Value {
    let cancel = |id| json!({ "name": "cancel_reservation", "kwargs": { "reservation_id": id } });
    let actions: Vec<_> = cancelled.iter().map(cancel).collect();
    json!({ "user_id": "ida", "instruction": "You are ida.", "actions": actions, "outputs": outputs })
}

pub fn recording(id: u32, trial: usize, task: &Value, reward: f64, lines: &[Value]) -> Value {
    json!({ "task_id": id, "trial": trial, "reward": reward, "info": { "task": task }, "traj": lines })
}

pub fn user_says(text: &str) -> Value {
    json!({ "role": "user", "content": text })
}

pub fn agent_says(text: &str) -> Value {
    json!({ "role": "assistant", "content": text })
}

pub fn agent_calls(tool: &str, arguments: Value) -> Value {
    let function = json!({ "name": tool, "arguments": arguments.to_string() });
    json!({ "role": "assistant", "content": null, "tool_calls": [{ "id": "call", "function": function }] })
}

pub fn tool_says(text: &str) -> Value {
    json!({ "role": "tool", "content": text })
}
