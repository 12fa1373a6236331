use std::sync::Arc;
use std::time::SystemTime;

use parking_lot::Mutex;
use picoflow::EngineBuilder;

/// A test's time, which stands still until it is moved. Clones share it.
#[derive(Clone, Debug)]
pub(crate) struct Clock(Arc<Mutex<SystemTime>>);

impl Clock {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(SystemTime::now())))
    }

    pub fn give_to(&self, builder: EngineBuilder) -> EngineBuilder {
        let clock = self.clone();
        builder.clock(move || clock.now())
    }

    pub fn now(&self) -> SystemTime {
        *self.0.lock()
    }

    /// It never goes back.
    pub fn move_to(&self, time: SystemTime) {
        let mut now = self.0.lock();
        *now = time.max(*now);
    }
}
