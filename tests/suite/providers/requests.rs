//! URLs, settings, and snapshots of whole requests.

use picoflow::Attachment;
use picoflow::provider::{Anthropic, Gemini, OpenAi, OutputMode, ToolSpec};

use super::*;

/// A history with both kinds of file, a foreign exchange and one of the vendor's own, and then each
/// way to ask for output.
async fn tour(api: Api) -> Vec<Value> {
    let vendor = Vendor::start(api).await;
    let closed = |properties: Value| json!({ "type": "object", "properties": properties, "additionalProperties": false });
    let weather = ToolSpec::new(
        "weather",
        "The weather.",
        closed(json!({ "city": { "type": "string" } })),
    )
    .unwrap();
    let files = Message::user("Look")
        .with_attachment(Attachment::new("image/jpg", b"jpeg".as_slice()))
        .with_attachment(
            Attachment::new("application/octet-stream", b"pdf".as_slice()).with_name("bill.pdf"),
        )
        .with_attachment(Attachment::new("text/csv", b"a,b".as_slice()).with_name("rows.csv"));
    let foreign =
        ModelResponse::default().with_call(picoflow::ToolCall::new("call:1", "weather", "{}"));
    let mut history = vec![
        Message::assistant("Welcome"),
        files,
        foreign.into_message("other"),
    ];
    history.extend([
        Message::tool_result("call:1", "Rain"),
        "And in Oslo?".into(),
    ]);

    let model = vendor
        .model("main")
        .with_temperature(0.5)
        .with_max_tokens(4000)
        .with_reasoning_effort("low");
    let request = ModelRequest::new(model)
        .with_prompt("Help.")
        .with_tools([weather]);
    vendor.then(says("One moment").and_calls("weather", in_city("Oslo")));
    let response = attempt(
        &vendor,
        &request.clone().with_messages(history.clone()),
        true,
    )
    .await
    .0
    .unwrap();
    let result = Message::tool_result(response.calls()[0].id(), "Sun");
    history.extend([response.into_message("main"), result]);
    assert!(
        attempt(&vendor, &request.clone().with_messages(history), true)
            .await
            .0
            .is_ok()
    );

    let schema = closed(json!({ "degrees": { "type": "integer", "maximum": 60 } }));
    let request = request
        .with_messages(["Oslo?".into()])
        .with_output_schema(schema)
        .unwrap();
    for mode in [OutputMode::Native, OutputMode::Json, OutputMode::Tool] {
        vendor
            .adapter_in(Some(mode))
            .complete(&request, TextSink::default())
            .await
            .map(drop)
            .unwrap();
    }
    vendor
        .seen()
        .into_iter()
        .skip(1)
        .map(|seen| json!({ "url": seen.uri.to_string(), "body": seen.body }))
        .collect()
}

/// After a change, run with `SNAPSHOTS=overwrite`, and check the diff against the vendor's SDK.
#[tokio::test]
async fn requests_match_those_that_were_checked_against_the_vendors_types() {
    for api in Api::ALL {
        let path = fixture(&format!("requests/{api:?}.json").to_lowercase());
        let sent = format!("{:#}\n", json!(tour(api).await));
        if std::env::var("SNAPSHOTS").is_ok_and(|action| action == "overwrite") {
            std::fs::write(&path, &sent).unwrap();
        }
        assert!(
            sent == std::fs::read_to_string(&path).unwrap(),
            "{} differs from:\n{sent}",
            path.display()
        );
    }
}

#[tokio::test]
async fn base_urls_work_as_the_vendors_sdks_take_them() {
    let vertex = "/v1/projects/p/locations/global/publishers/google";
    for (api, base, model, path) in [
        (Api::Responses, "/v1/", "m", "/v1/responses".to_owned()),
        (Api::Responses, "/v1/responses", "m", "/v1/responses".into()),
        (Api::Anthropic, "/", "m", "/v1/messages".into()),
        (Api::Anthropic, "/v1", "m", "/v1/messages".into()),
        (Api::Anthropic, "/v1/messages", "m", "/v1/messages".into()),
        (
            Api::Gemini,
            "",
            "models/m",
            "/v1beta/models/m:generateContent".into(),
        ),
        (
            Api::Gemini,
            "/v1/",
            "m",
            "/v1/models/m:generateContent".into(),
        ),
        (
            Api::Gemini,
            "/v1/gateway",
            "m",
            "/v1/gateway/v1beta/models/m:generateContent".into(),
        ),
        (
            Api::Gemini,
            vertex,
            "m",
            format!("{vertex}/models/m:generateContent"),
        ),
        (
            Api::Gemini,
            "",
            "../m?x#y",
            "/v1beta/models/..%2Fm%3Fx%23y:generateContent".into(),
        ),
    ] {
        let vendor = Vendor::start(api).await;
        let url = format!("{}{base}", vendor.origin);
        let sink = TextSink::default();
        let request = hello(&vendor).with_model(Model::new("main", model));
        let response = match api {
            Api::Anthropic => {
                Anthropic::builder()
                    .base_url(url)
                    .api_key("k")
                    .build()
                    .unwrap()
                    .complete(&request, sink)
                    .await
            }
            Api::Gemini => {
                Gemini::builder()
                    .base_url(url)
                    .api_key("k")
                    .build()
                    .unwrap()
                    .complete(&request, sink)
                    .await
            }
            _ => {
                OpenAi::builder()
                    .base_url(url)
                    .api_key("k")
                    .responses()
                    .build()
                    .unwrap()
                    .complete(&request, sink)
                    .await
            }
        };
        assert_eq!(
            (response.unwrap().text(), vendor.last().uri.to_string()),
            ("Ok", path)
        );
    }
}

#[tokio::test]
async fn settings_are_sent_as_each_model_takes_them() {
    let warm = |name: &str| Model::new("main", name).with_temperature(0.5);
    let low = |name: &str| warm(name).with_reasoning_effort("low");
    let none = |name: &str| warm(name).with_reasoning_effort("none");
    let budget = json!({ "type": "enabled", "budget_tokens": 2048 });
    let off = json!({ "type": "disabled" });
    for (api, model, pointer, value) in [
        (
            Api::Responses,
            warm("gpt-6-luna"),
            "/temperature",
            Value::Null,
        ),
        (
            Api::Responses,
            warm("gpt-6-luna").with_reasoning_effort("none"),
            "/temperature",
            json!(0.5),
        ),
        (Api::Responses, warm("gpt-4.1"), "/temperature", json!(0.5)),
        (
            Api::Responses,
            warm("gpt-4.1").with_max_tokens(5),
            "/max_output_tokens",
            json!(16),
        ),
        (
            Api::Responses,
            low("gpt-6-luna").with_param("reasoning", json!({ "summary": "auto" })),
            "/reasoning/effort",
            json!("low"),
        ),
        (Api::Chat, warm("gpt-6-luna"), "/temperature", Value::Null),
        (
            Api::Chat,
            warm("gpt-6-luna").with_param("temperature", 1),
            "/temperature",
            json!(1),
        ),
        (Api::Chat, warm("gpt-5.4"), "/temperature", json!(0.5)),
        (Api::Chat, low("gpt-oss-120b"), "/temperature", json!(0.5)),
        (
            Api::Anthropic,
            warm("claude-haiku-4-5-20251001"),
            "/temperature",
            json!(0.5),
        ),
        (
            Api::Anthropic,
            warm("claude-opus-4-7"),
            "/temperature",
            Value::Null,
        ),
        (Api::Anthropic, low("claude-haiku-4-5"), "/thinking", budget),
        (
            Api::Anthropic,
            none("claude-haiku-5-5"),
            "/thinking",
            off.clone(),
        ),
        (
            Api::Anthropic,
            none("claude-sonnet-5-5"),
            "/thinking/type",
            json!("adaptive"),
        ),
        (
            Api::Anthropic,
            none("claude-fable-5"),
            "/output_config/effort",
            json!("low"),
        ),
        (
            Api::Anthropic,
            warm("m").with_param("cache_control", json!({ "ttl": "1h" })),
            "/cache_control",
            json!({ "type": "ephemeral", "ttl": "1h" }),
        ),
        (
            Api::Responses,
            warm("gpt-5.4-pro"),
            "/temperature",
            Value::Null,
        ),
        (
            Api::Gemini,
            none("gemini-3.8-flash"),
            "/generationConfig/thinkingConfig",
            json!({ "thinkingLevel": "LOW" }),
        ),
        (
            Api::Gemini,
            none("gemini-2.5-pro"),
            "/generationConfig/thinkingConfig",
            json!({ "thinkingBudget": 128 }),
        ),
        (
            Api::Gemini,
            none("gemini-2.5-flash-lite"),
            "/generationConfig/thinkingConfig",
            json!({ "thinkingBudget": 0 }),
        ),
        (
            Api::Anthropic,
            low("claude-haiku-4-5").with_max_tokens(500),
            "/thinking",
            Value::Null,
        ),
        (
            Api::Anthropic,
            low("claude-sonnet-4-6"),
            "/thinking",
            json!({ "type": "adaptive" }),
        ),
        (
            Api::Anthropic,
            warm("claude-haiku-5-5").with_param("thinking", off.clone()),
            "/thinking",
            off,
        ),
        (
            Api::Gemini,
            low("gemini-2.5-flash"),
            "/generationConfig/thinkingConfig/thinkingBudget",
            json!(2048),
        ),
        (
            Api::Gemini,
            warm("m").with_param("generationConfig", json!({ "topK": 3 })),
            "/generationConfig",
            json!({ "temperature": 0.5, "topK": 3 }),
        ),
    ] {
        let vendor = Vendor::start(api).await;
        post(&vendor, &hello(&vendor).with_model(model.clone())).await;
        assert_eq!(
            vendor.last().body.pointer(pointer).unwrap_or(&Value::Null),
            &value,
            "{model:?}"
        );
    }
}

#[tokio::test]
async fn a_parameter_takes_the_place_of_the_tools() {
    for api in [Api::Chat, Api::Responses, Api::Anthropic, Api::Gemini] {
        let vendor = Vendor::start(api).await;
        let tool = ToolSpec::new("look", "Look.", json!({ "type": "object" })).unwrap();
        let model = vendor.model("main").with_param("tools", Value::Null);
        let request = hello(&vendor).with_tools([tool]).with_model(model);
        post(&vendor, &request).await;
        assert_eq!(vendor.last().body.get("tools"), None, "{api:?}");
    }
}
