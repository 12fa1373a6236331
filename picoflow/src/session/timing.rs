use std::sync::Arc;
use std::time::SystemTime;

use tokio::sync::Notify;

use crate::data::Timestamp;

pub(crate) type WallClock = Arc<dyn Fn() -> SystemTime + Send + Sync>;

/// What timers go by, and how a save tells this engine's worker that something is due.
#[derive(Default)]
pub(crate) struct Timing {
    pub clock: Option<WallClock>,
    pub alarm: Notify,
}

impl Timing {
    pub fn now(&self) -> Timestamp {
        (self.clock.as_ref()).map_or_else(Timestamp::now, |now| now().into())
    }
}
