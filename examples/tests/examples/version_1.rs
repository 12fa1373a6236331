//! Sessions that the examples of picoflow 0.1.0 stored.

use picoflow::store::backend::SessionRecord;
use picoflow::store::{MemoryStore, SessionSummary, Store};
use picoflow::{Engine, Status, Turn};
use picoflow_examples::add_examples;
use picoflow_examples::stand_in::StandIn;
use serde_json::Value;

/// The stand-in's reply to each message. `/approve` answers the approval that waits.
pub async fn carry_on(name: &str, messages: &[&str]) -> Vec<String> {
    let sessions: Value = include_str!("../version-1.json").parse().unwrap();
    let mut document = sessions[name].clone();
    document["revision"] = 1.into();
    let id = document["id"].as_str().unwrap().parse().unwrap();
    let flow = document["flow"]["name"].as_str().unwrap();
    let engine = add_examples(Engine::builder())
        .await
        .unwrap()
        .store(MemoryStore::new())
        .provider("openai", StandIn)
        .build()
        .unwrap();
    let summary = SessionSummary::new(id, "", "", Status::Running, std::time::SystemTime::now());
    engine
        .store()
        .commit(SessionRecord::new(summary, 1, document.to_string()))
        .await
        .unwrap();

    let mut replies = Vec::new();
    for message in messages {
        let turn = Turn::new(flow).existing_session(id);
        let turn = match *message {
            "/approve" => turn.approve(
                engine
                    .session(id)
                    .await
                    .unwrap()
                    .unwrap()
                    .approval()
                    .unwrap()
                    .id(),
            ),
            message => turn.message(message),
        };
        replies.push(engine.run(turn).await.unwrap().text().to_owned());
    }
    replies
}
