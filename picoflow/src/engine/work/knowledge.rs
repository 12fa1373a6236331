//! What a sender must know of a session, which it reads with no lease.

use uuid::Uuid;

use crate::data::{SessionId, WorkId, fingerprint};
use crate::document::{Document, Waiting};
use crate::engine::Engine;
use crate::error::Error;
use crate::flow::hand_over::{HandBack, HandOver};
use crate::flow::signal::Signal;
use crate::flow::tables::StepState;
use crate::json;
use crate::session::read_inbox;
use crate::store::split::Loaded;

/// Sessions store it, so what goes into it must never change.
pub(super) fn work_id(signal: &str, id: &str) -> WorkId {
    WorkId(Uuid::from_u128(fingerprint(&[signal, id])))
}

/// The signals that a session has had, in its document and its inbox.
pub(super) struct Knowledge {
    pub document: Box<Document>,
    pub posted: Vec<(u64, Waiting)>,
}

impl Knowledge {
    pub async fn read(engine: &Engine, id: SessionId) -> Result<Option<Self>, Error> {
        // The inbox first, since a worker may move its rows into the document meanwhile.
        let mut posted = read_inbox(engine.store(), id, 0).await?;
        let Some(Loaded { document, .. }) = Loaded::read(engine.store(), id).await? else {
            return Ok(None);
        };
        posted.retain(|(number, _)| *number > document.progress.taken());
        Ok(Some(Self { document, posted }))
    }

    pub fn has(&self, id: WorkId) -> bool {
        let mailbox = self.document.progress.mailbox();
        mailbox.is_some_and(|mailbox| mailbox.knows(id))
            || self.posted.iter().any(|(_, it)| it.id == id)
    }

    pub fn last_number(&self) -> u64 {
        let last = self.posted.last().map(|(number, _)| *number);
        last.unwrap_or(self.document.progress.taken())
    }

    /// The id of the newest hand-over.
    pub fn hand_over(&self) -> Option<Uuid> {
        let state = self.document.progress.state(HandOver::INFO.id.text)?;
        json::from_str(state.get()).ok().map(|it: HandOver| it.id)
    }

    /// The id of the signal that ends it, whoever sends that.
    pub fn hand_back_id(&self) -> Option<WorkId> {
        Some(work_id(
            HandBack::INFO.id.text,
            &self.hand_over()?.to_string(),
        ))
    }
}
