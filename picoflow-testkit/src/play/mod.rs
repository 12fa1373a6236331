//! Plays one conversation move by move, for scenarios and for exploration.

mod coverage;
mod moves;
mod played;
mod stage;

pub(crate) use coverage::Reach;
pub use moves::Move;
pub use played::{Called, Ending, Played, Trial};
pub(crate) use stage::{Made, Stage};

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// A user's own condition on a conversation.
#[derive(Clone)]
pub(crate) struct Condition {
    pub name: String,
    holds: Arc<Predicate>,
}

type Predicate = dyn Fn(&Played) -> picoflow::Result<bool> + Send + Sync;

impl Condition {
    pub fn new(
        name: impl Into<String>,
        holds: impl Fn(&Played) -> picoflow::Result<bool> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: name.into(),
            holds: Arc::new(holds),
        }
    }

    /// `None` if it holds.
    pub fn breach(&self, played: &Played) -> Option<String> {
        let name = &self.name;
        match catch_unwind(AssertUnwindSafe(|| (self.holds)(played))) {
            Ok(Ok(true)) => None,
            Ok(Ok(false)) => Some(format!("'{name}' does not hold")),
            Ok(Err(error)) => Some(format!("'{name}' failed: {}", error.into_inner())),
            Err(_) => Some(format!("'{name}' panicked")),
        }
    }
}

impl std::fmt::Debug for Condition {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.name.fmt(f)
    }
}
