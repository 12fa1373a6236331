//! The kiosk's routers, called with no socket, so that a paused clock works.

use axum::Router;
use axum::body::{Body, BodyDataStream};
use axum::http::{Request, Response};
use futures_util::StreamExt;
use picoflow::journal::Level;
use picoflow::store::{AnyStore, MemoryStore};
use picoflow::{Engine, EngineBuilder};
use picoflow_tests::kiosk::{self, Puppet};
use serde_json::{Value, json};
use tower::ServiceExt;

pub const KEY: &str = "0123456789abcdef0123456789abcdef";

pub struct Replica {
    pub engine: Engine,
    pub puppet: Puppet,
    pub router: Router,
    user: Option<&'static str>,
}

impl Replica {
    pub fn new() -> Self {
        Self::on(&AnyStore::new(MemoryStore::default()))
    }

    pub fn on(store: &AnyStore) -> Self {
        Self::with(|builder| builder.store(store.clone()).journal(Level::Trace))
    }

    pub fn with(set_up: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Self {
        let puppet = Puppet::default();
        let engine = set_up(kiosk::builder(&puppet)).build().unwrap();
        Self {
            router: kiosk::router(&engine, &puppet),
            engine,
            puppet,
            user: None,
        }
    }

    pub fn as_user(&self, user: &'static str) -> Self {
        Self {
            engine: self.engine.clone(),
            puppet: self.puppet.clone(),
            router: self.router.clone(),
            user: Some(user),
        }
    }

    /// With no body it is a GET.
    pub async fn send(
        &self,
        path: &str,
        headers: &[(&str, &str)],
        body: Option<String>,
    ) -> Response<Body> {
        let mut request = Request::builder()
            .method(if body.is_some() { "POST" } else { "GET" })
            .uri(path)
            .header("host", "localhost")
            .header("content-type", "application/json");
        for (name, value) in headers
            .iter()
            .copied()
            .chain(self.user.map(|user| ("user", user)))
        {
            request = request.header(name, value);
        }
        let request = request.body(Body::from(body.unwrap_or_default())).unwrap();
        self.router.clone().oneshot(request).await.unwrap()
    }

    pub async fn post(&self, path: &str, body: Value) -> Response<Body> {
        self.send(path, &[], Some(body.to_string())).await
    }

    pub async fn get(&self, path: &str) -> Response<Body> {
        self.send(path, &[], None).await
    }

    pub async fn say(&self, session: &Value, message: &str) -> Value {
        json_of(self.post("/ai/run", turn(session, message)).await).await
    }

    pub async fn stream(&self, session: &Value, message: &str) -> Events {
        Events::of(self.post("/ai/stream", turn(session, message)).await)
    }
}

pub fn turn(session: &Value, message: &str) -> Value {
    json!({ "flowName": "kiosk", "session": session, "message": message })
}

pub async fn text_of(response: Response<Body>) -> String {
    let bytes = axum::body::to_bytes(response.into_body(), usize::MAX).await;
    String::from_utf8(bytes.unwrap().into()).unwrap()
}

pub async fn json_of(response: Response<Body>) -> Value {
    text_of(response).await.parse().unwrap()
}

/// A client of server-sent events, which shows text as a page would.
pub struct Events {
    body: BodyDataStream,
    pub id: String,
    pub session: Value,
    pub shown: String,
    pub remarks: Vec<String>,
}

impl Events {
    pub fn of(response: Response<Body>) -> Self {
        assert_eq!(response.status(), 200);
        Self {
            body: response.into_body().into_data_stream(),
            id: String::new(),
            session: Value::Null,
            shown: String::new(),
            remarks: Vec::new(),
        }
    }

    /// Drops the connection, and goes on with another.
    pub fn reconnect(&mut self, response: Response<Body>) {
        self.body = Self::of(response).body;
    }

    /// A comment has no name.
    pub async fn next(&mut self) -> Option<(String, Value)> {
        let frame = self.body.next().await?.unwrap();
        let frame = str::from_utf8(&frame).unwrap();
        let field = |name| frame.lines().find_map(|line| line.strip_prefix(name));
        let name = field("event: ").unwrap_or_default();
        let data: Value = field("data: ").unwrap_or("null").parse().unwrap();
        self.id = field("id: ").unwrap_or(&self.id).into();
        match name {
            "started" | "session" => self.session = data["session"].clone(),
            "text" => self.shown += data["text"].as_str().unwrap(),
            "discard" => self.shown.clear(),
            "remark" => self.remarks.push(data["text"].as_str().unwrap().into()),
            _ => {}
        }
        Some((name.into(), data))
    }

    pub async fn until_shown(&mut self, text: &str) {
        while self.shown != text {
            self.next().await.expect("the stream goes on");
        }
    }

    /// The data of its last event.
    pub async fn end(&mut self) -> Value {
        let mut last = Value::Null;
        while let Some((_, data)) = self.next().await {
            last = data;
        }
        last
    }
}
