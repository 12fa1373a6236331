//! Random ids. Their `FromStr` is in `error`, since an error holds a session's id.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

macro_rules! random_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub(crate) Uuid);

        impl $name {
            pub(crate) fn random() -> Self {
                Self(Uuid::new_v4())
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.0, f)
            }
        }
    };
}

random_id!(
    /// The id of a session: a random UUID that the engine makes. Its text parses back.
    SessionId
);

random_id!(
    /// The id of one request for [`Approval`](crate::Approval). Its text parses back.
    ApprovalId
);

random_id!(
    /// The id of a signal, a turn or a reply that is a [`Worker`](crate::signals::Worker)'s to see to.
    /// Its text parses back.
    WorkId
);

impl From<ApprovalId> for WorkId {
    fn from(approval: ApprovalId) -> Self {
        Self(approval.0)
    }
}
