//! One request, from its arrival to its reply.

use std::pin::pin;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde_json::value::RawValue;
use tracing::Span;

use crate::data::{SessionId, Timestamp, WorkId};
use crate::engine::lease::LeaseGuard;
use crate::engine::slots::{BurstMessage, InBurst, Key};
use crate::engine::{Core, Turn, input, stored};
use crate::error::Error;
use crate::event::EventQueue;
use crate::flow::config::Bursts;
use crate::flow::cx::Interrupts;
use crate::flow::plan::Plan;
use crate::queue::TurnLock;
use crate::session::{QueuedRecord, Saved};
use crate::store::Predecessor;
use crate::telemetry;

pub(super) struct Request<'a> {
    pub core: &'a Core,
    pub plan: &'a Arc<Plan>,
    pub turn: Box<Turn>,
    pub context: Option<Arc<RawValue>>,
    /// Of the content, if the request has an id. With middleware it is known only once that has run.
    pub digest: Mutex<Option<String>>,
    pub interrupts: Interrupts,
    pub events: Option<Arc<EventQueue>>,
    /// Its place among the messages for its session, if the flow merges bursts.
    pub burst: Option<InBurst<'a>>,
    /// The first that it joined, which later turns of its session join too.
    pub queue: OnceLock<Arc<TurnLock>>,
    /// The last session that could not take it, as that was then.
    pub passed_over: Mutex<Option<Predecessor>>,
    pub arrived: Timestamp,
    /// Another turn had its session first.
    pub has_waited: AtomicBool,
    pub ticket: Mutex<OwnTicket>,
    pub span: &'a Span,
}

/// What a request knows of the turns that wait with it on other replicas.
#[derive(Default)]
pub(super) struct OwnTicket {
    /// It is made when it is first needed.
    pub id: Option<WorkId>,
    /// It may be in an inbox, and has been neither used nor withdrawn.
    pub is_out: bool,
    /// The tickets that it has stopped waiting for.
    pub no_shows: Vec<WorkId>,
}

/// How a request came by its session.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Found<'a> {
    ById,
    /// An earlier attempt at this request began it.
    ByOrigin,
    /// With the origin that it must still have.
    UnderKey(&'a str),
}

impl<'a> Request<'a> {
    pub fn new(
        core: &'a Core,
        plan: &'a Arc<Plan>,
        mut turn: Box<Turn>,
        events: Option<Arc<EventQueue>>,
        span: &'a Span,
    ) -> Result<Self, Error> {
        let limit = core.runtime.limits.message_bytes;
        let context = input::prepare(&mut turn, &plan.middleware, limit)?;
        let mut interrupts = Interrupts::default();
        interrupts.cancel = turn.cancel.take();
        if let Some(events) = &events {
            interrupts.clock = events.clock.clone();
        }
        let request = Self {
            burst: join_burst(core, plan, &turn),
            queue: OnceLock::new(),
            passed_over: Mutex::default(),
            core,
            plan,
            turn,
            context,
            digest: Mutex::default(),
            interrupts,
            events,
            arrived: core.runtime.now(),
            has_waited: AtomicBool::new(false),
            ticket: Mutex::default(),
            span,
        };
        if !request.has_screens() {
            request.note_digest(request.turn.message.as_ref(), request.turn.consent.as_ref())?;
        }
        Ok(request)
    }

    pub fn may_have(&self, saved: &Saved) -> Result<bool, Error> {
        stored::is_for(self.core, &saved.document, self.plan, self.turn.party())
    }

    pub fn queue(&self) -> &Arc<TurnLock> {
        self.queue.get_or_init(Arc::default)
    }

    /// Make it under the session's lock.
    pub fn lease_guard(&self, session: SessionId) -> LeaseGuard<'a> {
        LeaseGuard::new(self.core, session, self.queue())
    }

    pub async fn unless_cancelled<T>(
        &self,
        wait: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        self.interrupts.run("The turn", pin!(wait)).await?
    }

    pub async fn load(&self, id: SessionId) -> Result<Option<Saved>, Error> {
        match stored::load(self.core, id).await? {
            Some(saved) if self.may_have(&saved)? => Ok(Some(saved)),
            _ => Ok(None),
        }
    }

    /// Call it before an enqueued turn begins, which may be long after its record was read.
    pub async fn queued_record(&self) -> Result<Option<Box<QueuedRecord>>, Error> {
        let Some(place) = &self.turn.place else {
            return Ok(None);
        };
        let read = QueuedRecord::read(&self.core.runtime.store, &place.record);
        Ok(Some(Box::pin(read).await?.into()))
    }

    pub fn announce(&self, session: SessionId) {
        telemetry::record_session(self.span, session);
        if let Some(events) = &self.events {
            events.start(session);
        }
    }
}

fn join_burst<'a>(core: &'a Core, plan: &Plan, turn: &Turn) -> Option<InBurst<'a>> {
    if turn.bursts(plan.bursts) == Bursts::Queue || turn.message.is_none() || turn.consent.is_some()
    {
        return None;
    }
    let key = match &turn.key {
        Some(key) => Key::Origin(key.origin(plan.first_id(), turn.party())),
        None => Key::Session(turn.session?),
    };
    let message = BurstMessage {
        flow: plan.id(),
        tenant: turn.tenant.clone(),
        owner: turn.owner.clone(),
        request: turn.request_id.clone(),
        newer: Arc::default(),
    };
    Some(core.slots.join_burst(key, message))
}
