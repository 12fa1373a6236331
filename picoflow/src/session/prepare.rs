//! Works out what one save writes.

use super::jobs::JobPlan;
use super::{Activity, Ledger};
use crate::data::{Answer, Diagnostic};
use crate::document::{CustomerWork, Document, FlowState};
use crate::error::Error;
use crate::journaling::{Fact, Source};
use crate::limits::within;
use crate::store::split::{LaidOut, Layout};
use crate::store::{RowChange, SessionRecord, SessionSummary};

/// What a save records.
#[derive(Clone, Copy)]
pub(super) enum SaveKind<'a> {
    Checkpoint,
    EffectFinished,
    Reply(&'a Answer),
    Failure(&'a Diagnostic),
    /// A failure that no caller is told of.
    JobFailure(&'a Diagnostic),
    /// What is no turn, such as a rewind or a delivery.
    Edit,
}

impl<'a> SaveKind<'a> {
    pub fn is_last(self) -> bool {
        !matches!(self, Self::Checkpoint | Self::EffectFinished)
    }

    /// These have happened whatever the document's size, so they are recorded even past its limit.
    pub fn must_be_recorded(self) -> bool {
        matches!(
            self,
            Self::EffectFinished | Self::Failure(_) | Self::JobFailure(_)
        )
    }

    fn failure(self) -> Option<&'a str> {
        match self {
            Self::Failure(error) | Self::JobFailure(error) => error.code(),
            _ => None,
        }
    }

    fn ending(self) -> Option<(Fact, Option<Source>)> {
        match self {
            Self::Reply(answer) => Some((Fact::of_answer(answer), None)),
            Self::Failure(error) | Self::JobFailure(error) => {
                let code = error.code()?.into();
                let cause = error.message().into();
                let failed = match self {
                    Self::JobFailure(_) => Fact::SetBack { code, cause },
                    _ => Fact::Failed {
                        code,
                        cause: Some(cause),
                    },
                };
                let source = Source {
                    step: error.step.clone().into(),
                    branch: None,
                };
                Some((failed, Some(source)))
            }
            _ => None,
        }
    }
}

/// Whose flow state a save writes.
#[derive(Clone, Copy)]
pub(super) enum Basis<'a> {
    Turn(&'a FlowState),
    /// The last save's, since the turn's cannot be kept.
    Stored(&'a FlowState),
}

pub(super) struct Prepared {
    pub record: SessionRecord,
    pub changes: Vec<RowChange>,
    pub layout: Layout,
    pub jobs: JobPlan,
}

impl Ledger {
    /// If it fails, the revision, the journal and the jobs are as they were.
    pub(super) fn prepare(
        &self,
        document: &mut Document,
        layout: &Layout,
        basis: Basis<'_>,
        kind: SaveKind<'_>,
    ) -> Result<Prepared, Error> {
        let (flow, changed) = match basis {
            Basis::Turn(flow) => (flow, Some(flow)),
            Basis::Stored(flow) => (flow, None),
        };
        self.note_activity(document, flow);
        if let Some(work) = changed.and_then(|flow| flow.customers.as_deref()) {
            note_customer(document, work);
        }
        let mut recorder = self.recorder.as_ref().map(|recorder| recorder.lock());
        let mut draft = recorder
            .as_ref()
            .map(|recorder| recorder.draft(document, changed, kind.ending(), layout))
            .transpose()
            .map_err(Document::unwritable)?;

        // The draft can fail and changes nothing. All that follows must be undone if the save is refused.
        let before = document.save_count();
        let jobs = self.plan_jobs(document, flow, kind.is_last());
        let additions = self.plan_totals(
            document,
            flow,
            kind.failure().is_some() && self.activity == Activity::Turn,
        );
        document.revision += 1;
        if let Some(draft) = &draft {
            document.journal = Some(draft.bookmark.clone());
        }
        let files = draft.as_ref().map_or(&[][..], |draft| &draft.files);
        let plan = layout
            .plan(document, flow, files, self.runtime.limits.row_bytes)
            .and_then(|plan| match basis {
                // Refusing a signal that was acknowledged would stop all of the session's work.
                Basis::Turn(_) if !matches!(kind, SaveKind::Edit) => {
                    self.check_size(document, &plan).map(|()| plan)
                }
                _ => Ok(plan),
            });
        let LaidOut {
            head,
            mut changes,
            layout,
        } = plan.inspect_err(|_| document.set_save_count(before))?;

        *self.spending.lock() = Default::default();
        if let Some((recorder, mut draft)) = recorder.as_mut().zip(draft.take()) {
            changes.append(&mut draft.changes);
            recorder.accept(draft);
        }
        let summary = SessionSummary::new(
            document.id,
            flow.name.clone(),
            flow.cursor().to_owned(),
            document.status,
            document.updated_at.into(),
        )
        .with_owner(document.owner.clone())
        .with_tenant(document.tenant.clone())
        .with_failure(kind.failure().map(Into::into));
        Ok(Prepared {
            record: SessionRecord::new(summary, document.revision, head).with_additions(additions),
            changes,
            layout,
            jobs,
        })
    }

    fn note_activity(&self, document: &mut Document, flow: &FlowState) {
        if self.activity != Activity::Housekeeping {
            document.updated_at = self.now();
        }
        let may_go_idle = || self.handlers.iter().any(|it| it.idle_limit(flow).is_some());
        let starts_clock = self.activity == Activity::Turn || document.active_at.is_none();
        if starts_clock && may_go_idle() {
            document.active_at = Some(document.updated_at);
        }
    }

    fn check_size(&self, document: &Document, plan: &LaidOut) -> Result<(), Error> {
        let bytes = plan.layout.bytes();
        let limit = self.runtime.limits.document_bytes;
        if bytes <= limit {
            return Ok(());
        }
        // Diagnostics have their own bound, and recording a failure must not cause the next.
        let diagnostics =
            serde_json::to_vec(&(&document.errors, &document.warnings, &document.failures));
        let diagnostics = diagnostics.map_or(0, |json| json.len());
        within(bytes.saturating_sub(diagnostics), limit, "document_bytes")
    }
}

/// A fork keeps the customer's states to itself.
fn note_customer(document: &mut Document, work: &CustomerWork) {
    if work.identified.is_some() {
        document.customer.clone_from(&work.identified);
    }
    if let Some(customer) = work.opened.last().filter(|_| document.is_fork()) {
        document.fork.get_or_insert_default().states = Some(customer.states.clone());
    }
}
