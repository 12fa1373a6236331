//! A session while a turn, or one of its branches, works on it.

use std::sync::Arc;

use serde_json::value::RawValue;

use super::prepare::SaveKind;
use super::{FailedJob, Ledger, Saved, read_inbox};
use crate::data::{Answer, Approval, Diagnostic, SequenceEntry, Status, WorkId};
use crate::document::{Barrier, History, Job, Jobs, List, Receipt, SharedFlow, Waiting};
use crate::error::Error;
use crate::journaling::Fact;

pub(crate) struct OpenSession {
    ledger: Arc<Ledger>,
    pub flow: SharedFlow,
    /// What a save writes in place of `flow`, while that holds work which may yet be undone. An
    /// effect saves at any moment, and a crash must not keep half of that work.
    pinned: Option<SharedFlow>,
    is_completed: bool,
    /// Not yet in the ledger, so that branches' warnings can be merged in request order.
    warnings: Vec<Diagnostic>,
    /// How many replies in the outbox this turn's goes ahead of.
    later_replies: usize,
    /// The turn's reply is the question about its approval.
    pub asks: bool,
}

/// Flow state to go back to. Until it is released, saves write this.
#[must_use]
pub(crate) struct Savepoint {
    flow: SharedFlow,
    is_completed: bool,
    is_outermost: bool,
}

/// Who gets a turn's reply.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recipient {
    Caller,
    Outbox,
    Both,
}

impl OpenSession {
    pub fn new(mut ledger: Ledger) -> Self {
        let document = ledger.document.get_mut();
        Self {
            flow: std::mem::take(&mut document.flow),
            is_completed: document.status == Status::Completed,
            ledger: Arc::new(ledger),
            pinned: None,
            warnings: Vec::new(),
            later_replies: 0,
            asks: false,
        }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn is_completed(&self) -> bool {
        self.is_completed
    }

    /// It is stored with the next checkpoint.
    pub fn set_completed(&mut self, is_completed: bool) {
        self.is_completed = is_completed;
    }

    /// Ends the session for good, on behalf of its client.
    #[cfg(feature = "server")]
    pub fn discard(&mut self) {
        // So that its saves write an agenda, and a worker deletes it if the caller dies.
        self.flow.mailbox_mut();
        self.ledger.document.lock().is_discarded = true;
        self.end();
    }

    /// Ends the session outside any turn. No hook runs.
    pub fn end(&mut self) {
        let mut document = self.ledger.document.lock();
        document.abandon_open_receipt();
        if document.status == Status::Running {
            document.status = Status::Completed;
        }
    }

    /// Moves what was posted into the mailbox. Call it under no savepoint.
    pub async fn take_in(&mut self) -> Result<(), Error> {
        let ledger = self.ledger();
        let posted = read_inbox(&ledger.runtime.store, ledger.id, self.flow.taken()).await?;
        self.receive(posted);
        Ok(())
    }

    pub fn receive(&mut self, posted: Vec<(u64, Waiting)>) {
        let kept_ids = self.ledger().runtime.limits.kept_signals;
        for (number, signal) in posted {
            self.flow.mailbox_mut().receive(number, signal, kept_ids);
        }
    }

    pub fn jobs<T>(&self, look: impl FnOnce(Jobs<'_>) -> T) -> T {
        let ledger = self.ledger();
        look(ledger.jobs(&ledger.document.lock(), &self.flow))
    }

    /// Whether a reply is still to be made, and has not been parked.
    pub fn owes_reply(&self) -> bool {
        self.jobs(|jobs| jobs.reply().and_then(Job::due).is_some())
    }

    /// The turn's reply is the one that was owed, and so goes ahead of those that waited for it.
    pub fn settle_owed_reply(&mut self) {
        if let Some(owed) = self.flow.mailbox_mut().owed.take() {
            self.later_replies = owed.later_replies;
        }
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        self.warnings.push(warning);
    }

    pub fn savepoint(&mut self) -> Savepoint {
        let flow = self.flow.clone();
        let is_outermost = self.pinned.is_none();
        self.pinned.get_or_insert_with(|| flow.clone());
        Savepoint {
            flow,
            is_completed: self.is_completed,
            is_outermost,
        }
    }

    /// Keeps what was done since the savepoint.
    pub fn release(&mut self, savepoint: Savepoint) {
        if savepoint.is_outermost {
            self.unpin();
        }
    }

    pub fn roll_back(&mut self, savepoint: Savepoint) {
        if savepoint.is_outermost {
            self.unpin();
        }
        self.is_completed = savepoint.is_completed;
        self.flow = savepoint.flow;
    }

    pub fn is_pinned(&self) -> bool {
        self.pinned.is_some()
    }

    /// Also for a savepoint that was dropped with its future.
    pub fn unpin(&mut self) {
        self.pinned = None;
    }

    /// A private copy for a parallel branch. Take a savepoint first, for its effects to save.
    pub fn fork(&self) -> Self {
        let mut flow = self.flow.clone();
        flow.sequence = List::default();
        Self {
            ledger: Arc::clone(&self.ledger),
            flow,
            pinned: self.pinned.clone(),
            is_completed: self.is_completed,
            warnings: Vec::new(),
            later_replies: 0,
            asks: false,
        }
    }

    /// Keeps only what [`Self::join`] takes, so that a finished branch holds no memory.
    pub fn into_trace(self) -> BranchTrace {
        BranchTrace {
            sequence: self.flow.sequence.clone(),
            warnings: self.warnings,
        }
    }

    pub fn join(&mut self, mut trace: BranchTrace) {
        self.flow.sequence.extend(trace.sequence.iter().cloned());
        self.warnings.append(&mut trace.warnings);
    }

    pub fn prevent_rewind(&self, barrier: Barrier) {
        self.note(Fact::Barrier(barrier));
    }

    /// Adds to the transcript. No savepoint takes it back.
    pub fn note(&self, fact: Fact) {
        self.ledger.journal(|recorder| recorder.note(fact));
    }

    pub async fn start_effect(&self, key: &str) -> Result<(), Error> {
        // The barrier first, since another branch may save at any moment.
        self.prevent_rewind(Barrier::Effect);
        self.ledger.document.lock().effects.start(key);
        self.commit(SaveKind::Checkpoint).await
    }

    pub async fn finish_effect(&self, key: &str, result: Box<RawValue>) -> Result<(), Error> {
        self.ledger.document.lock().effects.finish(key, result);
        self.commit(SaveKind::EffectFinished).await
    }

    pub async fn checkpoint(&mut self) -> Result<(), Error> {
        self.gather();
        self.commit(SaveKind::Checkpoint).await
    }

    /// The turn's last save, with the reply in its receipt.
    pub async fn end_with_reply(&mut self, reply: &Answer, to: Recipient) -> Result<(), Error> {
        self.gather();
        self.flow.histories_mut().for_each(History::acknowledge);
        let has_receipt = to != Recipient::Outbox && self.ledger.close_receipt(reply);
        let posted = (to != Recipient::Caller && !reply.is_silent()).then(|| {
            let is_later = self.owes_reply();
            if let Some(owed) = self.flow.mailbox_mut().owed.as_mut().filter(|_| is_later) {
                owed.later_replies += 1;
            }
            self.ledger.post_reply(reply, self.later_replies)
        });
        if !reply.is_silent() {
            let asked = reply.approval.as_ref().filter(|_| self.asks);
            self.ledger.note_question(asked.map(Approval::id), posted);
        }
        let saved = self.commit(SaveKind::Reply(reply)).await;
        if saved.is_err() && has_receipt {
            self.ledger.reopen_receipt();
        }
        if let Some(unsaved) = posted.filter(|_| saved.is_err()) {
            self.ledger.remove_reply(unsaved);
        }
        saved
    }

    /// The last save of a turn that failed. With `job`, no caller waits for it, and it is tried again.
    pub async fn end_with_error(
        &mut self,
        error: Diagnostic,
        job: Option<FailedJob>,
        aborts: bool,
    ) -> Result<(), Error> {
        self.gather();
        self.ledger.add_error(error.clone());
        if aborts {
            self.ledger.set_status(Status::Aborted);
        }
        let Some(job) = job else {
            return self.commit(SaveKind::Failure(&error)).await;
        };
        self.ledger.add_failure(job, error.clone());
        // Flow state in which the work is done would lose its reply.
        let is_left_to_do = self.jobs(|jobs| jobs.get(job.id).is_some());
        match is_left_to_do {
            true => self.commit(SaveKind::JobFailure(&error)).await,
            false => self.ledger.commit(None, SaveKind::JobFailure(&error)).await,
        }
    }

    /// The only save of a job that failed outside any turn.
    pub async fn fail_job(&mut self, job: WorkId, error: &Error) -> Result<(), Error> {
        let diagnostic = Diagnostic::new(self.flow.cursor(), Some(error.code()), error.to_string());
        self.end_with_error(diagnostic, Some(FailedJob::new(job, error)), false)
            .await
    }

    /// The only save for a reply that can never be delivered.
    pub async fn cancel_reply(&mut self, id: WorkId, why: &Error) -> Result<(), Error> {
        self.ledger.remove_reply(id);
        let cause = format!("A reply was not delivered: {why}");
        let error = Diagnostic::new(self.flow.cursor(), Some(why.code()), cause);
        self.note(Fact::SetBack {
            code: why.code().as_str().into(),
            cause: error.message().into(),
        });
        self.ledger.add_error(error);
        self.save_edit().await
    }

    /// Answers a request that has failed, unless it or a later one has been answered since.
    pub fn apologise(&mut self, request: &str, apology: &Answer, error: &Error) {
        let has_open_receipt = self.ledger.document(|document| {
            let own = document.receipts.iter().find(|it| it.id == request);
            own.map(Receipt::is_open)
        });
        match has_open_receipt {
            Some(false) => return,
            Some(true) => {}
            None => self
                .ledger
                .open_receipt(Some(Receipt::new(request.into(), Receipt::REFUSED.into()))),
        }
        self.ledger.close_receipt(apology);
        let owed = self.flow.mailbox_mut().owed.as_ref();
        self.ledger
            .post_reply(apology, owed.map_or(0, |owed| owed.later_replies));
        self.ledger.note_question(None, None);
        self.note(Fact::of_answer(apology));
        let cause = format!("The user got an apology: {error}");
        self.ledger.add_warnings(vec![Diagnostic::new(
            self.flow.cursor(),
            Some(error.code()),
            cause,
        )]);
    }

    /// The only save of what is no turn, such as a rewind or a delivery.
    pub async fn save_edit(&self) -> Result<(), Error> {
        self.commit(SaveKind::Edit).await
    }

    /// Call it only after a last save that wrote all of the session, as a reply's does.
    pub fn into_saved(self) -> Option<Saved> {
        let ledger = Arc::into_inner(self.ledger).filter(|_| self.pinned.is_none())?;
        let mut document = ledger.document.into_inner();
        document.flow = self.flow;
        // Other sessions change it, so each turn reads it anew.
        if document.flow.customers.is_some() || !document.flow.milestones.is_empty() {
            document.flow.customers = None;
            document.flow.milestones = Vec::new();
        }
        let layout = ledger.writer.into_inner().layout;
        Some(Saved {
            document,
            layout,
            customer: None,
            baseline: ledger
                .recorder
                .map(|recorder| recorder.into_inner().into_baseline()),
        })
    }

    fn gather(&mut self) {
        self.flow
            .sequence
            .keep_newest(self.ledger.runtime.limits.kept_sequence);
        if !self.warnings.is_empty() {
            self.ledger.add_warnings(std::mem::take(&mut self.warnings));
        }
        if self.is_completed {
            self.ledger.set_status(Status::Completed);
        }
    }

    fn commit(&self, kind: SaveKind<'_>) -> impl Future<Output = Result<(), Error>> {
        self.ledger
            .commit(Some(self.pinned.as_deref().unwrap_or(&self.flow)), kind)
    }
}

#[derive(Default)]
pub(crate) struct BranchTrace {
    sequence: List<SequenceEntry>,
    warnings: Vec<Diagnostic>,
}
