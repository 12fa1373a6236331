//! Starts a session, once for each request id.

use serde_json::Value;
use serde_json::value::RawValue;

use super::repeats::{abandoned, reused};
use super::request::{Found, Request};
use crate::data::{Reply, SessionId};
use crate::document::{Context, Document};
use crate::engine::keys::find_origin;
use crate::engine::new_session::NewSession;
use crate::engine::slots::Key;
use crate::error::{Error, ErrorCode};
use crate::json;

impl Request<'_> {
    /// Starts a session, unless an earlier attempt at this request already has.
    pub(super) async fn start_or_repeat(&self, request: &str) -> Result<Reply, Error> {
        let origin = self.origin(self.plan.first_id(), request);
        let _locked = self.lock(Key::Origin(origin.clone())).await?;
        let begun = self.find_origin(request).await?;
        if begun.is_none() && !self.turn.is_first_attempt {
            self.check_named_session_exists().await?;
        }
        let id = match begun {
            Some(id) => id,
            None => match self.start(NewSession::with_origin(origin)).await {
                Err(lost) if lost.code() == ErrorCode::SessionConflict => {
                    // Another replica began the same request first, or took this one's session over.
                    let Some(winner) = self.find_origin(request).await? else {
                        return Err(lost);
                    };
                    if lost.session() == Some(winner) {
                        return self.replay(winner).await.ok_or(lost);
                    }
                    winner
                }
                outcome => return outcome,
            },
        };
        let reply = Box::pin(self.try_session(id, Found::ByOrigin)).await?;
        reply.ok_or_else(|| abandoned("its session has ended"))
    }

    /// A session that is gone may have answered this request, and a new one would run its effects again.
    async fn check_named_session_exists(&self) -> Result<(), Error> {
        match self.turn.session {
            Some(id) if self.load(id).await?.is_none() => Err(Error::new(
                ErrorCode::SessionGone,
                "The session is gone, and may have answered this request. To start another, name no session",
            )),
            _ => Ok(()),
        }
    }

    /// Sessions store it, so what goes into it must never change.
    fn origin(&self, flow: &str, request: &str) -> String {
        let turn = &self.turn;
        let named = turn.session.map(|id| id.to_string()).unwrap_or_default();
        let owner = turn.owner.as_ref().map(|owner| format!("={owner}"));
        let owner = owner.unwrap_or_default();
        turn.party().digest(&[flow, &owner, &named, request])
    }

    async fn find_origin(&self, request: &str) -> Result<Option<SessionId>, Error> {
        // The first attempt may have reached a replica from before the flow was renamed.
        let found = find_origin(self.core, self.plan, |flow| self.origin(flow, request)).await?;
        Ok(found.map(|(id, _)| id))
    }

    /// Fails unless this repeats the request that began `document`, and any receipt of that is still kept.
    pub(super) fn check_is_first_request(&self, document: &Document) -> Result<(), Error> {
        // The context is content only here: a turn that names its session cannot set one.
        let given = self.context.as_deref().map_or("{}", RawValue::get);
        let stored = document.flow.context.json();
        if json::decode::<Value>(given, "The context")?
            != json::decode::<Value>(stored, "The context")?
        {
            return Err(reused());
        }
        // With no receipt, either no turn has got anywhere, or this one's was dropped long ago.
        let is_full = document.receipts.len() >= self.core.runtime.limits.kept_requests;
        if self.earlier_receipt(document).is_none() && is_full {
            let message = "The request id started a session, and its reply is no longer kept";
            return Err(Error::new(ErrorCode::RequestIdReused, message));
        }
        Ok(())
    }

    pub(super) async fn start(&self, mut new: Box<NewSession>) -> Result<Reply, Error> {
        self.core.check_keys().await?;
        let queued = self.queued_record().await?;
        let id = SessionId::random();
        let _locked = self.lock(Key::Session(id)).await?;
        let mut guard = self.lease_guard(id);
        new.context = Context::new(self.context.clone());
        new.address.clone_from(&self.turn.address);
        let lease = Some(guard.held.clone());
        let ledger = new.open(self.core, id, self.plan, self.turn.party(), lease)?;
        let mut cx = self.open(ledger.settling(queued))?;

        self.events.iter().for_each(|events| events.hold());
        self.announce(id);
        let screened = self.screen(&mut cx, &guard, None).await;
        let reply = match screened.and_then(|screened| self.admit(&mut cx, screened, false)) {
            Ok(input) => self.run_turn(&mut cx, &mut guard, input).await,
            Err(error) => Err(error),
        };
        match &self.events {
            Some(events) if cx.session.ledger().has_saved() => events.release(),
            Some(events) => events.drop_held(),
            None => {}
        }
        if reply.is_ok() {
            self.after_reply(cx).await;
        }
        guard.give_up().await;
        reply
    }
}
