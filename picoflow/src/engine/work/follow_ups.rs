//! Moves each follow-up that is due into a session. There it is a job like any other.
//!
//! One commit adds the job and deletes the follow-up, so it runs once, and not at all if it was
//! cancelled, replaced or erased first.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use futures_util::future::join_all;

use super::job_loop::JobLoop;
use crate::data::{SessionId, Status, Timestamp, WorkId};
use crate::document::{Context, Document, FollowUp, JobKind, Waiting};
use crate::engine::Engine;
use crate::engine::keys::{Party, SessionKey};
use crate::engine::lease::{LeaseGuard, Tried};
use crate::engine::new_session::NewSession;
use crate::engine::shared::Core;
use crate::engine::slots::Key;
use crate::error::{Error, ErrorCode};
use crate::flow::built_in::FollowUpDue;
use crate::flow::hand_over::HandOver;
use crate::flow::plan::Plan;
use crate::flow::signal::Signal;
use crate::flow::tables::StepState;
use crate::json;
use crate::session::{Ledger, OpenSession, decode_record};
use crate::store::{CustomerRecord, Predecessor, Store};

/// How long a follow-up waits whose session has a turn.
const WHILE_BUSY: Duration = Duration::from_secs(1);

/// What the newest session of a follow-up's key can do for it.
enum Offer {
    Takes,
    /// A new session takes its key.
    HasEnded,
    /// It must first be ended.
    IsIdle,
    /// It keeps the key, and a new session only sends to that.
    Declines,
}

/// A follow-up that no other worker will begin for now.
struct Claimed<'a> {
    core: &'a Core,
    plan: &'a Plan,
    record: CustomerRecord,
    follow_up: FollowUp,
}

/// For the testkit, which stands in for a worker.
impl Engine {
    pub(crate) async fn follow_ups(&self) -> Result<Vec<(String, SystemTime)>, Error> {
        let (flows, ever) = (self.0.flow_names(), Timestamp::EPOCH.after(Duration::MAX));
        let all = self.0.due_records(flows, ever, u32::MAX).await?;
        let describe = |record: CustomerRecord| {
            let FollowUp { name, due, .. } = decode_record(&record.body)?;
            Ok((name, record.due.map_or(due.into(), |(_, put_off)| put_off)))
        };
        all.into_iter().map(describe).collect()
    }

    pub(crate) async fn start_follow_ups(&self) -> Result<Vec<SessionId>, Error> {
        Ok(self.0.start_follow_ups().await?.0)
    }
}

impl Core {
    /// One batch. Gives the sessions that have taken one in, and whether more may be due.
    pub(super) async fn start_follow_ups(&self) -> Result<(Vec<SessionId>, bool), Error> {
        let limit = self.runtime.limits.worker_sessions;
        let now = self.runtime.now();
        let due = self.due_records(self.flow_names(), now, limit).await?;
        let is_full = due.len() == limit as usize;
        // Those of one key go in order, and do not race for its session.
        let mut by_key = BTreeMap::<_, Vec<_>>::new();
        for record in due {
            let [.., key] = record.tags.clone();
            by_key
                .entry(key.unwrap_or_else(|| record.id.clone()))
                .or_default()
                .push(record);
        }
        let starts = by_key.into_values().map(|due| self.start_in_order(due));
        let started = join_all(starts).await.concat();
        let has_more = is_full && !started.is_empty();
        Ok((started, has_more))
    }

    async fn start_in_order(&self, records: Vec<CustomerRecord>) -> Vec<SessionId> {
        let mut started = Vec::new();
        for record in records {
            match self.start_follow_up(record).await {
                Ok(session) => started.extend(session),
                // It stays stored, and is due again when its claim runs out.
                Err(error) => tracing::warn!(code = %error.code(), "a follow-up could not begin"),
            }
        }
        started
    }

    async fn start_follow_up(&self, record: CustomerRecord) -> Result<Option<SessionId>, Error> {
        use ErrorCode::{SessionConflict, SessionGone};
        let Some(record) = self.put_off(record, self.runtime.limits.lease).await? else {
            return Ok(None);
        };
        let follow_up: FollowUp = decode_record(&record.body)?;
        let claimed = Claimed {
            core: self,
            plan: self.plan(&follow_up.flow)?,
            record,
            follow_up,
        };
        match claimed.start().await {
            Ok(None) => {}
            Err(lost) if matches!(lost.code(), SessionConflict | SessionGone) => {}
            started => return started,
        }
        self.put_off(claimed.record, WHILE_BUSY).await.map(|_| None)
    }

    /// `None` if it has changed since it was read.
    pub(super) async fn put_off(
        &self,
        mut record: CustomerRecord,
        wait: Duration,
    ) -> Result<Option<CustomerRecord>, Error> {
        let read = std::mem::replace(&mut record.version, CustomerRecord::new_version());
        if let Some((_, due)) = &mut record.due {
            *due = self.runtime.now().after(wait).into();
        }
        let store = &self.runtime.store;
        let is_put = store.put_customer(record.clone(), Some(read)).await?;
        Ok(is_put.then_some(record))
    }
}

impl Claimed<'_> {
    /// `None` if its key's session is busy.
    async fn start(&self) -> Result<Option<SessionId>, Error> {
        let Some(key) = self.follow_up.key.as_ref().map(SessionKey::of_application) else {
            return self.start_session(Box::default()).await;
        };
        let Some((id, origin)) = key.find(self.core, self.plan, self.party()).await? else {
            let origin = key.origin(self.plan.first_id(), self.party());
            return self.start_session(NewSession::with_origin(origin)).await;
        };
        let place = self.core.join(Key::Session(id))?;
        if place.queue.is_awaited() {
            return Ok(None);
        }
        let place = place.wait().await;
        if self.plan.idle_limit.is_some() {
            // That ends it if it is idle. Any other job's failure is recorded there.
            let _ = JobLoop::new(self.core, id).run_if_free(&place.queue).await;
        }
        let mut guard = LeaseGuard::new(self.core, id, &place.queue);
        let started = self.start_beside(&mut guard, origin).await;
        guard.give_up().await;
        started
    }

    /// `guard` is for the key's newest session, which has `origin`.
    async fn start_beside(
        &self,
        guard: &mut LeaseGuard<'_>,
        origin: String,
    ) -> Result<Option<SessionId>, Error> {
        let mut saved = match guard.try_acquire().await? {
            Tried::Leased(leased) if leased.origin.as_ref() == Some(&origin) => leased.saved,
            _ => return Ok(None),
        };
        let document = &mut saved.document;
        match self.offer_of(document) {
            Offer::Takes => {
                document.via = self.via(document.via.take());
                if let Some(customer) = &self.follow_up.customer {
                    document.customer = Some(customer.clone());
                }
                let ledger = self
                    .core
                    .ledger_beside_turns(saved, Some(guard.held.clone()))?;
                self.save_in(ledger.tagging_customer().with_origin(Some(origin), None))
                    .await
            }
            Offer::HasEnded => {
                let predecessor = Predecessor::new(document.id, document.revision);
                let mut new = NewSession::succeeding(self.core, document.id, |_, _| true).await?;
                (new.origin, new.predecessor) = (Some(origin), Some(predecessor));
                self.start_session(new).await
            }
            Offer::IsIdle => Ok(None),
            Offer::Declines => self.start_session(Box::default()).await,
        }
    }

    fn offer_of(&self, session: &Document) -> Offer {
        let jobs = session.jobs(Some(self.plan), self.core.runtime.now());
        let is_idle = jobs.due_event().is_some_and(|it| it.kind == JobKind::Idle);
        if session.status != Status::Running {
            return Offer::HasEnded;
        }
        if is_idle {
            return Offer::IsIdle;
        }
        let is_anothers = session
            .customer
            .iter()
            .zip(self.customer())
            .any(|(its, own)| its != own);
        let is_handed_over = session.flow.visit_of(HandOver::INFO.id.text).is_some();
        let is_suspended = session.flow.depth_of(&self.follow_up.step).is_some();
        let has_no_room = session.flow.suspended().len() >= self.core.runtime.limits.detours;
        match is_anothers || is_handed_over || is_suspended || has_no_room {
            true => Offer::Declines,
            false => Offer::Takes,
        }
    }

    async fn start_session(&self, mut new: Box<NewSession>) -> Result<Option<SessionId>, Error> {
        let follow_up = &self.follow_up;
        new.context = Context::new(follow_up.context.clone());
        new.customer.clone_from(&follow_up.customer);
        new.via = self.via(new.via.take());
        match new.origin {
            Some(_) => new
                .keyed
                .get_or_insert_default()
                .key
                .clone_from(&follow_up.key),
            None => new.address.clone_from(&follow_up.key),
        }
        let id = SessionId::random();
        let ledger = new.open(self.core, id, self.plan, self.party(), None)?;
        self.save_in(ledger).await
    }

    async fn save_in(&self, ledger: Ledger) -> Result<Option<SessionId>, Error> {
        let FollowUp {
            name,
            step,
            input,
            due,
            ..
        } = self.follow_up.clone();
        let mut session =
            OpenSession::new(ledger.taking_record(self.record.id.clone(), self.record.version));
        session.flow.mailbox_mut().add(Waiting {
            id: WorkId::random(),
            signal: FollowUpDue::INFO.id.text.into(),
            data: json::encode(&FollowUpDue { name, step, input }, "The follow-up")?.into(),
            due,
            timer: None,
        });
        session.save_edit().await?;
        Ok(Some(session.ledger().id))
    }

    /// `newest` is the way that the key last wrote by.
    fn via(&self, newest: Option<String>) -> Option<String> {
        newest
            .filter(|_| !self.follow_up.is_addressed)
            .or(self.follow_up.via.clone())
    }

    /// With none, it is about whoever has the key.
    fn customer(&self) -> Option<&str> {
        self.follow_up.customer.as_deref().or(self.party().owner)
    }

    fn party(&self) -> Party<'_> {
        Party {
            tenant: self.follow_up.tenant.as_deref(),
            owner: self
                .follow_up
                .owner
                .as_deref()
                .filter(|_| !self.follow_up.is_addressed),
        }
    }
}
