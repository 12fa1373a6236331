use axum::extract::Request;
use picoflow::Limits;
use picoflow::server::{Caller, Playground};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

async fn identify(mut request: Request) -> Request {
    let user = request.headers()["user"].to_str().unwrap().to_owned();
    request
        .extensions_mut()
        .insert(Caller::new().owner(user).context("plan", "free"));
    request
}

#[tokio::test]
async fn the_app_sets_owner_and_context_and_a_client_cannot() {
    let model = acting("context").says("New").says("Same");
    let router = Api::new(engine(&model))
        .router()
        .layer(axum::middleware::map_request(identify));
    let app = App(serve(axum::Router::new().nest("/chat", router)).await + "/chat");
    let first = ok(app
        .run(json!({ "config": { "plan": "gold" }, "owner": "bob" }))
        .header("user", "ada"))
    .await;
    assert_eq!(
        first["message"].as_str().unwrap().parse::<Value>().unwrap(),
        json!({ "plan": "free", "config": { "plan": "gold" } })
    );

    let session = json!({ "session": first["session"] });
    ok(app.post("/ai/end").json(&session).header("user", "bob")).await;
    assert_ne!(
        ok(app.run(session.clone()).header("user", "bob")).await["session"],
        first["session"]
    );
    assert_eq!(
        ok(app.run(session).header("user", "ada")).await["session"],
        first["session"]
    );
}

#[tokio::test]
async fn oversized_and_over_nested_bodies_are_refused() {
    let engine = builder::<Site>(&MockModel::new())
        .limits(Limits::default().message_bytes(100))
        .build()
        .unwrap();
    let app = App::of(Api::new(engine).body_limit(50_000)).await;
    assert_eq!(
        answer(app.run(json!({ "message": "x".repeat(101) })))
            .await
            .0,
        413
    );
    let nested = format!(
        r#"{{"flowName": "Site", "config": {{"a": {}{}}}}}"#,
        "[".repeat(9000),
        "]".repeat(9000)
    );
    assert_eq!(
        answer(
            app.post("/ai/run")
                .header("content-type", "application/json")
                .body(nested)
        )
        .await
        .0,
        400
    );

    // The first announces a body that never comes. The second announces no size.
    let chunked = format!(
        "Transfer-Encoding: chunked\r\n\r\n{:x}\r\n{}\r\n0\r\n\r\n",
        50_001,
        " ".repeat(50_001)
    );
    for rest in ["Content-Length: 999999999\r\n\r\n", &chunked] {
        let mut socket = tokio::net::TcpStream::connect(app.0.strip_prefix("http://").unwrap())
            .await
            .unwrap();
        let request = format!(
            "POST /ai/run HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n{rest}"
        );
        socket.write_all(request.as_bytes()).await.unwrap();
        let mut status = [0; 12];
        socket.read_exact(&mut status).await.unwrap();
        assert_eq!(&status, b"HTTP/1.1 413");
    }
}

#[tokio::test]
async fn a_full_queue_is_429() {
    let model = MockModel::new()
        .says("One")
        .waits(std::time::Duration::from_secs(600))
        .says("Late");
    let app = App::of(Api::new(
        builder::<Site>(&model)
            .limits(Limits::default().queued_turns(0))
            .build()
            .unwrap(),
    ))
    .await;
    let session = json!({ "session": ok(app.run(json!({}))).await["session"] });
    let _running = app
        .request("/ai/stream", session.clone())
        .send()
        .await
        .unwrap();
    let response = app.run(session).send().await.unwrap();
    assert_eq!(
        (
            response.status().as_u16(),
            response.headers()["retry-after"].to_str().unwrap()
        ),
        (429, "1")
    );
}

#[tokio::test]
async fn cors_is_by_opt_in() {
    let api = Api::new(engine(&MockModel::new()));
    let closed = App::of(api.clone()).await;
    let open = App::of(api.allow_origin("https://shop.example/")).await;
    for (app, origin, is_allowed) in [
        (&closed, "https://shop.example", false),
        (&open, "https://shop.example", true),
        (&open, "https://other.example", false),
    ] {
        let preflight = client().request(reqwest::Method::OPTIONS, format!("{}/ai/run", app.0));
        let response = preflight
            .header("origin", origin)
            .header("access-control-request-method", "POST")
            .send()
            .await
            .unwrap();
        assert_eq!(
            response
                .headers()
                .contains_key("access-control-allow-origin"),
            is_allowed
        );
    }
}

#[tokio::test]
async fn the_playground_refuses_foreign_hosts_and_origins() {
    let app = App(serve(
        Playground::new(engine(&MockModel::new()))
            .allow_host("dev.example")
            .router(),
    )
    .await);
    for (header, value, status) in [
        ("origin", &*app.0, 200),
        ("host", "localhost:9", 200),
        ("host", "DEV.example", 200),
        ("host", "localhost.other.example", 403),
        ("origin", "https://other.example", 403),
        ("origin", "http://127.0.0.1:9", 403),
        ("origin", "null", 403),
    ] {
        for path in ["/playground", "/playground/api/sessions"] {
            assert_eq!(
                app.get(path)
                    .header(header, value)
                    .send()
                    .await
                    .unwrap()
                    .status(),
                status,
                "{header}: {value}"
            );
        }
    }
}

#[test]
fn the_diagram_has_the_targets_that_the_macros_found() {
    let expected = "flowchart TD\n    start((start))\n    s0(\"Front\")\n    s1(\"Back\")\n    start --> s0\n    s0 --> s1\n";
    assert_eq!(
        engine(&MockModel::new())
            .diagram("Site")
            .unwrap()
            .to_mermaid(),
        expected
    );
}
