mod decider;
mod model;
mod transcript;

use picoflow::provider::{ProviderError, ProviderErrorKind};

pub use decider::MockDecider;
pub use model::MockModel;
pub use transcript::check_transcript;

/// A fault of the test itself, which no recovery hook may hide.
pub(crate) fn fatal(message: impl Into<String>) -> ProviderError {
    ProviderError::new(ProviderErrorKind::Fatal, message)
}
