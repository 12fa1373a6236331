//! Lets a developer have now what a worker would do later.

use super::JobLoop;
use crate::data::{SessionId, WorkId};
use crate::engine::Engine;
use crate::engine::amend::missing;
use crate::error::Error;

impl Engine {
    /// The timer with this name, if it can fire in the current step.
    pub(crate) async fn timer(&self, id: SessionId, name: &str) -> Result<WorkId, Error> {
        let session = self.session(id).await?.ok_or_else(|| missing(id))?;
        let jobs = session.jobs();
        let timer = jobs
            .flow
            .signals()
            .find(|it| it.timer.as_deref() == Some(name));
        let job = timer
            .and_then(|it| jobs.get(it.id))
            .filter(|it| it.due().is_some());
        let none = || {
            Error::invalid(format!(
                "The session has no timer '{name:.64}' that can fire now"
            ))
        };
        job.map(|job| job.id).ok_or_else(none)
    }

    /// Takes the turns that are due, and that of the timer `early`. Their replies wait in the outbox for a worker.
    pub(crate) async fn run_jobs(
        &self,
        session: SessionId,
        early: Option<WorkId>,
    ) -> Result<(), Error> {
        let _in_flight = self.0.begin_work()?;
        let mut jobs = JobLoop::of(self, session);
        jobs.early = early;
        jobs.lock_and_run().await
    }
}
