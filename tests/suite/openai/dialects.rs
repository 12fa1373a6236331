//! What differs between the servers and models behind OpenAI's APIs.

use axum::http::StatusCode;
use picoflow::Usage;
use picoflow::provider::{Dialect, Provider, ProviderError, ProviderErrorKind, TextSink};

use super::*;

/// Answers every request with `reply`, and keeps each one's path and body.
async fn exchange(
    set_up: fn(OpenAiBuilder) -> OpenAiBuilder,
    request: ModelRequest,
    reply: (u16, Value),
) -> (Result<ModelResponse, ProviderError>, Vec<(String, Value)>) {
    let seen = Arc::<Mutex<Vec<_>>>::default();
    let record = seen.clone();
    let answer = async move |uri: Uri, Json(body): Json<Value>| {
        record.lock().push((uri.path().to_owned(), body));
        (StatusCode::from_u16(reply.0).unwrap(), Json(reply.1))
    };
    let url = serve(axum::Router::new().fallback(answer)).await;
    let provider = set_up(OpenAi::builder().base_url(url)).build().unwrap();
    let response = provider.complete(&request, TextSink::default()).await;
    (response, seen.lock().clone())
}

fn hello(model: Model) -> ModelRequest {
    ModelRequest::new(model).with_messages(["Hi".into()])
}

async fn sent(set_up: fn(OpenAiBuilder) -> OpenAiBuilder, model: Model) -> (String, Value) {
    exchange(set_up, hello(model), (500, json!({})))
        .await
        .1
        .remove(0)
}

#[tokio::test]
async fn openai_itself_gets_responses_and_is_asked_to_store_nothing() {
    let model = || Model::new("main", "gpt-6-luna");
    let (path, body) = sent(|it| it.dialect(Dialect::OpenAi), model()).await;
    assert_eq!((&*path, &body["store"]), ("/responses", &json!(false)));
    let (path, body) = sent(|it| it.dialect(Dialect::OpenAi).chat_completions(), model()).await;
    assert_eq!(
        (&*path, &body["store"]),
        ("/chat/completions", &json!(false))
    );
    let (path, body) = sent(|it| it, model()).await;
    assert_eq!((&*path, body.get("store")), ("/chat/completions", None));
}

#[tokio::test]
async fn a_model_is_sent_only_what_it_takes() {
    let named = |name| Model::new("main", name);
    for (model, effort, has_temperature) in [
        (named("gpt-4o-2024-08-06"), None, true),
        (named("gpt-4-0125-preview"), None, true),
        (named("gpt-5-2025-08-07"), Some("low"), false),
        (named("gpt-5.4-2026-03-05"), Some("none"), true),
        (named("gpt-5.4-pro"), None, false),
        (named("o3-mini"), Some("low"), false),
        (named("gpt-6-luna"), Some("none"), true),
        (named("openai/gpt-6-astra"), Some("low"), false),
        (named("prod-GPT-6.1-sol"), Some("low"), false),
        (named("desk").alias_of("gpt-6.2-sol"), Some("low"), false),
        (named("gpt-oss-120b"), Some("none"), true),
    ] {
        let name = model.name().to_owned();
        let (_, body) = sent(
            |it| it,
            model.with_temperature(0.5).with_reasoning_effort("none"),
        )
        .await;
        let asked = (
            body["model"].as_str(),
            body["reasoning_effort"].as_str(),
            body["temperature"].is_number(),
        );
        assert_eq!(asked, (Some(&*name), effort, has_temperature));
    }
    let (_, dated) = sent(|it| it, named("gpt-4o-2024-08-06").with_temperature(0.5)).await;
    assert_eq!(dated["temperature"], 0.5);
}

#[tokio::test]
async fn a_proxy_can_name_its_dialect() {
    let call = picoflow::ToolCall::new("id", "look", "{}");
    let foreign = ModelResponse::default()
        .with_call(call)
        .into_message("other");
    let messages = ["Hi".into(), foreign, Message::tool_result("id", "Seen")];
    let request = ModelRequest::new(Model::new("main", "m")).with_messages(messages);
    let (_, seen) = exchange(|it| it.dialect(Dialect::Gemini), request, (500, json!({}))).await;
    assert_contains(&seen[0].1, "skip_thought_signature_validator");
}

#[tokio::test]
async fn a_deployment_that_refuses_cache_marks_is_asked_again_without() {
    let mut request = hello(Model::new("main", "gpt-6-luna"));
    request.add_context("Rooms");
    let refusal = json!({ "error": { "message": "Unknown parameter: 'prompt_cache_breakpoint'" } });
    let (_, seen) = exchange(
        |it| it.dialect(Dialect::Azure).responses(),
        request,
        (400, refusal),
    )
    .await;
    let has_mark =
        |(_, body): &(String, Value)| body.to_string().contains("prompt_cache_breakpoint");
    assert_eq!(Vec::from_iter(seen.iter().map(has_mark)), [true, false]);
}

#[tokio::test]
async fn audio_that_only_the_total_has_is_not_output() {
    for audio in [100, u64::MAX] {
        let usage = json!({
            "prompt_tokens": 30, "completion_tokens": 5, "total_tokens": 135,
            "prompt_tokens_details": { "audio_tokens": audio },
        });
        let reply = json!({ "choices": [{ "message": { "content": "Hi" } }], "usage": usage });
        let (response, _) =
            exchange(|it| it, hello(Model::new("main", "voxtral")), (200, reply)).await;
        assert_eq!(response.unwrap().usage(), Usage::new(30, 5));
    }
}

#[tokio::test]
async fn reasoning_that_only_the_total_has_counts_also_in_an_answer_that_failed() {
    let usage = json!({
        "prompt_tokens": 30, "completion_tokens": 5, "total_tokens": 135,
        "completion_tokens_details": { "reasoning_tokens": 100 },
    });
    for finish in ["stop", "error"] {
        let reply = json!({ "choices": [{ "message": { "content": "Hi" }, "finish_reason": finish }], "usage": usage });
        let (response, _) =
            exchange(|it| it, hello(Model::new("main", "grok")), (200, reply)).await;
        let usage = response.map_or_else(|error| error.usage(), |it| it.usage());
        assert_eq!(usage, Usage::new(30, 105).with_reasoning_tokens(100));
    }
}

#[tokio::test]
async fn a_request_over_a_minutes_tokens_is_a_rate_limit_that_no_retry_mends() {
    let limit = json!({ "error": { "message": "Request too large for m on tokens per min", "code": "rate_limit_exceeded" } });
    let error = exchange(|it| it, hello(Model::new("main", "m")), (429, limit))
        .await
        .0
        .unwrap_err();
    assert_eq!(
        (error.kind(), error.is_retryable()),
        (ProviderErrorKind::RateLimited, false)
    );
}

#[tokio::test]
async fn a_400_for_a_wrong_model_takes_no_message_back() {
    let refusal = json!({ "error": { "message": "No such model", "code": "model_not_found" } });
    let server = Server::replying([(StatusCode::BAD_REQUEST, Json(refusal)).into_response()]).await;
    assert_eq!(
        lines(server.turn(false).await.1.messages_in("Agent")),
        ["user: Hi"]
    );
}

#[tokio::test]
async fn a_reply_is_read_by_its_content_type_whatever_was_asked_for() {
    let hello = || json!({ "content": "Hello" });
    for (reply, streams) in [
        (whole(hello(), "stop"), true),
        (streamed([delta(hello()), stop("stop")]), false),
    ] {
        let server = Server::replying([reply]).await;
        assert_eq!(server.turn(streams).await.0.unwrap().text(), "Hello");
    }
}
