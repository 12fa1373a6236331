use super::*;

fn load(json: &str) -> (String, std::io::Result<Vec<Scenario>>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, json).unwrap();
    (file.path().display().to_string(), Scenario::load(&file))
}

#[tokio::test]
async fn a_file_has_one_scenario_or_a_list() {
    let one = json!({
        "name": "pay",
        "context": { "plan": "gold" },
        "owner": "ada",
        "maxTurns": 4,
        "user": { "scripts": [["prompt", "call pay {\"cents\":5}", { "approve": true }], ["approve", { "restart": true }]] },
        "checks": [{ "says": "gold" }, { "calls": "pay" }],
    });
    for json in [format!("{one:#}").replace('\n', "\r\n"), format!("\u{feff} [{one}]")] {
        let report = suite(load(&json).1.unwrap()).trials(3).run().await.unwrap();
        let verdicts: Vec<_> = report.trials().iter().map(|trial| trial.verdict).collect();
        assert_eq!(verdicts, [TrialVerdict::Passed, TrialVerdict::Failed, TrialVerdict::Passed]);
        assert_eq!(report.trials()[1].transcript[0], "user: approve");
    }
}

#[tokio::test]
async fn a_check_reads_a_text_however_it_is_encoded() {
    let scenario = Scenario::new("typed", User::script(["prompt"])).context(&json!({ "plan": "S\u{cd}, it\u{2019}s 9\u{202f}am" }));
    let report = suite(vec![scenario.says("si\u{301}, it's\u{a0}9 am")]).run().await.unwrap();
    assert_eq!(report.trials()[0].verdict, TrialVerdict::Passed);
}

#[tokio::test]
async fn a_bad_file_is_named_with_the_place() {
    let with = |rest: &str| format!("[{{\"name\": \"it\",\n{rest}}}]");
    for (json, words) in [
        (with(r#""user": {"script": ["Hi",]}"#), "trailing comma at line 2"),
        (with(r#""user": {"script": []}, "chekcs": []"#), "unknown field `chekcs`"),
        (with(r#""user": {"script": []}, "checks": [{"call": "pay"}]"#), "unknown variant `call`"),
        (with(r#""user": {"script": [{"approve": false}]}"#), "expected `true` at line 2"),
        (with(r#""user": {"script": [7]}"#), "expected a text, or a move"),
        (with(r#""user": {"script": [], "goal": "Pay"}"#), "a user has a `goal`"),
        (with(r#""maxTurns": 2"#), "missing field `user` at line 2"),
    ] {
        let (path, loaded) = load(&json);
        let error = loaded.unwrap_err().to_string();
        assert!(error.starts_with(&path) && error.contains(words) && error.contains("line 2"), "{error}");
    }
    let missing = Scenario::load("no/such.json").unwrap_err();
    assert!(missing.to_string().starts_with("no/such.json: "));

    let (path, loaded) = load(&with(r#""user": {"script": ["Hi"]}, "checks": [{"neverCalls": "py"}]"#));
    let error = error_of(suite(loaded.unwrap())).await;
    assert!(error.starts_with(&format!("{path}: scenario 'it': check 1: ")), "{error}");
}

#[test]
fn a_scenario_that_is_written_loads_again() {
    let with_goal = User::with_goal("Pay").fact("card", 4242);
    for user in [with_goal, User::script(["prompt", "approve"])] {
        let written = serde_json::to_string(&Scenario::new("pay", user)).unwrap();
        let loaded = load(&written).1.unwrap();
        assert_eq!(serde_json::to_string(&loaded[0]).unwrap(), written);
    }
}
