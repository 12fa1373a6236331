mod conversation;
mod customer;
mod signals;

use std::fmt::{self, Debug};
use std::panic::Location;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use picoflow::traits::StepState;
use picoflow::{Engine, Error, ErrorCode, Event, Hook, Reply, Session, Turn};

use crate::customer::CustomerStates;

/// One turn, to assert on. A failed assertion points at the test's line, and prints the transcript.
///
/// A turn that failed makes every assertion fail until [`assert_error`](Self::assert_error) has
/// accepted it. Dropping one that nothing looked at panics too.
///
/// ```
/// # use picoflow::prelude::*;
/// # use picoflow_testkit::{Conversation, MockModel};
/// # #[flow(steps(EndSession))] struct Farewell;
/// # #[flow] impl Flow for Farewell { fn model(&self) -> Model { Model::new("openai", "gpt-6-luna") } }
/// # #[tokio::main(flavor = "current_thread")] async fn main() {
/// # let mut chat = Conversation::new::<Farewell>(MockModel::new().says("Bye!"));
/// let outcome = chat.say("That's all").await;
/// outcome.assert_at::<EndSession>().assert_reply_contains("Bye");
/// # }
/// ```
pub struct Outcome {
    /// `None` if a step test stopped the turn at the model's next call.
    pub(crate) result: Option<Result<Reply, Error>>,
    /// No caller waited for the reply.
    is_unasked: bool,
    delivered: Vec<Reply>,
    session: Option<Session>,
    customer_states: CustomerStates,
    /// Their names, earliest first.
    follow_ups: Vec<String>,
    events: Vec<Event>,
    sent_at: &'static Location<'static>,
    error_is_expected: AtomicBool,
}

impl Outcome {
    pub(crate) async fn of(
        engine: &Engine,
        turn: Turn,
        sent_at: &'static Location<'static>,
    ) -> Self {
        let mut stream = engine.stream(turn).detailed();
        let mut events = Vec::new();
        let mut id = None;
        let result = loop {
            match stream.next_event().await {
                Ok(Some(Event::Reply(reply))) => break Ok(reply),
                Ok(Some(Event::Started(session))) => id = Some(session),
                Ok(event) => events.extend(event),
                Err(error) => break Err(error),
            }
        };
        let mut outcome = Self::new(result, sent_at);
        outcome.events = events;
        if let Some(id) = id {
            outcome.read(engine, id).await;
        }
        outcome
    }

    fn new(result: Result<Reply, Error>, sent_at: &'static Location<'static>) -> Self {
        Self {
            result: Some(result),
            is_unasked: false,
            delivered: Vec::new(),
            session: None,
            customer_states: CustomerStates::new(),
            follow_ups: Vec::new(),
            events: Vec::new(),
            sent_at,
            error_is_expected: false.into(),
        }
    }

    pub(crate) fn stored(&self) -> Option<&Session> {
        self.session.as_ref()
    }

    pub(crate) fn session_id(&self) -> Option<picoflow::SessionId> {
        self.session.as_ref().map(Session::id)
    }

    pub(crate) fn pending_approval(&self) -> Option<picoflow::ApprovalId> {
        Some(self.session.as_ref()?.approval()?.id())
    }

    pub(crate) fn accept_any_error(&self) {
        self.error_is_expected.store(true, Relaxed);
    }

    fn error(&self) -> Option<&Error> {
        self.result.as_ref()?.as_ref().err()
    }

    #[track_caller]
    fn fail(&self, problem: impl fmt::Display) -> ! {
        panic!("{problem}\n\n{self}")
    }

    #[track_caller]
    fn checked(&self) -> &Self {
        if self.error().is_some() && !self.error_is_expected.load(Relaxed) {
            self.fail("the turn failed");
        }
        self
    }

    #[track_caller]
    fn expect<T: PartialEq + Debug>(&self, what: &str, actual: T, expected: T) -> &Self {
        if actual != expected {
            self.fail(format_args!(
                "wrong {what}\n  expected: {expected:?}\n    actual: {actual:?}"
            ));
        }
        self
    }

    #[track_caller]
    fn expect_part(&self, what: &str, actual: &str, part: &str) -> &Self {
        if !actual.contains(part) {
            self.fail(format_args!(
                "wrong {what}\n  expected to contain: {part:?}\n               actual: {actual:?}"
            ));
        }
        self
    }

    /// The reply.
    #[track_caller]
    pub fn reply(&self) -> &Reply {
        match &self.checked().result {
            Some(Ok(reply)) => reply,
            _ => self.fail("the turn has no reply"),
        }
    }

    /// The session as the turn saved it.
    #[track_caller]
    pub fn session(&self) -> &Session {
        let Some(session) = &self.checked().session else {
            self.fail("the turn saved no session")
        };
        session
    }

    /// The saved state of step `S`.
    #[track_caller]
    pub fn state<S: StepState>(&self) -> S {
        match self.session().state() {
            Ok(state) => state,
            Err(error) => self.fail(error),
        }
    }

    /// What happened in the turn, with hooks and model calls.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// The prompt and the offered tools of the turn's last model call.
    #[track_caller]
    fn last_call(&self) -> (&str, &[String]) {
        for event in self.checked().events.iter().rev() {
            if let Event::ModelCalled { prompt, tools, .. } = event {
                return (prompt, tools);
            }
        }
        self.fail("the turn called no model")
    }

    /// The reply's text is exactly `text`.
    #[track_caller]
    pub fn assert_reply(&self, text: &str) -> &Self {
        self.expect("reply", self.reply().text(), text)
    }

    /// The reply's text contains `part`.
    #[track_caller]
    pub fn assert_reply_contains(&self, part: &str) -> &Self {
        self.expect_part("reply", self.reply().text(), part)
    }

    /// The turn left the cursor at step `S`.
    #[track_caller]
    pub fn assert_at<S: StepState>(&self) -> &Self {
        self.expect(
            "current step",
            self.session().current_step(),
            S::INFO.id.text,
        )
    }

    /// The cursor did not move, and the last tool result contains `feedback`.
    #[track_caller]
    pub fn assert_stayed(&self, feedback: &str) -> &Self {
        self.assert_path(&[]).assert_tool_result_contains(feedback)
    }

    /// The turn's last tool result contains `part`.
    #[track_caller]
    pub fn assert_tool_result_contains(&self, part: &str) -> &Self {
        let result = |event: &'_ Event| {
            if let Event::ToolReturned { result, .. } = event {
                Some(result.clone())
            } else {
                None
            }
        };
        let Some(result) = self.checked().events.iter().rev().find_map(result) else {
            self.fail("no tool returned")
        };
        self.expect_part("tool result", &result, part)
    }

    /// The reply says that the conversation is over.
    #[track_caller]
    pub fn assert_completed(&self) -> &Self {
        self.expect("completion", self.reply().completed(), true)
    }

    /// The turn stopped for a person to approve a call of `tool`.
    #[track_caller]
    pub fn assert_awaits_approval(&self, tool: &str) -> &Self {
        let waiting = self
            .reply()
            .approval()
            .and_then(|approval| approval.calls().first());
        self.expect(
            "call that waits for approval",
            waiting.map(|call| call.name()),
            Some(tool),
        )
    }

    /// The cursor moved to exactly these steps in this turn.
    #[track_caller]
    pub fn assert_path(&self, steps: &[&str]) -> &Self {
        let moves = self.checked().events.iter().filter_map(|event| {
            if let Event::Transition { to, .. } = event {
                Some(*to)
            } else {
                None
            }
        });
        self.expect("path", &moves.collect::<Vec<_>>()[..], steps)
    }

    /// Exactly these `on_` hooks were reached, overridden or not, each written as `Step.on_enter`.
    #[track_caller]
    pub fn assert_hooks(&self, hooks: &[&str]) -> &Self {
        // A fixed list, so that a hook from a later release fails no test.
        const COMPARED: &[Hook] = &[
            Hook::OnStart,
            Hook::OnRestore,
            Hook::OnEnter,
            Hook::OnExit,
            Hook::OnCrossing,
            Hook::OnResponse,
            Hook::OnDecision,
            Hook::OnLlmError,
            Hook::OnLlmBlocked,
            Hook::OnDecisionError,
            Hook::OnReturn,
            Hook::OnComplete,
        ];
        let name = |event: &Event| match event {
            Event::HookFired { owner, hook, .. } if COMPARED.contains(hook) => {
                Some(format!("{owner}.{hook}"))
            }
            _ => None,
        };
        let fired: Vec<_> = self.checked().events.iter().filter_map(name).collect();
        self.expect(
            "hooks",
            &fired.iter().map(String::as_str).collect::<Vec<_>>()[..],
            hooks,
        )
    }

    /// The prompt of the turn's last model call contains `part`.
    #[track_caller]
    pub fn assert_prompt_contains(&self, part: &str) -> &Self {
        self.expect_part("prompt", self.last_call().0, part)
    }

    /// The turn's last model call offered exactly these tools, in any order.
    #[track_caller]
    pub fn assert_offers(&self, tools: &[&str]) -> &Self {
        let offered: std::collections::BTreeSet<_> =
            self.last_call().1.iter().map(String::as_str).collect();
        self.expect("tools on offer", offered, tools.iter().copied().collect())
    }

    /// The turn failed with `code`, and its message contains `part`.
    #[track_caller]
    pub fn assert_error(&self, code: ErrorCode, part: &str) -> &Self {
        self.error_is_expected.store(true, Relaxed);
        let Some(error) = self.error() else {
            self.fail(format_args!("the turn did not fail with {code}"))
        };
        self.expect("error code", error.code(), code)
            .expect_part("error", &error.to_string(), part)
    }
}

/// The transcript.
impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "turn sent at {}", self.sent_at)?;
        if let Some(session) = &self.session {
            for namespace in session.namespaces() {
                writeln!(f, "memory '{namespace}':")?;
                session
                    .messages_in(namespace)
                    .iter()
                    .try_for_each(|message| writeln!(f, "  {message}"))?;
            }
            writeln!(f, "current step: {}", session.current_step())?;
            for step in session.suspended_steps() {
                writeln!(f, "suspended: {step}")?;
            }
        }
        match &self.result {
            Some(Ok(reply)) => write!(f, "reply: {:?}", reply.text()),
            Some(Err(error)) if error.code() == ErrorCode::StepNotFound => {
                write!(
                    f,
                    "error: {error:?}\nIn a StepTest, add the step with .state(..)"
                )
            }
            Some(Err(error)) => write!(f, "error: {error:?}"),
            None => write!(f, "stopped at the model's next call"),
        }
    }
}

impl Debug for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.checked();
        }
    }
}
