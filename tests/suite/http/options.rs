//! How a request names its session, and asks for its reply.

use super::*;

#[tokio::test]
async fn a_valid_header_beats_a_malformed_id_in_the_body() {
    let app = App::with(&MockModel::new().says("One").says("Two")).await;
    let session = ok(app.run(json!({}))).await["session"].clone();
    let request = app.run(json!({ "session": "undefined", "message": "Hi" }));
    assert_eq!(
        ok(request.header("CHAT_SESSION_ID", session.as_str().unwrap())).await["session"],
        session
    );
}

#[tokio::test]
async fn a_request_can_demand_that_its_session_exists() {
    let app = App::with(&MockModel::new()).await;
    for session in [json!(null), json!("7b0890e7-8807-4d8b-b388-c976a382f66f")] {
        let (status, body) =
            answer(app.run(json!({ "session": session, "requireSession": true }))).await;
        assert_eq!((status, &body["code"]), (410, &json!("SESSION_GONE")));
    }
}

#[tokio::test]
async fn a_client_or_the_application_can_ask_for_the_envelope() {
    let asked = App::with(&acting("page"))
        .await
        .run(json!({ "envelope": true }));
    let always = App::of(Api::new(engine(&acting("page"))).always_envelope())
        .await
        .run(json!({}));
    for request in [asked, always] {
        let body = ok(request).await;
        assert_eq!(
            (&body["contentType"], &body["message"]),
            (&json!("text/html"), &json!("<script>alert(1)</script>"))
        );
    }
}

#[tokio::test]
async fn a_page_can_read_retry_after() {
    let app = App::of(Api::new(engine(&MockModel::new())).allow_origin("*")).await;
    let response = app
        .get("/ai/flows")
        .header("Origin", "https://app.example.com")
        .send()
        .await
        .unwrap();
    assert_contains(
        response.headers()["access-control-expose-headers"]
            .to_str()
            .unwrap(),
        "retry-after",
    );
}
