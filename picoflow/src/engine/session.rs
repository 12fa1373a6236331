use std::time::SystemTime;

use serde::de::DeserializeOwned;

use crate::authoring::tables::StepState;
use crate::data::document::Document;
use crate::data::{Approval, Diagnostic, Message, SequenceEntry, SessionId, Status, Usage};
use crate::error::Error;
use crate::json;

/// A stored session, as of one revision.
#[derive(Clone, Debug)]
pub struct Session(Document);

impl Session {
    pub(super) fn new(document: Document) -> Self {
        Self(document)
    }

    /// The session's id.
    pub fn id(&self) -> SessionId {
        self.0.id
    }

    /// The flow's id.
    pub fn flow(&self) -> &str {
        &self.0.flow.name
    }

    /// The flow's version at the last save.
    pub fn version(&self) -> u32 {
        self.0.flow.version
    }

    /// How many times it was saved.
    pub fn revision(&self) -> u64 {
        self.0.revision
    }

    /// Whether it takes more turns.
    pub fn status(&self) -> Status {
        self.0.status
    }

    /// Whom it is bound to.
    pub fn owner(&self) -> Option<&str> {
        self.0.owner.as_deref()
    }

    /// When it began.
    pub fn created_at(&self) -> SystemTime {
        self.0.created_at.into()
    }

    /// When it was last saved.
    pub fn updated_at(&self) -> SystemTime {
        self.0.updated_at.into()
    }

    /// The id of the step that takes the next turn.
    pub fn current_step(&self) -> &str {
        &self.0.flow.current_step
    }

    /// The state of step `S`. A step that was never touched has its default.
    pub fn state<S: StepState>(&self) -> Result<S, Error> {
        let id = S::INFO.id.text;
        self.0
            .flow
            .state(id)
            .map_or_else(|| Ok(S::default()), |state| json::decode(state.get(), format_args!("The state of '{id}'")))
    }

    /// The context, as any type that fits it.
    pub fn context<T: DeserializeOwned>(&self) -> Result<T, Error> {
        json::decode(self.0.flow.context_json(), "The context")
    }

    /// The memory namespaces that are in use.
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.0.flow.memory.keys().map(String::as_str)
    }

    /// The memory of one namespace.
    pub fn messages(&self, namespace: &str) -> &[Message] {
        self.0.flow.messages(namespace)
    }

    /// The newest activations of steps and children, oldest first.
    pub fn sequence(&self) -> &[SequenceEntry] {
        &self.0.flow.sequence
    }

    /// The calls that wait for a person.
    pub fn approval(&self) -> Option<&Approval> {
        self.0.flow.approval.as_ref()
    }

    /// The tokens of chat steps and summaries, failed branches and rejected answers included.
    pub fn usage(&self) -> Usage {
        self.0.usage
    }

    /// The tokens of decision steps.
    pub fn decision_usage(&self) -> Usage {
        self.0.decision_usage
    }

    /// The newest warnings, oldest first.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.0.warnings
    }

    /// The errors of the newest failed turns, oldest first.
    pub fn errors(&self) -> &[Diagnostic] {
        &self.0.errors
    }

    /// The whole session document.
    pub fn to_json(&self) -> Result<String, Error> {
        self.0.encode(&self.0.flow, 0)
    }
}
