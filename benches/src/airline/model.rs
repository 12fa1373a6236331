//! A Chat Completions server that gives the recorded answers in order, and checks each request.

use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use picoflow::Result;
use serde::Deserialize;
use serde_json::{Value, json};

use super::script::{self, Conversation, Line, Role};

pub struct Model {
    pub url: String,
    playback: Arc<Playback>,
}

struct Playback {
    policy: String,
    conversations: Vec<Conversation>,
    /// Each with the number of answers before it in its conversation.
    answers: Vec<(usize, Line)>,
    asked: AtomicUsize,
    /// As the first request offered them.
    tools: OnceLock<Vec<Value>>,
}

#[derive(Deserialize)]
struct Request {
    messages: Vec<Line>,
    tools: Vec<Value>,
}

impl Model {
    pub async fn start(folder: &Path) -> Result<Self> {
        let conversations = script::load(folder)?;
        let answers = conversations.iter().flat_map(|turns| {
            let answers = turns.iter().flat_map(|turn| turn.answers.clone());
            answers.enumerate()
        });
        let playback = Arc::new(Playback {
            policy: picoflow_airline::files::read_text(&folder.join("wiki.md"))?,
            answers: answers.collect(),
            conversations,
            asked: AtomicUsize::new(0),
            tools: OnceLock::new(),
        });
        let routes = Router::new()
            .route("/chat/completions", post(complete))
            .route("/workload", get(workload))
            .with_state(Arc::clone(&playback));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, playback })
    }

    /// Also starts it again.
    pub fn check_played_out(&self) -> Result<()> {
        let asked = self.playback.asked.swap(0, Relaxed);
        match self.playback.answers.len() {
            all if all == asked => Ok(()),
            all => Err(format!("The model was asked {asked} times, not {all}").into()),
        }
    }
}

async fn complete(
    State(playback): State<Arc<Playback>>,
    Json(request): Json<Request>,
) -> Result<Json<Value>, (StatusCode, &'static str)> {
    let refuse = |reason| (StatusCode::BAD_REQUEST, reason);
    let number = playback.asked.fetch_add(1, Relaxed);
    let next = playback.answers.get(number).cloned();
    let (earlier, mut answer) = next.ok_or(refuse("the recordings have ended"))?;
    let is_answer = |line: &&Line| line.role == Role::Assistant;
    if request.messages.iter().filter(is_answer).count() != earlier {
        return Err(refuse("the history is not whole"));
    }
    if request.tools.len() != playback.tools.get_or_init(|| request.tools.clone()).len() {
        return Err(refuse("a tool is missing"));
    }

    // The recordings reuse ids within a conversation.
    for (index, call) in answer.tool_calls.iter_mut().flatten().enumerate() {
        call.id = format!("call_{number}_{index}");
    }
    let finish_reason = answer.tool_calls.as_ref().map_or("stop", |_| "tool_calls");
    Ok(Json(json!({
        "id": format!("chatcmpl-{number}"),
        "object": "chat.completion",
        "created": 0,
        "model": "recorded",
        "choices": [{ "index": 0, "message": answer, "finish_reason": finish_reason }],
        "usage": { "prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2 },
    })))
}

async fn workload(State(playback): State<Arc<Playback>>) -> Json<Value> {
    Json(json!({
        "policy": playback.policy,
        "tools": playback.tools.get(),
        "conversations": playback.conversations,
    }))
}
