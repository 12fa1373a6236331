use picoflow::ErrorCode;
use picoflow::prelude::*;
use picoflow::provider::{OpenAi, Provider};
use picoflow_testkit::{Conversation, Recorder, Replay, json};

use crate::support::*;

#[step]
struct Forecast;

#[step]
impl Step for Forecast {
    fn prompt(&self, _cx: &Cx) -> &str {
        "You tell people the weather. Call get_weather to find it."
    }

    fn model(&self) -> Option<Model> {
        Some(Model::new("openai", "smol").with_temperature(0.0))
    }

    /// Get the weather in a city.
    #[tool]
    fn get_weather(&self, city: String) -> Route {
        direct(format!("It is sunny in {city}."))
    }
}

flow_of!(Weather: Forecast);

async fn ask_about_paris(provider: impl Provider + Clone) {
    Conversation::new::<Weather>(provider)
        .say("What is the weather in Paris?")
        .await
        .assert_reply("It is sunny in Paris.");
}

/// The recording is of SmolLM2-1.7B-Instruct, served by Ollama.
#[tokio::test]
async fn a_real_models_recording_replays() {
    let replay = Replay::load(fixture("weather-recording.json")).unwrap();
    ask_about_paris(replay.clone()).await;
    replay.assert_used_up();
}

#[tokio::test]
async fn a_changed_request_fails_with_a_diff() {
    let outcome =
        Conversation::new::<Weather>(Replay::load(fixture("weather-recording.json")).unwrap())
            .say("And Rome?")
            .await;
    outcome.assert_error(
        ErrorCode::ModelFailed,
        "\n-    \"user: What is the weather in Paris?\"\n+    \"user: And Rome?\"",
    );
}

#[tokio::test]
async fn what_is_recorded_replays_and_holds_no_key() {
    let call = json!({ "function": { "name": "get_weather", "arguments": { "city": "Paris" } } });
    let event =
        json!({ "choices": [{ "delta": { "tool_calls": [call] }, "finish_reason": "stop" }] });
    let answer = async move || {
        (
            [("content-type", "text/event-stream")],
            format!("data: {event}\n\n"),
        )
    };
    let provider = OpenAi::builder()
        .base_url(serve(axum::Router::new().fallback(answer)).await)
        .api_key("sk-very-secret");
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/recording.json");
    ask_about_paris(Recorder::new(provider.build().unwrap(), &path)).await;
    ask_about_paris(Replay::load(&path).unwrap()).await;
    assert!(
        !std::fs::read_to_string(path)
            .unwrap()
            .contains("sk-very-secret")
    );
}
