use serde::Serialize;
use serde::de::DeserializeOwned;

use super::tables::SignalInfo;

/// A value that reaches a session from outside, now or at a set time.
/// [`#[signal]`](macro@crate::signal) implements this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a signal",
    note = "put `#[signal]` on the type"
)]
pub trait Signal: Serialize + DeserializeOwned + Send + Sync + 'static {
    #[doc(hidden)]
    const INFO: &'static SignalInfo;
}
