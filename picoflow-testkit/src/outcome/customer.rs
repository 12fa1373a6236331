//! What a turn left of its customer.

use picoflow::__private::playing::customer_states;
use picoflow::__private::working::follow_ups;
use picoflow::traits::StepState;
use picoflow::{Engine, SessionId};

use super::Outcome;
use crate::customer::state_among;

impl Outcome {
    /// Takes what is stored now.
    pub(super) async fn read(&mut self, engine: &Engine, session: SessionId) {
        self.session = engine.session(session).await.ok().flatten();
        if let Some(session) = &self.session {
            self.customer_states = customer_states(engine, session).await.unwrap_or_default();
        }
        let follow_ups = follow_ups(engine).await.into_iter().flatten();
        self.follow_ups = follow_ups.map(|(name, _)| name).collect();
    }

    /// The `#[state(customer)]` `S` of the session's customer. A [`StepTest`](crate::StepTest) has it as any
    /// other [state](Self::state).
    #[track_caller]
    pub fn customer_state<S: StepState>(&self) -> S {
        match state_among(&self.checked().customer_states) {
            Ok(state) => state,
            Err(problem) => self.fail(problem),
        }
    }

    /// The session is about this [customer](picoflow::Cx::customer).
    #[track_caller]
    pub fn assert_customer(&self, id: &str) -> &Self {
        self.expect("customer", self.session().customer(), Some(id))
    }

    /// Exactly these follow-ups are still to come, earliest first.
    #[track_caller]
    pub fn assert_follow_ups(&self, names: &[&str]) -> &Self {
        let set: Vec<_> = self
            .checked()
            .follow_ups
            .iter()
            .map(String::as_str)
            .collect();
        self.expect("follow-ups", &set[..], names)
    }
}
