use std::error::Error as _;

use axum::http::StatusCode;
use picoflow::ErrorCode;
use picoflow::provider::{ProviderError, ProviderErrorKind as Kind};

use super::*;

/// The provider's error when every attempt gets this reply, and the number of attempts.
async fn failure(reply: impl Fn() -> Response, streams: bool) -> (ProviderError, usize) {
    let server = Server::replying([reply(), reply(), reply()]).await;
    let error = server.turn(streams).await.0.unwrap_err();
    (
        error
            .source()
            .unwrap()
            .downcast_ref::<ProviderError>()
            .unwrap()
            .clone(),
        server.requests(),
    )
}

#[tokio::test]
async fn status_and_message_survive_and_only_picoflows_budget_applies() {
    let quota = r#"{"error": {"message": "the cause", "type": "insufficient_quota", "code": "insufficient_quota"}}"#;
    for (status, body, kind, attempts) in [
        (
            400,
            r#"{"error": {"code": 400, "message": "the cause"}}"#,
            Kind::InvalidRequest,
            1,
        ),
        (
            400,
            r#"[{"error": {"code": 400, "message": "the cause", "status": "INVALID"}}]"#,
            Kind::InvalidRequest,
            1,
        ),
        (404, r#"{"error": "the cause"}"#, Kind::InvalidRequest, 1),
        (422, r#"{"detail": "the cause"}"#, Kind::InvalidRequest, 1),
        (
            401,
            r#"{"error": {"message": "the cause", "code": "invalid_api_key"}}"#,
            Kind::Unauthorized,
            1,
        ),
        (429, quota, Kind::QuotaExhausted, 1),
        (
            429,
            r#"{"error": {"message": "the cause"}}"#,
            Kind::RateLimited,
            2,
        ),
        (502, "the cause\n", Kind::Server, 2),
    ] {
        for streams in [false, true] {
            let (error, made) = failure(
                || (StatusCode::from_u16(status).unwrap(), body).into_response(),
                streams,
            )
            .await;
            assert_eq!(
                (error.status(), error.message(), error.kind(), made),
                (Some(status), "the cause", kind, attempts)
            );
        }
    }
}

#[tokio::test]
async fn retry_after_is_read_in_each_form() {
    for (header, value, seconds) in [
        ("retry-after", "3600", 3600.0),
        ("retry-after-ms", "1500", 1.5),
        ("retry-after", "Sun, 06 Nov 1994 08:49:37 GMT", 0.0),
    ] {
        let (error, made) = failure(
            || (StatusCode::TOO_MANY_REQUESTS, [(header, value)]).into_response(),
            false,
        )
        .await;
        assert_eq!(
            (error.retry_after(), made),
            (
                Some(Duration::from_secs_f64(seconds)),
                1 + usize::from(seconds == 0.0)
            )
        );
    }
}

#[tokio::test]
async fn an_overflow_is_a_distinct_error() {
    let openai =
        Json(json!({ "error": { "code": "context_length_exceeded", "message": "Too long" } }))
            .into_response();
    for reply in [recorded("llamacpp_context_overflow.json"), openai] {
        let server = Server::replying([(StatusCode::BAD_REQUEST, reply).into_response()]).await;
        assert_eq!(
            server.turn(false).await.0.unwrap_err().code(),
            ErrorCode::ContextOverflow
        );
    }
}

#[tokio::test]
async fn an_unreachable_server_is_one_line_with_the_cause() {
    // Bound and not listening, so that no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let provider = OpenAi::builder().base_url(format!(
        "http://{}/v1?key=sk-in-the-query",
        socket.local_addr().unwrap()
    ));
    let error = engine_with::<Wired>(provider)
        .run(Turn::new("Wired"))
        .await
        .unwrap_err()
        .to_string();
    assert_contains(&error, "Connection refused");
    assert!(
        !error.contains('\n') && !error.contains("sk-in-the-query"),
        "{error}"
    );
}

#[tokio::test]
async fn a_key_appears_in_no_error_session_or_debug_output() {
    const KEY: &str = "sk-very-secret";
    let server = Server::replying([(
        StatusCode::UNAUTHORIZED,
        format!("Incorrect key: {KEY}, sk-of-a-gateway"),
    )
        .into_response()])
    .await;
    let provider = server
        .provider()
        .api_key(KEY)
        .header("x-other", "Bearer sk-of-a-gateway");
    let engine = engine_with::<Wired>(provider.clone());
    let error = engine.run(Turn::new("Wired")).await.unwrap_err();
    let session = stored(&engine, error.session().unwrap()).await;
    let shown = format!(
        "{provider:?} {:?} {engine:?} {error:?} {:?} {session:?}",
        provider.clone().build(),
        error.source()
    );
    assert!(
        shown.contains("Incorrect key: [key], [key]") && !shown.contains(KEY),
        "{shown}"
    );
}

#[test]
fn a_bad_setting_is_an_error_and_no_panic() {
    for (provider, cause) in [
        (OpenAi::builder(), "needs a key"),
        (
            OpenAi::builder().base_url("localhost:11434"),
            "starts with http://",
        ),
        (
            OpenAi::builder().api_key("two\nlines"),
            "`authorization` cannot be sent",
        ),
    ] {
        assert_contains(provider.build().unwrap_err(), cause);
    }
}

#[tokio::test]
async fn a_model_that_keeps_repeating_one_call_is_cut_off() {
    let calls = |city: fn(usize) -> usize| {
        let call = |index| {
            let function = json!({ "name": "get_weather", "arguments": format!(r#"{{"city": "{}"}}"#, city(index)) });
            delta(
                json!({ "tool_calls": [{ "index": index, "id": format!("c{index}"), "function": function }] }),
            )
        };
        streamed((0..40).map(call).chain([stop("tool_calls")]))
    };
    let (error, _) = failure(|| calls(|_| 0), true).await;
    assert_contains(error.to_string(), "keeps repeating one tool call");
    let varied = Server::replying([calls(|index| index)]).await;
    assert_eq!(varied.turn(true).await.0.unwrap().text(), "Ok");
}
