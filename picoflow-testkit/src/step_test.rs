use std::fmt;
use std::panic::Location;
use std::sync::Arc;

use parking_lot::Mutex;
use picoflow::__private::Storable;
use picoflow::__private::testing::{Isolated, to_text, with_fallback_provider};
use picoflow::provider::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
use picoflow::signals::Signal;
use picoflow::store::Store;
use picoflow::traits::{Form, RegisteredStep, TakesInput};
use picoflow::{ApprovalId, Engine, EngineBuilder, FormStep, Message, SessionId, Turn};
use serde::Serialize;
use serde_json::Value;

use crate::mock::fatal;
use crate::{MockModel, Outcome};

/// One step alone, with no flow, on the real engine.
///
/// The step is current in a stored session, so a turn runs `on_restore` and not `on_enter`. Its
/// targets are stand-ins that keep their state and run no hooks: a route to one ends the turn.
///
/// ```
/// # use picoflow::prelude::*;
/// # use picoflow_testkit::{StepTest, json};
/// # #[step] struct AskName { name: String }
/// # #[step] impl Step for AskName {
/// #     fn prompt(&self, _cx: &Cx) -> &str { "Ask for a name." }
/// #     /// Save the name.
/// #     #[tool] fn save_name(&mut self, name: String) -> Route { self.name = name; go::<EndSession>() }
/// # }
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// let outcome = StepTest::new(AskName::default()).call("save_name", json!({ "name": "Ada" })).await;
/// assert_eq!(outcome.assert_at::<EndSession>().state::<AskName>().name, "Ada");
/// # }
/// ```
#[must_use]
pub struct StepTest {
    flow: Isolated,
    builder: EngineBuilder,
    model: MockModel,
    puppet: Puppet,
    running: Option<(Engine, SessionId)>,
    pending: Option<ApprovalId>,
}

/// The test's model, unless the test itself plays the model for a turn.
#[derive(Clone, Default)]
struct Puppet(Arc<Mutex<Option<MockModel>>>);

const STOPPED: &str = "the step test stopped here";

impl Provider for Puppet {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let model = self.0.lock().clone().unwrap_or_default();
        model.complete(request, sink).await
    }
}

impl StepTest {
    /// A test of step `S`, which begins with this state. Fields with `#[serde(skip)]` are not kept.
    #[track_caller]
    pub fn new<S: RegisteredStep>(state: S) -> Self {
        let flow = Isolated::new(S::DEF);
        let builder = Engine::builder().store(picoflow::store::MemoryStore::new());
        Self {
            flow,
            builder,
            model: MockModel::new(),
            puppet: Puppet::default(),
            running: None,
            pending: None,
        }
        .state(state)
    }

    /// Seeds the state of another step, or a `#[state]`. Without a seed, a step that the tested impl names has its
    /// default, and any other is an error to read.
    #[track_caller]
    pub fn state<S: RegisteredStep>(mut self, state: S) -> Self {
        self.flow
            .seed(S::DEF, &state)
            .expect("the state can be stored");
        self
    }

    /// Gives step `S` its input. `S` is the step under test, or one that is
    /// [suspended](Self::suspended).
    #[track_caller]
    pub fn input<S: TakesInput>(mut self, input: S::Input) -> Self {
        self.flow
            .seed_input(S::DEF, input.as_serde())
            .expect("the input can be set");
        self
    }

    /// Begins with these values in the form of step `S`, as if earlier turns had given them.
    #[track_caller]
    pub fn draft<S: RegisteredStep + FormStep>(mut self, draft: <S::Form as Form>::Draft) -> Self {
        self.flow.fill::<S>(&draft).expect("the draft can be set");
        self
    }

    /// Begins in a detour from step `S`, so that `back()` has somewhere to go.
    pub fn suspended<S: RegisteredStep>(mut self) -> Self {
        self.flow.suspend(S::DEF);
        self
    }

    /// Sets the session's context.
    #[track_caller]
    pub fn context(mut self, context: &impl Serialize) -> Self {
        self.flow
            .set_context(context)
            .expect("the context can be stored");
        self
    }

    /// Adds a service.
    pub fn service<T: Send + Sync + 'static>(self, service: T) -> Self {
        self.engine(|builder| builder.service(service))
    }

    /// Sets limits, providers or anything else on the engine.
    pub fn engine(mut self, setup: impl FnOnce(EngineBuilder) -> EngineBuilder) -> Self {
        self.builder = setup(std::mem::take(&mut self.builder));
        self
    }

    /// Sets the model that answers in [`say`](Self::say). Dropping the test panics if its script
    /// was not used up.
    pub fn model(mut self, model: MockModel) -> Self {
        self.model = model;
        self
    }

    /// Stubs child `S`: each run of it, and each branch, returns `result`.
    #[track_caller]
    pub fn child<S: RegisteredStep>(mut self, result: impl Serialize) -> Self {
        self.flow.stub_child(
            S::DEF,
            Ok(to_text(&result).expect("the result can be written as JSON")),
        );
        self
    }

    /// Stubs child `S`: each run of it fails with `message`.
    pub fn failing_child<S: RegisteredStep>(mut self, message: impl Into<String>) -> Self {
        self.flow.stub_child(S::DEF, Err(message.into()));
        self
    }

    /// Stubs a tool that the step offers from its flow, another step or an MCP server.
    pub fn tool(mut self, name: impl Into<String>, result: impl Into<String>) -> Self {
        self.flow.stub_tool(name.into(), result.into());
        self
    }

    /// Makes the first turn begin the session: `on_start`, `on_enter` and `on_crossing` run.
    pub fn entering(mut self) -> Self {
        self.flow.start_fresh();
        self
    }

    /// Runs the step up to its first model call, to assert on the prompt and the tools. A logic
    /// step runs to its end.
    #[track_caller]
    pub fn run(&mut self) -> impl Future<Output = Outcome> {
        self.play(MockModel::new())
    }

    /// Calls a tool as the model would, and stops before the model would answer the result.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> impl Future<Output = Outcome> {
        self.play(MockModel::new().calls(tool, arguments))
    }

    /// As [`call`](Self::call), with several calls in one response.
    #[track_caller]
    pub fn call_together<'a>(
        &mut self,
        calls: impl IntoIterator<Item = (&'a str, Value)>,
    ) -> impl Future<Output = Outcome> {
        self.play(MockModel::new().calls_together(calls))
    }

    /// Sends the user's message, and runs the whole turn against the test's [model](Self::model).
    #[track_caller]
    pub fn say(&mut self, message: impl Into<Message>) -> impl Future<Output = Outcome> {
        let message = message.into();
        self.turn(
            self.model.clone(),
            |turn| turn.message(message),
            Location::caller(),
        )
    }

    /// Approves the call that the last turn stopped at, and stops before the model would answer the result.
    #[track_caller]
    pub fn approve(&mut self) -> impl Future<Output = Outcome> {
        let approval = self.pending.expect("no call waits for approval");
        self.turn(
            MockModel::new().fails(fatal(STOPPED)),
            move |turn| turn.approve(approval),
            Location::caller(),
        )
    }

    /// As [`approve`](Self::approve), but denies the call.
    #[track_caller]
    pub fn deny(&mut self, reason: impl Into<String>) -> impl Future<Output = Outcome> {
        let approval = self.pending.expect("no call waits for approval");
        let reason = reason.into();
        self.turn(
            MockModel::new().fails(fatal(STOPPED)),
            move |turn| turn.deny(approval, reason),
            Location::caller(),
        )
    }

    /// Gives the step a signal, and stops before any model call that its handler leads to.
    #[track_caller]
    pub fn signal(&mut self, signal: &impl Signal) -> impl Future<Output = Outcome> {
        let sent_at = Location::caller();
        async move {
            *self.puppet.0.lock() = Some(MockModel::new().fails(fatal(STOPPED)));
            let (engine, session) = self.running(sent_at).await;
            let sent = engine.signal(session, signal).await.map(drop);
            let mut outcome = Outcome::pending(session, sent, sent_at);
            outcome.work(&engine, session).await;
            self.finish(outcome)
        }
    }

    #[track_caller]
    fn play(&mut self, script: MockModel) -> impl Future<Output = Outcome> + use<'_> {
        self.turn(
            script.fails(fatal(STOPPED)),
            |turn| turn,
            Location::caller(),
        )
    }

    async fn turn(
        &mut self,
        model: MockModel,
        complete: impl FnOnce(Turn) -> Turn,
        sent_at: &'static Location<'static>,
    ) -> Outcome {
        *self.puppet.0.lock() = Some(model);
        let (engine, session) = self.running(sent_at).await;
        let turn = complete(Turn::new(Isolated::FLOW).session(session));
        let outcome = Outcome::of(&engine, turn, sent_at).await;
        self.finish(outcome)
    }

    fn finish(&mut self, mut outcome: Outcome) -> Outcome {
        outcome.result.take_if(|result| {
            result
                .as_ref()
                .is_err_and(|error| error.to_string().ends_with(STOPPED))
        });
        self.pending = outcome.pending_approval();
        outcome
    }

    async fn running(&mut self, sent_at: &Location<'_>) -> (Engine, SessionId) {
        match self.running.clone() {
            Some(running) => running,
            None => self
                .start()
                .await
                .unwrap_or_else(|error| panic!("the step test at {sent_at} cannot start: {error}")),
        }
    }

    async fn start(&mut self) -> picoflow::Result<(Engine, SessionId)> {
        let builder =
            with_fallback_provider(std::mem::take(&mut self.builder), self.puppet.clone());
        let engine = self.flow.install(builder)?.build()?;
        let record = self.flow.session()?;
        let session = record.summary().id();
        engine.store().commit(record).await?;
        Ok(self.running.insert((engine, session)).clone())
    }
}

impl Drop for StepTest {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.model.assert_used_up();
        }
    }
}

impl fmt::Debug for StepTest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StepTest")
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}
