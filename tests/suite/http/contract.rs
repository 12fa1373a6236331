use std::time::Duration;

use picoflow::store::SqliteStore;

use super::*;

#[tokio::test]
async fn run_answers_the_envelope_and_the_session_travels_in_a_header_or_the_body() {
    let model = MockModel::new().says("One").says("Two").says("Three");
    let app = App::with(&model).await;
    let response = app
        .run(json!({ "message": null, "config": null }))
        .send()
        .await
        .unwrap();
    let session = response.headers()["CHAT_SESSION_ID"]
        .to_str()
        .unwrap()
        .to_owned();
    let expected = json!({ "success": true, "completed": false, "message": "One", "session": session, "contentType": "text/plain" });
    assert_eq!(response.json::<Value>().await.unwrap(), expected);

    ok(app
        .run(json!({ "message": "Hi" }))
        .header("CHAT_SESSION_ID", &session))
    .await;
    assert_eq!(
        ok(app.run(json!({ "message": "Hi", "session": session }))).await["session"],
        session
    );
    assert_eq!(last_request(&model).len(), 5);
}

#[tokio::test]
async fn other_spellings_of_session_carry_on_and_unknown_fields_are_ignored() {
    let app = App::with(&MockModel::new().rule(|_| Some(ModelResponse::new("Ok")))).await;
    let session = ok(app.run(json!({ "clientVersion": 3 }))).await["session"].take();
    for field in ["sessionId", "session_id"] {
        assert_eq!(
            ok(app.run(json!({ "message": "Hi", field: session }))).await["session"],
            session
        );
    }
    ok(app.post("/ai/end").json(&json!({ "sessionId": session }))).await;
    assert_ne!(
        ok(app.run(json!({ "session": session }))).await["session"],
        session
    );
}

#[tokio::test]
async fn a_session_id_that_names_nothing_starts_a_new_session() {
    let app = App::with(&MockModel::new().rule(|_| Some(ModelResponse::new("Ok")))).await;
    for id in ["", "undefined", "00000000-0000-4000-8000-000000000000"] {
        assert_ne!(
            ok(app.run(json!({})).header("CHAT_SESSION_ID", id)).await["session"],
            id
        );
    }
}

#[tokio::test]
async fn another_content_type_is_the_raw_body_and_cannot_run_script() {
    let response = App::with(&acting("page"))
        .await
        .run(json!({}))
        .send()
        .await
        .unwrap();
    let header = |name| response.headers()[name].to_str().unwrap().to_owned();
    assert_eq!(
        (&*header("content-type"), &*header("chat-completed")),
        ("text/html; charset=utf-8", "true")
    );
    assert!(header("content-security-policy").starts_with("sandbox; default-src 'none'"));
    assert_eq!(
        (
            &*header("x-content-type-options"),
            header("chat_session_id").len()
        ),
        ("nosniff", 36)
    );
    assert_eq!(response.text().await.unwrap(), "<script>alert(1)</script>");
}

#[tokio::test]
async fn end_deletes_the_session_and_succeeds_when_there_is_none() {
    let engine = engine(&MockModel::new().says("One"));
    let app = App::of(Api::new(engine.clone())).await;
    let session = ok(app.run(json!({}))).await["session"]
        .as_str()
        .unwrap()
        .to_owned();
    for request in [
        app.post("/ai/end"),
        app.post("/ai/end").header("CHAT_SESSION_ID", &session),
        app.post("/ai/end").json(&json!({ "session": session })),
    ] {
        assert_eq!(ok(request).await["success"], true);
    }
    assert!(
        engine
            .session(session.parse().unwrap())
            .await
            .unwrap()
            .is_none()
    );
}

#[tokio::test]
async fn a_session_that_does_not_decode_can_still_be_ended() {
    use picoflow::store::backend::SessionRecord;
    use picoflow::store::{SessionSummary, Store};

    let engine = engine(&MockModel::new());
    let id = "7b0890e7-8807-4d8b-b388-c976a382f66f".parse().unwrap();
    let summary = SessionSummary::new(
        id,
        "Site",
        "Front",
        picoflow::Status::Running,
        std::time::SystemTime::now(),
    );
    engine
        .store()
        .commit(SessionRecord::new(summary, 1, r#"{"format":1}"#.to_owned()))
        .await
        .unwrap();
    ok(App::of(Api::new(engine.clone()))
        .await
        .post("/ai/end")
        .json(&json!({ "session": id })))
    .await;
    assert_eq!(engine.store().load(id).await.unwrap(), None);
}

#[tokio::test]
async fn flows_health_and_the_description_are_served() {
    let engine = engine(&MockModel::new());
    let app = App::of(Api::new(engine.clone())).await;
    assert_eq!(ok(app.get("/ai/flows")).await, json!(["Annex", "Site"]));
    let description = ok(app.get("/ai/openapi.json")).await;
    // Clients depend on all of this, so the file may only gain routes and optional properties.
    let promised: Value =
        serde_json::from_slice(&std::fs::read(fixture("openapi.json")).unwrap()).unwrap();
    assert_eq!(
        (&description["paths"], &description["components"]),
        (&promised["paths"], &promised["components"])
    );
    ok(app.get("/ai/health")).await;
    engine.shutdown().await;
    assert_eq!(
        (
            answer(app.get("/ai/health")).await.0,
            answer(app.run(json!({}))).await.0
        ),
        (503, 503)
    );
}

#[tokio::test]
async fn a_failure_has_a_true_status_a_stable_code_and_nothing_internal() {
    let model = MockModel::new()
        .says("One")
        .calls("act", json!({ "what": "fail" }))
        .fails(bad_key())
        .refuses("swordfish");
    let app = App::with(&model).await;
    let session =
        ok(app.run(json!({})).header("Idempotency-Key", RANDOM_ID)).await["session"].clone();
    for (request, status, code) in [
        (app.run(json!({ "message": 5 })), 400, "INVALID_REQUEST"),
        (
            app.post("/ai/run")
                .header("content-type", "application/json")
                .body("{"),
            400,
            "INVALID_REQUEST",
        ),
        (
            app.post("/ai/run").body(r#"{"flowName": "Site"}"#),
            415,
            "INVALID_REQUEST",
        ),
        (
            app.run(json!({ "flowName": "Nope" })),
            404,
            "FLOW_NOT_FOUND",
        ),
        (
            app.run(json!({ "flowName": "Annex", "session": session })),
            409,
            "SESSION_FLOW_MISMATCH",
        ),
        (
            app.run(json!({ "message": "Else" }))
                .header("Idempotency-Key", RANDOM_ID),
            409,
            "REQUEST_ID_REUSED",
        ),
        (app.run(json!({ "session": session })), 500, "TOOL_FAILED"),
        (app.run(json!({ "session": session })), 502, "MODEL_FAILED"),
        (app.run(json!({ "session": session })), 422, "MODEL_BLOCKED"),
    ] {
        let (actual, body) = answer(request).await;
        assert_eq!(
            (actual, &body["code"], &body["success"]),
            (status, &json!(code), &json!(false)),
            "{body}"
        );
        assert!(
            ["swordfish", "wrong key", "Front"]
                .iter()
                .all(|secret| !body.to_string().contains(secret)),
            "{body}"
        );
        assert!(status < 422 || body["session"] == session);
    }
}

#[tokio::test]
async fn attachments_and_approvals_go_through() {
    let model = acting("pay").calls("act", json!({ "what": "pay" }));
    let app = App::with(&model).await;
    let asked = ok(app.run(
        json!({ "attachments": [{ "mediaType": "image/png", "name": "a.png", "data": "cG5n" }] }),
    ))
    .await;
    assert_eq!(
        model.requests()[0].messages()[0].attachments()[0].data(),
        b"png"
    );
    let calls = &asked["approval"]["calls"];
    assert_eq!(
        calls,
        &json!([{ "id": calls[0]["id"], "name": "act", "arguments": { "what": "pay" } }])
    );

    let decide = |asked: &Value, approved: bool| {
        app.run(json!({ "session": asked["session"], "approval": { "id": asked["approval"]["id"], "approved": approved, "reason": "Not yet" } }))
    };
    let asked_again = ok(decide(&asked, false)).await;
    assert_contains(&last_request(&model)[2], "Not yet");
    assert_eq!(answer(decide(&asked, true)).await.0, 409);
    assert_eq!(ok(decide(&asked_again, true)).await["message"], "pay");
}

#[tokio::test]
async fn a_conversation_alternates_between_two_replicas() {
    let folder = tempfile::tempdir().unwrap();
    let mut apps = Vec::new();
    let model = MockModel::new()
        .rule(|request| Some(ModelResponse::new(request.messages().len().to_string())));
    for _ in 0..2 {
        let store = SqliteStore::open(folder.path().join("sessions.db"))
            .await
            .unwrap();
        apps.push(
            App::of(Api::new(
                builder::<Site>(&model).store(store).build().unwrap(),
            ))
            .await,
        );
    }
    let mut session = Value::Null;
    for turn in 0..6 {
        let reply = ok(apps[turn % 2].run(json!({ "session": session, "message": "Hi" }))).await;
        assert_eq!(reply["message"], (2 * turn + 1).to_string());
        session = reply["session"].clone();
    }
}

#[tokio::test]
async fn a_client_that_disconnects_gets_its_reply_on_retry() {
    for path in ["/ai/run", "/ai/stream"] {
        let model = MockModel::new()
            .waits(Duration::from_millis(100))
            .says("Only once");
        let app = App::with(&model).await;
        let request = |path| {
            app.request(path, json!({ "message": "Hi" }))
                .header("Idempotency-Key", RANDOM_ID)
        };
        let model_is_called = async {
            while model.requests().is_empty() {
                tokio::task::yield_now().await;
            }
        };
        tokio::select! {
            _ = async { request(path).send().await?.text().await } => {}
            () = model_is_called => {}
        }
        assert_eq!(ok(request("/ai/run")).await["message"], "Only once");
        assert_eq!(model.requests().len(), 1);
    }
}
