//! A flow that hears from signals, timers and staff, and writes down all that it does.

mod audit;

use std::time::Duration;

use picoflow::prelude::*;
use picoflow::provider::{Provider, ProviderError, TextSink};
use picoflow::store::Store;
use picoflow::{EngineBuilder, HandOver, Role, ToolCall};
use serde_json::json;

pub use audit::{Delivered, Seen};

#[signal]
pub struct Note {
    pub name: String,
    pub wish: Wish,
}

#[data]
#[derive(Copy)]
pub enum Wish {
    Reply,
    /// The model makes the reply.
    Tell,
    Move,
    Effect,
    /// Sets the bell for so many milliseconds from now.
    Arm(u64),
    Cancel,
}

impl Wish {
    /// Each kind, and twice the one that sets the bell for `wait`.
    pub fn choices(wait: u64) -> [Self; 7] {
        use Wish::*;
        [Reply, Tell, Move, Effect, Cancel, Arm(wait), Arm(wait)]
    }
}

/// It names the note that set it.
#[signal]
struct Ring(String);

#[state]
pub struct Books {
    pub notes: Vec<String>,
    /// Each reply that a handler gave itself.
    pub replies: Vec<String>,
    /// The note whose bell may ring.
    pub armed: Option<String>,
    pub stray_rings: Vec<String>,
    /// Each with whoever approved it.
    pub refunds: Vec<(String, Option<String>)>,
    pub was_handed_over: bool,
}

fn reply(cx: &mut Cx, text: String) -> Result<Route> {
    cx.state_mut::<Books>()?.replies.push(text.clone());
    Ok(direct(text))
}

#[step(memory = "depot", use_tools("refund"))]
pub struct Front;

#[step]
impl Step for Front {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Front"
    }
}

#[step(memory = "depot", use_tools("refund"))]
pub struct Yard;

#[step]
impl Step for Yard {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Yard"
    }
}

#[flow(steps(Front, Yard, HandOver), state(Books))]
pub struct Depot;

#[flow]
impl Flow for Depot {
    fn model(&self) -> Model {
        Model::new("keeper", "keeper")
    }

    /// Refund.
    #[tool(staff_approval, expires = Duration::from_secs(30))]
    fn refund(&self, cx: &mut Cx, order: String) -> Result<()> {
        let approver = cx.approver().map(String::from);
        cx.state_mut::<Books>()?.refunds.push((order, approver));
        Ok(())
    }

    /// Hand over, once, since the next hand-over would erase the memory of this one.
    #[tool(everywhere)]
    fn human(&self, cx: &mut Cx) -> Result<Route> {
        Ok(
            match std::mem::replace(&mut cx.state_mut::<Books>()?.was_handed_over, true) {
                false => direct("One moment").and(detour::<HandOver>()),
                true => stay("Nobody is free."),
            },
        )
    }

    /// End.
    #[tool(everywhere)]
    fn bye(&self) -> Route {
        finish("Bye")
    }

    #[on_signal]
    async fn noted(&self, cx: &mut Cx, Note { name, wish }: Note) -> Result<Route> {
        cx.state_mut::<Books>()?.notes.push(name.clone());
        let is_handed_over = cx.step_id() == "HandOver";
        let mut next = stay("");
        match wish {
            Wish::Tell if !is_handed_over => return Ok(stay(format!("{name} told"))),
            Wish::Move if cx.step_id() == "Front" => next = go::<Yard>(),
            Wish::Move if cx.step_id() == "Yard" => next = go::<Front>(),
            Wish::Reply | Wish::Tell | Wish::Move => {}
            Wish::Effect => cx.once(&name, async |_| Ok(())).await?,
            Wish::Arm(wait) => {
                cx.schedule::<Ring>("bell", Duration::from_millis(wait), &Ring(name.clone()))?;
                cx.state_mut::<Books>()?.armed = Some(name.clone());
            }
            Wish::Cancel => {
                cx.unschedule("bell");
                cx.state_mut::<Books>()?.armed = None;
            }
        }
        // Widens the moment in which the handler has run and is not saved.
        tokio::time::sleep(Duration::from_millis(1)).await;
        Ok(next.and(reply(cx, format!("Heard {name}"))?))
    }

    #[on_signal]
    fn rang(&self, cx: &mut Cx, Ring(name): Ring) -> Result<Route> {
        let books = cx.state_mut::<Books>()?;
        if books.armed.take().as_ref() != Some(&name) {
            books.stray_rings.push(name.clone());
        }
        reply(cx, format!("Rang {name}"))
    }
}

/// What the depot's model answers: `NAME refund`, `NAME human` and `NAME bye` call that tool.
pub fn answer(request: &ModelRequest) -> ModelResponse {
    picoflow_testkit::check_transcript(request.messages()).unwrap();
    let said = request
        .messages()
        .last()
        .filter(|last| last.role() == Role::User);
    let line = said.and_then(|said| said.text().lines().last());
    match line.and_then(|line| line.split_once(' ')) {
        Some((order, tool @ ("refund" | "human" | "bye"))) => {
            let arguments = match tool {
                "refund" => json!({ "order": order }),
                _ => json!({}),
            };
            ModelResponse::default().with_call(ToolCall::new("", tool, arguments.to_string()))
        }
        _ => ModelResponse::new(format!("Answer {}", request.messages().len())),
    }
}

struct Keeper;

impl Provider for Keeper {
    async fn complete(
        &self,
        request: &ModelRequest,
        _: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        tokio::time::sleep(Duration::from_millis(1)).await;
        Ok(answer(request))
    }
}

/// With a model that never fails.
pub fn builder(store: impl Store) -> EngineBuilder {
    Engine::builder()
        .flow::<Depot>()
        .provider("keeper", Keeper)
        .store(store)
}
