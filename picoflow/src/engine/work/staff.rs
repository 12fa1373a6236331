//! What staff do: decide on tool calls, and answer in a hand-over.

use std::time::SystemTime;

use serde_json::Value;

use super::{Backlog, Cursor, JobLoop, Sending};
use crate::data::{ApprovalId, SessionId, Status, ToolCall};
use crate::document::{Barrier, Decision, Jobs, Review, Ruling};
use crate::engine::{Engine, Session};
use crate::error::{Error, ErrorCode};
use crate::flow::built_in::TakeOver;
use crate::flow::hand_over::{HandBack, HandOver, StaffMessage};
use crate::flow::plan::Plan;
use crate::flow::signal::Signal;
use crate::flow::tables::{Calls, StepState};
use crate::journaling::{Consent, Fact};
use crate::json;
use crate::limits::check_name;
use crate::session::OpenSession;
use crate::store::Queue;

/// Tool calls that wait for staff.
///
/// | What happens | Result |
/// |---|---|
/// | `approve` | The tool runs, and `cx.approver()` has the name. The model tells the customer. |
/// | `approve_with` | The same, with other arguments. They must fit the tool, and the customer is not asked again. |
/// | `refuse` | The model is told the reason, and may pass it on |
/// | The time of `expires` passes | The model is told that nobody decided |
/// | The conversation goes on in another step, or its step gets a new input | The approval is cancelled, and the model is told so. One that staff had given is parked. |
/// | The step takes a detour | Staff can still decide. The tool runs when the step resumes, before its model does. |
/// | The session ends | Staff can still decide. The tool then runs, and the customer is told. |
///
/// A decision is in the journal with the name, and not in the customer's transcript. A child cannot ask for one.
#[derive(Clone, Debug)]
pub struct StaffApproval {
    session: SessionId,
    flow: String,
    step: String,
    tenant: Option<String>,
    owner: Option<String>,
    review: Review,
}

impl StaffApproval {
    pub(in crate::engine) fn all_in(session: Jobs<'_>) -> Vec<Self> {
        let document = session.document;
        let is_open =
            |review: &Review| review.is_open(session.now) && document.status != Status::Aborted;
        let open = session.flow.reviews().filter(|(_, it)| is_open(it));
        let describe = |(step, review): (&str, &Review)| Self {
            session: document.id,
            flow: session.flow.name.clone(),
            step: step.into(),
            tenant: document.tenant.clone(),
            owner: document.owner.clone(),
            review: review.clone(),
        };
        open.map(describe).collect()
    }

    /// What a decision must quote.
    pub fn id(&self) -> ApprovalId {
        self.review.id
    }

    /// The session that it waits in.
    pub fn session(&self) -> SessionId {
        self.session
    }

    /// The flow's id.
    pub fn flow(&self) -> &str {
        &self.flow
    }

    /// The id of the step that asked. Leaving that step cancels the approval, unless that ends the session.
    pub fn step(&self) -> &str {
        &self.step
    }

    /// The session's [owner](crate::Turn::owner).
    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// The session's [tenant](crate::Turn::tenant).
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// What will run: one call, or all the calls that a group handler takes together.
    pub fn calls(&self) -> &[ToolCall] {
        &self.review.calls
    }

    /// When the model made the calls.
    pub fn asked_at(&self) -> SystemTime {
        self.review.asked_at.into()
    }

    /// When it counts as not approved, if the tool sets that.
    pub fn expires_at(&self) -> Option<SystemTime> {
        self.review.expires_at.map(Into::into)
    }
}

/// One member of staff. picoflow records the name, and leaves it to you to know who is asking.
///
/// A decision waits for a running turn, and is stored when its method returns. A
/// [worker](Engine::worker) then acts on it, and the model tells the customer. The first decision
/// stands: any other is an [`ApprovalNotPending`](ErrorCode::ApprovalNotPending), as one is that comes
/// after the approval has expired or was cancelled.
///
/// ```
/// # use picoflow::prelude::*;
/// async fn approve_all(engine: &Engine) -> Result<()> {
///     for waiting in engine.staff_approvals(None, 20).await?.items() {
///         engine.staff("duty manager").approve(waiting.session(), waiting.id()).await?;
///     }
///     Ok(())
/// }
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Staff {
    engine: Engine,
    name: String,
}

enum Choice {
    Approve(Option<Vec<Value>>),
    Refuse(String),
}

impl Engine {
    /// Acts as the member of staff with this name, which has 1 to 255 bytes.
    pub fn staff(&self, name: impl Into<String>) -> Staff {
        Staff {
            engine: self.clone(),
            name: name.into(),
        }
    }

    /// What waits for staff in the first `sessions` sessions that have any, those that have waited
    /// longest first. Start with no cursor.
    pub async fn staff_approvals(
        &self,
        after: Option<Cursor>,
        sessions: u32,
    ) -> Result<Backlog<StaffApproval>, Error> {
        self.backlog(Queue::Staff, after, sessions, Session::staff_approvals)
            .await
    }
}

impl Staff {
    /// Lets the calls run as the model made them.
    pub async fn approve(&self, session: SessionId, approval: ApprovalId) -> Result<(), Error> {
        self.decide(session, approval, Choice::Approve(None)).await
    }

    /// Lets the calls run with other arguments: one JSON object for each call, which must fit its tool.
    pub async fn approve_with(
        &self,
        session: SessionId,
        approval: ApprovalId,
        arguments: impl IntoIterator<Item = Value>,
    ) -> Result<(), Error> {
        let edits = Some(arguments.into_iter().collect());
        self.decide(session, approval, Choice::Approve(edits)).await
    }

    /// Refuses the calls. The model is told the reason, and may pass it on.
    pub async fn refuse(
        &self,
        session: SessionId,
        approval: ApprovalId,
        reason: impl Into<String>,
    ) -> Result<(), Error> {
        self.decide(session, approval, Choice::Refuse(reason.into()))
            .await
    }

    /// Hands the session [over](crate::HandOver) to staff, as a detour of its current step, with no word to the customer.
    /// It waits for a running turn, and does nothing if the session is handed over already. The flow must list `HandOver`.
    pub async fn take_over(&self, session: SessionId) -> Result<(), Error> {
        let _in_flight = self.engine.0.turns.token();
        self.check_name()?;
        let author = self.name.clone();
        self.engine.signal(session, &TakeOver { author }).await?;
        // So that what staff say next finds it handed over. Should this fail, a worker goes on with it.
        let _ = JobLoop::of(&self.engine, session).lock_and_run().await;
        let stored = self.engine.session(session).await?;
        let visit = stored
            .as_ref()
            .and_then(|it| it.document().flow.visit_of(HandOver::INFO.id.text));
        visit.map(drop).ok_or_else(|| {
            let message = "The session has ended, or will be handed over once an earlier job of it has succeeded";
            Error::new(ErrorCode::NotHandedOver, message)
        })
    }

    /// Writes to the customer of a session that is [handed over](crate::HandOver), under this name.
    /// In any other, the error is [`NotHandedOver`](ErrorCode::NotHandedOver).
    pub fn say(&self, session: SessionId, text: impl Into<String>) -> Sending {
        let message = StaffMessage {
            author: self.name.clone(),
            text: text.into(),
        };
        let is_blank = message.text.trim().is_empty();
        let blank = is_blank.then(|| Error::invalid("A message from staff cannot be empty"));
        self.send(session, &message).refused_with(blank)
    }

    /// Ends a hand-over. The step that took it resumes, and its model is told `note`.
    pub fn hand_back(&self, session: SessionId, note: impl Into<String>) -> Sending {
        let signal = HandBack {
            author: self.name.clone(),
            note: note.into(),
            // It is known only once the session has been read.
            hand_over: Default::default(),
        };
        self.send(session, &signal)
    }

    fn send(&self, session: SessionId, signal: &impl Signal) -> Sending {
        let sending = self.engine.signal(session, signal).by_staff();
        sending.refused_with(self.check_name().err())
    }

    fn check_name(&self) -> Result<(), Error> {
        check_name("The name of a member of staff", &self.name)
    }

    async fn decide(
        &self,
        session: SessionId,
        id: ApprovalId,
        choice: Choice,
    ) -> Result<(), Error> {
        self.check_name()?;
        let record = |session: &mut OpenSession| {
            let now = session.ledger().now();
            let open = session.jobs(StaffApproval::all_in);
            let asked = open.into_iter().find(|it| it.id() == id).ok_or_else(|| {
                let message =
                    "The approval is not waiting: it was decided, has expired or was cancelled";
                Error::new(ErrorCode::ApprovalNotPending, message)
            })?;
            let ruling = self.ruling(&asked, choice)?;
            let (calls, consent) = match ruling.clone() {
                Ruling::Approved(calls) => (calls, Consent::Approved),
                Ruling::Refused(reason) => (asked.review.calls, Consent::Denied(reason)),
            };
            session.note(Fact::reviewed(id, calls, consent, Some(self.name.clone())));
            session.prevent_rewind(Barrier::Approval);
            if let Some(review) = session.flow.review_mut(id) {
                review.decision = Some(Decision {
                    by: self.name.clone(),
                    at: now,
                    ruling,
                });
            }
            Ok(())
        };
        self.engine.amend(session, record).await
    }

    fn ruling(&self, asked: &StaffApproval, choice: Choice) -> Result<Ruling, Error> {
        let ruling = match choice {
            Choice::Refuse(mut reason) => {
                let plan = self.engine.0.plan(&asked.flow)?;
                plan.middleware.redact(&mut reason)?;
                Ruling::Refused(reason)
            }
            Choice::Approve(None) => return Ok(Ruling::Approved(asked.calls().to_vec())),
            Choice::Approve(Some(edits)) => {
                Ruling::Approved(edited(self.engine.0.plan(&asked.flow)?, asked, edits)?)
            }
        };
        let bytes = json::encode(&ruling, "The decision")?.get().len();
        let limits = &self.engine.0.runtime.limits;
        limits.check_signal_bytes("The decision", bytes)?;
        Ok(ruling)
    }
}

fn edited(plan: &Plan, asked: &StaffApproval, edits: Vec<Value>) -> Result<Vec<ToolCall>, Error> {
    let (wanted, given) = (asked.calls().len(), edits.len());
    if given != wanted {
        return Err(Error::invalid(format!(
            "The approval has {wanted} calls, and {given} sets of arguments were given"
        )));
    }
    let tools = &plan.steps[plan.find_stored(&asked.step, asked.session)?].tools;
    let edit = |(call, mut arguments): (&ToolCall, Value)| {
        let name = call.name();
        let misfit =
            |problem| Error::invalid(format!("The arguments do not fit tool '{name}': {problem}"));
        let tool = tools.binding(name).map(|it| &it.tool);
        let tool = tool.ok_or_else(|| misfit("its step no longer has it".into()))?;
        json::drop_zero_fractions(&mut arguments);
        let mut redacted = arguments.clone();
        plan.middleware.redact_json(&mut redacted)?;
        if redacted != arguments {
            return Err(misfit(
                "they hold text that is redacted, and so cannot be stored".into(),
            ));
        }
        tool.spec.schema.check(&arguments).map_err(misfit)?;
        let text = arguments.to_string();
        // The rule converts them, and a type can refuse what its schema allows.
        if let Some(rule) = tool.staff {
            (rule.applies)(Calls(&[(name, arguments)])).map_err(misfit)?;
        }
        Ok(call.clone().with_arguments(text))
    };
    asked.calls().iter().zip(edits).map(edit).collect()
}

impl Session {
    /// The calls that wait for staff.
    pub fn staff_approvals(&self) -> Vec<StaffApproval> {
        StaffApproval::all_in(self.jobs())
    }
}
