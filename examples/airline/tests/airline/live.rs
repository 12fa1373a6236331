//! `run`, against a Chat Completions server on loopback.

use std::process::Output;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use axum::http::StatusCode;
use axum::routing::post;
use axum::{Json, Router};
use picoflow_airline::benchmark::RECORDINGS;
use picoflow_testkit::eval::{Report, TrialVerdict};
use picoflow_testkit::json;
use serde_json::Value;
use tempfile::TempDir;

use crate::fixture::*;

/// The model's name says how it behaves.
fn answer(request: &Value) -> Option<Value> {
    let messages = request["messages"].as_array()?;
    let heard = messages.last()?["content"].to_string();
    let tools = request["tools"].to_string();
    let call = |tool, arguments| {
        let mut message = agent_calls(tool, arguments);
        message["tool_calls"][0]["id"] = format!("call{}", messages.len()).into();
        message["tool_calls"][0]["type"] = "function".into();
        message
    };
    let mut cancellation = json!({ "reservation_id": "BUSINESS" });
    if tools.contains("change_of_plan") {
        cancellation["reason"] = "other".into();
    }
    Some(match request["model"].as_str()? {
        "customer" if heard.contains("[YES]") => agent_says("[YES]"),
        "customer" if heard.contains("Goodbye") => agent_says("[END]"),
        "customer" => agent_says("I am ida. Cancel BUSINESS."),
        "idle" => agent_says("Goodbye"),
        "able" if tools.contains("identify_customer") => {
            call("identify_customer", json!({ "user_id": "ida" }))
        }
        "able" if heard.contains("cancelled") => agent_says("Goodbye"),
        "able" => call("cancel_reservation", cancellation),
        _ => return None,
    })
}

struct Bench {
    folder: TempDir,
    url: String,
    requests: Arc<AtomicUsize>,
}

impl Bench {
    async fn start() -> Self {
        let folder = folder();
        let tasks = (0..8).map(|id| recording(id, 0, &task(&["BUSINESS"], &[]), 1.0, &[]));
        save(folder.path(), RECORDINGS, &tasks.collect());

        let requests = Arc::new(AtomicUsize::new(0));
        let counter = Arc::clone(&requests);
        let complete = move |Json(request): Json<Value>| async move {
            counter.fetch_add(1, Ordering::Relaxed);
            let message = answer(&request).ok_or(StatusCode::UNAUTHORIZED)?;
            let choice = json!({ "index": 0, "message": message, "finish_reason": "stop" });
            Ok::<_, StatusCode>(Json(json!({ "choices": [choice] })))
        };
        let app = Router::new().route("/v1/chat/completions", post(complete));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/v1", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, app).into_future());
        Self {
            folder,
            url,
            requests,
        }
    }

    async fn run(&self, options: &str) -> Output {
        tokio::process::Command::new(env!("CARGO_BIN_EXE_picoflow-airline"))
            .current_dir(self.folder.path())
            .env_clear()
            .env("OPENAI_BASE_URL", &self.url)
            .env("OPENAI_API_KEY", "none")
            .args(["run", ".", "--user-model", "customer"])
            .args(options.split(' '))
            .output()
            .await
            .unwrap()
    }

    async fn report(&self, options: &str) -> Report {
        let output = self.run(&format!("{options} --reports out")).await;
        assert!(output.status.success(), "{output:?}");
        Report::load(self.folder.path().join("out/report.json")).unwrap()
    }

    async fn assert_fails(&self, options: &str, problem: &str) {
        let output = self.run(options).await;
        assert!(!output.status.success(), "{output:?}");
        assert!(
            String::from_utf8_lossy(&output.stderr).contains(problem),
            "{output:?}"
        );
    }
}

#[tokio::test]
async fn either_flow_passes_and_the_guarded_one_needs_an_approval() {
    let bench = Bench::start().await;
    for (flow, turns) in [("plain", 1), ("guarded", 2)] {
        let report = bench
            .report(&format!(
                "--model able --flow {flow} --tasks 1,5 --trials 2"
            ))
            .await;
        assert_eq!(report.count(TrialVerdict::Passed), 4, "{report}");
        assert_eq!(report.trials()[0].turns, turns);
    }
    let cut = bench
        .report("--model able --flow guarded --tasks 1 --max-turns 1")
        .await;
    assert_eq!(cut.count(TrialVerdict::Failed), 1);
}

#[tokio::test]
async fn a_resumed_run_asks_no_model_again() {
    let bench = Bench::start().await;
    let options = "--model able --tasks 0 --resume run.jsonl";
    bench.report(options).await;
    let spent = bench.requests.load(Ordering::Relaxed);
    assert_eq!(bench.report(options).await.count(TrialVerdict::Passed), 1);
    assert_eq!(bench.requests.load(Ordering::Relaxed), spent);
}

#[tokio::test]
async fn a_drop_from_the_baseline_fails() {
    let bench = Bench::start().await;
    bench.report("--model able").await;
    bench
        .report("--model able --baseline out/report.json")
        .await;
    bench
        .assert_fails("--model idle --baseline out/report.json", "dropped")
        .await;
}

#[tokio::test]
async fn mistakes_fail_and_say_why() {
    let bench = Bench::start().await;
    bench
        .assert_fails("--model able --tasks 99", "no task 99")
        .await;
    bench
        .assert_fails("--model able --baseline absent.json", "absent.json")
        .await;
    bench
        .assert_fails("--model able --trials 0", "--trials")
        .await;
    assert_eq!(bench.requests.load(Ordering::Relaxed), 0);
    bench
        .assert_fails("--model unknown --tasks 0", "no trial could be scored")
        .await;
}
