//! A Chat Completions server on loopback.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures_util::StreamExt;
use parking_lot::Mutex;
use picoflow::provider::OpenAi;
use serde_json::{Value, json};

use crate::providers::vendor::check_chat;
use crate::support::serve;

#[derive(Clone)]
pub enum Answer {
    /// A message and its finish reason; streamed if the request asks for that.
    Message(Value, &'static str),
    Http(u16, Value),
    /// Pieces of an event stream, flushed one by one.
    Bytes(Vec<Vec<u8>>),
}

pub fn say(text: &str) -> Answer {
    Answer::Message(json!({"role": "assistant", "content": text}), "stop")
}

pub fn wire_call(id: &str, name: &str, arguments: &str) -> Value {
    json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments}})
}

pub fn calls(list: Vec<Value>) -> Answer {
    Answer::Message(
        json!({"role": "assistant", "content": null, "tool_calls": list}),
        "tool_calls",
    )
}

pub fn call(id: &str, name: &str, arguments: &str) -> Answer {
    calls(vec![wire_call(id, name, arguments)])
}

pub fn refuse(status: u16, why: &str) -> Answer {
    Answer::Http(
        status,
        json!({"error": {"message": why, "type": "invalid_request_error"}}),
    )
}

pub fn event(delta: Value, finish: Option<&str>) -> Vec<u8> {
    format!(
        "data: {}\n\n",
        json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
    )
    .into_bytes()
}

pub fn done() -> Vec<u8> {
    b"data: [DONE]\n\n".to_vec()
}

pub fn streamed(deltas: Vec<Value>, finish: &str) -> Answer {
    let end = [event(json!({}), Some(finish)), done()];
    Answer::Bytes(
        deltas
            .into_iter()
            .map(|delta| event(delta, None))
            .chain(end)
            .collect(),
    )
}

pub fn messages(request: &Value) -> &[Value] {
    request["messages"].as_array().unwrap()
}

pub fn roles(request: &Value) -> Vec<&str> {
    messages(request)
        .iter()
        .map(|message| message["role"].as_str().unwrap())
        .collect()
}

pub fn last_text(request: &Value) -> String {
    let content = &messages(request).last().unwrap()["content"];
    content
        .as_str()
        .map_or_else(|| content.to_string(), Into::into)
}

pub fn respond(answer: Answer, streams: bool) -> Response {
    match answer {
        Answer::Message(message, finish) if streams => {
            respond(streamed(vec![message], finish), true)
        }
        Answer::Message(message, finish) => {
            Json(json!({"choices": [{"index": 0, "message": message, "finish_reason": finish}]}))
                .into_response()
        }
        Answer::Http(status, body) => {
            (StatusCode::from_u16(status).unwrap(), Json(body)).into_response()
        }
        Answer::Bytes(pieces) => {
            let pieces = futures_util::stream::iter(pieces).then(|piece| async {
                tokio::time::sleep(Duration::from_millis(1)).await;
                Ok::<_, std::io::Error>(piece)
            });
            (
                [("content-type", "text/event-stream")],
                Body::from_stream(pieces),
            )
                .into_response()
        }
    }
}

#[derive(Clone)]
pub struct Server {
    pub origin: String,
    seen: Arc<Mutex<Vec<Value>>>,
}

impl Server {
    pub async fn new(answer: impl FnMut(&Value) -> Answer + Send + 'static) -> Self {
        let seen = Arc::new(Mutex::new(Vec::new()));
        let answer = Arc::new(Mutex::new(answer));
        let log = Arc::clone(&seen);
        let handler = move |Json(request): Json<Value>| async move {
            log.lock().push(request.clone());
            let answer = match check_chat(&request) {
                Ok(()) => answer.lock()(&request),
                Err(why) => refuse(400, &why),
            };
            respond(answer, request["stream"] == true)
        };
        let app = Router::new().route("/v1/chat/completions", post(handler));
        Self {
            origin: serve(app.fallback(async || (StatusCode::NOT_FOUND, "no such page"))).await,
            seen,
        }
    }

    pub async fn script(answers: Vec<Answer>) -> Self {
        Self::picky(|_| None, answers).await
    }

    /// Plays a script, but answers 400 to a request that `rule` objects to.
    pub async fn picky(rule: fn(&Value) -> Option<String>, answers: Vec<Answer>) -> Self {
        let mut answers = answers.into_iter();
        Self::new(move |request| match rule(request) {
            Some(why) => refuse(400, &why),
            None => answers
                .next()
                .unwrap_or_else(|| refuse(400, "the script ran out")),
        })
        .await
    }

    pub fn provider(&self) -> OpenAi {
        OpenAi::builder()
            .base_url(format!("{}/v1", self.origin))
            .build()
            .unwrap()
    }

    pub fn count(&self) -> usize {
        self.seen.lock().len()
    }

    pub fn request(&self, index: usize) -> Value {
        self.seen.lock()[index].clone()
    }

    pub fn last(&self) -> Value {
        self.request(self.count() - 1)
    }
}
