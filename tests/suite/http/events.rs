use super::*;

async fn events(api: Api) -> Vec<(String, Value)> {
    let response = App::of(api)
        .await
        .request("/ai/stream", json!({}))
        .send()
        .await
        .unwrap();
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let text = response.text().await.unwrap();
    let event = |frame: &str| {
        let (name, data) = frame
            .strip_prefix("event: ")
            .unwrap()
            .split_once("\ndata: ")
            .unwrap();
        (name.to_owned(), data.parse().unwrap())
    };
    text.split_terminator("\n\n").map(event).collect()
}

fn names(events: &[(String, Value)]) -> Vec<&str> {
    events.iter().map(|(name, _)| &**name).collect()
}

#[tokio::test]
async fn a_stream_has_text_and_the_reply_and_activity_only_by_opting_in() {
    let api = || Api::new(engine(&acting("move").streams(["One\n\nevent: x", " two"])));
    let plain = events(api()).await;
    assert_eq!(names(&plain), ["started", "text", "text", "reply"]);
    assert_eq!(
        (&plain[1].1["text"], &plain[3].1["message"]),
        (&json!("One\n\nevent: x"), &json!("One\n\nevent: x two"))
    );
    let full = events(api().stream_activity()).await;
    assert_eq!(
        names(&full),
        [
            "started",
            "toolCall",
            "transition",
            "toolResult",
            "text",
            "text",
            "reply"
        ]
    );
}

#[tokio::test]
async fn a_failure_is_a_status_before_the_turn_begins_and_an_event_after() {
    let failed = events(Api::new(engine(&acting("fail")))).await;
    assert_eq!(names(&failed), ["started", "error"]);
    assert_eq!(
        (&failed[1].1["code"], &failed[1].1["message"]),
        (&json!("TOOL_FAILED"), &json!("The turn failed"))
    );
    assert_eq!(
        answer(
            App::with(&MockModel::new())
                .await
                .request("/ai/stream", json!({ "flowName": "Nope" }))
        )
        .await
        .0,
        404
    );
}
