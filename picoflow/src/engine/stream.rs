use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use futures_util::future::BoxFuture;
use futures_util::{Stream, StreamExt};

use super::{Engine, Turn};
use crate::data::Reply;
use crate::error::Error;
use crate::event::{Event, EventQueue};

/// A running turn, as a `Stream` of [`Event`]s. Its last item is [`Event::Reply`] or an error.
///
/// The turn advances only while the stream is read, so a slow reader slows it down and nothing
/// piles up. The reader's pauses count against no timeout. Dropping the stream drops the turn.
///
/// ```
/// # use picoflow::{Engine, Error, Event, Turn};
/// async fn print(engine: &Engine, turn: Turn) -> Result<(), Error> {
///     let mut events = engine.stream(turn);
///     while let Some(event) = events.next_event().await? {
///         match event {
///             Event::Text(text) => print!("{text}"),
///             Event::Discard => println!(" [discarded]"),
///             _ => {}
///         }
///     }
///     Ok(())
/// }
/// ```
#[must_use = "the turn does not run until the stream is read"]
pub struct TurnStream {
    events: Arc<EventQueue>,
    turn: Option<BoxFuture<'static, Result<Reply, Error>>>,
    failure: Option<Error>,
}

impl TurnStream {
    /// Also reports hooks, model calls and warnings. These show prompts: keep them from end users.
    pub fn detailed(self) -> Self {
        self.events.set_detailed();
        self
    }

    /// For a reader that cannot take text back, such as a voice. There is then no [`Event::Discard`]. Text that led to a
    /// tool call, or whose attempt failed, is followed by a line break and kept among the [remarks](Reply::remarks).
    /// Text that a hook or middleware checks is held until it has passed, as in any stream.
    pub fn spoken(self) -> Self {
        self.events.set_spoken();
        self
    }

    /// Ends the turn at the model call that its step is making, or at the next. The reply is then the text so far, which
    /// may be none. A tool, a hook, a child or an effect is never cut. Read on until the reply, which saves the turn.
    pub fn interrupt(&self) {
        self.events.interruption.cancel();
    }

    /// The next event, or `None` after the last.
    pub async fn next_event(&mut self) -> Result<Option<Event>, Error> {
        self.next().await.transpose()
    }

    #[cfg(feature = "server")]
    pub(super) fn take_beginning(&self) -> Option<crate::event::Beginning> {
        self.events.beginning.lock().take()
    }

    fn end(&mut self, outcome: Result<Reply, Error>) {
        self.turn = None;
        match outcome {
            Ok(reply) => {
                self.events.settle(reply.text());
                self.events.push(Event::Reply(reply));
            }
            Err(error) => {
                self.events.discard();
                self.failure = Some(error);
            }
        }
    }

    fn advance(&mut self, task: &mut Context<'_>) -> Poll<Option<Result<Event, Error>>> {
        loop {
            if let Some(event) = self.events.pop() {
                return Poll::Ready(Some(Ok(event)));
            }
            match self.turn.as_mut().map(|turn| turn.as_mut().poll(task)) {
                None => return Poll::Ready(self.failure.take().map(Err)),
                Some(Poll::Ready(outcome)) => self.end(outcome),
                Some(Poll::Pending) => {
                    return self
                        .events
                        .pop_or_wait(task.waker())
                        .map_or(Poll::Pending, |event| Poll::Ready(Some(Ok(event))));
                }
            }
        }
    }
}

impl Stream for TurnStream {
    type Item = Result<Event, Error>;

    fn poll_next(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        self.events.clock.resume();
        let next = self.advance(task);
        if next.is_ready() {
            self.events.clock.pause();
        }
        next
    }
}

impl fmt::Debug for TurnStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TurnStream")
            .field("running", &self.turn.is_some())
            .finish_non_exhaustive()
    }
}

impl Engine {
    /// Runs one turn as a stream of [`Event`](crate::Event)s, which ends with the reply or an error.
    pub fn stream(&self, turn: Turn) -> TurnStream {
        let engine = self.clone();
        let events = Arc::new(EventQueue::new());
        let sender = Some(Arc::clone(&events));
        let running = async move { engine.run_with(Box::new(turn), sender).await };
        TurnStream {
            events,
            turn: Some(Box::pin(running)),
            failure: None,
        }
    }
}
