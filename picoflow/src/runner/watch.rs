//! Waits for one model call, unless it goes silent, takes too long or is interrupted, and reports how it went.

use std::future::pending;
use std::pin::pin;
use std::time::Duration;

use futures_util::future::{BoxFuture, Either, select};
use parking_lot::Mutex;
use tokio::time::Instant;
use tracing::{Instrument, Span};

use crate::clock::Clock;
use crate::data::{Model, Usage};
use crate::error::Error;
use crate::event::Event;
use crate::flow::cx::{Cx, Site};
use crate::flow::policy::Budget;
use crate::provider::{ProviderError, ProviderErrorKind, ToolSpec};
use crate::telemetry::{self, Measurement};

type Work<'a, T> = BoxFuture<'a, Result<T, ProviderError>>;

pub(super) struct Call<'a> {
    pub operation: &'static str,
    pub vendor: Option<&'a str>,
    pub model: &'a Model,
    pub prompt: &'a str,
    pub context: Option<&'a str>,
    pub tools: &'a [ToolSpec],
    pub budget: &'a Budget,
    pub span: &'a Span,
    pub pulse: &'a Pulse,
    /// It is a step's own call, and not a summary's or one of users' code.
    pub may_be_cut: bool,
}

/// A model's signs of life.
#[derive(Default)]
pub(super) struct Pulse(Mutex<Beats>);

#[derive(Default)]
struct Beats {
    first: Option<Instant>,
    last: Option<Instant>,
    has_stopped: bool,
}

impl Pulse {
    pub fn beat(&self, clock: &Clock) {
        let (mut beats, now) = (self.0.lock(), clock.now());
        beats.first.get_or_insert(now);
        beats.last = Some(now);
    }

    pub fn has_stopped(&self) -> bool {
        self.0.lock().has_stopped
    }
}

impl Call<'_> {
    /// With the time that it took, or `None` if it was interrupted.
    pub async fn run<T>(
        &self,
        cx: &Cx,
        work: Work<'_, T>,
        usage_of: fn(&mut T) -> &mut Usage,
    ) -> Result<Option<(Result<T, ProviderError>, Duration)>, Error>
    where
        T: Send,
    {
        let (runtime, clock) = (&cx.turn.runtime, &cx.interrupts.clock);
        let started = clock.now();
        let (work, late) = (self.queued(cx, work), pin!(self.late(cx, started)));
        let work = pin!(select(work, late).instrument(self.span.clone()));
        let interruption = pin!(self.interruption(cx));
        let race = cx
            .interrupts
            .run(Site::Step(cx.step_id()), select(interruption, work));
        let mut result = match race.await? {
            Either::Left(_) => return Ok(None),
            Either::Right((Either::Left((result, _)), _)) => result,
            Either::Right((Either::Right((late, _)), _)) => Err(late),
        };
        let priced = |usage| {
            runtime
                .providers
                .priced(self.model, usage, || runtime.now())
        };
        let usage = match &mut result {
            Ok(response) => {
                let usage = usage_of(response);
                *usage = priced(*usage);
                *usage
            }
            Err(error) if error.usage().is_zero() => Usage::default(),
            Err(error) => {
                *error = error.clone().with_usage(priced(error.usage()));
                error.usage()
            }
        };
        let is_timed = cx.turn.events.is_some() || cx.traces() || runtime.observer.is_some();
        let elapsed = if is_timed {
            clock.now() - started
        } else {
            Duration::ZERO
        };
        self.report(cx, usage, started, elapsed, result.as_ref().err());
        Ok(Some((result, elapsed)))
    }

    /// A wait for a place counts as the model's silence.
    fn queued<'w, T: Send + 'w>(&'w self, cx: &'w Cx, work: Work<'w, T>) -> Work<'w, T> {
        let Some(queue) = cx.turn.runtime.providers.caps.get(self.model.provider()) else {
            return work;
        };
        Box::pin(async move {
            let _place = queue.enter(cx.tenant()).await;
            self.pulse.0.lock().last = Some(cx.interrupts.clock.now());
            work.await
        })
    }

    /// Ends once the call has taken too long.
    async fn late(&self, cx: &Cx, started: Instant) -> ProviderError {
        let timed_out = |message| ProviderError::new(ProviderErrorKind::Timeout, message);
        let (clock, timeout) = (&cx.interrupts.clock, self.budget.timeout);
        let is_first_silence = cx.spent.silences == 0;
        let patience = match self.budget.limits_silence {
            true if is_first_silence => cx.limits().model_silence,
            true => cx.limits().model_silence / 2,
            false => timeout,
        };
        loop {
            let last = self
                .pulse
                .0
                .lock()
                .last
                .filter(|_| self.budget.limits_silence);
            let quiet_for_too_long = last
                .map_or(Duration::ZERO, |last| last - started)
                .saturating_add(patience);
            clock
                .sleep_until(started.checked_add(quiet_for_too_long.min(timeout)))
                .await;
            if timeout <= quiet_for_too_long {
                // A model that writes for all of the default time is in a loop, and would be again.
                let late = timed_out(format!("no answer within {timeout:?}"));
                return late.with_retryable(!self.budget.limits_silence);
            }
            let mut beats = self.pulse.0.lock();
            if beats.last == last {
                beats.has_stopped = true;
                let message = format!(
                    "it sent nothing for {patience:?}. If it needs longer, raise Limits::model_silence"
                );
                return timed_out(message).with_retryable(is_first_silence);
            }
        }
    }

    /// Ends once a newer message, or the turn's reader, should interrupt the call.
    async fn interruption(&self, cx: &Cx) {
        let may_be_cut = self.may_be_cut && !cx.is_child() && !cx.is_completed();
        match may_be_cut && (cx.turn.newer.is_some() || cx.turn.events.is_some()) {
            true => Box::pin(cx.turn.interruption()).await,
            false => pending().await,
        }
    }

    fn report(
        &self,
        cx: &Cx,
        usage: Usage,
        started: Instant,
        elapsed: Duration,
        error: Option<&ProviderError>,
    ) {
        if let Some(error) = error {
            telemetry::record_error(self.span, error.code());
        }
        if error.is_none() || !usage.is_zero() {
            telemetry::record_usage(self.span, usage);
        }
        cx.turn.runtime.observe(|| Measurement::ModelCall {
            flow: cx.turn.plan.id(),
            operation: self.operation,
            provider: self.vendor.unwrap_or(self.model.provider()),
            model: self.model.name(),
            usage,
            dollars: cx.turn.runtime.providers.dollars_of(usage),
            elapsed,
            first_chunk: self.pulse.0.lock().first.map(|first| first - started),
            error: error.map(ProviderError::kind),
        });
        cx.emit_detail(|| Event::ModelCalled {
            step: cx.step_id(),
            model: self.model.clone(),
            prompt: self.prompt.to_owned(),
            added_context: self.context.map(Into::into),
            tools: self
                .tools
                .iter()
                .map(|tool| tool.name().to_owned())
                .collect(),
            usage,
            elapsed,
            error: error.cloned(),
        });
    }
}
