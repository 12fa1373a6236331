use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::Arc;

use tokio::sync::SetOnce;

/// Stops a turn early. Give it to [`Turn::cancel_on`](crate::Turn::cancel_on), and keep a clone.
///
/// The turn fails with [`ErrorCode::Cancelled`](crate::ErrorCode::Cancelled) after its children
/// have run `on_exit`, a running [effect](crate::Cx::once) has finished, and the session is saved.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(Arc<SetOnce<()>>);

// A panic cannot leave it half set.
impl UnwindSafe for CancelToken {}
impl RefUnwindSafe for CancelToken {}

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Cancels every turn that was given this token or a clone of it.
    pub fn cancel(&self) {
        self.0.set(()).ok();
    }

    /// Whether [`cancel`](Self::cancel) was called.
    pub fn is_cancelled(&self) -> bool {
        self.0.initialized()
    }

    pub(crate) async fn cancelled(&self) {
        self.0.wait().await;
    }
}
