//! Turns that are stored before they run, so that a webhook can be acknowledged at once.
//!
//! Each waits in a record of its own, since the session that will take it may not exist yet. Beginning one twice is
//! safe: its first save needs that record, and from then on it has a receipt. So whoever runs a key's turn first runs
//! those before it, whose replica may have died.

use std::sync::Arc;
use std::time::Duration;

use uuid::Uuid;

use crate::data::{Answer, SessionId, digest};
use crate::document::{Document, QueuedTurn, Tag};
use crate::engine::in_flight::Token;
use crate::engine::keys::{Party, SessionKey};
use crate::engine::line::Place;
use crate::engine::new_session::NewSession;
use crate::engine::shared::is_outage;
use crate::engine::{Engine, Turn, input};
use crate::error::{Error, ErrorCode};
use crate::runner::Consent;
use crate::session::{OpenSession, QueuedRecord, decode_record};
use crate::store::{CustomerQuery, CustomerRecord, Store};

/// For so long, a turn that cannot begin is tried again after each lease.
const PATIENCE: Duration = Duration::from_mins(10);

/// A record that no other task of this process will run.
struct Taken {
    engine: Engine,
    origin: String,
    turn: QueuedTurn,
    place: Arc<Place>,
}

impl Engine {
    /// Stores a turn, and returns before it runs: for a webhook that must be answered soon. Once this succeeds, the turn
    /// survives a crash. It needs a [key](Turn::key), and a [worker](Self::worker), which delivers its reply. If the
    /// turn fails, `apology` is delivered instead.
    ///
    /// ```
    /// # use picoflow::prelude::*;
    /// async fn webhook(engine: &Engine, id: &str, from: &str, text: &str) -> Result<()> {
    ///     let turn = Turn::new("Booking").key(from).request_id(id).message(text);
    ///     Ok(engine.enqueue(turn, "Sorry, that went wrong. Please write again.").await?)
    /// }
    /// ```
    ///
    /// A key's turns run in order, so one that meets an outage or a deploy holds back those after it.
    /// With [`Limits::queued_turns`](crate::Limits::queued_turns) of them waiting, the error is
    /// [`SessionBusy`](ErrorCode::SessionBusy). The message is [redacted](crate::Middleware::redact) before it is stored.
    /// Other middleware sees it when the turn runs, and its stored copy is deleted when that ends.
    pub async fn enqueue(&self, turn: Turn, apology: impl Into<String>) -> Result<(), Error> {
        let core = &self.0;
        let _in_flight = core.begin_work()?;
        core.check_keys().await?;
        let (id, turn) = self.to_queued(turn, apology.into())?;
        let tenant = turn.tenant.as_deref();
        let key_tag = Tag::key(tenant, &turn.key);
        let mut line = self.line_of(&key_tag).await?;
        if line.iter().any(|(waiting, _)| *waiting == id) {
            return Ok(());
        }
        let limit = core.runtime.limits.queued_turns;
        if line.len() > limit {
            let message = format!(
                "The key has as many turns waiting as Limits::queued_turns, which is {limit}"
            );
            return Err(Error::new(ErrorCode::SessionBusy, message));
        }
        let number = line.last().map_or(0, |(_, last)| last.number + 1);
        let turn = QueuedTurn { number, ..turn };
        let owner_tag = turn
            .owner
            .as_ref()
            .map(|owner| Tag::customer(turn.tenant.as_deref(), owner));
        let recovered_at = core.runtime.now().after(core.runtime.limits.lease);
        let record = CustomerRecord {
            id: id.clone(),
            version: CustomerRecord::new_version(),
            tags: [None, owner_tag, Some(key_tag)],
            due: Some((QueuedTurn::KIND.into(), recovered_at.into())),
            body: serde_json::to_string(&turn).map_err(Document::unwritable)?,
        };
        core.runtime.store.put_customer(record, None).await?;
        line.push((id, turn));
        self.start(line);
        Ok(())
    }

    /// With the id of its record.
    fn to_queued(&self, mut turn: Turn, apology: String) -> Result<(String, QueuedTurn), Error> {
        let plan = self.plan(&turn.flow)?;
        let limit = self.0.runtime.limits.message_bytes;
        let context = input::prepare(&mut turn, &plan.middleware, limit)?;
        let key = turn
            .key
            .take()
            .ok_or_else(|| Error::invalid("A turn that is enqueued needs a key"))?;
        let request = turn
            .request_id
            .take()
            .unwrap_or_else(|| Uuid::new_v4().to_string());
        let now = self.0.runtime.now();
        let queued = QueuedTurn {
            number: 0,
            queued_at: now,
            sent_at: turn.sent_at.unwrap_or(now).min(now),
            flow: plan.first_id().into(),
            key: key.text,
            request,
            tenant: turn.tenant,
            owner: turn.owner,
            author: turn.author,
            via: turn.via,
            context,
            message: turn.message,
            consent: turn.consent.map(|it| (it.approval, it.denial)),
            apology,
        };
        let digest = digest(&[&queued.origin(), &queued.request]);
        Ok((format!("{} {digest}", QueuedTurn::KIND), queued))
    }

    /// The turns that wait under a key, in order.
    async fn line_of(&self, key_tag: &str) -> Result<Vec<(String, QueuedTurn)>, Error> {
        let query = CustomerQuery::Tagged(key_tag.into());
        let records = self.store().customers(&query).await?;
        let records = records.into_iter().filter(|it| QueuedTurn::has_id(&it.id));
        let decode = |it: CustomerRecord| Ok((it.id, decode_record::<QueuedTurn>(&it.body)?));
        let mut line: Vec<_> = records.map(decode).collect::<Result<_, Error>>()?;
        line.sort_by_key(|(_, turn)| (turn.number, turn.queued_at));
        Ok(line)
    }

    /// They run together, so that they can merge as a burst. The session takes them in this order.
    fn start(&self, waiting: Vec<(String, QueuedTurn)>) {
        let mut tasks = Vec::new();
        // All at once, or one could fail and leave its line before the next has joined it.
        self.0.queued.send_modify(|lines| {
            for (id, turn) in waiting {
                let origin = turn.origin();
                let line = lines.entry(origin.clone()).or_default();
                if line.running.insert(id.clone()) {
                    let (engine, place) = (self.clone(), line.place(id).into());
                    let taken = Taken {
                        engine,
                        origin,
                        turn,
                        place,
                    };
                    tasks.push(line.in_order(taken.run(self.0.turns.token())));
                }
            }
        });
        tasks.into_iter().for_each(|task| drop(tokio::spawn(task)));
    }

    /// Starts one batch of the turns whose replica has not finished them.
    pub(super) async fn recover_queued(&self) -> Result<(), Error> {
        let (core, limits) = (&self.0, &self.0.runtime.limits);
        let (kinds, now) = (vec![QueuedTurn::KIND], core.runtime.now());
        for record in core.due_records(kinds, now, limits.worker_sessions).await? {
            let claimed = core.put_off(record, limits.lease).await?;
            if let Some([_, _, Some(key_tag)]) = claimed.map(|it| it.tags) {
                self.start(self.line_of(&key_tag).await?);
            }
        }
        Ok(())
    }

    /// Waits for those that this process is running now.
    pub(super) async fn finish_queued(&self) {
        let mut lines = self.0.queued.subscribe();
        let awaited = lines
            .borrow()
            .values()
            .flat_map(|it| it.running.clone())
            .collect();
        // It fails only with no sender, and the engine has one.
        let _ = lines
            .wait_for(|lines| lines.values().all(|it| it.running.is_disjoint(&awaited)))
            .await;
    }
}

impl QueuedTurn {
    fn party(&self) -> Party<'_> {
        let (tenant, owner) = (self.tenant.as_deref(), self.owner.as_deref());
        Party { tenant, owner }
    }

    fn origin(&self) -> String {
        SessionKey::of_application(&self.key).origin(&self.flow, self.party())
    }
}

impl Taken {
    async fn run(self, _in_flight: Token) {
        if let Err(error) = self.settle().await {
            tracing::warn!(code = %error.code(), "a queued turn is left to a worker");
        }
    }

    async fn settle(&self) -> Result<(), Error> {
        let answered = self.answer().await;
        self.place.leave(answered.is_err());
        answered?;
        self.engine
            .store()
            .delete_customer(&self.place.record)
            .await?;
        Ok(())
    }

    /// It fails if the turn must be tried again.
    async fn answer(&self) -> Result<(), Error> {
        use ErrorCode::*;
        let Err(error) = self.engine.run(self.to_turn()).await else {
            return Ok(());
        };
        match error.code() {
            _ if self.place.is_held_back() || self.waits_out(&error) => Err(error),
            // A later turn or another replica has answered it, or its customer was erased.
            RequestAbandoned | RequestIdReused | SessionGone => Ok(()),
            _ => match self.apologise(&error).await {
                Err(settled) if settled.code() == RequestAbandoned => Ok(()),
                apologised => apologised,
            },
        }
    }

    fn waits_out(&self, error: &Error) -> bool {
        use ErrorCode::*;
        let is_patient = self.engine.0.runtime.now() < self.turn.queued_at.after(PATIENCE);
        match error.code() {
            SessionBusy | SessionConflict | SessionTooNew | FlowNotFound => is_patient,
            _ => is_outage(error),
        }
    }

    fn to_turn(&self) -> Turn {
        let queued = self.turn.clone();
        Turn {
            key: Some(SessionKey::of_application(queued.key)),
            place: Some(Arc::clone(&self.place)),
            delivers: true,
            request_id: Some(queued.request),
            sent_at: Some(queued.sent_at),
            tenant: queued.tenant,
            owner: queued.owner,
            author: queued.author,
            via: queued.via,
            context: Ok(queued.context.map(|json| (*json).to_owned())),
            message: queued.message,
            consent: queued
                .consent
                .map(|(approval, denial)| Consent { approval, denial }),
            ..Turn::new(queued.flow)
        }
    }

    async fn apologise(&self, error: &Error) -> Result<(), Error> {
        let record = QueuedRecord::read(self.engine.store(), &self.place.record).await?;
        let apology = Answer {
            text: self.turn.apology.clone(),
            ..Answer::default()
        };
        let add_apology = |session: &mut OpenSession| {
            session.apologise(&self.turn.request, &apology, error);
            Ok(())
        };
        if let Some(session) = error.session() {
            match self.engine.amend(session, add_apology).await {
                Err(unsaved) if !self.waits_out(&unsaved) => {}
                outcome => return outcome,
            }
        }
        // The turn's own session was never stored, or cannot be opened.
        let mut session = self.ended_session(record)?;
        add_apology(&mut session)?;
        match session.save_edit().await {
            // Its origin is taken, so an earlier try has apologised.
            Err(lost) if lost.code() == ErrorCode::SessionConflict => Ok(()),
            saved => saved,
        }
    }

    fn ended_session(&self, record: QueuedRecord) -> Result<OpenSession, Error> {
        let (core, turn) = (&self.engine.0, &self.turn);
        let new = NewSession {
            origin: Some(digest(&["apology", &self.place.record])),
            address: Some(turn.key.clone()),
            via: turn.via.clone(),
            ..NewSession::default()
        };
        let plan = core.plan(&turn.flow)?;
        let ledger = new.open(core, SessionId::random(), plan, turn.party(), None)?;
        // No receipt in the key's own sessions keeps the turn from running again, so this save deletes its record.
        // A try on another replica that has already saved goes on, and its reply follows the apology.
        let mut session = OpenSession::new(ledger.settling(Some(record.into())));
        session.end();
        Ok(session)
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        self.engine.0.queued.send_modify(|lines| {
            if let Some(line) = lines.get_mut(&self.origin)
                && line.running.remove(&self.place.record)
                && line.running.is_empty()
            {
                lines.remove(&self.origin);
            }
        });
    }
}
