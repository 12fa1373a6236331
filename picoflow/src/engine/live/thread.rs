//! A conversation as a client names it.

use std::sync::Arc;

use super::Run;
use crate::data::{ApprovalId, Message, Reply, SessionId, Status};
use crate::document::{Document, Keyed, Receipt};
use crate::engine::keys::{Party, SessionKey};
use crate::engine::slots::Key;
use crate::engine::{Core, Engine, Journal, stored};
use crate::error::{Error, ErrorCode};
use crate::flow::plan::Plan;

/// A session, or the newest session of a key. To anyone but its owner it looks absent.
#[derive(Clone)]
pub(crate) struct Thread {
    pub engine: Engine,
    owner: Option<String>,
    name: Name,
}

#[derive(Clone)]
enum Name {
    Session(SessionId),
    Key(Arc<Plan>, SessionKey),
}

/// What a session keeps of its requests.
pub(crate) struct Requests {
    pub session: SessionId,
    is_running: bool,
    /// Oldest first.
    pub receipts: Vec<Receipt>,
    /// Older ones may have been dropped.
    pub is_full: bool,
    pub approval: Option<ApprovalId>,
    /// The result of each call that a receipt's reply put to the user.
    pub results: Vec<Message>,
    pub has_journal: bool,
    pub keyed: Keyed,
    /// The provider refused the last turn's input, which was taken back.
    was_refused: bool,
    /// Of the last turn that failed.
    failure: Option<ErrorCode>,
}

impl Thread {
    pub fn of_session(engine: &Engine, session: SessionId, owner: Option<&str>) -> Self {
        Self {
            engine: engine.clone(),
            owner: owner.map(Into::into),
            name: Name::Session(session),
        }
    }

    /// The key is one that a client chose.
    pub fn of_key(
        engine: &Engine,
        flow: &str,
        key: &str,
        owner: Option<&str>,
    ) -> Result<Self, Error> {
        let plan = Arc::clone(engine.plan(flow)?);
        let key = SessionKey {
            text: key.into(),
            is_clients: true,
        };
        key.check(owner)?;
        Ok(Self {
            engine: engine.clone(),
            owner: owner.map(Into::into),
            name: Name::Key(plan, key),
        })
    }

    pub fn is_keyed(&self) -> bool {
        matches!(self.name, Name::Key(..))
    }

    pub async fn session(&self) -> Result<Option<SessionId>, Error> {
        match &self.name {
            Name::Key(plan, key) => {
                let found = key.find(&self.engine.0, plan, self.party()).await?;
                Ok(found.map(|(id, _)| id))
            }
            Name::Session(id) => {
                let head = stored::head(self.engine.store(), *id).await?;
                let visible = head.filter(|head| self.may_see(head));
                Ok(visible.map(|head| head.id))
            }
        }
    }

    pub fn journal(&self, session: SessionId) -> Journal {
        let journal = self.engine.journal(session);
        journal.for_caller(self.owner.as_deref())
    }

    /// Its turns in this process, running or waiting, given what [`session`](Self::session) found.
    pub fn runs(&self, session: Option<SessionId>) -> Vec<Arc<Run>> {
        let under = |key| self.engine.0.slots.edit(&key, |slot| slot.runs.clone());
        let mut runs = under(self.slot());
        for run in session.iter().flat_map(|id| under(Key::Session(*id))) {
            if !runs.iter().any(|listed| Arc::ptr_eq(listed, &run)) {
                runs.push(run);
            }
        }
        // A stranger can name a session too, and then gets a new one.
        runs.retain(|run| {
            run.owner == self.owner
                && run.tenant.as_deref() == self.party().tenant
                && self.engine.1.has_flow(&run.flow)
        });
        runs
    }

    /// Waits until no replica has a turn in the session.
    pub async fn until_idle(&self, session: SessionId) -> Result<(), Error> {
        let core = &self.engine.0;
        let (_locked, guard, leased) = core.wait_for(session).await?;
        leased.into_iter().for_each(|it| core.slots.cache(it.saved));
        guard.give_up().await;
        Ok(())
    }

    /// Those of its newest session. A key's last one here is still that if it is running.
    pub async fn newest_requests(&self) -> Result<Option<Requests>, Error> {
        let remembered = self.engine.0.slots.edit(&self.slot(), |slot| slot.session);
        if let Some(session) = remembered
            && let Some(requests) = self.requests(session).await?.filter(|it| it.is_running)
        {
            return Ok(Some(requests));
        }
        match self.session().await? {
            Some(session) => self.requests(session).await,
            None => Ok(None),
        }
    }

    fn party(&self) -> Party<'_> {
        Party {
            tenant: self.engine.tenants().name(),
            owner: self.owner.as_deref(),
        }
    }

    fn may_see(&self, session: &Document) -> bool {
        self.engine.1.shows(session, self.owner.as_deref())
    }

    fn slot(&self) -> Key {
        match &self.name {
            Name::Session(id) => Key::Session(*id),
            Name::Key(plan, key) => Key::Origin(key.origin(plan.first_id(), self.party())),
        }
    }

    pub async fn requests(&self, session: SessionId) -> Result<Option<Requests>, Error> {
        let core = &self.engine.0;
        let Some(saved) = stored::load(core, session).await? else {
            return Ok(None);
        };
        let document = &saved.document;
        let pending = document.flow.approval();
        let failure = document.errors.last().and_then(|error| error.code());
        let requests = Requests {
            session,
            is_running: document.status == Status::Running,
            receipts: document.receipts.to_vec(),
            is_full: document.receipts.len() >= core.runtime.limits.kept_requests,
            approval: pending
                .filter(|_| document.status == Status::Running)
                .map(|approval| approval.id()),
            results: results_of_asked(document),
            has_journal: document.journal.as_ref().is_some_and(|it| !it.lapsed),
            keyed: document.keyed.as_deref().cloned().unwrap_or_default(),
            was_refused: was_refused(core, document),
            failure: failure.and_then(ErrorCode::named),
        };
        let is_visible = self.may_see(document);
        // The turn that follows would otherwise read it again.
        core.slots.cache(saved);
        Ok(is_visible.then_some(requests))
    }
}

fn results_of_asked(document: &Document) -> Vec<Message> {
    let replies = document.receipts.iter().filter_map(|it| it.reply.as_ref());
    let approvals = replies.filter_map(|reply| reply.approval.as_ref());
    let calls = approvals.flat_map(|it| it.calls());
    let results = calls.filter_map(|call| document.flow.result_of(call));
    results.cloned().collect()
}

fn was_refused(core: &Core, document: &Document) -> bool {
    let flow = &document.flow;
    let history = || {
        let plan = core.plan(&flow.name).ok()?;
        let step = plan.find_stored(flow.cursor(), document.id).ok()?;
        flow.history(&plan.steps[step].namespace)
    };
    history().is_some_and(|history| history.was_refused)
}

impl Requests {
    /// How a request ended that has no receipt: it was refused, or its replica died before any save.
    pub fn unrecorded(&self) -> Error {
        Error::unfinished(self.failure.filter(|_| self.was_refused)).in_session(self.session)
    }

    /// How a request ended. Ask only while no turn runs.
    pub fn outcome(&self, receipt: &Receipt) -> Result<Reply, Error> {
        let failure = self
            .failure
            .filter(|_| receipt.is_open() || self.was_refused);
        let reply = receipt.reply.clone();
        reply
            .map(|answer| Reply::new(self.session, answer))
            .ok_or_else(|| Error::unfinished(failure).in_session(self.session))
    }
}
