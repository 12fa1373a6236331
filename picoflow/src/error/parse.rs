//! Ids from their text.

use std::str::FromStr;

use uuid::Uuid;

use super::{Error, ErrorCode};
use crate::id::{ApprovalId, SessionId, WorkId};

impl FromStr for SessionId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        uuid(text, "Not a session id").map(Self)
    }
}

impl FromStr for ApprovalId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        uuid(text, "Not an approval id").map(Self)
    }
}

impl FromStr for WorkId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        uuid(text, "Not the id of a signal or a reply").map(Self)
    }
}

fn uuid(text: &str, complaint: &str) -> Result<Uuid, Error> {
    Uuid::parse_str(text.trim())
        .map_err(|cause| Error::caused_by(ErrorCode::InvalidRequest, complaint, cause))
}
