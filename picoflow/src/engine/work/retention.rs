//! Deletes counts that have ended, and what is past [`keep_for`](crate::EngineBuilder::keep_for).

use std::time::Duration;

use crate::data::Timestamp;
use crate::engine::shared::{Core, is_outage};
use crate::error::Error;
use crate::store::{Filter, Queue, Store, Tenants};

const PAGE: u32 = 256;
const LONGEST_WAIT: Duration = Duration::from_hours(1);

impl Core {
    pub(super) fn retention_interval(&self) -> Duration {
        self.runtime
            .aging_slack()
            .unwrap_or(LONGEST_WAIT)
            .min(LONGEST_WAIT)
    }

    /// The store deletes in batches, between which turns go on.
    pub(super) async fn delete_old(&self) -> Result<(), Error> {
        let store = &self.runtime.store;
        // Not at once, since another replica's clock may be behind.
        store
            .expire_counts(self.runtime.now().before(LONGEST_WAIT).into())
            .await?;
        let Some((time, slack)) = self.runtime.keeps_for.zip(self.runtime.aging_slack()) else {
            return Ok(());
        };
        let cutoff = self.runtime.now().before(time);
        store
            .purge(&Filter::all().with_updated_before(cutoff.into()))
            .await?;
        store.expire_rows(cutoff.into()).await?;
        self.age_journals(cutoff.before(slack), cutoff).await
    }

    /// Each journal with entries from before `overdue` loses those before `cutoff`, and so is left alone for a while.
    async fn age_journals(&self, overdue: Timestamp, cutoff: Timestamp) -> Result<(), Error> {
        // A session that has more than one batch comes up again, later in the queue.
        let mut after = None;
        loop {
            let page = self
                .runtime
                .store
                .queued(Queue::Aging, &Tenants::All, after, PAGE)
                .await?;
            let old = Vec::from_iter(page.into_iter().take_while(|it| it.since < overdue));
            if old.is_empty() {
                return Ok(());
            }
            for queued in &old {
                match self.age_out(queued.session(), cutoff).await {
                    Err(error) if is_outage(&error) => return Err(error),
                    Err(error) => {
                        tracing::warn!(code = %error.code(), session = %queued.session(), "a journal could not be aged")
                    }
                    Ok(()) => {}
                }
            }
            after = old.last().copied();
        }
    }
}
