//! A flow in which every turn has an effect and a transition, so that it saves four or five times.

use std::path::PathBuf;
use std::time::Duration;

use picoflow::prelude::*;
use picoflow::provider::{ModelRequest, Provider, ProviderError, TextSink};
use picoflow::store::Store;
use picoflow::{Effect, EngineBuilder, Role, ToolCall};
use serde_json::json;

/// An outside service that honours idempotency keys: a folder with a file for each key.
#[derive(Clone)]
pub struct Ledger(pub PathBuf);

impl Ledger {
    async fn record(&self, effect: Effect, item: &str) -> Result<()> {
        std::fs::File::create(self.0.join(format!("{} {item}", effect.idempotency_key())))?;
        // Widens the moment in which the effect has happened and its result is not saved.
        tokio::time::sleep(Duration::from_millis(1)).await;
        Ok(())
    }

    /// The item of each key, sorted.
    pub fn items(&self) -> Vec<String> {
        let names = self
            .0
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let mut items: Vec<String> = names
            .map(|name| name.split_once(' ').unwrap().1.into())
            .collect();
        items.sort();
        items
    }
}

#[step(memory = "shop")]
pub struct Order {
    pub items: Vec<String>,
}

#[step]
impl Step for Order {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Take orders."
    }

    /// Place an order.
    #[tool]
    async fn place(&mut self, cx: &Cx, item: String) -> Result<Route> {
        let ledger = cx.service::<Ledger>()?;
        cx.once(&item, |effect| ledger.record(effect, &item))
            .await?;
        self.items.push(item);
        Ok(go::<Confirm>())
    }
}

#[step(memory = "shop")]
pub struct Confirm;

#[step]
impl LogicStep for Confirm {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        // Another replica's order came while this one was half done.
        if cx
            .messages()
            .last()
            .is_some_and(|last| last.role() == Role::User)
        {
            return Ok(go::<Order>());
        }
        let item = cx
            .state::<Order>()?
            .items
            .last()
            .ok_or("nothing was ordered")?;
        let reply = format!("Placed {item}");
        Ok(if item.ends_with("last") {
            finish(reply)
        } else {
            direct(reply).and_go::<Order>()
        })
    }
}

#[flow(steps(Order, Confirm))]
pub struct Shop;

#[flow]
impl Flow for Shop {
    fn model(&self) -> Model {
        Model::new("clerk", "clerk")
    }
}

/// Orders whatever the user last named, and refuses an invalid transcript.
pub struct Clerk;

impl Provider for Clerk {
    async fn complete(
        &self,
        request: &ModelRequest,
        _: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        picoflow_testkit::check_transcript(request.messages()).unwrap();
        tokio::time::sleep(Duration::from_millis(1)).await;
        let item = request
            .messages()
            .iter()
            .rfind(|message| message.role() == Role::User)
            .map(Message::text);
        Ok(ModelResponse::default().with_call(ToolCall::new(
            "",
            "place",
            json!({ "item": item }).to_string(),
        )))
    }
}

pub fn builder(store: impl Store, ledger: &Ledger) -> EngineBuilder {
    Engine::builder()
        .flow::<Shop>()
        .provider("clerk", Clerk)
        .store(store)
        .service(ledger.clone())
}

pub fn engine(store: impl Store, ledger: &Ledger) -> Engine {
    builder(store, ledger).build().unwrap()
}
