//! The first law: every acknowledged job ends as done once, cancelled for a recorded reason, or
//! parked, and in order.

use std::collections::BTreeSet;

use picoflow::Session;
use picoflow::signals::{Parked, Work};

use super::document::order_of;
use super::{SessionAudit, Verdict, demand};
use crate::simulation::flow::{Books, Heard};

/// A signal that its sender was told is stored.
pub struct Signalled {
    pub name: String,
    /// Only one step handles it.
    pub is_payment: bool,
    pub sent: u64,
    pub acknowledged: u64,
}

impl SessionAudit {
    /// Call it once no job is due, with a running session at the step that handles every signal.
    pub fn check_jobs(&self, session: &Session) -> Verdict {
        let books: Books = session.state().map_err(|error| error.to_string())?;
        let parked = session.parked();
        self.check_signals(&books, &parked)?;
        self.check_deliveries(&parked)?;
        // Its books begin with its origin's.
        if self.forked().is_some() {
            return Ok(());
        }
        self.check_timers(&books)?;
        self.check_refunds(&books, &parked)?;
        self.check_replies(&books)
    }

    fn check_signals(&self, books: &Books, parked: &[Parked]) -> Verdict {
        let mut names = BTreeSet::new();
        let mut signals = books.heard.iter().filter(|it| it.due.is_none());
        let doubled = signals.find(|it| !names.insert(&it.name));
        demand(doubled.is_none(), || {
            format!("{doubled:?} was handled twice")
        })?;
        for signal in &self.signals {
            let name = &signal.name;
            let place = books.heard.iter().position(|it| it.name == *name);
            demand(
                place.is_some() != self.is_parked_by_end(parked, name),
                || format!("signal {name} is lost, or both handled and parked"),
            )?;
            let ahead = &books.heard[..place.unwrap_or(books.heard.len())];
            let overtaker = ahead.iter().find(|other| self.is_behind(other, signal));
            demand(
                overtaker.is_none() || self.ever_parked.contains(name),
                || format!("{overtaker:?} overtook signal {name}"),
            )?;
        }
        Ok(())
    }

    /// Whether `job` had to wait for `signal`.
    fn is_behind(&self, job: &Heard, signal: &Signalled) -> bool {
        let sent = self.signals.iter().find(|it| it.name == job.name);
        let time = job.due.or(sent.map(|it| it.sent));
        time > Some(signal.acknowledged) && (job.could_take_payment || !signal.is_payment)
    }

    /// What was parked for any other reason has had its retry.
    pub(super) fn is_parked_by_end(&self, parked: &[Parked], text: &str) -> bool {
        let has_text = |parked: &Parked| match parked.work() {
            Work::Signal { data, .. } => data.to_string().contains(&format!("\"{text}\"")),
            _ => false,
        };
        !self.last.is_running() && parked.iter().any(has_text)
    }

    /// The end of a session cancels its timers.
    fn check_timers(&self, books: &Books) -> Verdict {
        demand(books.stray_rings.is_empty(), || {
            format!("cancelled timers fired: {:?}", books.stray_rings)
        })?;
        demand(books.armed.is_none() || !self.last.is_running(), || {
            format!("the timer of {:?} never fired", books.armed)
        })
    }

    /// A call that is cut short is not made again, and its result says so.
    fn check_refunds(&self, books: &Books, parked: &[Parked]) -> Verdict {
        let parked = parked.iter().filter_map(|parked| match parked.work() {
            Work::Approval { calls, .. } => Some(order_of(&calls[0])),
            _ => None,
        });
        let excused = Vec::from_iter(parked.chain(self.cut_short.values().cloned()));
        for order in self.approved.values().chain(&books.refunds) {
            let approvals = self.approved.values().filter(|it| *it == order).count();
            let runs = books.refunds.iter().filter(|it| *it == order).count();
            let excuses = excused.iter().filter(|it| *it == order).count();
            demand(runs <= approvals && approvals <= runs + excuses, || {
                format!("refund {order} was approved {approvals} times, and ran {runs} times")
            })?;
        }
        Ok(())
    }

    pub(super) fn delivered_texts(&self) -> impl Iterator<Item = &String> {
        self.delivered.iter().map(|id| &self.posted[id].0)
    }

    fn check_deliveries(&self, parked: &[Parked]) -> Verdict {
        demand(self.last.outbox.is_empty(), || {
            "a reply was never delivered".into()
        })?;
        self.staff_messages.iter().try_for_each(|text| {
            let copies = self.delivered_texts().filter(|it| *it == text).count();
            demand(
                copies == usize::from(!self.is_parked_by_end(parked, text)),
                || format!("staff's '{text}' was delivered {copies} times"),
            )
        })
    }

    /// Its caller need not have heard it, so the session's memory counts too.
    fn was_answered_with(&self, text: &str) -> bool {
        let memory = self.last.flow.memory.values().flat_map(|it| &it.messages);
        let is_kept = memory.into_iter().any(|message| message.text() == text);
        let was_given = self.turns.iter().any(|it| it.reply == text) || self.spoken.contains(text);
        was_given || self.last.keyed.is_none() && is_kept
    }

    /// A handler that runs within a user's turn gives that turn its reply.
    fn check_replies(&self, books: &Books) -> Verdict {
        let handlers = self
            .delivered_texts()
            .filter(|it| books.replies.contains(it));
        let delivered = Vec::from_iter(handlers);
        let expected = books.replies.iter().filter(|it| delivered.contains(it));
        demand(expected.eq(delivered.iter().copied()), || {
            format!(
                "{delivered:?} were delivered, and the handlers gave {:?}",
                books.replies
            )
        })?;
        let is_told = |text: &&String| delivered.contains(text) || self.was_answered_with(text);
        let lost = books.replies.iter().find(|text| !is_told(text));
        demand(lost.is_none(), || format!("the reply {lost:?} is lost"))?;
        let said = self.last.said();
        let lost = books
            .news
            .iter()
            .find(|it| !said.contains(&***it) && !self.taken_back.contains(*it));
        demand(lost.is_none(), || format!("the model never got {lost:?}"))
    }
}
