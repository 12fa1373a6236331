//! Detours, typed inputs, forms, sharing, middleware, and what a reply carries.

mod answers;
mod budget;
mod context;
mod detours;
mod forms;
mod guard;
mod inputs;
mod middleware;
mod prompts;
mod redaction;
mod replies;
mod sharing;
#[rustfmt::skip]
mod shop;
mod snapshots;

use picoflow::prelude::*;
use picoflow::store::backend::SessionRecord;
use picoflow::store::{MemoryStore, SessionSummary, Store};
use picoflow::{ErrorCode, Event, RegisteredFlow, SessionId, Status, ToolCall, Usage};
use picoflow_testkit::{Conversation, MockModel, Outcome, StepTest, json};
use serde_json::Value;

use crate::support::*;

/// A conversation that restarts before each turn, and whose hooks write to `log`.
fn chat_with<F: RegisteredFlow>(model: &MockModel, log: &Log) -> Conversation {
    Conversation::new::<F>(model.clone())
        .engine(log.adder())
        .restart_each_turn()
}

fn chat<F: RegisteredFlow>(model: &MockModel) -> Conversation {
    chat_with::<F>(model, &Log::default())
}

fn document(outcome: &Outcome) -> Value {
    let document = outcome.session().to_json().unwrap().parse().unwrap();
    crate::durability::assert_fits_schema(&document);
    document
}

fn memory_of(outcome: &Outcome, namespace: &str) -> Vec<String> {
    lines(outcome.session().messages_in(namespace))
}

/// Carries a stored session over to another flow of the same id, as a deploy does.
async fn deploy<F: RegisteredFlow>(
    mut document: Value,
    model: &MockModel,
    log: &Log,
) -> (Engine, Turn) {
    let id: SessionId = document["id"].as_str().unwrap().parse().unwrap();
    document["revision"] = 1.into();
    let store = MemoryStore::new();
    let summary = SessionSummary::new(id, "", "", Status::Running, std::time::SystemTime::now());
    store
        .commit(SessionRecord::new(summary, 1, document.to_string()))
        .await
        .unwrap();
    let engine = builder::<F>(model)
        .service(log.clone())
        .store(store)
        .build()
        .unwrap();
    let turn = Turn::new(document["flow"]["name"].as_str().unwrap());
    (engine, turn.existing_session(id))
}

/// Declares a flow with these options, and any further members of its impl.
macro_rules! flow_with {
    ($name:ident($($option:tt)*) $({ $($member:tt)* })?) => {
        #[picoflow::flow($($option)*)]
        struct $name;

        #[picoflow::flow]
        impl picoflow::Flow for $name {
            fn model(&self) -> picoflow::Model {
                picoflow::Model::new("mock", "main")
            }
            $($($member)*)?
        }
    };
}
use flow_with;
