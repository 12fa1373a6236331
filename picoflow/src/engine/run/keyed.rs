//! Finds the live session of a key, or starts the next one.

use super::repeats::{abandoned, reused};
use super::request::{Found, Request};
use crate::data::{Reply, SessionId};
use crate::document::{Document, Hint, Receipt};
use crate::engine::keys::SessionKey;
use crate::engine::new_session::NewSession;
use crate::engine::slots::Key;
use crate::error::{Error, ErrorCode};
use crate::store::StoreError;

/// Each lost race means that another replica's session began and ended, or that the last one was saved again.
const RACES: usize = 32;

impl Request<'_> {
    pub(super) async fn by_key(&self, key: &SessionKey) -> Result<Reply, Error> {
        let party = self.turn.party();
        let origin = key.origin(self.plan.first_id(), party);
        let slot = Key::Origin(origin.clone());
        let _locked = self.lock(slot.clone()).await?;
        if let Some(place) = &self.turn.place {
            place.come_to_front().await;
            if place.is_held_back() {
                let message = "An earlier turn of the key must be tried again";
                return Err(Error::new(ErrorCode::SessionBusy, message));
            }
        }
        // If the key still has that session, this spares the search for it.
        let remembered = match self.core.slots.edit(&slot, |slot| slot.session.take()) {
            Some(id) => Box::pin(self.try_session(id, Found::UnderKey(&origin))).await?,
            None => None,
        };
        let reply = match remembered {
            Some(reply) => reply,
            None => Box::pin(self.find_or_start(key, &origin)).await?,
        };
        self.core
            .slots
            .edit(&slot, |slot| slot.session = Some(reply.session()));
        Ok(reply)
    }

    async fn find_or_start(&self, key: &SessionKey, first_origin: &str) -> Result<Reply, Error> {
        let party = self.turn.party();
        for _ in 0..RACES {
            let newest = key.find(self.core, self.plan, party).await?;
            if let Some((id, origin)) = &newest
                && let Some(reply) =
                    Box::pin(self.try_session(*id, Found::UnderKey(origin))).await?
            {
                return Ok(reply);
            }
            let (predecessor, origin) = newest.unzip();
            let mut new = match predecessor {
                // Another replica has begun the next one meanwhile.
                Some(id) if key.find(self.core, self.plan, party).await?.unzip().0 != Some(id) => {
                    continue;
                }
                Some(id) => self.successor_of(id).await?,
                None => Box::default(),
            };
            if let Err(refused) = self.check_may_start() {
                if let Some(id) = predecessor {
                    self.withdraw_ticket(id).await;
                }
                return Err(refused);
            }
            new.origin = Some(origin.unwrap_or_else(|| first_origin.into()));
            new.keyed.get_or_insert_default().key = (!key.is_clients).then(|| key.text.clone());
            let lost = match Box::pin(self.start(new)).await {
                Err(lost) if lost.code() == ErrorCode::SessionConflict => lost,
                outcome => return outcome,
            };
            // Its own session did begin, and was lost later in the turn.
            if key
                .find(self.core, self.plan, party)
                .await?
                .is_some_and(|(id, _)| lost.session() == Some(id))
            {
                return Err(lost);
            }
        }
        Err(StoreError::Conflict.into())
    }

    async fn successor_of(&self, id: SessionId) -> Result<Box<NewSession>, Error> {
        let is_waiting = |ticket: &_, receipts: &_| self.is_waiting(ticket, receipts);
        let mut new = NewSession::succeeding(self.core, id, is_waiting).await?;
        // If a rewind has opened it again since it was passed over, it keeps the key.
        let passed_over = self.passed_over.lock().filter(|it| it.session() == id);
        new.predecessor = new
            .predecessor
            .map(|as_read| passed_over.unwrap_or(as_read));
        Ok(new)
    }

    /// The reply that an earlier session of the key gave to this request.
    pub(super) async fn earlier_reply(&self, newest: &Document) -> Result<Option<Reply>, Error> {
        let Some(request) = &self.turn.request_id else {
            return Ok(None);
        };
        for id in newest.earlier_with(Hint::of_request(request)) {
            let stored = self.load(id).await?;
            let Some(receipt) = (stored.as_ref()).and_then(|it| self.earlier_receipt(&it.document))
            else {
                continue;
            };
            // With middleware the content is not known yet, and none may run in a session that is over.
            let digest = self.digest.lock().clone();
            if digest.is_some_and(|own| own != receipt.digest && receipt.digest != Receipt::REFUSED)
            {
                return Err(reused());
            }
            let answer =
                (receipt.reply.clone()).ok_or_else(|| abandoned("its session has ended"))?;
            self.announce(id);
            return Ok(Some(Reply::new(id, answer)));
        }
        Ok(None)
    }
}
