//! How much work waits, for an operator's gauges.

use std::time::{Duration, SystemTime};

use crate::data::Timestamp;
use crate::document::QueuedTurn;
use crate::engine::Engine;
use crate::error::Error;
use crate::session::read_inbox;
use crate::store::{Queue, Queued, Store};

const PAGE: u32 = 500;
const MOST: usize = 10_000;
/// Of the sessions that a signal has made due, so many are read for its time.
const SAMPLES: usize = 8;

impl Engine {
    /// How many sessions are in a queue now, up to 10,000, and for how long the first has been. For [`Queue::Due`] that is the work
    /// which no worker has begun, with up to 500 follow-ups and enqueued turns.
    pub async fn queue_depth(&self, queue: Queue) -> Result<(usize, Duration), Error> {
        let now = self.0.runtime.now();
        let mut sessions = Vec::<Queued>::new();
        while sessions.len() < MOST {
            let page = self
                .store()
                .queued(queue, self.tenants(), sessions.last().copied(), PAGE)
                .await?;
            let known = sessions.len();
            sessions.extend(page.into_iter().take_while(|it| it.since <= now));
            if sessions.len() < known + PAGE as usize {
                break;
            }
        }
        let mut times = Vec::from_iter(sessions.iter().map(|it| it.since));
        if queue == Queue::Due {
            for (time, queued) in times
                .iter_mut()
                .zip(&sessions)
                .take(SAMPLES)
                .filter(|(time, _)| **time == Timestamp::EPOCH)
            {
                let inbox = read_inbox(self.store(), queued.session(), 0).await?;
                *time = inbox.first().map_or(now, |(_, signal)| signal.due);
            }
            let mut flows = self.0.flow_names();
            flows.push(QueuedTurn::KIND);
            let due = self.0.due_records(flows, now, PAGE).await?;
            times.extend(
                due.into_iter()
                    .filter_map(|record| Some(Timestamp::from(record.due?.1))),
            );
        }
        let known = times.iter().filter(|time| **time != Timestamp::EPOCH);
        let first = *known.min().unwrap_or(&now);
        let waited = SystemTime::from(now).duration_since(first.into());
        Ok((times.len(), waited.unwrap_or_default()))
    }
}
