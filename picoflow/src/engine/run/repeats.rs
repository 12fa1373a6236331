//! Tells a repeat of a request from a new one.

use super::request::{Found, Request};
use crate::data::{Reply, SessionId};
use crate::document::{Document, Receipt};
use crate::error::{Error, ErrorCode};
use crate::runner::middleware::Stop;

impl Request<'_> {
    /// The receipt that has this request's id, whatever its content.
    pub(super) fn earlier_receipt<'d>(&self, document: &'d Document) -> Option<&'d Receipt> {
        let id = self.turn.request_id.as_ref()?;
        document.receipts.iter().find(|stored| stored.id == *id)
    }

    /// The stored reply, or `None` if the earlier attempt is there to be finished.
    pub(super) fn repeat(
        &self,
        session: SessionId,
        earlier: &Receipt,
        found: Found<'_>,
        stop: Option<&Stop>,
    ) -> Result<Option<Reply>, Error> {
        // Nothing is kept of a refused message, so only a stranger is held to its content.
        let may_be_same = found != Found::ByOrigin || matches!(stop, Some(Stop::Refused(_)));
        let is_same = self.digest.lock().as_ref() == Some(&earlier.digest)
            || earlier.digest == Receipt::REFUSED && may_be_same;
        match (&earlier.reply, stop) {
            (Some(answer), _) if is_same => {
                self.announce(session);
                Ok(Some(Reply::new(session, answer.clone())))
            }
            (_, Some(Stop::Failed(error))) => Err(error.clone()),
            _ if !is_same => Err(reused()),
            _ if earlier.abandoned => Err(abandoned("a later turn has taken the session")),
            (_, Some(Stop::Refused(reason))) => Err(Error::refused(reason)),
            (_, None) => Ok(None),
        }
    }

    /// The reply that another replica has stored for this request, if it has.
    pub(super) async fn replay(&self, id: SessionId) -> Option<Reply> {
        self.turn.request_id.as_ref()?;
        let stored = self.load(id).await.ok()??;
        let earlier = self.earlier_receipt(&stored.document)?;
        self.repeat(id, earlier, Found::ByOrigin, None).ok()?
    }
}

pub(super) fn abandoned(why: &str) -> Error {
    let message =
        format!("The request did not finish, and {why}. Part of it may have taken effect");
    Error::new(ErrorCode::RequestAbandoned, message)
}

pub(super) fn reused() -> Error {
    Error::new(
        ErrorCode::RequestIdReused,
        "The request id was already used for a turn with other content",
    )
}
