//! A document to JSON and back. Format 1 is format 2 with fewer properties, and is only read.

use serde::{Deserialize, Serialize};

use super::{Document, FlowState, Review};
use crate::data::{SessionId, Status, is_default};
use crate::error::{BoxError, Error, ErrorCode};
use crate::json::{self, UnknownField};

const FORMAT: u32 = 2;
/// What encrypted text begins with.
pub(crate) const SEALED: &str = "sealed:";

impl Document {
    pub fn to_json(&self) -> Result<String, Error> {
        self.encode(&self.flow, 0)
    }

    pub fn encode(&self, flow: &FlowState, capacity: usize) -> Result<String, Error> {
        #[derive(Serialize)]
        struct Whole<'a> {
            format: u32,
            #[serde(flatten)]
            header: &'a Document,
            #[serde(rename = "approvalsStand", skip_serializing_if = "is_default")]
            approvals_stand: bool,
            flow: &'a FlowState,
        }

        let whole = Whole {
            format: FORMAT,
            header: self,
            approvals_stand: self.status == Status::Completed && flow.reviews().next().is_some(),
            flow,
        };
        let mut json = Vec::with_capacity(capacity);
        serde_json::to_writer(&mut json, &whole)
            .map_err(BoxError::from)
            .and_then(|()| Ok(String::from_utf8(json)?))
            .map_err(Self::unwritable)
    }

    pub fn needs_keys() -> Error {
        Error::config("The store is encrypted, and the engine has no keys. Add .encrypt(keys)")
    }

    pub fn unwritable(cause: impl Into<BoxError>) -> Error {
        let what = "The session cannot be written as JSON";
        Error::caused_by(ErrorCode::InvalidData, what, cause)
    }

    /// Reads only whose it is, so that a document which does not decode can still be deleted.
    #[cfg(feature = "server")]
    pub fn header_in(json: &str) -> serde_json::Result<Header> {
        serde_json::from_str(json)
    }

    /// The caller must look at [`Self::parts`].
    pub fn decode_head(id: SessionId, json: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Format {
            format: u32,
        }
        if json.starts_with(SEALED) {
            return Err(Self::needs_keys());
        }

        let decoded = json::strictly::<Self>(json);
        // A newer format may not decode at all, and should still be reported as newer.
        let format = match &decoded {
            Ok(document) => document.format,
            Err(_) => serde_json::from_str(json).map_or(1, |it: Format| it.format),
        };
        if format > FORMAT {
            let message = format!(
                "Session {id} has format {format}, and this picoflow reads up to format {FORMAT}"
            );
            return Err(Error::new(ErrorCode::SessionTooNew, message));
        }
        match decoded {
            // Format 1 took any property that is harmless to lose.
            Err(cause) if format <= 1 && cause.is::<UnknownField>() => {
                // Not by `from_str`, which would compile a second decoder of the whole document.
                json::noting(json, &mut |_| {}).map_err(BoxError::from)
            }
            decoded => decoded,
        }
        .map(Self::without_dropped_approvals)
        .map_err(|cause| unreadable(id, cause))
    }

    /// Release 0.1 dropped a session's approvals at its end, but left them in the document. Staff may have
    /// paid by hand since, so one that they had given is parked.
    fn without_dropped_approvals(mut self) -> Self {
        let has_any = self.flow.reviews().next().is_some();
        if has_any && self.status == Status::Completed && !self.approvals_stand {
            let dropped = self
                .flow
                .visits_mut()
                .flat_map(|visit| visit.reviews.drain(..));
            let approved: Vec<_> = dropped.filter(Review::is_approved).collect();
            self.flow.mailbox_mut().stranded.extend(approved);
        }
        self
    }
}

/// The error for anything stored of a session that cannot be read.
pub(crate) fn unreadable(id: SessionId, cause: impl Into<BoxError>) -> Error {
    let error = match cause.into().downcast::<UnknownField>() {
        Ok(unknown) => Error::new(
            ErrorCode::SessionTooNew,
            format!("Session {id} has format {FORMAT}, with {unknown}"),
        ),
        Err(cause) => Error::caused_by(
            ErrorCode::SessionUnreadable,
            format_args!("Session {id} is corrupt"),
            cause,
        ),
    };
    error.in_session(id)
}

#[cfg(feature = "server")]
#[derive(Deserialize)]
pub(crate) struct Header {
    pub tenant: Option<String>,
    pub owner: Option<String>,
    pub flow: Option<Named>,
}

#[cfg(feature = "server")]
#[derive(Deserialize)]
pub(crate) struct Named {
    pub name: String,
}
