//! The journal, and what is built on it. Most tests run on each of the three stores.

mod damage;
mod erasure;
mod following;
mod fork;
mod http;
mod replay;
mod rewind;
mod saves;
mod trace;
mod transcript;

use picoflow::journal::{Entry, Journal, Level, TurnId};
use picoflow::prelude::*;
use picoflow::provider::ModelRequest;
use picoflow::store::backend::{Head, Rows, Shelf};
use picoflow::store::{AnyStore, Store};
use picoflow::{
    Attachment, EngineBuilder, Error, Limits, Reply, Role, Session, SessionId, ToolCall, Usage,
};
use picoflow_testkit::MockModel;
use serde_json::{Value, json};

use crate::support::*;

/// Makes a test for each store, of functions that take one.
macro_rules! on_each_store {
    ($($name:ident),+ $(,)?) => {$(
        mod $name {
            use picoflow::store::open;

            #[tokio::test]
            async fn memory() {
                super::$name(open("memory:").await.unwrap()).await;
            }

            #[tokio::test]
            async fn sqlite() {
                let folder = tempfile::TempDir::new().unwrap();
                let url = format!("sqlite:{}", folder.path().join("sessions.db").display());
                super::$name(open(&url).await.unwrap()).await;
            }

            #[tokio::test]
            #[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
            async fn postgres() {
                let database = crate::durability::Database::create().await;
                super::$name(open(&database.url).await.unwrap()).await;
            }
        }
    )+};
}
pub(crate) use on_each_store;

#[step]
struct Desk {
    notes: Vec<String>,
}

#[step]
impl Step for Desk {
    fn prompt(&self, _cx: &Cx) -> &str {
        "Serve. The code word is heron."
    }

    fn check_response(&self, _cx: &Cx, response: &ModelResponse) -> Result<Verdict> {
        Ok(match response.text() {
            "Rude" => Verdict::Reject("it is rude".into()),
            _ => Verdict::Accept,
        })
    }

    /// Does what the user names.
    #[tool(approval = what == "refund")]
    async fn act(&mut self, cx: &mut Cx, what: String) -> Result<Route> {
        match &*what {
            "pay" | "jam" => {
                let action = async |effect: picoflow::Effect| {
                    log(
                        cx,
                        format_args!("{what} {} {}", effect.idempotency_key(), effect.is_retry()),
                    );
                    Ok((what == "pay" || effect.is_retry())
                        .then_some(())
                        .ok_or("jammed")?)
                };
                cx.once(&what, action).await?
            }
            "refund" => log(cx, "refund"),
            "guess" => cx.prevent_rewind(),
            "fail" => return Err("password swordfish".into()),
            "forget" => cx.erase_memory(),
            "move" => return Ok(go::<Annex>()),
            "end" => return Ok(finish("Bye")),
            "ask" => {
                let branches = ["left", "right"].map(|key| branch::<Annex>(key).message(key));
                let found = self
                    .run_steps(cx, Parallel::all_or_nothing().branches(branches))
                    .await?;
                return Ok(direct(format!("{} {}", found[0].text()?, found[1].text()?)));
            }
            "rate" => return Ok(direct(self.run_step::<Rate>(cx, "Fine").await?)),
            _ => self.notes.push(what.clone()),
        }
        Ok(direct(format!("Did {what}")))
    }
}

chat_step!(Annex);

#[questions]
struct Rating {
    /// How polite?
    polite: Score<1, 5>,
}

#[step]
struct Rate;

#[step]
impl DecisionStep for Rate {
    type Answers = Rating;

    fn prompt(&self, _cx: &Cx) -> &str {
        "Rate"
    }

    fn on_decision(&mut self, _cx: &mut Cx, rating: Rating) -> Result<Route> {
        Ok(direct(rating.polite.get().to_string()))
    }
}

flow_of!(Office: Desk, Annex, Rate {
    fn initial_step(&self, cx: &Cx) -> Result<InitialStep> {
        Ok(match cx.user_message().map(Message::text) {
            Some("annex") => start_at::<Annex>(),
            _ => start_at::<Desk>(),
        })
    }
});

/// Calls the tool for `do …`, and repeats anything else.
fn clerk(request: &ModelRequest) -> Option<ModelResponse> {
    let last = request
        .messages()
        .last()
        .filter(|last| last.role() == Role::User);
    let said = last.map_or("", Message::text);
    let response = match said
        .strip_prefix("do ")
        .filter(|_| request.step() == "Desk")
    {
        _ if request.output_schema().is_some() => ModelResponse::new(r#"{"polite":4}"#),
        Some(what) => ModelResponse::default().with_call(ToolCall::new(
            "",
            "act",
            json!({ "what": what }).to_string(),
        )),
        None => ModelResponse::new(format!("Heard {said}").trim()),
    };
    Some(response.with_usage(Usage::new(10, 2)))
}

fn photo(seed: u64, bytes: usize) -> Attachment {
    let mut content = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut content);
    Attachment::new("image/png", content).with_name("me.png")
}

/// One session of Ada's.
#[derive(Clone)]
struct Chat {
    engine: Engine,
    id: SessionId,
    model: MockModel,
    log: Log,
}

impl Chat {
    async fn start(store: AnyStore, level: impl Into<Option<Level>>) -> Self {
        let level = level.into().into_iter();
        Self::start_with(|builder| level.fold(builder.store(store), EngineBuilder::journal)).await
    }

    /// Its first turn is "Hi".
    async fn start_with(setup: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Self {
        let model = MockModel::new().rule(clerk);
        let log = Log::default();
        let engine = setup(builder::<Office>(&model).service(log.clone()))
            .build()
            .unwrap();
        let first = Turn::new("Office")
            .owner("ada")
            .context(&json!({ "plan": "gold" }));
        let id = engine.run(first.message("Hi")).await.unwrap().session();
        Self {
            engine,
            id,
            model,
            log,
        }
    }

    /// The same session, through another engine.
    fn replica(&self, level: impl Into<Option<Level>>, limits: Limits) -> Self {
        let builder = builder::<Office>(&self.model).service(self.log.clone());
        let builder = builder.store(self.engine.store().clone()).limits(limits);
        let engine = level
            .into()
            .into_iter()
            .fold(builder, EngineBuilder::journal);
        Self {
            engine: engine.build().unwrap(),
            ..self.clone()
        }
    }

    fn at(&self, id: SessionId) -> Self {
        Self { id, ..self.clone() }
    }

    async fn send(&self, complete: impl FnOnce(Turn) -> Turn) -> Result<Reply, Error> {
        self.engine
            .run(complete(
                Turn::new("Office").owner("ada").existing_session(self.id),
            ))
            .await
    }

    async fn say(&self, message: impl Into<Message>) -> Reply {
        self.send(|turn| turn.message(message)).await.unwrap()
    }

    fn journal(&self) -> Journal {
        self.engine.journal(self.id)
    }

    async fn transcript(&self) -> Vec<String> {
        lines(&self.journal().transcript().entries().await.unwrap())
    }

    async fn entry(&self, start: &str) -> Entry {
        let entries = self.journal().entries().await.unwrap();
        let found = entries
            .into_iter()
            .rfind(|entry| entry.to_string().starts_with(start));
        found.unwrap_or_else(|| panic!("no entry starts with {start}"))
    }

    async fn turn_of(&self, said: &str) -> TurnId {
        self.entry(&format!("user: {said}")).await.turn().unwrap()
    }

    async fn session(&self) -> Session {
        stored(&self.engine, self.id).await
    }

    async fn progress(&self) -> Value {
        progress(&self.session().await)
    }

    async fn head(&self) -> String {
        match self.engine.store().head(self.id, None).await.unwrap() {
            Some(Head::Document(head)) => head,
            other => panic!("{other:?}"),
        }
    }

    async fn rows(&self, shelf: Shelf) -> Rows {
        self.engine
            .store()
            .rows(self.id, shelf, 0..=u128::MAX, u32::MAX)
            .await
            .unwrap()
    }

    /// Of all its rows.
    async fn row_bytes(&self) -> usize {
        let mut bytes = 0;
        for shelf in [
            Shelf::Parts,
            Shelf::Files,
            Shelf::Journal,
            Shelf::JournalFiles,
            Shelf::Trace,
            Shelf::TraceTexts,
        ] {
            bytes += self
                .rows(shelf)
                .await
                .values()
                .map(|body| body.len())
                .sum::<usize>();
        }
        bytes
    }
}

fn progress(session: &Session) -> Value {
    session.to_json().unwrap().parse::<Value>().unwrap()["flow"].take()
}

fn memory() -> AnyStore {
    AnyStore::new(picoflow::store::MemoryStore::new())
}
