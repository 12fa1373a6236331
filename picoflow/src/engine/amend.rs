//! Opens a session for a change that is no turn.

use std::pin::pin;

use super::lease::Leased;
use super::{Core, Engine, stored};
use crate::data::SessionId;
use crate::error::{Error, ErrorCode};
use crate::journaling::Recorder;
use crate::session::{HeldLease, Ledger, OpenSession, Saved};
use crate::store::Tenants;

impl Core {
    /// For a save that leaves an unfinished request as it is.
    pub(super) fn ledger_beside_turns(
        &self,
        mut saved: Saved,
        lease: Option<HeldLease>,
    ) -> Result<Ledger, Error> {
        let mut recorder = self.recorder(&mut saved)?;
        recorder.iter_mut().for_each(Recorder::pass_open_request);
        Ok(self.ledger(saved, recorder, lease))
    }

    /// As [`Self::with_lease`], for new work, which a shutdown refuses.
    pub(super) async fn exclusively<Work>(
        &self,
        session: SessionId,
        work: impl FnOnce(Leased, HeldLease) -> Work,
    ) -> Result<(), Error>
    where
        Work: Future<Output = Result<(), Error>>,
    {
        let _in_flight = self.begin_work()?;
        self.with_lease(session, work).await
    }

    /// Runs `work` once no turn of any replica has the session. If it succeeds, it must have saved.
    pub(super) async fn with_lease<T, Work>(
        &self,
        session: SessionId,
        work: impl FnOnce(Leased, HeldLease) -> Work,
    ) -> Result<T, Error>
    where
        Work: Future<Output = Result<T, Error>>,
    {
        let (_locked, mut guard, leased) = self.wait_for(session).await?;
        let leased = leased.ok_or_else(|| missing(session))?;
        let done = guard.during(pin!(work(leased, guard.held.clone()))).await;
        if done.is_ok() {
            guard.forget();
        }
        guard.give_up().await;
        done
    }
}

impl Engine {
    /// Changes a stored session, and saves it unless `change` fails. No hook runs.
    pub(super) async fn amend(
        &self,
        id: SessionId,
        change: impl FnOnce(&mut OpenSession) -> Result<(), Error>,
    ) -> Result<(), Error> {
        // First with no lease, so that nobody outside its reach can make it wait, or tell that it is busy.
        if *self.tenants() != Tenants::All {
            let head = stored::head(self.store(), id).await?;
            if !head.is_some_and(|head| self.1.has(&head)) {
                return Err(missing(id));
            }
        }
        let work = |leased: Leased, lease| async move {
            let mut session =
                OpenSession::new(self.0.ledger_beside_turns(leased.saved, Some(lease))?);
            change(&mut session)?;
            session.save_edit().await
        };
        self.0.exclusively(id, work).await
    }
}

pub(super) fn missing(id: SessionId) -> Error {
    Error::new(ErrorCode::SessionGone, format!("There is no session {id}"))
}
