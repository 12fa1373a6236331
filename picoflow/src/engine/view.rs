use std::fmt;
use std::sync::Arc;
use std::time::SystemTime;

use serde::de::DeserializeOwned;

use super::{Core, Engine};
use crate::data::{
    Approval, Diagnostic, Message, SequenceEntry, SessionId, Status, Timestamp, Usage,
};
use crate::document::{Document, Jobs};
use crate::error::{Error, ErrorCode};
use crate::flow::directions::StepRef;
use crate::flow::form::{DraftOf, FormStep, not_open};
use crate::flow::input::{TakesInput, input_of};
use crate::flow::plan::Plan;
use crate::flow::tables::StepState;
use crate::json;
use crate::store::split::Loaded;

/// A stored session, as of one revision.
///
/// ```
#[doc = include_str!("../doc_engine.txt")]
/// let reply = engine.run(Turn::new("Booking").message("Hello")).await?;
/// let session = engine.session(reply.session()).await?.ok_or("it was deleted")?;
/// assert_eq!(session.current_step(), "AskName");
/// assert_eq!(session.state::<AskName>()?.name, "");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Session {
    document: Document,
    /// `None` if the engine lacks the session's flow.
    plan: Option<Arc<Plan>>,
    read_at: Timestamp,
}

impl Session {
    pub(crate) fn jobs(&self) -> Jobs<'_> {
        let handlers = self.plan.as_deref().map(|plan| plan as _);
        self.document.jobs(handlers, self.read_at)
    }

    pub(crate) fn document(&self) -> &Document {
        &self.document
    }

    /// The session's id.
    pub fn id(&self) -> SessionId {
        self.document.id
    }

    /// The flow's id.
    pub fn flow(&self) -> &str {
        &self.document.flow.name
    }

    /// The flow's version at the last save.
    pub fn flow_version(&self) -> u32 {
        self.document.flow.version
    }

    /// How many times it was saved.
    pub fn revision(&self) -> u64 {
        self.document.revision
    }

    /// Whether it takes more turns.
    pub fn status(&self) -> Status {
        self.document.status
    }

    /// Whom it is bound to.
    pub fn owner(&self) -> Option<&str> {
        self.document.owner.as_deref()
    }

    /// The [tenant](crate::Turn::tenant) that it belongs to.
    pub fn tenant(&self) -> Option<&str> {
        self.document.tenant.as_deref()
    }

    /// Whom it is [about](crate::Cx::customer).
    pub fn customer(&self) -> Option<&str> {
        self.document.customer_or_owner()
    }

    /// When it began.
    pub fn created_at(&self) -> SystemTime {
        self.document.created_at.into()
    }

    /// When it was last saved.
    pub fn updated_at(&self) -> SystemTime {
        self.document.updated_at.into()
    }

    /// The id of the step that takes the next turn.
    pub fn current_step(&self) -> &str {
        self.document.flow.cursor()
    }

    /// The ids of the steps that wait for a [detour](crate::detour) to end, outermost first.
    pub fn suspended_steps(&self) -> impl Iterator<Item = &str> {
        (self.document.flow.suspended().iter()).map(|waiting| &*waiting.step)
    }

    /// The input of step `S`, which must be current or suspended.
    pub fn input<S: TakesInput>(&self) -> Result<S::Input, Error> {
        input_of::<S>(self.document.flow.visit_of(S::INFO.id.text))
    }

    /// The values of form step `S`, which must be current or suspended.
    pub fn draft<S: FormStep>(&self) -> Result<DraftOf<S>, Error> {
        let plan = self.plan.as_ref().ok_or_else(not_open::<S>)?;
        plan.draft::<S>(self.document.flow.visit_of(S::INFO.id.text))
    }

    /// The state of step `S`. A step that was never touched has its default, and one that the flow
    /// does not list is an error.
    pub fn state<S: StepState>(&self) -> Result<S, Error> {
        let id = S::INFO.id.text;
        let mut steps = self.document.flow.stored_steps().iter();
        let stored = steps.find(|stored| stored.name == id);
        let mut revised = None;
        if let Some(plan) = &self.plan {
            let step = &plan.steps[plan.find(&StepRef::Name(id.into()))?];
            if step.def.is_customers {
                let message = format!(
                    "'{id}' is a customer's state. Read it with engine.customer(..).state()"
                );
                return Err(Error::new(ErrorCode::InvalidData, message));
            }
            // An older replica may have kept a value aside that this release has a field for.
            revised = stored.and_then(|stored| step.def.state.open(stored).ok()?.1);
        }
        revised.as_ref().or(stored).map_or_else(
            || Ok(S::default()),
            |stored| json::decode_stored(stored.state.get(), format_args!("The state of '{id}'")),
        )
    }

    /// The context, as any type that fits it.
    pub fn context<T: DeserializeOwned>(&self) -> Result<T, Error> {
        json::decode(self.document.flow.context.json(), "The context")
    }

    /// The memory namespaces that are in use.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.document.flow.namespaces()
    }

    /// The memory of one namespace.
    pub fn messages_in(&self, namespace: &str) -> &[Message] {
        self.document.flow.messages(namespace)
    }

    /// The newest activations of steps and children, oldest first.
    pub fn sequence(&self) -> &[SequenceEntry] {
        &self.document.flow.sequence
    }

    /// The calls that wait for a person.
    pub fn approval(&self) -> Option<&Approval> {
        self.document.flow.approval()
    }

    /// The [key](crate::Turn::key) that the application started it under.
    pub fn key(&self) -> Option<&str> {
        self.document.key()
    }

    /// The name of each timer, and when it is due, earliest first.
    pub fn timers(&self) -> impl Iterator<Item = (&str, SystemTime)> {
        let signals = self.document.flow.signals();
        let live = signals.filter(|_| self.status() == Status::Running);
        live.filter_map(|it| Some((it.timer.as_deref()?, it.due.into())))
    }

    /// The id of each signal from outside that a worker has taken in, and no handler yet.
    pub fn waiting_signals(&self) -> impl Iterator<Item = &str> {
        let signals = self.document.flow.signals();
        signals.filter(|it| !it.is_timer()).map(|it| &*it.signal)
    }

    /// The tokens of chat steps and summaries, failed branches and rejected answers included.
    pub fn usage(&self) -> Usage {
        self.document.usage
    }

    /// The tokens of decision steps.
    pub fn decision_usage(&self) -> Usage {
        self.document.decision_usage
    }

    /// Both of those together, whose [`dollars`](Usage::dollars) are what the session has cost.
    pub fn total_usage(&self) -> Usage {
        let mut usage = self.usage();
        usage += self.decision_usage();
        usage
    }

    /// Its [variant](crate::FlowConfig::variant), if its flow had any when it began.
    pub fn variant(&self) -> Option<&str> {
        self.document.variant.as_deref()
    }

    /// The [outcomes](crate::Cx::outcome) that the reports have of it.
    pub fn outcomes(&self) -> impl Iterator<Item = &str> {
        self.document.funnel.iter().flat_map(|it| it.outcomes())
    }

    /// The step at which the [reports](crate::report::StepFigures::gave_up) count it as given up.
    pub fn gave_up_at(&self) -> Option<&str> {
        let stop = self.document.funnel.as_ref()?.stop.as_ref()?;
        (stop.until <= self.read_at).then_some(&stop.step)
    }

    /// The newest warnings, oldest first.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.document.warnings
    }

    /// The errors of the newest failed turns, oldest first.
    pub fn errors(&self) -> &[Diagnostic] {
        &self.document.errors
    }

    /// The whole session document.
    pub fn to_json(&self) -> Result<String, Error> {
        self.document.to_json()
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Session").field(&self.document).finish()
    }
}

impl Engine {
    /// A stored session, whoever owns it. No hook runs, so it is not migrated.
    pub async fn session(&self, id: SessionId) -> Result<Option<Session>, Error> {
        let loaded = Loaded::read(self.store(), id).await?;
        let loaded = loaded.filter(|loaded| self.1.has(&loaded.document));
        Ok(loaded.map(|loaded| self.0.view(*loaded.document)))
    }
}

impl Core {
    pub(super) fn view(&self, mut document: Document) -> Session {
        let plan = self.flows.get(&*document.flow.name);
        if let Some(plan) = plan {
            plan.resolve_aliases(&mut document);
        }
        Session {
            document,
            plan: plan.cloned(),
            read_at: self.runtime.now(),
        }
    }
}
