//! One running turn, with all that it has reported so far.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{Either, select};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use tokio::sync::watch;

use super::stop;
use crate::cancel::CancelToken;
use crate::data::{Message, Reply, SessionId};
use crate::engine::locks::Key;
use crate::engine::{Engine, Turn, TurnStream};
use crate::error::{Error, ErrorCode};
use crate::event::{Beginning, Event};

pub(crate) type Item = Result<Event, Error>;

/// Where a request to stop a turn may arrive.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stoppable {
    Here,
    /// The turn then asks the store once a second.
    Anywhere,
}

pub(crate) struct Run {
    /// Tells two attempts at one request apart.
    pub attempt: u32,
    pub request: Option<String>,
    /// As it was sent, before any middleware.
    pub message: Option<Message>,
    pub(super) owner: Option<String>,
    pub(super) cancel: CancelToken,
    log: watch::Sender<Log>,
}

#[derive(Default)]
struct Log {
    beginning: Option<Beginning>,
    items: Vec<Item>,
}

impl Log {
    fn ending(&self) -> Option<Result<&Reply, &Error>> {
        match self.items.last()? {
            Ok(Event::Reply(reply)) => Some(Ok(reply)),
            Ok(_) => None,
            Err(error) => Some(Err(error)),
        }
    }
}

impl Run {
    /// Its session, once it has one.
    pub fn session(&self) -> Option<SessionId> {
        match self.log.borrow().items.first()? {
            Ok(Event::Started(session)) => Some(*session),
            _ => None,
        }
    }

    /// `None` until it has its session, and for a repeat that only returns a stored reply.
    pub fn beginning(&self) -> Option<Beginning> {
        self.log.borrow().beginning.clone()
    }

    pub fn items(&self) -> Vec<Item> {
        self.log.borrow().items.clone()
    }

    pub fn reported(&self) -> usize {
        self.log.borrow().items.len()
    }

    /// The error is for a request that never became a turn.
    pub async fn started(&self) -> Result<SessionId, Error> {
        self.wait(|log| match log.items.first()? {
            Ok(Event::Started(session)) => Some(Ok(*session)),
            _ => Some(log.ending()?.map(Reply::session).map_err(Clone::clone)),
        })
        .await
    }

    pub async fn ended(&self) -> Result<Reply, Error> {
        self.wait(|log| Some(log.ending()?.cloned().map_err(Clone::clone)))
            .await
    }

    /// The items after the first `skipped`. What the turn reported at once is never split, so the
    /// last of a reply's text comes with the reply.
    pub fn batches(self: Arc<Self>, skipped: usize) -> impl Stream<Item = Vec<Item>> + use<> {
        stream::unfold((self, skipped), |(run, taken)| async move {
            let unread = |log: &Log| {
                let rest = log.items.get(taken..).unwrap_or_default();
                (!rest.is_empty() || log.ending().is_some()).then(|| rest.to_vec())
            };
            let batch = run.wait(unread).await;
            let taken = taken + batch.len();
            (!batch.is_empty()).then_some((batch, (run, taken)))
        })
    }

    async fn wait<T>(&self, found: impl Fn(&Log) -> Option<T>) -> T {
        let mut log = self.log.subscribe();
        loop {
            if let Some(found) = found(&log.borrow_and_update()) {
                return found;
            }
            // `self` has the sender, so this cannot fail.
            let _ = log.changed().await;
        }
    }
}

impl Engine {
    /// The future takes the turn, whether or not anyone reads the run.
    pub(crate) fn launch(
        &self,
        turn: Turn,
        stoppable: Stoppable,
    ) -> (Arc<Run>, impl Future<Output = Result<Reply, Error>> + use<>) {
        let run = Arc::new(Run {
            attempt: fastrand::u32(..),
            request: turn.request_id.clone(),
            message: turn.message.clone(),
            owner: turn.owner.clone(),
            cancel: CancelToken::new(),
            log: watch::Sender::default(),
        });
        let mut listing = Listing {
            engine: self.clone(),
            run: Arc::clone(&run),
            keys: Vec::new(),
        };
        match (&turn.key, self.0.plan(&turn.flow), turn.session) {
            (Some(key), Ok(plan), _) => {
                listing.add(Key::Origin(key.origin(plan.id(), run.owner.as_deref())))
            }
            (None, _, Some(session)) => listing.add(Key::Session(session)),
            _ => {}
        }
        let events = self.stream(turn.cancel_on(run.cancel.clone()));
        (run, listing.take_turn(events, stoppable))
    }
}

/// Keeps a run in the registry while its turn lasts.
struct Listing {
    engine: Engine,
    run: Arc<Run>,
    keys: Vec<Key>,
}

impl Listing {
    fn add(&mut self, key: Key) {
        if !self.keys.contains(&key) {
            self.engine.0.runs.add(key.clone(), &self.run);
            self.keys.push(key);
        }
    }

    async fn take_turn(mut self, events: TurnStream, stoppable: Stoppable) -> Result<Reply, Error> {
        let engine = self.engine.clone();
        let run = Arc::clone(&self.run);
        let recording = pin!(self.record(events));
        match stoppable {
            Stoppable::Here => recording.await,
            Stoppable::Anywhere => match select(recording, pin!(stop::obey(&engine, &run))).await {
                Either::Left(((), _)) => {}
            },
        }
        run.ended().await
    }

    async fn record(&mut self, mut events: TurnStream) {
        while let Some(first) = events.next().await {
            if let Ok(Event::Started(session)) = first {
                self.add(Key::Session(session));
            }
            let mut batch = vec![first];
            batch.extend(std::iter::from_fn(|| events.next().now_or_never()?));
            self.run.log.send_modify(|log| {
                log.beginning = log.beginning.take().or_else(|| events.take_beginning());
                log.items.append(&mut batch);
            });
        }
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        for key in &self.keys {
            self.engine.0.runs.remove(key, &self.run);
        }
        self.run.log.send_modify(|log| {
            if log.ending().is_none() {
                let dropped = Error::new(ErrorCode::Panicked, "The turn's task failed");
                log.items.push(Err(dropped));
            }
        });
    }
}
