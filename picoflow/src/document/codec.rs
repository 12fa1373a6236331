//! A document to JSON and back, in the oldest format that holds it.

use serde::{Deserialize, Serialize};

use super::{Document, Progress, Receipt};
use crate::data::SessionId;
use crate::error::{BoxError, Error, ErrorCode};
use crate::json::{self, UnknownField};

const NEWEST_FORMAT: u32 = 2;

impl Document {
    pub fn to_json(&self) -> Result<String, Error> {
        self.encode(&self.progress, 0)
    }

    pub fn encode(&self, progress: &Progress, capacity: usize) -> Result<String, Error> {
        #[derive(Serialize)]
        struct Whole<'a> {
            format: u32,
            #[serde(flatten)]
            header: &'a Document,
            flow: &'a Progress,
        }

        // A replica that knows only format 1 would drop each of these.
        let needs_format_2 = self.journal.is_some()
            || self.parts.is_some()
            || self.keyed.is_some()
            || progress.needs_format_2()
            || self.receipts.iter().any(Receipt::needs_format_2);
        let whole = Whole {
            format: if needs_format_2 { 2 } else { 1 },
            header: self,
            flow: progress,
        };
        let mut json = Vec::with_capacity(capacity);
        serde_json::to_writer(&mut json, &whole)
            .map_err(BoxError::from)
            .and_then(|()| Ok(String::from_utf8(json)?))
            .map_err(Self::unwritable)
    }

    pub fn unwritable(cause: impl Into<BoxError>) -> Error {
        let what = "The session cannot be written as JSON";
        Error::caused_by(ErrorCode::InvalidData, what, cause)
    }

    /// Reads only the owner, so that a document which does not decode can still be deleted.
    #[cfg(feature = "server")]
    pub fn owner_in(json: &str) -> serde_json::Result<Option<String>> {
        #[derive(Deserialize)]
        struct Header {
            owner: Option<String>,
        }

        serde_json::from_str(json).map(|header: Header| header.owner)
    }

    pub fn decode(id: SessionId, json: &str) -> Result<Self, Error> {
        let document = Self::decode_head(id, json)?;
        match document.parts {
            Some(_) => Err(Error::new(
                ErrorCode::SessionUnreadable,
                format!("Session {id} is stored in parts, and this store has no shelves"),
            )),
            None => Ok(document),
        }
    }

    /// The caller must look at [`Self::parts`].
    pub fn decode_head(id: SessionId, json: &str) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }

        // Format 1 takes only fields that are harmless to lose, and is quicker to read.
        let leniently = || serde_json::from_str::<Self>(json).map_err(BoxError::from);
        let decoded = if json.starts_with(r#"{"format":1,"#) {
            leniently()
        } else {
            json::strictly(json)
        };
        // A newer format may not decode at all, and should still be reported as newer.
        let format = match &decoded {
            Ok(document) => document.format,
            Err(_) => serde_json::from_str(json).map_or(1, |header: Header| header.format),
        };
        if format > NEWEST_FORMAT {
            let message = format!(
                "Session {id} has format {format}, and this picoflow reads up to format {NEWEST_FORMAT}"
            );
            return Err(Error::new(ErrorCode::SessionTooNew, message));
        }
        match decoded {
            Err(cause) if format <= 1 && cause.is::<UnknownField>() => leniently(),
            decoded => decoded,
        }
        .map_err(|cause| unreadable(id, cause))
    }
}

/// The error for anything stored of a session that cannot be read.
pub(crate) fn unreadable(id: SessionId, cause: impl Into<BoxError>) -> Error {
    let error = match cause.into().downcast::<UnknownField>() {
        Ok(unknown) => Error::new(
            ErrorCode::SessionTooNew,
            format!("Session {id} has format {NEWEST_FORMAT}, with {unknown}"),
        ),
        Err(cause) => Error::caused_by(
            ErrorCode::SessionUnreadable,
            format_args!("Session {id} is corrupt"),
            cause,
        ),
    };
    error.in_session(id)
}
