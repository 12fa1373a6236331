//! What the test modules share.

mod calendar;
mod meter;
mod network;
mod store;

use std::sync::Arc;

use parking_lot::Mutex;
use picoflow::provider::{ProviderError, ProviderErrorKind};
use picoflow::{Cx, Diagnostic, Engine, EngineBuilder, RegisteredFlow, Session, SessionId};
use picoflow_testkit::MockModel;

pub use calendar::Calendar;
pub use meter::{Meter, Traffic};
pub use network::{Process, client, serve};
pub use store::{Fault, StoreExt, spy, spy_on};

pub const RANDOM_ID: &str = "0b6f2c1e-7d4a-4f0e-9a53-c8e1d2b7a904";

/// Declares a flow of these steps, with any further members of its impl in braces.
macro_rules! flow_of {
    ($name:ident: $($step:ty),+ $({ $($member:tt)* })?) => {
        #[picoflow::flow(steps($($step),+))]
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
pub(crate) use flow_of;

/// Declares a chat step with no state, whose prompt is its name.
macro_rules! chat_step {
    ($name:ident $(($($option:tt)*))? $({ $($member:tt)* })?) => {
        #[picoflow::step($($($option)*)?)]
        struct $name;

        #[picoflow::step]
        impl picoflow::Step for $name {
            fn prompt(&self, _cx: &picoflow::Cx) -> &str {
                stringify!($name)
            }

            $($($member)*)?
        }
    };
}
pub(crate) use chat_step;

/// A service that hooks write to, so that a test sees what really ran.
#[derive(Clone, Default)]
pub struct Log(Arc<Mutex<Vec<String>>>);

impl Log {
    pub fn push(&self, line: impl Into<String>) {
        self.0.lock().push(line.into());
    }

    pub fn take(&self) -> Vec<String> {
        std::mem::take(&mut self.0.lock())
    }

    pub fn adder(&self) -> impl Fn(EngineBuilder) -> EngineBuilder + use<> {
        let log = self.clone();
        move |builder| builder.service(log.clone())
    }
}

/// Logs `Step.what`, if the engine has a [`Log`].
pub fn log(cx: &Cx, what: impl std::fmt::Display) {
    if let Ok(log) = cx.service::<Log>() {
        log.push(format!("{}.{what}", cx.step_id()));
    }
}

pub fn in_memory() -> EngineBuilder {
    Engine::builder().store(picoflow::store::MemoryStore::new())
}

pub fn builder<F: RegisteredFlow>(model: &MockModel) -> EngineBuilder {
    in_memory().flow::<F>().provider("mock", model.clone())
}

/// Does all that a worker now would, and drops what it delivers.
pub async fn run_due_work(engine: &Engine) {
    let worker = engine.worker(async |_| Ok(())).unwrap();
    worker.run_due().await.unwrap();
}

pub async fn stored(engine: &Engine, id: SessionId) -> Session {
    engine
        .session(id)
        .await
        .unwrap()
        .expect("the session is stored")
}

pub fn lines(messages: &[impl ToString]) -> Vec<String> {
    messages.iter().map(ToString::to_string).collect()
}

pub fn last_request(model: &MockModel) -> Vec<String> {
    lines(
        model
            .requests()
            .last()
            .expect("the model was called")
            .messages(),
    )
}

pub fn texts(diagnostics: &[Diagnostic]) -> Vec<&str> {
    diagnostics.iter().map(Diagnostic::message).collect()
}

pub fn sequence(session: &Session) -> Vec<(usize, &str)> {
    session
        .sequence()
        .iter()
        .map(|entry| (entry.level(), entry.step()))
        .collect()
}

pub fn outage() -> ProviderError {
    ProviderError::new(ProviderErrorKind::Server, "down for repairs")
}

pub fn bad_key() -> ProviderError {
    ProviderError::new(ProviderErrorKind::Unauthorized, "wrong key")
}

#[track_caller]
pub fn assert_contains(text: impl std::fmt::Display, part: &str) {
    assert!(
        text.to_string().contains(part),
        "expected {part:?} in:\n{text}"
    );
}

#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(
    result: Result<T, picoflow::Error>,
    code: picoflow::ErrorCode,
    part: &str,
) {
    let error = result.unwrap_err();
    assert_eq!(error.code(), code, "{error}");
    assert_contains(error, part);
}

pub fn fixture(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("fixtures")
        .join(path)
}
