use std::error::Error;
use std::fmt;

use picoflow::HookError;

/// Why a suite or an exploration could not run. It is never about a conversation.
#[derive(Debug)]
pub struct SetupError(Box<dyn Error + Send + Sync>);

impl SetupError {
    pub(crate) fn new(cause: HookError) -> Self {
        Self(cause.into_inner())
    }
}

impl fmt::Display for SetupError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for SetupError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.source()
    }
}
