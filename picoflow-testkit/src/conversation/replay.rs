//! Sends the turns of a stored session again.

use std::panic::Location;

use picoflow::__private::replay::{Attempt, Cause};
use picoflow::__private::working::send_again;
use picoflow::journal::{Consent, TurnId};
use picoflow::signals::Staff;
use picoflow::{Approval, Session, Turn};

use super::Conversation;
use crate::trace::complete;
use crate::{Outcome, Trace};

impl Conversation {
    /// Sends the turns of a stored session, in a new one, and returns how the last ended. Steps, tools
    /// and services are real, and each model call gets the answer that it got then. A call that the
    /// turn did not make then goes to the conversation's own model. Signals, timers and what staff did
    /// come again at the turn that acted on them.
    ///
    /// It panics if an earlier turn fails that then did not. Later turns go on in the same session.
    ///
    /// A signal whose handler failed is not in a trace, and a burst is sent as one message. Where older turns have no
    /// trace, it starts from the state that they left. A customer's state starts empty.
    #[track_caller]
    pub fn replay(&mut self, trace: &Trace) -> impl Future<Output = Outcome> {
        let sent_at = Location::caller();
        async move {
            self.first_turn = trace.first_turn(self.flow);
            self.sessions = Default::default();
            self.stored = None;
            self.approval = None;
            let engine = self.next_engine();
            if let Some(start) = trace.seed(&engine).await {
                self.sessions.go_on_in(start.id());
                self.approval = start.approval().map(Approval::id);
            }
            self.engine = Some(engine);

            let mut last = None;
            let mut sent = None;
            for (attempt, is_last) in trace.attempts() {
                // Dropping an outcome checks it.
                drop(last.take());
                let outcome = self.replay_attempt(attempt, &mut sent, sent_at).await;
                if !is_last && !attempt.replied {
                    outcome.accept_any_error();
                }
                last = Some(outcome);
            }
            self.script.set(&[]);
            last.expect("the trace has a turn")
        }
    }

    /// Brings about what began a worker's turn.
    async fn replay_cause(
        &mut self,
        cause: &Cause,
        sent_at: &'static Location<'static>,
    ) -> Outcome {
        let stored = self.stored().await;
        let due = match cause.clone() {
            Cause::Signal { signal, data } => {
                let send = async |engine: &_, session| {
                    send_again(engine, session, &signal, &data).await.map(drop)
                };
                return self.act(sent_at, send).await;
            }
            Cause::Staff {
                consent: Consent::Approved,
                arguments,
            } => {
                let approve = async |staff: Staff, session, id| {
                    staff.approve_with(session, id, arguments).await
                };
                return self.decide(sent_at, approve).await;
            }
            Cause::Staff {
                consent: Consent::Denied(reason),
                ..
            } => {
                let refuse =
                    async |staff: Staff, session, id| staff.refuse(session, id, reason).await;
                return self.decide(sent_at, refuse).await;
            }
            Cause::Staff { .. } => {
                let waiting = stored.iter().flat_map(Session::staff_approvals);
                waiting.filter_map(|approval| approval.expires_at()).min()
            }
            Cause::Timer(name) => {
                let mut timers = stored.iter().flat_map(Session::timers);
                timers.find_map(|(timer, due)| (timer == name).then_some(due))
            }
        };
        // With the fix under test, it may no longer be set.
        let end = due.unwrap_or(self.clock.now());
        self.advance_to(end, sent_at).await
    }

    async fn replay_attempt(
        &mut self,
        attempt: &Attempt,
        sent: &mut Option<Sent>,
        sent_at: &'static Location<'static>,
    ) -> Outcome {
        self.script.set(&attempt.calls);
        let mut outcome = None;
        for cause in &attempt.causes {
            outcome = Some(self.replay_cause(cause, sent_at).await);
        }
        if let Some(outcome) = outcome.filter(|_| !attempt.is_users()) {
            return outcome;
        }
        let engine = self.next_engine();
        let turn = match sent.take() {
            Some((id, repeated)) if id == attempt.turn => repeated,
            _ => complete(attempt, self.next_turn(), self.approval),
        };
        *sent = Some((attempt.turn, turn.clone()));
        self.run(engine, turn, sent_at).await
    }

    async fn stored(&self) -> Option<Session> {
        self.engine
            .as_ref()?
            .session(self.sessions.current?)
            .await
            .ok()?
    }
}

/// The last request, which the next attempt may repeat.
type Sent = (TurnId, Turn);
