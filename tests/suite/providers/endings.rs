//! Why an answer ended. Only a reason that is known to be good gives a reply.

use picoflow::provider::FinishReason::{self, Blocked, Complete, Length};

use super::*;

fn anthropic(reason: &str) -> Value {
    json!({ "content": [{ "type": "text", "text": "Half" }, { "type": "new_kind" }], "stop_reason": reason })
}

fn gemini(reason: &str) -> Value {
    json!({ "candidates": [{ "content": { "parts": [{ "text": "Half" }] }, "finishReason": reason }] })
}

fn responses(status: &str, reason: Option<&str>, part: Value) -> Value {
    let output = json!([{ "type": "new_kind" }, { "type": "message", "content": [part] }]);
    json!({ "status": status, "incomplete_details": { "reason": reason }, "output": output })
}

#[tokio::test]
async fn each_stop_reason_has_its_meaning() {
    let half = || json!({ "type": "output_text", "text": "Half" });
    let cases: [(_, _, Result<FinishReason, Kind>); _] = [
        (Api::Anthropic, anthropic("stop_sequence"), Ok(Complete)),
        (Api::Anthropic, anthropic("max_tokens"), Ok(Length)),
        (Api::Anthropic, anthropic("refusal"), Ok(Blocked)),
        (
            Api::Anthropic,
            anthropic("model_context_window_exceeded"),
            Err(Kind::ContextOverflow),
        ),
        (
            Api::Anthropic,
            anthropic("schema_enforcement_failed"),
            Err(Kind::MalformedResponse),
        ),
        (
            Api::Anthropic,
            anthropic("pause_turn"),
            Err(Kind::MalformedResponse),
        ),
        (
            Api::Anthropic,
            anthropic("new_reason"),
            Err(Kind::MalformedResponse),
        ),
        (Api::Gemini, gemini("MAX_TOKENS"), Ok(Length)),
        (Api::Gemini, gemini("CONTINUATION"), Ok(Length)),
        (Api::Gemini, gemini("RECITATION"), Ok(Blocked)),
        (
            Api::Gemini,
            json!({ "promptFeedback": { "blockReason": "SAFETY" } }),
            Ok(Blocked),
        ),
        (
            Api::Gemini,
            gemini("MALFORMED_FUNCTION_CALL"),
            Err(Kind::MalformedResponse),
        ),
        (
            Api::Gemini,
            gemini("NEW_REASON"),
            Err(Kind::MalformedResponse),
        ),
        (Api::Gemini, json!({}), Err(Kind::MalformedResponse)),
        (
            Api::Responses,
            responses("completed", None, half()),
            Ok(Complete),
        ),
        (
            Api::Responses,
            responses("incomplete", Some("max_output_tokens"), half()),
            Ok(Length),
        ),
        (
            Api::Responses,
            responses("incomplete", Some("content_filter"), half()),
            Ok(Blocked),
        ),
        (
            Api::Responses,
            responses(
                "completed",
                None,
                json!({ "type": "refusal", "refusal": "No" }),
            ),
            Ok(Blocked),
        ),
        (
            Api::Responses,
            responses("incomplete", Some("new_reason"), half()),
            Err(Kind::MalformedResponse),
        ),
        (
            Api::Responses,
            responses("cancelled", None, half()),
            Err(Kind::MalformedResponse),
        ),
        (
            Api::Responses,
            json!({ "status": "failed", "error": { "code": "server_error", "message": "Oops" } }),
            Err(Kind::Server),
        ),
    ];
    for (api, body, expected) in cases {
        let vendor = Vendor::start(api).await;
        let (response, _) = attempt(
            vendor.then(Json(&body).into_response()),
            &hello(&vendor),
            false,
        )
        .await;
        assert_eq!(
            response
                .as_ref()
                .map(ModelResponse::finish_reason)
                .map_err(ProviderError::kind),
            expected,
            "{body}"
        );
        assert_eq!(
            response.is_ok_and(|response| response.text() == "Half"),
            matches!(expected, Ok(Complete | Length))
        );
    }
}

#[tokio::test]
async fn a_stream_without_its_last_event_is_a_failed_attempt() {
    let started = json!({ "type": "content_block_start", "index": 0, "content_block": { "type": "text", "text": "Half" } });
    let stopped = json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } });
    for (api, events) in [
        (
            Api::Anthropic,
            vec![started, json!({ "type": "new_event" }), stopped],
        ),
        (
            Api::Responses,
            vec![json!({ "type": "response.output_text.delta", "delta": "Half" })],
        ),
        (
            Api::Gemini,
            vec![json!({ "candidates": [{ "content": { "parts": [{ "text": "Half" }] } }] })],
        ),
    ] {
        let vendor = Vendor::start(api).await;
        let (response, streamed) = attempt(
            vendor.then(event_stream(api, &events)),
            &hello(&vendor),
            true,
        )
        .await;
        assert_eq!(
            (response.unwrap_err().message(), &*streamed),
            ("the stream ended before the answer did", "Half")
        );
    }
}

#[tokio::test]
async fn commentary_is_not_the_answer() {
    let message = |phase, text| json!({ "type": "message", "phase": phase, "content": [{ "type": "output_text", "text": text }] });
    let vendor = Vendor::start(Api::Responses).await;
    let output = [
        message("commentary", "Let me look. "),
        message("final_answer", "Found"),
    ];
    vendor.then(Json(json!({ "status": "completed", "output": output })).into_response());
    assert_eq!(
        attempt(&vendor, &hello(&vendor), false)
            .await
            .0
            .unwrap()
            .text(),
        "Found"
    );
}
