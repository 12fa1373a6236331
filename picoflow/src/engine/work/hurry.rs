//! Lets a developer have now what a worker would do later.

use super::Attendance;
use crate::data::SessionId;
use crate::document::Waiting;
use crate::engine::Engine;
use crate::error::Error;
use crate::session::OpenSession;

impl Engine {
    pub(crate) async fn make_timer_due(&self, session: SessionId, name: &str) -> Result<(), Error> {
        let change = |session: &mut OpenSession| {
            let due = session.ledger().now();
            let mut timers = session.progress.signals().iter();
            let timer = timers.find(|it| it.timer.as_deref() == Some(name)).cloned();
            let timer = timer
                .ok_or_else(|| Error::invalid(format!("The session has no timer '{name:.64}'")))?;
            session.progress.mailbox_mut().add(Waiting { due, ..timer });
            Ok(())
        };
        self.0.amend(session, change).await
    }

    /// Takes the turns that are due. Their replies wait in the outbox for a worker.
    pub(crate) async fn attend(&self, session: SessionId) -> Result<(), Error> {
        let _in_flight = self.0.turns.token();
        self.0.check_open()?;
        Attendance::of(self, session).lock_and_run().await
    }
}
