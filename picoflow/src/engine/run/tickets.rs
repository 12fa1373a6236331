//! The tickets that keep the places of turns which wait for another replica.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;
use uuid::Uuid;

use super::request::Request;
use crate::data::{SessionId, Status, WorkId, fingerprint};
use crate::document::{Document, Receipt, Ticket, Waiting};
use crate::error::Error;
use crate::session::{OpenSession, read_inbox};
use crate::store::{Store, split};

/// Each lost race means that a signal or another ticket has taken the number, or that the session is gone.
const RACES: usize = 32;

impl Request<'_> {
    /// Says whether it did.
    pub(super) async fn post_ticket(&self, session: SessionId) -> Result<bool, Error> {
        let kind = self
            .burst
            .as_ref()
            .map_or(Ticket::Plain, |_| Ticket::OfMessage);
        self.ticket.lock().is_out = true;
        self.post(session, self.ticket(), kind).await
    }

    /// For a turn that leaves before it has opened its session. If this fails, the next waits for a no-show.
    pub(super) async fn withdraw_ticket(&self, session: SessionId) {
        if std::mem::take(&mut self.ticket.lock().is_out) {
            let _ = Box::pin(self.post(session, self.ticket(), Ticket::Withdrawn)).await;
        }
    }

    pub(super) async fn post(
        &self,
        session: SessionId,
        id: WorkId,
        kind: Ticket,
    ) -> Result<bool, Error> {
        let store = &self.core.runtime.store;
        // The inbox first, since its rows may move into the document meanwhile.
        let last = read_inbox(store, session, 0).await?.pop();
        let head = split::head_of(store, session).await?.unwrap_or_default();
        let head = Document::decode_head(session, &head)?;
        // The line of a key goes on in its next session.
        let has_line = head.status == Status::Running || self.turn.key.is_some();
        if !has_line || !head.is_visible_to(self.turn.tenant.as_deref(), self.turn.owner.as_deref())
        {
            return Ok(false);
        }
        let next = last.map_or(0, |(number, _)| number).max(head.flow.taken()) + 1;
        let ticket = Waiting::ticket(id, self.arrived, kind);
        let body = Arc::from(serde_json::to_vec(&ticket).map_err(Document::unwritable)?);
        for number in (next..).take(RACES) {
            // As a job, a ticket that is left over would keep the session from every purge.
            if store
                .post(session, number, Arc::clone(&body), false)
                .await?
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The repeats of a request share one.
    pub(super) fn ticket(&self) -> WorkId {
        let of_request = self.turn.request_id.as_deref().map(ticket_of);
        of_request.unwrap_or_else(|| *self.ticket.lock().id.get_or_insert_with(WorkId::random))
    }

    /// Whether its turn may still be waiting.
    fn is_live(&self, ticket: &Waiting) -> bool {
        let runtime = &self.core.runtime;
        ticket.id != self.ticket() && runtime.now() < ticket.due.after(runtime.limits.lease_wait)
    }

    /// Whether its turn will still come for it. A repeat of a request that has a receipt needs none.
    pub(super) fn is_waiting(&self, ticket: &Waiting, receipts: &[Receipt]) -> bool {
        let is_served = receipts.iter().any(|it| ticket_of(&it.id) == ticket.id);
        self.is_live(ticket) && !is_served && !self.ticket.lock().no_shows.contains(&ticket.id)
    }

    /// Removes its own, and those whose turns never came. Call it once the journal has seen the stored flow state.
    pub(super) fn remove_tickets(&self, session: &mut OpenSession) {
        self.ticket.lock().is_out = false;
        if session.flow.tickets().next().is_none() {
            return;
        }
        let receipts = session.jobs(|jobs| jobs.document.receipts.clone());
        let is_over = |it: &Waiting| it.is_ticket() && !self.is_waiting(it, &receipts);
        session.flow.mailbox_mut().remove_where(is_over);
    }

    pub(super) fn note_newer_messages<'t>(&self, mut tickets: impl Iterator<Item = &'t Waiting>) {
        let follows =
            |it: &Waiting| it.is(Ticket::OfMessage) && it.due > self.arrived && self.is_live(it);
        if let Some(burst) = self.burst.as_ref().filter(|_| tickets.any(follows)) {
            burst.newer.add();
        }
    }

    /// For as long as a turn runs that a newer message may interrupt.
    pub(super) async fn watch_for_newer_messages(&self, session: SessionId) -> Infallible {
        loop {
            sleep(LOOK_EVERY).await;
            let posted = read_inbox(&self.core.runtime.store, session, 0).await;
            self.note_newer_messages(posted.iter().flatten().map(|(_, ticket)| ticket));
        }
    }
}

/// How often a turn that can be interrupted looks for a newer message on another replica.
const LOOK_EVERY: Duration = Duration::from_millis(500);

fn ticket_of(request: &str) -> WorkId {
    WorkId(Uuid::from_u128(fingerprint(&["ticket", request])))
}
