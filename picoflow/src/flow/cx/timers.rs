use std::time::{Duration, SystemTime};

use super::Cx;
use crate::data::{Timestamp, WorkId};
use crate::document::Waiting;
use crate::error::{Error, ErrorCode};
use crate::flow::signal::Signal;
use crate::json;
use crate::limits::within;

impl Cx {
    /// The time that timers go by: the machine's, or the [engine's own](crate::EngineBuilder::clock).
    pub fn now(&self) -> SystemTime {
        self.session.ledger().now().into()
    }

    /// Has `signal` reach this session after `wait`, in place of any timer that has this `name`. It
    /// is saved with the turn, and stays when the step is left. The session's end cancels it, so a hook or tool
    /// that sets one cannot also finish the session: use [`follow_up`](Self::follow_up) for that.
    ///
    /// Written as `cx.schedule::<T>(..)`, it fails to compile unless the flow handles `T`.
    ///
    /// Without the turbofish, or in a function outside the impl, an unhandled signal is `SIGNAL_NOT_HANDLED` at the
    /// call. A timer is undone with whatever undoes the turn's state. Timers go by each replica's own clock, so keep
    /// those in step.
    ///
    /// ```
    /// # use picoflow::prelude::*;
    /// #[signal]
    /// struct Reminder;
    ///
    /// fn remind_tomorrow(cx: &mut Cx) -> Result<()> {
    ///     Ok(cx.schedule::<Reminder>("reminder", std::time::Duration::from_secs(86_400), &Reminder)?)
    /// }
    /// ```
    pub fn schedule<S: Signal>(
        &mut self,
        name: &str,
        wait: Duration,
        signal: &S,
    ) -> Result<(), Error> {
        self.set_timer(name, self.session.ledger().now().after(wait), signal)
    }

    /// As [`schedule`](Self::schedule), for a time. One in the past is due at once.
    pub fn schedule_at<S: Signal>(
        &mut self,
        name: &str,
        time: SystemTime,
        signal: &S,
    ) -> Result<(), Error> {
        self.set_timer(name, Timestamp::from(time).after(Duration::ZERO), signal)
    }

    /// Cancels the timer with this name, even one that is due, and says whether there was one.
    pub fn unschedule(&mut self, name: &str) -> bool {
        let flow = &mut self.session.flow;
        flow.mailbox().is_some() && flow.mailbox_mut().unschedule(name)
    }

    pub(super) fn check_no_new_timer(&self) -> Result<(), Error> {
        let mut signals = self.session.flow.signals();
        let timer = signals.find(|it| Some(it.id) == self.new_timer);
        timer
            .and_then(|it| it.timer.as_deref())
            .map_or(Ok(()), |name| Err(lost(name)))
    }

    fn set_timer<S: Signal>(
        &mut self,
        name: &str,
        due: Timestamp,
        signal: &S,
    ) -> Result<(), Error> {
        let id = S::INFO.id.text;
        let data = json::encode(signal, format_args!("Signal '{id}'"))?;
        let limits = self.limits();
        within(
            name.len() + data.get().len(),
            limits.signal_bytes,
            "signal_bytes",
        )?;
        self.turn.plan.check_depth(id, &data)?;
        self.turn.plan.check_signal(id, &data)?;
        let timers = self
            .session
            .flow
            .signals()
            .filter_map(|it| it.timer.as_deref());
        let others = timers.filter(|other| *other != name).count();
        within(others + 1, limits.waiting_signals, "waiting_signals")?;

        match self.is_completed() {
            // An error would have a call that staff approved after the end tried again and again.
            true if self.turn.is_unasked => self.warn(lost(name).to_string()),
            true => return Err(lost(name)),
            false => {}
        }
        self.session.flow.mailbox_mut().add(Waiting {
            id: *self.new_timer.insert(WorkId::random()),
            signal: id.into(),
            data: data.into(),
            due,
            timer: Some(name.into()),
        });
        Ok(())
    }
}

fn lost(timer: &str) -> Error {
    let message = format!(
        "Timer '{timer}' would never fire, since its session ends. For what outlives a session, use cx.follow_up::<Step>(..)"
    );
    Error::new(ErrorCode::InvalidRoute, message)
}
