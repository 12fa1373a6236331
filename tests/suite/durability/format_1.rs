//! Format 1. Its fixtures are what a release stored, and are never made again.

use std::sync::LazyLock;
use std::time::Duration;

use picoflow::journal::{Fact, Level};
use picoflow::prelude::*;
use picoflow::store::backend::SessionRecord;
use picoflow::store::{AnyStore, Filter, MemoryStore, Page, SessionSummary, Store, open};
use picoflow::{Attachment, Limits, SessionId, Status};
use picoflow_testkit::MockModel;
use serde_json::{Value, json};
use tokio::time::timeout;

use super::Scratch;
use super::database::Database;
use crate::support::*;

#[track_caller]
pub fn assert_fits_schema(document: &Value) {
    static SCHEMA: LazyLock<jsonschema::Validator> = LazyLock::new(|| {
        jsonschema::validator_for(
            &serde_json::from_str(include_str!("../../../docs/session.schema.json")).unwrap(),
        )
        .unwrap()
    });
    if let Err(problem) = SCHEMA.validate(document) {
        panic!("{problem} at {} of {document}", problem.instance_path());
    }
}

#[step]
struct Lobby {
    guest: String,
}

#[step]
impl Step for Lobby {
    fn prompt(&self, _cx: &Cx) -> String {
        format!("Lobby of {}", self.guest)
    }

    fn on_enter(&mut self, cx: &mut Cx) -> Result<()> {
        log(cx, "on_enter");
        Ok(())
    }

    /// Check in.
    #[tool]
    async fn check_in(&mut self, cx: &mut Cx, guest: String) -> Result<Route> {
        self.guest = guest;
        self.run_step::<Rate>(cx, "Rate them").await?;
        cx.set_model::<Room>(Some(
            Model::new("mock", "chosen")
                .with_temperature(0.5)
                .with_max_tokens(99)
                .with_reasoning_effort("low")
                .with_param("seed", 7),
        ))?;
        cx.warn("Checked in");
        Ok(go::<Room>()
            .with_prompt("Replaced")
            .with_content_type(ContentType::MARKDOWN)
            .with_message("Come in"))
    }

    /// Leave.
    #[tool]
    fn leave(&self) -> Route {
        finish("Left")
    }
}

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

chat_step!(Room {
    fn on_crossing(&self, cx: &Cx, message: Option<Message>, from: Option<&str>) -> Result<Option<Message>> {
        log(cx, format_args!("on_crossing({from:?})"));
        Ok(message)
    }

    /// Charge for something.
    #[tool(approval = item == "suite")]
    async fn charge(&self, cx: &Cx, item: String) -> Result<String> {
        let action = async |effect: picoflow::Effect| Ok(format!("{} {}", effect.idempotency_key(), effect.is_retry()));
        Ok(cx.once(&item, action).await?)
    }
});

flow_of!(Inn: Lobby, Rate, Room);

fn first_turn(name: &str) -> Turn {
    let photo = Attachment::new("image/png", [0x89, 0, 0xff].as_slice()).with_name("me.png");
    let turn = Turn::new("Inn")
        .owner(name)
        .request_id("first")
        .context(&json!({ "plan": "gold", "n": [1, 2.5] }));
    turn.message(Message::user("Hé \0 🛎").with_attachment(photo))
}

fn documents() -> Vec<Value> {
    serde_json::from_slice(&std::fs::read(fixture("format-1/sessions.json")).unwrap()).unwrap()
}

/// Each stored session is named by its owner.
async fn resume(store: AnyStore, has_origins: bool, level: Option<Level>) {
    let model = MockModel::new();
    let log = Log::default();
    let builder = builder::<Inn>(&model)
        .store(store.clone())
        .service(log.clone());
    let engine = match level {
        Some(level) => builder
            .journal(level)
            .limits(Limits::default().row_bytes(0)),
        None => builder,
    };
    let engine = engine.build().unwrap();
    let documents = documents();
    assert_eq!(
        store
            .list(&Filter::all(), &Page::first(99))
            .await
            .unwrap()
            .len(),
        documents.len()
    );
    for document in &documents {
        assert_fits_schema(document);
        let (id, name): (SessionId, _) = (
            document["id"].as_str().unwrap().parse().unwrap(),
            document["owner"].as_str().unwrap(),
        );
        let session = stored(&engine, id).await;
        let mut read: Value = session.to_json().unwrap().parse().unwrap();
        read["format"] = 1.into();
        assert_eq!(&read, document, "it opens whole");

        let turn = Turn::new("Inn").owner(name).session(id);
        let charge = |item: &str| {
            model
                .clone()
                .calls("charge", json!({ "item": item }))
                .says("Charged")
        };
        match name {
            "starting" => {
                let _ = model.clone().says("Welcome");
                assert_eq!(engine.run(turn).await.unwrap().text(), "Welcome");
                assert_eq!(log.take(), ["Lobby.on_enter"]);
            }
            "crossing" => {
                let _ = model.clone().says("Inside");
                assert_eq!(
                    engine.run(turn).await.unwrap().content_type(),
                    &ContentType::MARKDOWN
                );
                assert_eq!(log.take(), [r#"Room.on_crossing(Some("Lobby"))"#]);
                let request = model.requests().pop().unwrap();
                assert_eq!(
                    (request.prompt(), request.model().max_tokens()),
                    ("Replaced", Some(99))
                );
                assert_eq!(lines(request.messages()), ["user: Come in"]);
            }
            "charging" => {
                let _ = charge("tea");
                engine
                    .run(turn.message("Tea").request_id("tea"))
                    .await
                    .unwrap();
                assert_eq!(
                    last_request(&model).pop().unwrap(),
                    "tool: 72bdbb47a9122a3d2160c0ea32a6a226 true"
                );
            }
            "waiting" => {
                assert_eq!(session.state::<Lobby>().unwrap().guest, "Ada");
                assert_eq!(
                    session.messages_in("Lobby")[0].attachments()[0].data(),
                    [0x89, 0, 0xff]
                );
                let _ = charge("tea");
                engine
                    .run(turn.approve(session.approval().unwrap().id()))
                    .await
                    .unwrap();
                assert!(
                    last_request(&model).pop().unwrap().ends_with(" false"),
                    "the stored result is returned"
                );
                if has_origins {
                    assert_eq!(engine.run(first_turn(name)).await.unwrap().session(), id);
                }
            }
            "completed" => {
                let lost = engine
                    .run(turn.clone().message("Lost").request_id("lost"))
                    .await
                    .unwrap_err();
                assert_eq!(lost.code(), picoflow::ErrorCode::RequestAbandoned);
                assert_eq!(
                    engine
                        .run(turn.message("Bye").request_id("last"))
                        .await
                        .unwrap()
                        .text(),
                    "Left"
                );
            }
            _ => assert_eq!((name, session.status()), ("aborted", Status::Aborted)),
        }

        let after = stored(&engine, id).await;
        assert_fits_schema(&after.to_json().unwrap().parse().unwrap());
        assert!(
            after
                .messages_in("Lobby")
                .starts_with(session.messages_in("Lobby"))
        );
        let has_moved = level.is_some() && after.revision() > session.revision();
        if has_moved {
            let transcript = engine.journal(id).transcript().entries().await.unwrap();
            assert_eq!(transcript[0].fact(), &Fact::Gap);
            let before = engine
                .journal(id)
                .state_before(transcript[1].turn().unwrap())
                .await
                .unwrap();
            assert_eq!(
                before.to_json().unwrap().parse::<Value>().unwrap()["flow"],
                document["flow"]
            );
        }
    }
    model.assert_used_up();
}

#[tokio::test]
async fn json_documents_resume() {
    let store = MemoryStore::new();
    for document in documents() {
        let id = document["id"].as_str().unwrap().parse().unwrap();
        for revision in 1..=document["revision"].as_u64().unwrap() {
            let summary = SessionSummary::new(
                id,
                "Inn",
                "Lobby",
                Status::Running,
                std::time::SystemTime::now(),
            );
            store
                .commit(SessionRecord::new(
                    summary,
                    revision,
                    format!("{document:#}"),
                ))
                .await
                .unwrap();
        }
    }
    resume(AnyStore::new(store), false, None).await;
}

fn release_file() -> Scratch {
    let scratch = Scratch::new();
    std::fs::copy(
        fixture("format-1/sessions.sqlite"),
        scratch.folder.path().join("sessions.db"),
    )
    .unwrap();
    scratch
}

async fn release_database() -> Database {
    let database = Database::create().await;
    let dump = std::fs::read_to_string(fixture("format-1/postgres.sql")).unwrap();
    database.sql().await.batch_execute(&dump).await.unwrap();
    database
}

#[tokio::test]
async fn a_sqlite_file_resumes() {
    for level in [None, Some(Level::Trace)] {
        let scratch = release_file();
        resume(open(&scratch.sqlite_url()).await.unwrap(), true, level).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn a_postgres_dump_resumes() {
    for level in [None, Some(Level::Trace)] {
        let database = release_database().await;
        resume(open(&database.url).await.unwrap(), true, level).await;
    }
}

/// So many sessions that building an index takes a while.
fn fillers(id: &str) -> String {
    format!(
        "WITH RECURSIVE numbers(n) AS (VALUES (1) UNION ALL SELECT n + 1 FROM numbers WHERE n < 20000)
        INSERT INTO picoflow_sessions (id, flow, step, status, revision, updated_at, document)
        SELECT {id}, 'Filler', 'Filler', 'running', 1, n, '' FROM numbers"
    )
}

/// Kills a server later and later in its start, until one has changed the tables and listens.
async fn resume_after_kills(url: &str, scratch: &Scratch) {
    let arguments = [url, scratch.ledger.0.to_str().unwrap()];
    let mut patience = Duration::from_millis(1);
    while timeout(
        patience,
        Process::start(env!("CARGO_BIN_EXE_shop-server"), &arguments),
    )
    .await
    .is_err()
    {
        patience = patience.mul_f64(1.15);
    }
    let store = open(url).await.unwrap();
    assert_eq!(
        store
            .purge(&Filter::all().with_flow("Filler"))
            .await
            .unwrap(),
        20_000
    );
    resume(store, true, Some(Level::Trace)).await;
}

#[tokio::test]
async fn a_kill_while_a_sqlite_file_is_migrated_loses_nothing() {
    let scratch = release_file();
    let file = rusqlite::Connection::open(scratch.folder.path().join("sessions.db")).unwrap();
    file.execute_batch(&fillers("printf('00000000-0000-0000-0000-%012d', n)"))
        .unwrap();
    drop(file);
    resume_after_kills(&scratch.sqlite_url(), &scratch).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL: run it under tests/with-postgres"]
async fn a_kill_while_a_postgres_database_is_migrated_loses_nothing() {
    let database = release_database().await;
    database
        .sql()
        .await
        .batch_execute(&fillers("md5(n::text)::uuid"))
        .await
        .unwrap();
    resume_after_kills(&database.url, &Scratch::new()).await;
}
