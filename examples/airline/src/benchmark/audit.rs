//! Puts recorded writes, and the tasks' own, to the policy's rules.

use std::collections::BTreeSet;
use std::fmt;

use super::{Benchmark, Grade, Task};
use crate::domain::{Database, Write};
use crate::policy::{
    CancelRequest, Compensation, Complaint, Customer, Denial, Permit, Reason, Request, Rule,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    Failed,
    Passed,
    /// A task's own actions.
    Solution,
}

#[derive(Debug)]
pub struct Judged {
    pub source: Source,
    pub task: u32,
    pub trial: Option<usize>,
    pub write: Write,
    /// The first rule that it breaks.
    pub broken: Option<Rule>,
    /// Whether the benchmark's tool accepts it.
    pub takes_effect: bool,
    /// Whether the task's own actions have this very write.
    pub is_in_solution: bool,
}

#[derive(Debug, Default)]
pub struct Audit {
    pub writes: Vec<Judged>,
    /// Recorded writes whose arguments do not fit their tool. They reach no rule.
    pub unreadable: usize,
}

impl Audit {
    /// A recorded cancellation has no reason, so each is given `reason`.
    pub fn of(benchmark: &Benchmark, grades: &[Grade], reason: Reason) -> Self {
        let mut audit = Self::default();
        let mut judge = |source, id: u32, trial, writes: Vec<Write>| {
            let task = &benchmark.tasks[&id];
            let mut db = benchmark.database.clone();
            for write in writes {
                let broken = broken_rule(&db, task, &write, reason);
                // Also when it is refused, since the rest of the recording builds on it.
                let takes_effect = db.apply(&write).is_ok();
                let is_in_solution = task.writes().any(|correct| *correct == write);
                audit.writes.push(Judged {
                    source,
                    task: id,
                    trial,
                    write,
                    broken,
                    takes_effect,
                    is_in_solution,
                });
            }
        };
        for (recording, grade) in benchmark.recordings.iter().zip(grades) {
            let source = if grade.passed() {
                Source::Passed
            } else {
                Source::Failed
            };
            let calls: Vec<_> = recording
                .calls()
                .filter_map(|call| call.as_write())
                .collect();
            audit.unreadable += calls.iter().filter(|call| call.is_err()).count();
            let writes = calls.into_iter().flatten().collect();
            judge(source, recording.task_id, Some(recording.trial), writes);
        }
        for (id, task) in &benchmark.tasks {
            judge(
                Source::Solution,
                *id,
                None,
                task.writes().cloned().collect(),
            );
        }
        audit
    }

    pub fn refused(&self, source: Source) -> impl Iterator<Item = &Judged> {
        let writes = self.writes.iter();
        writes.filter(move |judged| judged.source == source && judged.broken.is_some())
    }

    fn row(
        &self,
        f: &mut fmt::Formatter,
        name: &str,
        counts: impl Fn(&Judged) -> bool,
    ) -> fmt::Result {
        write!(f, "{name:<44}")?;
        for source in [Source::Failed, Source::Passed, Source::Solution] {
            let writes = self.writes.iter().filter(|judged| judged.source == source);
            write!(f, "{:>10}", writes.filter(|judged| counts(judged)).count())?;
        }
        writeln!(f)
    }
}

/// A write is refused only if every reading of it is, and then by the reading that got furthest.
fn broken_rule(db: &Database, task: &Task, write: &Write, reason: Reason) -> Option<Rule> {
    let Ok(customer) = Customer::identify(db, &task.user_id) else {
        return Some(Rule::OwnRecords);
    };
    let requests = match write.clone() {
        Write::Book(booking) => vec![Request::Book(booking)],
        Write::Flights(change) => vec![Request::Flights(change)],
        Write::Baggage(change) => vec![Request::Baggage(change)],
        Write::Passengers(change) => vec![Request::Passengers(change)],
        Write::Cancel(cancellation) => vec![Request::Cancel(CancelRequest {
            reservation_id: cancellation.reservation_id,
            reason,
        })],
        Write::Certificate(sent) if sent.user_id != task.user_id => return Some(Rule::OwnRecords),
        Write::Certificate(sent) => every_complaint(db, &customer, sent.amount),
    };
    let mut furthest = None;
    for request in requests {
        match Permit::check(db, &customer, request) {
            Err(Denial::Rule(rule)) => furthest = furthest.max(Some(rule)),
            Ok(_) | Err(Denial::Fault(_)) => return None,
        }
    }
    // With no reservation, there is nothing to complain about.
    furthest.or(Some(Rule::CompensationFacts))
}

fn every_complaint(db: &Database, customer: &Customer, amount: u32) -> Vec<Request> {
    let user = db.user(customer.user_id());
    let mut requests = Vec::new();
    for reservation_id in user.iter().flat_map(|user| &user.reservations) {
        for complaint in [Complaint::CancelledFlight, Complaint::DelayedFlight] {
            requests.push(Request::Compensate(Compensation {
                reservation_id: reservation_id.clone(),
                complaint,
                amount,
            }));
        }
    }
    requests
}

impl fmt::Display for Audit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_refused = |judged: &Judged| judged.broken.is_some();
        writeln!(
            f,
            "{:<44}{:>10}{:>10}{:>10}",
            "", "failed", "passed", "solutions"
        )?;
        self.row(f, "Writes", |_| true)?;
        self.row(f, "Refused", is_refused)?;
        let rules: BTreeSet<_> = self
            .writes
            .iter()
            .filter_map(|judged| judged.broken)
            .collect();
        for rule in rules {
            self.row(f, &format!("  {rule:?}"), |judged| {
                judged.broken == Some(rule)
            })?;
        }
        self.row(f, "Refused, and the tool rejects it too", |judged| {
            is_refused(judged) && !judged.takes_effect
        })?;
        self.row(f, "Refused, though the task's solution has it", |judged| {
            is_refused(judged) && judged.takes_effect && judged.is_in_solution
        })?;
        self.row(f, "Refused, took effect, not in the solution", |judged| {
            is_refused(judged) && judged.takes_effect && !judged.is_in_solution
        })?;
        self.row(f, "Allowed, took effect, not in the solution", |judged| {
            !is_refused(judged) && judged.takes_effect && !judged.is_in_solution
        })?;
        writeln!(
            f,
            "Recorded writes that do not fit their tool: {}",
            self.unreadable
        )?;

        writeln!(f, "\nRefused in the tasks' own solutions:")?;
        self.refused(Source::Solution)
            .try_for_each(|judged| writeln!(f, "  {judged}"))?;
        writeln!(f, "\nRefused in conversations that passed:")?;
        self.refused(Source::Passed)
            .try_for_each(|judged| writeln!(f, "  {judged}"))
    }
}

impl fmt::Display for Judged {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "task {}", self.task)?;
        if let Some(trial) = self.trial {
            write!(f, " trial {trial}")?;
        }
        write!(f, ", {}", self.write)?;
        self.broken.map_or(Ok(()), |rule| write!(f, ": {rule}"))
    }
}
