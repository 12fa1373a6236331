//! How values are given, checked and corrected.

use super::*;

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
        .assert_added_context_contains(r#"Saved so far: {"address":{"zip":"1000"},"note":"Red"}"#)
        .assert_added_context_contains("Optional: address.floor, address.locker, extras, billing")
        .assert_draft::<Rent>(json!({ "note": "Red" }));
    assert!(!document(&first).to_string().contains("Saved so far"));
    chat.say("2")
        .await
        .assert_reply("It is free")
        .assert_at::<Rent>();
    chat.say("3")
        .await
        .assert_added_context_contains("Missing: lastDay\n");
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
        .assert_added_context_contains(r#""lastDay":30"#);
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
async fn a_model_that_keeps_sending_nothing_is_given_up_on() {
    let model = MockModel::new()
        .rule(|_| Some(ModelResponse::default().with_call(ToolCall::new("", UPDATE, "{}"))));
    chat::<Cars>(&model)
        .say("Hi")
        .await
        .assert_error(ErrorCode::ResponseRejected, "Nothing new was given");
    assert_eq!(model.requests().len(), 3);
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
