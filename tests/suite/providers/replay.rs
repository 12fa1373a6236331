//! The command that replays recordings, on a few that are made here.

use picoflow_tests::replay::{self, Report, Tally};

use super::*;

/// A streamed tool exchange, as lines of a recording.
async fn record(api: Api) -> Vec<Value> {
    let vendor = Vendor::start(api).await;
    let script = || calls("weather", in_city("Tromsø"));
    Guest::new(engine_on::<Lodge>(vendor.then(script())))
        .streaming(true)
        .say("Hello")
        .await;

    // A new server gives the same replies again.
    let again = Vendor::start(api).await;
    again.then(script());
    let mut lines = Vec::new();
    for seen in vendor.seen() {
        let url = format!("{}{}", again.origin, seen.uri);
        let body = client()
            .post(&url)
            .headers(seen.headers)
            .body(seen.raw)
            .send()
            .await
            .unwrap()
            .text()
            .await
            .unwrap();
        lines.push(
            json!({ "source": format!("{api:?}"), "url": url, "request": seen.body, "status": 200, "body": body }),
        );
    }
    lines
}

async fn replay(lines: &[Value]) -> Result<Report> {
    let folder = tempfile::tempdir().unwrap();
    let text: String = lines.iter().map(|line| format!("{line}\r\n")).collect();
    std::fs::write(folder.path().join("made.jsonl"), text).unwrap();
    replay::run(folder.path(), 1).await
}

#[tokio::test]
async fn sound_recordings_pass_and_a_lost_signature_is_a_fault() {
    for api in Api::ALL {
        let mut lines = record(api).await;
        let report = replay(&lines).await.unwrap();
        assert!(
            report.faults.is_empty() && report.notes.is_empty(),
            "{report}"
        );
        let signatures = if api == Api::Anthropic { 2 } else { 1 };
        let tally = Tally {
            exchanges: 2,
            cuts: 6,
            second_requests: 1,
            signatures,
            ..Tally::default()
        };
        assert_eq!(report.tallies[&api], tally);

        lines[1]["request"] = lines[1]["request"]
            .to_string()
            .replace("sealed", "other")
            .parse()
            .unwrap();
        assert_contains(replay(&lines).await.unwrap(), "FAULT");
    }
}

#[tokio::test]
async fn a_bad_folder_or_line_is_named() {
    assert_contains(
        replay::run("no such folder".as_ref(), 1).await.unwrap_err(),
        "no such folder cannot be read",
    );
    assert_contains(replay(&[]).await.unwrap_err(), "has no exchanges");
    assert_contains(
        replay(&[json!({ "source": "a" })]).await.unwrap_err(),
        "made.jsonl, line 1: missing field `url`",
    );
}
