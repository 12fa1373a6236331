//! A customer's state and follow-up change with a session's save, by just what that save notes.

use picoflow::store::backend::CustomerQuery;
use picoflow::store::{MemoryStore, Store};
use picoflow::{Session, SessionId};
use serde_json::{Value, json};

use super::document::Document;
use super::{Audit, Save, SessionAudit, Verdict, demand};
use crate::simulation::flow::{Books, CUSTOMER, FollowUpChange, Mark, Wallet};

/// What the store has of one tenant's customer.
#[derive(Default)]
pub struct Records {
    wallet: Wallet,
    /// Its input.
    follow_up: Option<String>,
}

impl Records {
    pub async fn read(store: &MemoryStore, tenant: &str) -> Self {
        let tag = json!(["customer", tenant, CUSTOMER]).to_string();
        let mut records = Self::default();
        for record in store.customers(&CustomerQuery::Tagged(tag)).await.unwrap() {
            let mut body: Value = record.body.parse().unwrap();
            if let Some(wallet) = body.pointer_mut("/states/0/state") {
                records.wallet = serde_json::from_value(wallet.take()).unwrap();
            }
            records.follow_up = body["input"].as_str().map(Into::into).or(records.follow_up);
        }
        records
    }
}

impl Audit {
    pub fn check_tenant(&mut self, session: SessionId, tenant: &str) {
        let is_own = self.of(session).last.tenant == tenant;
        self.demand(is_own, "a request reached another tenant's session");
    }

    /// Gives the sessions that must be gone at its end.
    pub fn begin_erasure(&mut self, tenant: &'static str) -> Vec<SessionId> {
        self.erasing_in = Some(tenant);
        self.erasable()
    }

    /// If any other session goes, it counts as lost.
    pub fn erasable(&self) -> Vec<SessionId> {
        let is_theirs = |session: &SessionAudit| {
            let document = &session.last;
            let is_named =
                document.customer.is_some() || document.owner.as_deref() == Some(CUSTOMER);
            is_named && self.erasing_in == Some(&document.tenant) && !session.is_deleted
        };
        let theirs = self.sessions.iter().filter(|(_, it)| is_theirs(it));
        theirs.map(|(id, _)| *id).collect()
    }
}

impl SessionAudit {
    /// Its tenant and its owner.
    pub fn party(&self) -> (String, Option<String>) {
        (self.last.tenant.clone(), self.last.owner.clone())
    }

    pub(super) fn check_records(&mut self, Save { before, after, .. }: &Save) -> Verdict {
        let is_new = |mark: &&Mark| self.marks.insert(mark.name.clone());
        let new = Vec::from_iter(self.last.marks().iter().filter(is_new));
        let new = if self.last.fork.is_some() { &[] } else { &*new };

        let names = new.iter().map(|mark| &mark.name);
        let wallet = &after.wallet;
        let adds_up = before.wallet.marks.iter().chain(names).eq(&wallet.marks);
        demand(adds_up && wallet.count == wallet.marks.len(), || {
            format!(
                "{:?} and {new:?} made {:?}, counted as {}",
                before.wallet.marks, wallet.marks, wallet.count
            )
        })?;

        let mut expected = before.follow_up.clone();
        for input in self.last.follow_ups() {
            if self.last.fork.is_none() && self.follow_ups.insert(input.into()) {
                demand(expected.take().as_deref() == Some(input), || {
                    format!("follow-up {input} began, although it had begun or was called off")
                })?;
            }
        }
        for mark in new {
            match mark.follow_up {
                Some(FollowUpChange::Set) => expected = Some(mark.name.clone()),
                Some(FollowUpChange::Cancel) => expected = None,
                None => {}
            }
        }
        demand(expected == after.follow_up, || {
            format!(
                "the follow-up is {:?}, and not {expected:?}",
                after.follow_up
            )
        })
    }

    /// Call it once no job is due.
    pub fn check_follow_ups(&self, session: &Session) -> Verdict {
        let books: Books = session.state().map_err(|error| error.to_string())?;
        let parked = session.parked();
        let was_rewound = !self.last.journal.rewound.is_empty();
        self.follow_ups.iter().try_for_each(|input| {
            // A move that fails enters its origin again.
            let was_entered = books.reminders.contains(input);
            let text = format!("Reminder {input}");
            let copies = self.delivered_texts().filter(|it| **it == text).count();
            demand(
                was_entered != self.is_parked_by_end(&parked, input)
                    && (copies <= 1 || was_rewound),
                || format!("follow-up {input} is lost, or was delivered {copies} times"),
            )
        })
    }
}

impl Document {
    fn marks(&self) -> &[Mark] {
        let books = self.flow.steps.iter().find(|step| step.name == "Books");
        books
            .and_then(|it| it.state.as_ref())
            .map_or(&[], |it| &it.marks)
    }

    /// The input of each that waits in its mailbox.
    pub(super) fn follow_ups(&self) -> impl Iterator<Item = &str> {
        let signals = self.flow.mailbox.signals.iter();
        signals.filter_map(|signal| signal.data["input"].as_str())
    }
}
