//! Faults from public bug reports, against a loopback server. Each test asserts what a user would want.

mod approvals;
mod files;
mod flows;
mod histories;
mod mcp;
mod replies;
mod server;

use picoflow::prelude::*;
use picoflow::{EngineBuilder, Error, Event, Reply, SessionId};
use serde_json::{Value, json};

use crate::support::Log;
use flows::*;
use server::*;

struct Chat {
    engine: Engine,
    flow: &'static str,
    session: Option<SessionId>,
    log: Log,
}

impl Chat {
    fn new(flow: &'static str, builder: EngineBuilder) -> Self {
        let log = Log::default();
        Self {
            engine: builder.service(log.clone()).build().unwrap(),
            flow,
            session: None,
            log,
        }
    }

    fn turn(&self) -> Turn {
        Turn::new(self.flow).session(self.session)
    }

    async fn run(&mut self, turn: Turn) -> Result<Reply, Error> {
        let result = self.engine.run(turn).await;
        self.session = result
            .as_ref()
            .map_or_else(Error::session, |reply| Some(reply.session()))
            .or(self.session);
        result
    }

    async fn send(&mut self, message: impl Into<Message>) -> Result<Reply, Error> {
        self.run(self.turn().message(message)).await
    }

    /// The reply's text. A failed turn fails the test.
    async fn say(&mut self, message: impl Into<Message>) -> String {
        self.send(message)
            .await
            .unwrap_or_else(|error| panic!("{:?}: {error}", error.code()))
            .text()
            .into()
    }

    /// What a streaming client has on screen at the end.
    async fn stream(&mut self, message: &str) -> String {
        let mut events = self.engine.stream(self.turn().message(message));
        let mut shown = String::new();
        while let Some(event) = events
            .next_event()
            .await
            .unwrap_or_else(|error| panic!("{:?}: {error}", error.code()))
        {
            match event {
                Event::Started(id) => self.session = Some(id),
                Event::Text(text) => shown += &text,
                Event::Discard => shown.clear(),
                _ => {}
            }
        }
        shown
    }

    fn done(&self) -> Vec<String> {
        self.log.take()
    }
}

fn on(server: &Server) -> EngineBuilder {
    crate::support::in_memory().provider("main", server.provider())
}

fn shop(server: &Server) -> Chat {
    Chat::new("Shop", on(server).flow::<Shop>())
}

fn summarised(server: &Server, writer: &Server, after: usize, keep: usize) -> Chat {
    let retention = Compaction::summary(Model::new("writer", "m"), after, keep);
    let builder = on(server).provider("writer", writer.provider());
    Chat::new(
        "Shop",
        builder.flow_with::<Shop>(|config| _ = config.compaction("shop", retention)),
    )
}
