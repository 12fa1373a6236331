//! The stored session. `docs/session.schema.json` describes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Progress;
use crate::data::{Answer, Diagnostic, SessionId, Status, Timestamp, Usage};
use crate::error::{BoxError, Error, ErrorCode};

const NEWEST_FORMAT: u32 = 2;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Document {
    /// As it was stored. Each save chooses its own.
    #[serde(skip_serializing)]
    format: u32,
    pub id: SessionId,
    /// The number of saves so far.
    pub revision: u64,
    pub status: Status,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<String>,
    #[serde(default, skip_serializing_if = "Usage::is_zero")]
    pub usage: Usage,
    #[serde(default, skip_serializing_if = "Usage::is_zero")]
    pub decision_usage: Usage,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Diagnostic>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Diagnostic>,
    #[serde(rename = "requests", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) receipts: Vec<Receipt>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) effects: BTreeMap<String, EffectRecord>,
    /// A running turn holds it apart, and hands it to [`Self::encode`].
    #[serde(rename = "flow", skip_serializing)]
    pub progress: Progress,
}

/// A turn that carried a request id. With no reply, its input is stored but it did not finish.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Receipt {
    pub id: String,
    pub digest: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reply: Option<Answer>,
    /// A later turn took the session first, so this one will never have a reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub abandoned: bool,
}

impl Receipt {
    pub fn new(id: String, digest: String) -> Self {
        Self {
            id,
            digest,
            reply: None,
            abandoned: false,
        }
    }

    pub(super) fn is_open(&self) -> bool {
        self.reply.is_none() && !self.abandoned
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum EffectRecord {
    Started,
    Finished(Box<RawValue>),
}

impl Document {
    pub fn new(id: SessionId, owner: Option<String>, progress: Progress) -> Self {
        let now = Timestamp::now();
        Self {
            format: 1,
            id,
            revision: 0,
            status: Status::Running,
            created_at: now,
            updated_at: now,
            owner,
            usage: Usage::default(),
            decision_usage: Usage::default(),
            warnings: Vec::new(),
            errors: Vec::new(),
            receipts: Vec::new(),
            effects: BTreeMap::new(),
            progress,
        }
    }

    pub fn receipts(&self) -> &[Receipt] {
        &self.receipts
    }

    /// Replaces each name of a step for which `present` gives another.
    pub fn rename_steps(&mut self, present: impl Fn(&str) -> Option<&'static str>) {
        self.progress.rename_steps(&present);
        for diagnostic in self.warnings.iter_mut().chain(&mut self.errors) {
            if let Some(name) = present(&diagnostic.step) {
                diagnostic.step = name.into();
            }
        }
    }

    pub fn to_json(&self) -> Result<String, Error> {
        self.encode(&self.progress, 0)
    }

    pub(super) fn encode(&self, progress: &Progress, capacity: usize) -> Result<String, Error> {
        #[derive(Serialize)]
        struct Whole<'a> {
            format: u32,
            #[serde(flatten)]
            header: &'a Document,
            flow: &'a Progress,
        }

        let whole = Whole {
            format: progress.format(),
            header: self,
            flow: progress,
        };
        let mut json = Vec::with_capacity(capacity);
        serde_json::to_writer(&mut json, &whole)
            .map_err(BoxError::from)
            .and_then(|()| Ok(String::from_utf8(json)?))
            .map_err(|cause| {
                Error::caused_by(
                    ErrorCode::InvalidData,
                    "The session cannot be written as JSON",
                    cause,
                )
            })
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
        #[derive(Deserialize)]
        struct Header {
            format: u32,
        }

        let decoded = serde_json::from_str::<Self>(json);
        // A newer format may not decode at all, and should still be reported as newer.
        let format = match &decoded {
            Ok(document) => document.format,
            Err(_) => serde_json::from_str(json).map_or(1, |header: Header| header.format),
        };
        let too_new = |why| {
            Error::new(
                ErrorCode::SessionTooNew,
                format!("Session {id} has format {format}, {why}"),
            )
        };
        if format > NEWEST_FORMAT {
            return Err(too_new(format!(
                "and this picoflow reads up to format {NEWEST_FORMAT}"
            )));
        }
        // Format 1 takes only fields that are harmless to lose.
        if format > 1
            && let Some(field) = unknown_field(json)
        {
            return Err(too_new(format!(
                "with `{field}`, which this picoflow does not know"
            )));
        }
        decoded.map_err(|cause| {
            Error::caused_by(
                ErrorCode::SessionUnreadable,
                format_args!("Session {id} is corrupt"),
                cause,
            )
        })
    }
}

fn unknown_field(json: &str) -> Option<String> {
    let mut first = None;
    let note = |path: serde_ignored::Path<'_>| _ = first.get_or_insert_with(|| path.to_string());
    let _: Result<Document, _> =
        serde_ignored::deserialize(&mut serde_json::Deserializer::from_str(json), note);
    first
}
