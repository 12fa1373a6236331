use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use crate::error::{Error, ErrorCode};

macro_rules! random_id {
    ($(#[$doc:meta])* $name:ident, $what:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(Uuid);

        impl $name {
            pub(crate) fn random() -> Self {
                Self(Uuid::new_v4())
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                text.trim().parse().map(Self).map_err(|cause: uuid::Error| {
                    Error::caused_by(ErrorCode::InvalidRequest, concat!("Not ", $what), cause)
                })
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
    SessionId,
    "a session id"
);
#[cfg(feature = "postgres")]
impl SessionId {
    pub(crate) fn from_uuid(uuid: Uuid) -> Self {
        Self(uuid)
    }

    pub(crate) fn uuid(&self) -> &Uuid {
        &self.0
    }
}

random_id!(
    /// The id of one request for [`Approval`](crate::Approval). Its text parses back.
    ApprovalId,
    "an approval id"
);

/// The first 128 bits of SHA-256 over length-prefixed parts, in hex. Sessions store the result,
/// so it must never change.
pub(crate) fn digest(parts: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_be_bytes());
        hasher.update(part);
    }
    let hash = hasher.finalize();
    format!("{:032x}", u128::from_be_bytes(std::array::from_fn(|i| hash[i])))
}
