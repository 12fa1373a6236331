//! Texts, calls and other agents.

mod agents;
mod calls;
mod gateway;
mod queue;
mod queue_races;
mod texts;
mod twilio_calls;
mod twilio_texts;

use std::time::Duration;

use picoflow::journal::Level;
use picoflow::prelude::*;
use picoflow::store::{Filter, Page, Store};
use picoflow::twilio::Undelivered;
use picoflow::{EngineBuilder, HandOver, Session};
use picoflow_testkit::MockModel;

use crate::support::*;

const ADA: &str = "+15550100";
const SHOP: &str = "+18005550199";

#[signal]
struct Ready;

#[step]
struct Desk;

#[step]
impl Step for Desk {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Desk"
    }

    /// Pay the bill.
    #[tool(approval)]
    fn pay(&self, cx: &Cx) {
        log(cx, "pay");
    }

    /// Book a table.
    #[tool]
    async fn book(&self, cx: &Cx) -> Result<String> {
        let reserve = async |_| {
            tokio::time::sleep(Duration::from_secs(3)).await;
            log(cx, "book");
            Ok("Booked".to_owned())
        };
        Ok(cx.once("book", reserve).await?)
    }

    /// End, and write again in two days.
    #[tool]
    fn bye(&self, cx: &mut Cx) -> Result<Route> {
        let time = cx.now() + Duration::from_hours(48);
        cx.follow_up::<Remind>("reminder", time, "Your table\nis tonight.".into())?;
        Ok(finish("Bye."))
    }

    /// Fetch a person.
    #[tool]
    fn person(&self) -> Route {
        direct("Hold on.").and(detour::<HandOver>())
    }

    #[on_signal]
    fn ready(&self, _: Ready) -> Route {
        direct("Your table is ready.")
    }

    #[on_signal]
    fn undelivered(&self, cx: &Cx, signal: Undelivered) {
        log(cx, format_args!("undelivered {:?}", signal.code));
    }
}

#[step(input = String)]
struct Remind;

#[step]
impl LogicStep for Remind {
    fn run(&mut self, cx: &mut Cx) -> Result<Route> {
        Ok(finish(cx.input::<Self>()?))
    }
}

flow_of!(Tables: Desk, Remind, HandOver);

fn tables(model: &MockModel) -> EngineBuilder {
    builder::<Tables>(model).journal(Level::Trace)
}

fn echo() -> MockModel {
    MockModel::new().rule(|request| {
        Some(ModelResponse::new(
            request.messages().last()?.text().replace('\n', " + "),
        ))
    })
}

async fn sessions(engine: &Engine) -> Vec<Session> {
    let mut sessions = Vec::new();
    for summary in engine
        .store()
        .list(&Filter::all(), &Page::first(50))
        .await
        .unwrap()
    {
        sessions.push(stored(engine, summary.id()).await);
    }
    sessions
}

async fn only_session(engine: &Engine) -> Session {
    let [session] = sessions(engine)
        .await
        .try_into()
        .expect("there is one session");
    session
}

async fn transcript(engine: &Engine) -> Vec<String> {
    let journal = engine.journal(only_session(engine).await.id()).transcript();
    lines(journal.page(0, 100).await.unwrap().entries())
}
