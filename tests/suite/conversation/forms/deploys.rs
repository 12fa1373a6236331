//! A stored draft meets a changed form.

use super::*;

mod shouted {
    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(text: &str, json: S) -> Result<S::Ok, S::Error> {
        json.serialize_str(text)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(json: D) -> Result<String, D::Error> {
        String::deserialize(json).map(|text| text.to_uppercase())
    }
}

#[form(tool = "note_down")]
struct Later {
    #[serde(alias = "firstDay")]
    from: u8,
    #[serde(rename = "lastDay")]
    until: Ipv4Addr,
    #[serde(with = "shouted")]
    #[schemars(with = "String")]
    note: String,
    clear: bool,
}

#[step(id = "Rent")]
struct RentLater;

#[step]
impl FormStep for RentLater {
    type Form = Later;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Rent"
    }

    fn on_complete(&mut self, _cx: &mut Cx, form: Later) -> Result<Route> {
        Ok(finish(format!(
            "{} {} {} {}",
            form.from, form.until, form.note, form.clear
        )))
    }
}

flow_with!(CarsLater(id = "Cars", steps(RentLater)));

#[tokio::test]
async fn after_a_deploy_an_alias_keeps_a_value_and_a_misfit_is_asked_for_again() {
    let begun = MockModel::new()
        .calls(
            UPDATE,
            json!({ "firstDay": 2, "lastDay": 4, "note": "red", "payment": "cash" }),
        )
        .says("And?");
    let before = document(&chat::<Cars>(&begun).say("Hi").await);
    let model =
        MockModel::new().calls("note_down", json!({ "lastDay": "10.0.0.1", "clear": true }));
    let (engine, turn) = deploy::<CarsLater>(before, &model, &Log::default()).await;
    assert_eq!(
        engine.run(turn.message("More")).await.unwrap().text(),
        "2 10.0.0.1 RED true"
    );
    assert_contains(
        model.requests()[0].added_context().unwrap(),
        "Missing: lastDay, clear\n",
    );
}
