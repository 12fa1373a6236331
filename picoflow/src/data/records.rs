//! The small values that a session document is made of.

use std::fmt;
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorCode};

/// Whether a session takes more turns.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It takes the next turn.
    Running,
    /// The flow finished. Its id now starts a new session.
    Completed,
    /// The flow gave up after an error. Its id now starts a new session.
    Aborted,
}

impl Status {
    /// The stored name, which parses back.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Aborted => "aborted",
        }
    }
}

impl FromStr for Status {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let known = [Self::Running, Self::Completed, Self::Aborted];
        known
            .into_iter()
            .find(|status| status.as_str() == text)
            .ok_or_else(|| {
                let message =
                    format!("'{text}' is not a status: use running, completed or aborted");
                Error::new(ErrorCode::InvalidRequest, message)
            })
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

/// Milliseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Timestamp(pub i64);

impl Timestamp {
    pub const EPOCH: Self = Self(0);
    /// The end of the year 9999, which every platform's `SystemTime` can hold.
    pub const LAST: Self = Self(253_402_300_799_999);

    pub fn now() -> Self {
        SystemTime::now().into()
    }

    pub fn after(self, wait: Duration) -> Self {
        let wait = wait.as_millis().try_into().unwrap_or(i64::MAX);
        Self(self.0.saturating_add(wait)).min(Self::LAST)
    }

    /// At the earliest, 1970.
    pub fn before(self, time: Duration) -> Self {
        Self((self.0 - Self::EPOCH.after(time).0).max(0))
    }
}

impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        let since_epoch = time
            .duration_since(SystemTime::UNIX_EPOCH)
            .unwrap_or_default();
        Self(since_epoch.as_millis().try_into().unwrap_or(i64::MAX))
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        let since_epoch = Duration::from_millis(time.0.try_into().unwrap_or(0));
        Self::UNIX_EPOCH
            .checked_add(since_epoch)
            .unwrap_or(Self::UNIX_EPOCH)
    }
}

/// For a field that JSON leaves out while it has its default.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A duration in JSON, as whole milliseconds.
pub(crate) mod millis {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(time: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u64(time.as_millis().try_into().unwrap_or(u64::MAX))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        u64::deserialize(deserializer).map(Duration::from_millis)
    }
}

/// A warning or an error that a session recorded.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Diagnostic {
    at: Timestamp,
    pub(crate) step: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    code: Option<String>,
    message: String,
}

impl Diagnostic {
    /// Messages can quote a model or a server, so their length needs a bound.
    const MESSAGE_BYTES: usize = 2000;

    pub(crate) fn new(step: &str, code: Option<ErrorCode>, mut message: String) -> Self {
        message.truncate(message.floor_char_boundary(Self::MESSAGE_BYTES));
        Self {
            at: Timestamp::now(),
            step: step.to_owned(),
            code: code.map(|code| code.to_string()),
            message,
        }
    }

    /// When it happened.
    pub fn at(&self) -> SystemTime {
        self.at.into()
    }

    /// The id of the step that was running.
    pub fn step(&self) -> &str {
        &self.step
    }

    /// The name of an error's [`ErrorCode`]. A warning has none.
    pub fn code(&self) -> Option<&str> {
        self.code.as_deref()
    }

    /// What happened, cut to 2,000 bytes.
    pub fn message(&self) -> &str {
        &self.message
    }
}

/// One activation of a step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SequenceEntry {
    level: usize,
    pub(crate) step_name: String,
}

impl SequenceEntry {
    pub(crate) fn new(level: usize, step: &str) -> Self {
        Self {
            level,
            step_name: step.to_owned(),
        }
    }

    /// 1 for a step that held the cursor, 2 for its child, and so on.
    pub fn level(&self) -> usize {
        self.level
    }

    /// The step's id.
    pub fn step(&self) -> &str {
        &self.step_name
    }
}
