//! What lets a provider's prompt cache work.

use picoflow_testkit::MockModel;

use super::*;

/// For each request after the first, whether it starts with all the bytes of the one before.
fn prefixes_kept(vendor: &Vendor) -> Vec<bool> {
    let keeps = |pair: &[vendor::Seen]| {
        pair[1]
            .raw
            .starts_with(pair[0].raw.strip_suffix("]}").unwrap())
    };
    vendor.seen().windows(2).map(keeps).collect()
}

#[tokio::test]
async fn each_request_starts_with_the_bytes_of_the_last() {
    for (api, streams) in each_way() {
        let vendor = Vendor::start(api).await;
        // A call that another provider made, with an id that must be mapped.
        let foreign = ModelResponse::default().with_call(picoflow::ToolCall::new(
            "x:".repeat(40),
            "pay",
            "{}",
        ));
        let mut guest =
            Guest::new(builder::<Lodge>(&MockModel::new().responds(foreign))).streaming(streams);
        guest.say("The bill").await;

        vendor
            .then(calls("weather", in_city("Oslo")))
            .then(says("Sunny"))
            .then(calls("weather", json!({ "town": 1 })));
        let photo = picoflow::Attachment::new("image/png", [1, 2].as_slice());
        for message in [
            "Oslo?".into(),
            Message::user("Here?").with_attachment(photo),
            "Thanks".into(),
            "Bye".into(),
        ] {
            guest.deploy(engine_on::<Lodge>(&vendor));
            guest.say(message).await;
        }
        assert_eq!(prefixes_kept(&vendor), [true; 5], "{api:?}");
    }
}

#[tokio::test]
async fn a_batched_window_spoils_the_cache_only_when_it_cuts() {
    let t = true;
    let f = false;
    for (retention, kept) in [
        (Compaction::window(3), [t, f, f, f, f, f, f, f]),
        (Compaction::batched_window(8, 3), [t, t, t, f, t, t, f, t]),
    ] {
        let vendor = Vendor::start(Api::Anthropic).await;
        let builder = in_memory().flow_with::<Lodge>(|config| {
            config
                .model(vendor.model("main"))
                .compaction("desk", retention);
        });
        let mut guest = Guest::new(builder.provider("main", vendor.adapter()));
        for turn in 0..9 {
            guest.say(format!("Message {turn}")).await;
        }
        assert_eq!(prefixes_kept(&vendor), kept);
    }
}

#[test]
fn a_batched_window_cannot_keep_more_than_it_allows() {
    let builder = in_memory().flow_with::<Lodge>(|config| {
        _ = config.compaction("desk", Compaction::batched_window(3, 8))
    });
    assert_contains(
        builder
            .provider("mock", MockModel::new())
            .build()
            .unwrap_err(),
        "`after` must not be less than `keep`",
    );
}

#[tokio::test]
async fn anthropic_gets_a_mark_after_the_prompt_and_one_after_the_history() {
    let vendor = Vendor::start(Api::Anthropic).await;
    let an_hour = json!({ "type": "ephemeral", "ttl": "1h" });
    for (param, mark) in [
        (None, json!({ "type": "ephemeral" })),
        (Some(an_hour.clone()), an_hour),
        (Some(Value::Null), Value::Null),
    ] {
        let model = param.into_iter().fold(vendor.model("main"), |model, mark| {
            model.with_param("cache_control", mark)
        });
        post(
            &vendor,
            &hello(&vendor).with_model(model).with_prompt("Help."),
        )
        .await;
        let body = vendor.last().body;
        assert_eq!(
            [&body["cache_control"], &body["system"][0]["cache_control"]],
            [&mark; 2]
        );
    }
}
