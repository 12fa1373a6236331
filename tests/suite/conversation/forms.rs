use std::net::Ipv4Addr;

use super::*;

#[data]
#[derive(PartialEq)]
struct Address {
    street: String,
    #[schemars(length(min = 4))]
    zip: String,
    floor: Option<u8>,
    #[schemars(with = "Option<String>")]
    locker: Option<Ipv4Addr>,
}

#[data]
#[derive(PartialEq)]
#[serde(rename_all = "lowercase")]
enum Payment {
    Cash,
    Voucher { code: String },
}

#[form]
#[serde(rename_all = "camelCase")]
struct Rental {
    first_day: u8,
    #[schemars(range(max = 31))]
    last_day: u8,
    address: Address,
    payment: Payment,
    #[serde(default)]
    extras: Vec<String>,
    note: Option<String>,
    billing: Option<Address>,
}

#[step]
struct Rent {
    confirms: bool,
    done: Vec<Rental>,
    keys: Vec<String>,
    corrected: Vec<bool>,
}

#[step]
impl FormStep for Rent {
    type Form = Rental;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Rent"
    }

    fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        Ok(cx.fill::<Self>(cx.context()?)?)
    }

    fn check_field(&self, cx: &Cx, field: &RentalField, draft: &RentalDraft) -> Result<Verdict> {
        log(cx, format_args!("{field:?}"));
        let is_backwards = draft
            .first_day
            .zip(draft.last_day)
            .is_some_and(|(first, last)| first > last);
        Ok(match field {
            RentalField::FirstDay(13) => Verdict::Revise("We are closed then.".into()),
            RentalField::FirstDay(_) | RentalField::LastDay(_) if is_backwards => {
                Verdict::Revise("it ends before it begins".into())
            }
            RentalField::Payment(Payment::Cash) if draft.last_day == Some(30) => {
                Verdict::Revise("a long rental is not paid in cash".into())
            }
            RentalField::Note(note) if note == "fail" => return Err("the checker is down".into()),
            _ => Verdict::Accept,
        })
    }

    fn confirmation(&self, _cx: &Cx, rental: &Rental) -> Result<Option<Route>> {
        let question = direct(format!("Until {}?", rental.last_day)).with_data(&["Yes", "No"]);
        Ok(self.confirms.then_some(question))
    }

    fn on_complete(&mut self, cx: &mut Cx, rental: Rental) -> Result<Route> {
        self.keys.push(cx.form_key()?);
        self.corrected.push(cx.form_was_corrected());
        if rental.note.as_deref() == Some("down") {
            return Err("the fleet is down".into());
        }
        let wants_another = rental.extras == ["another"];
        self.done.push(rental);
        if wants_another {
            cx.clear_form::<Self>()?;
        }
        Ok(direct("Booked"))
    }

    /// Use the address on file.
    #[tool]
    fn use_home(&self, cx: &mut Cx) -> Result<String> {
        let address = Some(serde_json::from_value(home())?);
        cx.fill::<Self>(RentalDraft {
            address,
            ..Default::default()
        })?;
        Ok(format!("From day {:?}", cx.draft::<Self>()?.first_day))
    }
}

chat_step!(Aside {
    fn on_response(&mut self, _cx: &mut Cx, answer: String) -> Result<Route> {
        Ok(direct(answer).and_back())
    }
});

flow_of!(Cars: Rent, Aside {
    /// A question.
    #[tool(everywhere)]
    fn ask(&self) -> Route {
        detour::<Aside>()
    }
});

const UPDATE: &str = "update_rental";

fn home() -> Value {
    json!({ "street": "Main", "zip": "1000" })
}

fn all() -> Value {
    json!({ "firstDay": 1, "lastDay": 3, "address": home(), "payment": "cash" })
}

fn rent() -> StepTest {
    StepTest::new(Rent::default())
}

fn confirming() -> StepTest {
    StepTest::new(Rent {
        confirms: true,
        ..Rent::default()
    })
}

#[tokio::test]
async fn everything_at_once_completes_the_form_with_no_further_model_call() {
    let mut values = all();
    values["payment"] = json!({ "voucher": { "code": "X" } });
    values["extras"] = json!(["seat", "map"]);
    let model = MockModel::new().calls(UPDATE, values);
    let outcome = chat::<Cars>(&model).say("All of it").await;
    let rental = &outcome.assert_reply("Booked").state::<Rent>().done[0];
    assert_eq!(
        (rental.last_day, &*rental.address.zip, rental.extras.len()),
        (3, "1000", 2)
    );
    assert_eq!(rental.payment, Payment::Voucher { code: "X".into() });
    assert!(rental.note.is_none() && rental.billing.is_none());
    outcome.assert_offers(&[UPDATE, "use_home", "ask"]);
    let schema = model.requests()[0].tools()[0].parameters().to_string();
    assert!(!schema.contains(r#""required":["street""#));
    assert!(!schema.contains(r#""default""#));
}

#[tokio::test]
async fn values_come_one_at_a_time_are_corrected_and_survive_a_digression() {
    let model = MockModel::new()
        .calls(
            UPDATE,
            json!({ "address": { "zip": "1000" }, "note": "Red" }),
        )
        .says("And?")
        .calls("ask", json!({}))
        .says("It is free")
        .calls(
            UPDATE,
            json!({ "address": { "street": "Main" }, "firstDay": 2, "payment": "cash" }),
        )
        .says("Until?")
        .calls(
            UPDATE,
            json!({ "address": { "zip": "2000" }, "lastDay": 4, "clear": ["note"] }),
        );
    let mut chat = chat::<Cars>(&model);
    let first = chat.say("1").await;
    first
        .assert_tool_result_contains(
            "Saved. Ask the user for: firstDay, lastDay, address.street, payment.",
        )
        .assert_context_contains(r#"Saved so far: {"address":{"zip":"1000"},"note":"Red"}"#)
        .assert_context_contains("Optional: address.floor, address.locker, extras, billing")
        .assert_draft::<Rent>(json!({ "note": "Red" }));
    assert!(!document(&first).to_string().contains("Saved so far"));
    chat.say("2")
        .await
        .assert_reply("It is free")
        .assert_at::<Rent>();
    chat.say("3")
        .await
        .assert_context_contains("Missing: lastDay\n");
    let rental = &chat.say("4").await.state::<Rent>().done[0];
    assert_eq!(
        (&*rental.address.street, &*rental.address.zip, &rental.note),
        ("Main", "2000", &None)
    );
}

#[tokio::test]
async fn an_invalid_value_is_explained_and_those_beside_it_are_kept() {
    let cases = [
        (
            json!({ "lastDay": 40 }),
            "`lastDay`: the value is greater than the maximum of 31",
        ),
        (json!({ "lastDay": "soon" }), "`lastDay`"),
        (
            json!({ "firstDay": 13 }),
            "`firstDay`: We are closed then. The rest is saved.",
        ),
        (json!({ "payment": "gold" }), "`payment`"),
        (json!({ "extras": ["seat", 1] }), "`extras.1`"),
        (json!({ "colour": "red" }), "'colour' was unexpected"),
        (json!({ "clear": ["colour"] }), "\"colour\" is not a field"),
        (json!({ "address": 7 }), "`address`"),
    ];
    for (mut values, problem) in cases {
        values["note"] = "Red".into();
        rent()
            .call(UPDATE, values)
            .await
            .assert_stayed(problem)
            .assert_draft::<Rent>(json!({ "note": "Red" }));
    }
}

#[tokio::test]
async fn inside_a_nested_struct_only_the_invalid_value_is_left_out() {
    let mut test = rent();
    test.call(
        UPDATE,
        json!({ "address": { "street": "Main", "zip": "1", "locker": "nowhere" } }),
    )
    .await
    .assert_stayed("`address.zip`");
    let whole = test
        .call(UPDATE, json!({ "address": { "zip": "1000", "floor": 2 } }))
        .await;
    let address = whole
        .assert_stayed("`address.locker`: invalid IPv4")
        .draft::<Rent>()
        .address
        .unwrap();
    assert_eq!(
        (&*address.street, address.floor, address.locker),
        ("Main", Some(2), None)
    );
}

#[tokio::test]
async fn what_models_really_write_is_understood() {
    let values = json!({
        "firstDay": "2", "lastDay": 4.0, "note": "", "payment": null, "extras": "[\"map\"]", "clear": null,
        "address": "{\"street\": \"Main\"}", "address.zip": "1000", "billing": { "street": null, "zip": "" },
    });
    let outcome = rent().call(UPDATE, values).await;
    outcome.assert_stayed("Saved. Ask the user for: payment.");
    let draft = outcome.draft::<Rent>();
    assert_eq!(
        (draft.first_day, draft.last_day, draft.note),
        (Some(2), Some(4), None)
    );
    assert_eq!(draft.extras.unwrap(), ["map"]);
}

#[tokio::test]
async fn values_are_judged_together_and_only_when_they_change() {
    let log = Log::default();
    let mut test = rent().service(log.clone());
    test.call(UPDATE, json!({ "firstDay": 1, "lastDay": 3 }))
        .await;
    test.call(UPDATE, json!({ "firstDay": 20, "lastDay": 22 }))
        .await
        .assert_stayed("Saved.");
    // With the new first day refused, the new last day no longer fits the old one.
    test.call(UPDATE, json!({ "firstDay": 13, "lastDay": 15 }))
        .await
        .assert_stayed("`lastDay`: it ends before it begins")
        .assert_draft::<Rent>(json!({ "firstDay": 20, "lastDay": 22 }));
    log.take();
    test.call(UPDATE, json!({ "firstDay": 20, "payment": "cash" }))
        .await;
    assert_eq!(log.take(), ["Rent.Payment(Cash)"]);
    test.call(UPDATE, json!({ "note": "fail" }))
        .await
        .assert_error(ErrorCode::HookFailed, "`check_field` of 'Rent'");
}

#[tokio::test]
async fn a_refused_correction_does_not_complete_the_form_with_the_old_value() {
    let mut values = all();
    values["lastDay"] = 40.into();
    let model = MockModel::new()
        .calls(UPDATE, json!({ "lastDay": 3 }))
        .says("And the rest?")
        .calls(UPDATE, values)
        .says("There is no day 40")
        .calls(UPDATE, json!({}));
    let mut chat = chat::<Cars>(&model);
    chat.say("Until the 3rd").await;
    chat.say("The rest, and until the 40th")
        .await
        .assert_tool_result_contains("Not saved");
    chat.say("Leave it, then")
        .await
        .assert_context_contains("with no arguments")
        .assert_reply("Booked");
}

#[tokio::test]
async fn several_calls_of_one_response_count_before_the_form_completes() {
    let calls = [(UPDATE, all()), (UPDATE, json!({ "note": "Red" }))];
    let done = rent().call_together(calls).await.state::<Rent>().done;
    assert_eq!((done.len(), done[0].note.as_deref()), (1, Some("Red")));
}

#[tokio::test]
async fn an_optional_struct_that_was_begun_is_finished_or_cleared() {
    let mut values = all();
    values["billing"] = json!({ "zip": "3000" });
    let mut test = rent();
    test.call(UPDATE, values)
        .await
        .assert_stayed("Ask the user for: billing.street.");
    test.call(UPDATE, json!({ "clear": "billing.zip" }))
        .await
        .assert_reply("Booked");
}

#[tokio::test]
async fn only_the_values_that_were_shown_can_be_confirmed() {
    let mut test = confirming().model(MockModel::new().calls(UPDATE, json!({ "confirmed": true })));
    let mut eager = all();
    eager["confirmed"] = true.into();
    let asked = test.call(UPDATE, eager).await;
    document(asked.assert_reply("Until 3?").assert_data(&["Yes", "No"]));
    test.call(UPDATE, json!({ "lastDay": 5, "confirmed": true }))
        .await
        .assert_reply("Until 5?");
    // A turn in which the user said nothing.
    test.call(UPDATE, json!({ "confirmed": true }))
        .await
        .assert_reply("Until 5?");
    let done = test.say("Yes").await;
    done.assert_reply("Booked")
        .assert_context_contains("`confirmed`: true");
    assert_eq!(done.state::<Rent>().done[0].last_day, 5);
    assert!(!document(&done).to_string().contains("wasShown"));
}

#[tokio::test]
async fn a_bare_no_lets_the_model_ask_what_is_wrong() {
    let model = MockModel::new()
        .calls(UPDATE, json!({ "confirmed": false }))
        .says("What should change?")
        .calls(UPDATE, json!({ "confirmed": true }))
        .calls(UPDATE, json!({ "lastDay": 5, "confirmed": false }));
    let mut test = confirming().model(model);
    test.call(UPDATE, all()).await.assert_reply("Until 3?");
    test.say("No").await.assert_reply("What should change?");
    test.say("Yes").await.assert_reply("Until 3?");
    test.say("No, the fifth").await.assert_reply("Until 5?");
}

struct Censor;

impl Middleware for Censor {
    async fn on_reply(
        &self,
        _cx: &mut Cx,
        reply: &mut picoflow::middleware::PendingReply,
    ) -> Result<()> {
        reply.refuse("Sorry");
        Ok(())
    }
}

#[tokio::test]
async fn a_question_that_a_guard_kept_from_the_user_cannot_be_answered() {
    let model = MockModel::new()
        .calls(UPDATE, all())
        .calls(UPDATE, json!({ "confirmed": true }));
    let mut test = confirming()
        .model(model)
        .engine(|builder| builder.middleware(Censor));
    test.say("All").await.assert_reply("Sorry");
    assert!(test.say("Yes").await.state::<Rent>().done.is_empty());
}

#[tokio::test]
async fn known_values_are_checked_and_only_the_model_completes_the_form() {
    let model = MockModel::new().says("When?");
    let partly = chat::<Cars>(&model)
        .context(&json!({ "firstDay": 13, "payment": "cash" }))
        .open()
        .await;
    partly.assert_draft::<Rent>(json!({ "payment": "cash" }));
    assert_contains(
        texts(partly.session().warnings())[0],
        "`firstDay`: We are closed",
    );
    let stored: Rental = serde_json::from_value(all()).unwrap();
    let model = MockModel::new().calls(UPDATE, json!({ "lastDay": 9 }));
    let edited = chat::<Cars>(&model)
        .context(&RentalDraft::from(stored))
        .say("Until the 9th")
        .await;
    assert_eq!(edited.state::<Rent>().done[0].last_day, 9);

    let model = MockModel::new()
        .calls("use_home", json!({}))
        .calls(UPDATE, json!({}));
    let rest = json!({ "firstDay": 1, "lastDay": 3, "payment": "cash" });
    chat::<Cars>(&model)
        .context(&rest)
        .say("Home")
        .await
        .assert_reply("Booked");
    assert_contains(model.requests()[1].to_string(), "From day Some(1)");
}

#[tokio::test]
async fn an_older_value_that_a_new_one_makes_wrong_is_asked_for_again() {
    let mut test = rent();
    test.call(UPDATE, json!({ "firstDay": 1, "payment": "cash" }))
        .await;
    test.call(UPDATE, json!({ "lastDay": 30, "address": home() }))
        .await
        .assert_stayed("`payment`, whose earlier value no longer fits")
        .assert_stayed("Ask the user for: payment")
        .assert_context_contains(r#""lastDay":30"#);
}

#[tokio::test]
async fn attempts_at_one_completion_share_a_key_and_the_next_has_another() {
    let mut test = rent();
    let mut values = all();
    values["note"] = "down".into();
    test.call(UPDATE, values)
        .await
        .assert_error(ErrorCode::HookFailed, "the fleet is down");
    test.call(UPDATE, json!({ "note": "reworded" })).await;
    test.call(UPDATE, json!({})).await;
    let keys = test
        .call(UPDATE, json!({ "lastDay": 4 }))
        .await
        .state::<Rent>()
        .keys;
    assert_eq!([&keys[1], &keys[2]], [&keys[0]; 2]);
    assert_ne!(keys[3], keys[0]);
}

#[tokio::test]
async fn on_complete_learns_of_a_correction_after_a_failed_attempt() {
    let mut test = rent();
    let mut values = all();
    values["note"] = "down".into();
    for _ in 0..2 {
        test.call(UPDATE, values.clone())
            .await
            .assert_error(ErrorCode::HookFailed, "the fleet is down");
    }
    let corrected = test.call(UPDATE, json!({ "note": "up" })).await;
    assert_contains(
        document(&corrected).to_string(),
        "may have the earlier values",
    );
    test.call(UPDATE, json!({})).await;
    let next = test.call(UPDATE, json!({ "lastDay": 4 })).await;
    assert_eq!(
        next.state::<Rent>().corrected,
        [false, false, true, false, false]
    );
}

#[tokio::test]
async fn the_model_is_not_told_to_call_the_form_straight_after_it_did() {
    let model = MockModel::new()
        .calls(UPDATE, json!({ "firstDay": "soon" }))
        .calls(UPDATE, json!({ "firstDay": 1 }))
        .says("Until?")
        .says("Until?");
    let mut chat = chat::<Cars>(&model);
    chat.say("From \"day\"\none").await;
    chat.say("long ".repeat(101)).await;
    let requests = model.requests();
    let last_lines: Vec<_> = requests
        .iter()
        .map(|request| request.added_context().unwrap().lines().last().unwrap())
        .collect();
    assert_eq!(
        last_lines[..3],
        [
            r#"The user's last message: "From \"day\"\none""#,
            "Do as the tool's result says.",
            "Ask the user for what is missing.",
        ]
    );
    assert_contains(last_lines[3], "Call the update_rental tool");
}

#[tokio::test]
async fn a_cleared_form_takes_another() {
    let mut values = all();
    values["extras"] = json!(["another"]);
    rent()
        .call(UPDATE, values)
        .await
        .assert_reply("Booked")
        .assert_draft::<Rent>(json!({}));
}

#[tokio::test]
async fn a_model_that_keeps_sending_nothing_is_given_up_on() {
    let model = MockModel::new()
        .rule(|_| Some(ModelResponse::default().with_call(ToolCall::new("", UPDATE, "{}"))));
    chat::<Cars>(&model)
        .say("Hi")
        .await
        .assert_error(ErrorCode::ResponseRejected, "Nothing new was given");
    assert_eq!(model.requests().len(), 3);
}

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

#[tokio::test]
async fn in_any_order_the_last_valid_value_of_each_field_wins() {
    for seed in 0..40 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut test = rent();
        let mut expected = serde_json::Map::new();
        for _ in 0..6 {
            let mut call = json!({});
            let fields = [
                ("lastDay", json!(random.u8(..31)), json!(99)),
                ("note", json!(random.u8(..).to_string()), json!([])),
                ("extras", json!([]), json!(1)),
            ];
            for (name, valid, invalid) in fields {
                match random.u8(..5) {
                    0 => call[name] = invalid,
                    1 => call[name] = Value::Null,
                    2 if call.get("clear").is_none() => {
                        call["clear"] = json!([name]);
                        expected.remove(name);
                    }
                    _ => {
                        call[name] = valid.clone();
                        expected.insert(name.into(), valid);
                    }
                }
            }
            test.call(UPDATE, call)
                .await
                .assert_draft::<Rent>(expected.clone().into());
        }
    }
}
