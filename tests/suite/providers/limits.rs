//! Answers that are endless or huge, and readers that pause.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use axum::body::Body;
use picoflow::{ErrorCode, Limits};
use picoflow_testkit::MockModel;

use super::*;

/// Text for ever, in a form that any of the APIs reads or skips. Counts the bytes that it was asked for.
fn endless(written: Arc<AtomicUsize>) -> Response {
    let event = format!(
        "data: {}\n\n",
        json!({ "type": "more", "choices": [{ "delta": { "content": "x".repeat(8000) } }] })
    );
    let events = futures_util::stream::repeat_with(move || {
        written.fetch_add(event.len(), Relaxed);
        Ok::<_, Infallible>(event.clone())
    });
    Body::from_stream(events).into_response()
}

#[tokio::test]
async fn an_endless_answer_meets_the_limit_and_is_not_asked_for_again() {
    for (api, streams) in each_way() {
        let vendor = Vendor::start(api).await;
        vendor.then(endless(Arc::default()));
        let builder = engine_on::<Lodge>(&vendor).limits(Limits::default().answer_bytes(100_000));
        let mut guest = Guest::new(builder).streaming(streams);
        assert_contains(
            guest.send("Hello").await.unwrap_err(),
            "went past Limits::answer_bytes, which is 100000",
        );
        assert_eq!(guest.say("Briefly").await, "Ok");
    }
}

#[tokio::test]
async fn a_reader_that_pauses_stops_the_server() {
    let vendor = Vendor::start(Api::Chat).await;
    let written = Arc::<AtomicUsize>::default();
    vendor.then(endless(written.clone()));
    let mut events = engine_on::<Lodge>(&vendor)
        .build()
        .unwrap()
        .stream(Turn::new("Lodge"));
    while !matches!(events.next_event().await.unwrap(), Some(Event::Text(_))) {}

    // The server goes on until the sockets' buffers are full.
    let mut before = 0;
    while std::mem::replace(&mut before, written.load(Relaxed)) != before {
        assert!(before < 24 << 20, "{before} bytes were read ahead");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

#[tokio::test]
async fn one_huge_event_is_read() {
    let vendor = Vendor::start(Api::Gemini).await;
    let (response, streamed) = attempt(
        vendor.then(says("x".repeat(4 << 20))),
        &hello(&vendor),
        true,
    )
    .await;
    assert_eq!(
        (response.unwrap().text().len(), streamed.len()),
        (4 << 20, 4 << 20)
    );
}

chat_step!(Slow {
    fn call_policy(&self) -> CallPolicy {
        CallPolicy::new().attempts(1).timeout(Duration::from_secs(10))
    }

    /// Takes two seconds.
    #[tool]
    async fn work(&self) {
        tokio::time::sleep(Duration::from_secs(1)).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
});
flow_of!(Slowly: Slow);

#[tokio::test(start_paused = true)]
async fn a_readers_pause_counts_against_no_timeout() {
    for (latency, outcome) in [
        (1, Ok("abcd".to_owned())),
        (3, Err(ErrorCode::ModelTimeout)),
    ] {
        let model = MockModel::new()
            .latency(Duration::from_secs(latency))
            .calls("work", json!({}));
        let limits = Limits::default().tool_timeout(Duration::from_secs(5));
        // Each pause covers one latency, so it takes a first wait of 10 s or more to be late.
        let model = model
            .waits(Duration::from_secs(8))
            .streams(["a", "b", "c", "d"]);
        let mut events = builder::<Slowly>(&model)
            .limits(limits)
            .build()
            .unwrap()
            .stream(Turn::new("Slowly"));
        let ended = loop {
            match events.next_event().await {
                Ok(Some(Event::Reply(reply))) => break Ok(reply.text().to_owned()),
                Ok(Some(Event::ToolReturned { .. })) => {}
                Ok(_) => tokio::time::sleep(Duration::from_secs(3600)).await,
                Err(error) => break Err(error.code()),
            }
        };
        assert_eq!(ended, outcome);
    }
}
