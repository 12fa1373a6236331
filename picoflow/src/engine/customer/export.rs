use std::collections::BTreeMap;

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{Customer, Name};
use crate::data::{SessionId, Timestamp};
use crate::document::{CustomerDocument, Document, FollowUp, QueuedTurn, StoredStep, Waiting};
use crate::error::Error;
use crate::journaling::{Entry, Reader, View};
use crate::session::{decode_record, read_inbox};
use crate::store::split::{self, Loaded};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Export<'a> {
    #[serde(flatten)]
    name: &'a Name,
    sessions: Vec<Exported>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    states: Vec<StoredStep>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    follow_ups: Vec<FollowUp>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    queued: Vec<QueuedTurn>,
}

#[derive(Serialize)]
struct Exported {
    #[serde(skip)]
    updated_at: Timestamp,
    document: Box<RawValue>,
    /// The signals that the document has not taken in.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    inbox: Vec<Waiting>,
    journal: Vec<Entry>,
    /// In base64, by the digest that entries name them by.
    files: BTreeMap<String, String>,
}

impl Customer {
    /// All that [`erase`](Self::erase) would remove, as JSON: `sessions`, newest first, each with its journal and files,
    /// and then `states`, `followUps` and the `queued` turns. It has the steps' states and any trace with its prompts, so choose what to pass on.
    ///
    /// Each session is `{document, inbox, journal, files}`. Files are in base64, under the digest that entries name
    /// them by.
    pub async fn export(&self) -> Result<String, Error> {
        let mut export = Export {
            name: &self.name,
            sessions: Vec::new(),
            states: Vec::new(),
            follow_ups: Vec::new(),
            queued: Vec::new(),
        };
        for id in self.sessions().await? {
            match self.export_session(id).await {
                Ok(exported) => export.sessions.extend(exported),
                Err(_) if split::head_of(self.engine.store(), id).await?.is_none() => {}
                Err(error) => return Err(error),
            }
        }
        export.sessions.sort_by_key(|session| session.updated_at);
        export.sessions.reverse();
        for record in self.records().await? {
            match record.due {
                _ if QueuedTurn::has_id(&record.id) => {
                    export.queued.push(decode_record(&record.body)?)
                }
                Some(_) => export.follow_ups.push(decode_record(&record.body)?),
                None => export.states = decode_record::<CustomerDocument>(&record.body)?.states,
            }
        }
        export.follow_ups.sort_by_key(|follow_up| follow_up.due);
        serde_json::to_string(&export).map_err(Document::unwritable)
    }

    async fn export_session(&self, id: SessionId) -> Result<Option<Exported>, Error> {
        let store = self.engine.store();
        let Some(Loaded { document, .. }) = Loaded::read(store, id).await? else {
            return Ok(None);
        };
        let posted = read_inbox(store, id, document.flow.taken()).await?;
        let mut exported = Exported {
            updated_at: document.updated_at,
            document: RawValue::from_string(document.to_json()?).map_err(Document::unwritable)?,
            inbox: posted.into_iter().map(|(_, signal)| signal).collect(),
            journal: Vec::new(),
            files: BTreeMap::new(),
        };
        if document.journal.is_some() {
            let reader = Reader::new(store, &document);
            exported.journal = reader.entries(0, usize::MAX, View::Everything).await?.0;
            for (digest, content) in reader.whole().await?.files().await? {
                exported
                    .files
                    .insert(format!("{digest:032x}"), BASE64_STANDARD.encode(content));
            }
        }
        Ok(Some(exported))
    }
}
