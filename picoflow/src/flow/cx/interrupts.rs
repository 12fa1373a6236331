//! Cancellation, deadlines and panics around users' code.

use std::fmt::Display;
use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{select, select_all};
use tokio::time::Instant;

use super::TurnScope;
use crate::cancel::CancelToken;
use crate::clock::Clock;
use crate::error::{Error, ErrorCode};

#[derive(Clone, Default)]
pub(crate) struct Interrupts {
    pub cancel: Option<CancelToken>,
    pub clock: Clock,
    /// That of the outermost tool call that is running.
    deadline: Option<Instant>,
    /// The children and effects that are running. Code above them is not dropped: they stop
    /// themselves, clean up, and return the error through it.
    shields: Arc<AtomicUsize>,
}

pub(crate) struct Shield(Arc<AtomicUsize>);

impl Drop for Shield {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Relaxed);
    }
}

impl Interrupts {
    pub fn shield(&self) -> Shield {
        self.shields.fetch_add(1, Relaxed);
        Shield(Arc::clone(&self.shields))
    }

    /// For a parallel branch, whose shields are its own.
    pub fn fork(&self) -> Self {
        Self {
            shields: Arc::default(),
            ..self.clone()
        }
    }

    pub fn with_timeout(&self, timeout: Duration) -> Self {
        Self {
            deadline: self.deadline.or_else(|| self.clock.after(timeout)),
            ..self.clone()
        }
    }

    /// For work that must finish although the turn is cancelled or late.
    pub fn only_timeout(&self, timeout: Duration) -> Self {
        Self {
            cancel: None,
            deadline: self.clock.after(timeout),
            ..self.clone()
        }
    }

    pub fn check(&self, site: impl Display) -> Result<(), Error> {
        if self.cancel.as_ref().is_some_and(CancelToken::is_cancelled) {
            return Err(Error::cancelled());
        }
        if self.deadline.is_some_and(|end| self.clock.now() >= end) {
            let message = format!("{site} went past Limits::tool_timeout");
            return Err(Error::new(ErrorCode::ToolTimeout, message));
        }
        Ok(())
    }

    async fn fired(&self) {
        let cancelled = async {
            match &self.cancel {
                Some(token) => token.cancelled().await,
                None => pending().await,
            }
        };
        let late = self.clock.sleep_until(self.deadline);
        select(pin!(cancelled), pin!(late)).await;
    }

    /// Runs `work` until it ends, panics or is interrupted.
    pub async fn run<T>(
        &self,
        site: impl Display,
        mut work: impl Future<Output = T> + Unpin,
    ) -> Result<T, Error> {
        let shields = self.shields.load(Relaxed);
        // Most work is done at its first poll, and then needs no timer.
        let mut fired = None;
        let outcome = poll_fn(|task| {
            match catch_unwind(AssertUnwindSafe(|| pin!(&mut work).poll(task))) {
                Ok(Poll::Ready(value)) => return Poll::Ready(Some(Ok(value))),
                Err(panic) => return Poll::Ready(Some(Err(panic))),
                Ok(Poll::Pending) => {}
            }
            let is_shielded = self.shields.load(Relaxed) > shields;
            if is_shielded || self.cancel.is_none() && self.deadline.is_none() {
                return Poll::Pending;
            }
            let fired = fired.get_or_insert_with(|| Box::pin(self.fired()));
            fired.as_mut().poll(task).map(|()| None)
        });
        match outcome.await {
            Some(Ok(value)) => Ok(value),
            Some(Err(panic)) => Err(Error::panicked(site, &*panic)),
            None => Err(self.check(site).err().unwrap_or_else(Error::cancelled)),
        }
    }
}

impl TurnScope {
    /// Ends once a newer message has come, or the turn's reader has interrupted it.
    pub async fn interruption(&self) {
        let by_message = self.newer.iter().map(|newer| newer.first().boxed());
        let by_reader = self
            .events
            .iter()
            .map(|it| it.interruption.cancelled().boxed());
        select_all(by_message.chain(by_reader).chain([pending().boxed()])).await;
    }
}
