//! Work that was given up on.

use std::time::SystemTime;

use serde_json::Value;

use super::{Backlog, Cursor, Delivery};
use crate::data::{ApprovalId, Diagnostic, SessionId, Timestamp, ToolCall, WorkId};
use crate::document::{Job, Jobs};
use crate::engine::{Engine, Session};
use crate::error::{Error, ErrorCode};
use crate::session::OpenSession;
use crate::store::Queue;

/// Work that no worker will try again until it is [asked to](Engine::retry_parked).
///
/// | Parked | When |
/// |---|---|
/// | A signal | It kept failing, as when no replica has a type or a handler for it, or `restore` rejects its session. Its session ended first. |
/// | A turn, or the one that acts on an approval | It kept failing before its reply was made, or the approved call's step was left or its session aborted. What was saved does not run again. |
/// | A reply | Its delivery kept failing |
///
/// It stays until `discard_parked`, but a parked turn is dropped once the model replies in a later turn.
/// `Store::delete` erases it with its session. A purge and `/ai/end` wait for it.
#[derive(Clone, Debug)]
pub struct Parked {
    id: WorkId,
    session: SessionId,
    since: Timestamp,
    work: Work,
    error: Option<Diagnostic>,
}

/// What is [`Parked`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Work {
    /// A signal or a timer. Later ones go ahead of it.
    #[non_exhaustive]
    Signal {
        /// The signal's id.
        signal: String,
        /// Its value.
        data: Value,
    },
    /// The turn that would act on a decision of staff.
    #[non_exhaustive]
    Approval {
        /// The calls.
        calls: Vec<ToolCall>,
    },
    /// The rest of a turn whose handler or tool has run, and whose reply was not made.
    Turn,
    /// A reply. It holds back the session's later ones.
    Delivery(Box<Delivery>),
}

impl Parked {
    /// Its id.
    pub fn id(&self) -> WorkId {
        self.id
    }

    /// The session that has it.
    pub fn session(&self) -> SessionId {
        self.session
    }

    /// When it was parked. For a signal whose session ended first, when it was due.
    pub fn since(&self) -> SystemTime {
        self.since.into()
    }

    /// What it is.
    pub fn work(&self) -> &Work {
        &self.work
    }

    /// Its last failure. A signal whose session ended first may have none.
    pub fn error(&self) -> Option<&Diagnostic> {
        self.error.as_ref()
    }
}

impl Work {
    fn of(id: WorkId, session: Jobs<'_>) -> Self {
        if let Some(signal) = session.flow.signals().find(|it| it.id == id) {
            return Self::Signal {
                signal: signal.signal.clone(),
                data: serde_json::from_str(signal.data.get()).unwrap_or_default(),
            };
        }
        if let Some(reply) = session.document.outbox.iter().find(|it| it.id == id) {
            return Self::Delivery(Delivery::new(reply, session).into());
        }
        let reviews = session.flow.reviews().map(|(_, review)| review);
        let review = reviews
            .chain(session.flow.stranded())
            .find(|it| id == it.id.into());
        review.map_or(Self::Turn, |review| Self::Approval {
            calls: review.calls.clone(),
        })
    }
}

impl Engine {
    /// What is parked in the first `sessions` sessions that have any. Start with no cursor.
    pub async fn parked(
        &self,
        after: Option<Cursor>,
        sessions: u32,
    ) -> Result<Backlog<Parked>, Error> {
        self.backlog(Queue::Parked, after, sessions, Session::parked)
            .await
    }

    /// Gives parked work its tries anew. For what can never run, since its session has ended or its step was
    /// left, the error is [`SessionGone`](ErrorCode::SessionGone).
    pub async fn retry_parked(&self, session: SessionId, id: WorkId) -> Result<(), Error> {
        let retry = |session: &mut OpenSession| {
            check_parked(session, id)?;
            session.ledger().clear_failure(id);
            match check_parked(session, id) {
                Ok(()) => Err(Error::new(
                    ErrorCode::SessionGone,
                    "The session has ended or moved on, and cannot run this",
                )),
                Err(_) => Ok(()),
            }
        };
        self.amend(session, retry).await
    }

    /// Drops parked work for good.
    pub async fn discard_parked(&self, session: SessionId, id: WorkId) -> Result<(), Error> {
        let discard = |session: &mut OpenSession| {
            check_parked(session, id)?;
            session.flow.mailbox_mut().remove(id);
            session.flow.take_review(ApprovalId(id.0));
            session.ledger().remove_reply(id);
            Ok(())
        };
        self.amend(session, discard).await?;
        self.0.delete_if_done(session).await.map(drop)
    }
}

fn check_parked(session: &OpenSession, id: WorkId) -> Result<(), Error> {
    if session.jobs(|jobs| jobs.get(id).and_then(Job::parked_since).is_some()) {
        return Ok(());
    }
    let message = format!("The session has nothing parked under the id {id}");
    Err(Error::new(ErrorCode::EntryNotFound, message))
}

impl Session {
    /// The work that was given up on.
    pub fn parked(&self) -> Vec<Parked> {
        let jobs = self.jobs();
        let describe = |job: Job| {
            Some(Parked {
                id: job.id,
                session: self.id(),
                since: job.parked_since()?,
                work: Work::of(job.id, jobs),
                error: jobs.failure(job.id).map(|it| it.error.clone()),
            })
        };
        jobs.all().filter_map(describe).collect()
    }
}
