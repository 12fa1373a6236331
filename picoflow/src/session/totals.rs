//! Works out what one save adds to the reports.

use std::borrow::Cow;
use std::sync::Arc;

use super::{Activity, Ledger};
use crate::data::{Status, Timestamp};
use crate::document::{Count, Document, FlowState, Funnel, Stop};
use crate::store::{Additions, Total};

struct Changes {
    variant: Cow<'static, str>,
    totals: Vec<Total>,
}

impl Changes {
    fn add(&mut self, day: u32, count: Count<'_>, ends: Option<Timestamp>, amount: i64) {
        if amount != 0 {
            self.totals.push(Total {
                day,
                variant: self.variant.clone(),
                name: count.name(),
                ends: ends.map(Into::into),
                amount,
            });
        }
    }
}

impl Ledger {
    /// Also brings the document's funnel up to date. A session counts on the day that it began, so that a day's rates
    /// are of that day's sessions. Cost and failures count on their own day, as on a bill.
    pub(super) fn plan_totals(
        &self,
        document: &mut Document,
        flow: &FlowState,
        has_failed: bool,
    ) -> Option<Additions> {
        if !self.runtime.keeps_reports && document.funnel.is_none() {
            return None;
        }
        let handlers = self.handlers.as_ref()?;
        let (now, is_fork) = (document.updated_at, document.is_fork());
        let variant = document.variant.clone().filter(|_| !is_fork);
        let mut changes = Changes {
            variant: variant.unwrap_or_default(),
            totals: Vec::new(),
        };
        let (today, spending) = (Count::day_of(now), *self.spending.lock());
        changes.add(
            today,
            Count::Nanodollars,
            None,
            spending.nanodollars.cast_signed(),
        );
        changes.add(
            today,
            Count::UnpricedCalls,
            None,
            spending.unpriced_calls.into(),
        );
        changes.add(
            today,
            Count::FailedTurns,
            None,
            (has_failed && !is_fork).into(),
        );

        if let Some(funnel) = document
            .funnel
            .as_mut()
            .filter(|_| self.activity == Activity::Turn)
        {
            let day = Count::day_of(document.created_at);
            count_milestones(funnel, flow, day, &mut changes);
            let is_under_way =
                document.status != Status::Completed && !handlers.is_handed_over(flow);
            let has_stop =
                is_under_way && funnel.has(Count::Sessions) && funnel.outcomes().next().is_none();
            move_stop(
                funnel,
                has_stop.then(|| flow.cursor()),
                now,
                day,
                &mut changes,
            );
        }
        let mut totals = changes.totals;
        totals.sort_unstable();
        (!totals.is_empty()).then(|| Additions {
            flow: handlers.first_id(),
            totals,
        })
    }
}

/// A session counts once it has come to its first step.
fn count_milestones(funnel: &mut Arc<Funnel>, flow: &FlowState, day: u32, changes: &mut Changes) {
    for count in flow
        .milestones
        .iter()
        .flat_map(|count| [Count::Sessions, *count])
    {
        if !funnel.has(count) {
            Arc::make_mut(funnel).counted.push(count.name());
            changes.add(day, count, None, 1);
        }
    }
}

fn move_stop(
    funnel: &mut Arc<Funnel>,
    step: Option<&str>,
    now: Timestamp,
    day: u32,
    changes: &mut Changes,
) {
    let new = step.map(|step| (step, Stop::end_of_patience(now)));
    let old = funnel.stop.as_ref().map(|stop| (&*stop.step, stop.until));
    if old == new {
        return;
    }
    let has_moved = old.map(|(step, _)| step) != step;
    for (stop, amount) in [(old, -1), (new, 1)] {
        let Some((step, until)) = stop else { continue };
        if has_moved {
            changes.add(day, Count::Stopped(step), None, amount);
        }
        // One that has ended may be gone from the store.
        if until > now {
            changes.add(day, Count::Active(step), Some(until), amount);
        }
    }
    Arc::make_mut(funnel).stop = new.map(|(step, until)| Stop {
        step: step.into(),
        until,
    });
}
