//! Rewind and fork. Neither undoes the world, so both keep the effects.

use std::sync::Arc;

use super::{Journal, gone};
use crate::data::{SessionId, Status};
use crate::document::{Barrier, Bookmark, Document};
use crate::engine::lease::{LeaseGuard, Leased};
use crate::error::{Error, ErrorCode};
use crate::journaling::{Fact, Recorder, TurnId};
use crate::session::{Activity, HeldLease, Ledger, OpenSession, Saved};
use crate::store::Store;
use crate::store::split::{Layout, Loaded};

#[derive(Clone, Copy, PartialEq)]
enum Barriers {
    Obey,
    Pass,
}

impl Journal {
    /// Takes the session back to before a turn, for "edit my message" and "regenerate". It waits for
    /// a running turn. Usage, receipts and effects stay, and the journal keeps what was taken back.
    ///
    /// Past a [`Barrier`] the error is [`RewindRefused`](ErrorCode::RewindRefused).
    ///
    /// It reopens a session that had ended, adds an entry and raises the revision. What it takes back leaves the
    /// transcript. Waiting signals and the outbox stay too. It is also refused if the session's key has a newer one.
    ///
    /// | `Barrier` | Set by |
    /// |---|---|
    /// | `Effect` | Starting a `cx.once`, even one that fails |
    /// | `Approval` | An approval that was given, and any decision of staff |
    /// | `Signal` | A signal or timer that was handled, or a message from staff |
    /// | `Step` | `cx.prevent_rewind()`. Call it where you count wrong codes, or a user could rewind the count. |
    /// | `Gap` | Turns of which no journal was kept |
    pub async fn rewind(&self, turn: TurnId) -> Result<(), Error> {
        self.rewind_locked(turn, Barriers::Obey).await
    }

    /// As [`rewind`](Self::rewind), past any barrier. An effect that has finished does not run again
    /// under the same key, and an approval that was spent must be given anew.
    pub async fn rewind_anyway(&self, turn: TurnId) -> Result<(), Error> {
        self.rewind_locked(turn, Barriers::Pass).await
    }

    /// Copies the session as it stands, with its journal. The copy keeps the tenant, the owner, the customer and every
    /// effect. It changes only a copy of the customer's states, and gets no receipts, usage, key, timers, signals, outbox or pending approval. It outlives the origin.
    ///
    /// It keeps even the effects of later turns, with their idempotency keys. The model is told that a pending approval
    /// was withdrawn.
    pub async fn fork(&self) -> Result<SessionId, Error> {
        self.unless_gone(self.copy(None).await).await
    }

    /// As [`fork`](Self::fork), from before a turn. It also keeps the effects of later turns.
    pub async fn fork_before(&self, turn: TurnId) -> Result<SessionId, Error> {
        self.unless_gone(self.copy(Some(turn)).await).await
    }

    async fn rewind_locked(&self, turn: TurnId, barriers: Barriers) -> Result<(), Error> {
        // With no lease, so that nobody who cannot see the session can make it wait.
        self.head().await?;
        let go_back = |leased, lease| self.go_back(leased, turn, barriers, lease);
        let rewound = match self.engine.0.exclusively(self.session, go_back).await {
            // Nothing has changed. If its key has passed on meanwhile, the next try says so.
            Err(lost) if lost.code() == ErrorCode::SessionConflict => {
                self.engine.0.exclusively(self.session, go_back).await
            }
            rewound => rewound,
        };
        self.unless_gone(rewound).await
    }

    async fn go_back(
        &self,
        leased: Leased,
        turn: TurnId,
        barriers: Barriers,
        lease: HeldLease,
    ) -> Result<(), Error> {
        let Saved {
            mut document,
            mut layout,
            ..
        } = leased.saved;
        if !self.may_see(&document) {
            return Err(gone());
        }
        if document.keyed.is_some() && leased.origin.is_none() {
            let message = "The session's key has a newer session, and may have only one that runs. Fork it instead";
            return Err(Error::new(ErrorCode::RewindRefused, message));
        }
        let mut recorder = self.recorder(&document)?;
        let reader = self.reader(&document);
        let past = reader.before(turn).await?;
        let bookmark = document.journal.clone().unwrap_or_default();
        if bookmark.end_of_rewound(turn.into()).is_some() {
            let message = format!("Turn {turn} was already taken back");
            return Err(Error::new(ErrorCode::EntryNotFound, message));
        }
        let barrier = bookmark.barrier_since(turn.into());
        if let Some(barrier) = barrier.filter(|_| barriers == Barriers::Obey) {
            return Err(refused(turn, barrier));
        }

        let (mut flow, files) = past.flow_state().await?;
        recorder.rewind(turn, &flow).map_err(Document::unwritable)?;
        let mut past_mailbox = flow.take_mailbox();
        if Some(turn.into()) < bookmark.forked {
            // They are the origin's to answer, and to fire.
            flow.withdraw_approvals();
            past_mailbox = None;
        }
        if barrier.is_some() {
            flow.renew_approvals();
        }
        if let Some(mailbox) = document.flow.take_mailbox() {
            *flow.mailbox_mut() = mailbox.with_timers_of(past_mailbox);
        }
        layout.note_in_journal(files);
        document.flow = flow.into();
        document.status = Status::Running;
        document.abandon_open_receipt();
        document.question = None;
        // So that it fails if the key has passed on meanwhile.
        let origin = leased.origin.filter(|_| document.keyed.is_some());
        let mut ledger = self.ledger(Loaded { document, layout }, recorder, lease);
        ledger.activity = Activity::Turn;
        OpenSession::new(ledger.with_origin(origin, None))
            .save_edit()
            .await
    }

    async fn copy(&self, before: Option<TurnId>) -> Result<SessionId, Error> {
        let _in_flight = self.engine.0.begin_work()?;
        let loaded = Loaded::read(self.engine.store(), self.session).await?;
        let visible = loaded.filter(|loaded| self.may_see(&loaded.document));
        let origin = *visible.ok_or_else(gone)?.document;
        let reader = self.reader(&origin);
        let now = self.engine.0.runtime.now();
        let mut document =
            Document::new(SessionId::random(), now, origin.flow.clone()).for_customer_of(&origin);
        let mut fork = origin.fork.clone().unwrap_or_default();
        fork.key = origin.key().map(Into::into).or(fork.key);
        document.fork = Some(fork);
        document.effects = origin.effects.inherited_from(origin.id);
        let past = match before {
            Some(turn) => {
                let past = reader.all_before(turn).await?;
                document.flow = past.flow_state().await?.0.into();
                document.journal = Some(past.bookmark().into());
                past
            }
            None => {
                document.status = origin.status;
                document.journal = Some(origin.journal.unwrap_or_else(Bookmark::never_kept));
                reader.whole().await?
            }
        };

        let files = past.files().await?;
        let mut recorder = self.recorder(&document)?;
        recorder.add_rows(past.copy(&files).await?);
        recorder.note(Fact::Forked { from: origin.id });
        document.flow.withdraw_approvals();
        document.flow.take_mailbox();
        let mut layout = Layout::default();
        layout.note_in_journal(files.into_keys());
        let id = document.id;
        let document = document.into();
        let mut guard = LeaseGuard::new(&self.engine.0, id, &Arc::default());
        let ledger = self.ledger(Loaded { document, layout }, recorder, guard.held.clone());
        OpenSession::new(ledger).save_edit().await?;
        guard.forget();

        // An erasure that ran meanwhile did not see the copy.
        if let Err(error) = self.head().await {
            self.engine.store().delete(id).await?;
            return Err(error);
        }
        Ok(id)
    }

    fn recorder(&self, document: &Document) -> Result<Recorder, Error> {
        let lacking = || Error::config("To rewind or fork, build the engine with .journal(..)");
        let level = self.engine.0.runtime.journal.ok_or_else(lacking)?;
        Recorder::open(level, document, None).map_err(Document::unwritable)
    }

    fn ledger(&self, loaded: Loaded, recorder: Recorder, lease: HeldLease) -> Ledger {
        self.engine
            .0
            .ledger(loaded.into(), Some(recorder), Some(lease))
    }
}

fn refused(turn: TurnId, barrier: Barrier) -> Error {
    let message = format!("The session cannot go back to before turn {turn}: {barrier} since");
    Error::new(ErrorCode::RewindRefused, message)
}
