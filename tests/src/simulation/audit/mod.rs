//! The laws. They are checked on what reaches the store, the model and the clients.

mod customers;
mod document;
mod jobs;
mod saves;
mod turns;

use std::collections::{BTreeMap, BTreeSet};

use picoflow::report::Figures;
use picoflow::signals::Delivery;
use picoflow::{Approval, ApprovalId, Message, SessionId, ToolCall};

pub use customers::Records;
pub use jobs::Signalled;
pub use turns::Acknowledged;

use super::screen::SECRET;
use document::{Document, order_of};

/// The first violation of a law, in words.
pub type Verdict = Result<(), String>;

pub fn demand(holds: bool, violation: impl FnOnce() -> String) -> Verdict {
    holds.then_some(()).ok_or_else(violation)
}

#[derive(Default)]
pub struct Audit {
    /// The first, since it may cause the others.
    pub violation: Option<String>,
    pub story: Vec<String>,
    /// Each request that reached the model, as text.
    pub requests: BTreeSet<String>,
    /// Oldest first.
    sessions: Vec<(SessionId, SessionAudit)>,
    /// The orders that a user has approved.
    consents: BTreeSet<String>,
    /// The tenant whose customer is being erased, or was.
    erasing_in: Option<&'static str>,
}

pub struct Save<'a> {
    pub whole: &'a str,
    pub has_origin: bool,
    pub before: Records,
    pub after: Records,
}

/// All that has happened to one session.
#[derive(Default)]
pub struct SessionAudit {
    pub is_deleted: bool,
    pub turns: Vec<Acknowledged>,
    pub signals: Vec<Signalled>,
    pub staff_messages: Vec<String>,
    /// Each whole document, with the length of its journal.
    pub saves: Vec<(u64, String)>,
    last: Document,
    /// It began under a key, or with a first request's id.
    had_origin: bool,
    /// Each that it has ever saved.
    marks: BTreeSet<String>,
    /// The input of each that it has taken in.
    follow_ups: BTreeSet<String>,
    /// By effect.
    idempotency_keys: BTreeMap<String, String>,
    /// What users said, and a rewind or a provider's refusal has taken back.
    taken_back: BTreeSet<String>,
    /// Each reply that a caller was given. An interruption may have cut it from the memory since.
    spoken: BTreeSet<String>,
    ever_parked: BTreeSet<String>,
    /// By its id, the order of each refund that staff have approved.
    approved: BTreeMap<String, String>,
    /// By its call's id, the order of each refund whose result says that it may not have ended.
    cut_short: BTreeMap<String, String>,
    /// By its id, each reply that has been in the outbox, with the ids of those ahead of it.
    posted: BTreeMap<String, (String, Vec<String>)>,
    /// The id of each reply, at its first delivery.
    delivered: Vec<String>,
}

impl SessionAudit {
    /// The number of the last entry that it has from its origin, if it is a fork.
    pub fn forked(&self) -> Option<u64> {
        self.last.journal.forked
    }

    pub fn has_key(&self) -> bool {
        self.last.keyed.is_some()
    }

    pub fn is_unused_fork(&self) -> bool {
        self.forked().is_some() && self.turns.is_empty()
    }

    fn has_finished(&self, effect: &str) -> bool {
        let record = self.last.effects.get(effect);
        record.is_some_and(|record| record.get("finished").is_some())
    }
}

impl Audit {
    pub fn fail(&mut self, violation: String) {
        self.story.push(format!("!! {violation}"));
        self.violation.get_or_insert(violation);
    }

    pub fn demand(&mut self, holds: bool, violation: &str) {
        if !holds {
            self.fail(violation.into());
        }
    }

    pub fn judge(&mut self, verdict: Verdict) {
        verdict.unwrap_or_else(|violation| self.fail(violation));
    }

    pub fn of(&mut self, session: SessionId) -> &mut SessionAudit {
        let known = self.sessions.iter().position(|(id, _)| *id == session);
        let index = known.unwrap_or_else(|| {
            self.sessions.push((session, SessionAudit::default()));
            self.sessions.len() - 1
        });
        &mut self.sessions[index].1
    }

    /// Of those that were saved.
    pub fn session_ids(&self) -> Vec<SessionId> {
        let saved = self.sessions.iter().filter(|(_, it)| !it.saves.is_empty());
        saved.map(|(id, _)| *id).collect()
    }

    /// Every total is the sum of what the sessions' last saves say of them, also of those that were erased.
    pub fn check_report(&self, total: &Figures) -> Verdict {
        let funnels = || self.sessions.iter().map(|(_, it)| &it.last.funnel);
        let counted = |name: &str| {
            let names = funnels().flat_map(|it| it["counted"].as_array()).flatten();
            names.filter(|it| *it == name).count() as u64
        };
        demand(total.sessions == counted("sessions"), || {
            format!("the report has {} sessions", total.sessions)
        })?;
        total.steps.iter().try_for_each(|(step, figures)| {
            let stopped = funnels().filter(|it| it["stop"]["step"] == **step).count() as u64;
            let expected = (counted(&format!("reached:{step}")), Some(stopped));
            demand(
                (figures.reached, figures.gave_up.checked_add(figures.active)) == expected,
                || format!("the report has {figures:?} at {step}, and not {expected:?}"),
            )
        })
    }

    pub fn has_deleted(&self) -> bool {
        self.sessions.iter().any(|(_, session)| session.is_deleted)
    }

    /// How many turns and signals were.
    pub fn acknowledged(&self) -> usize {
        let sessions = self.sessions.iter();
        sessions
            .map(|(_, it)| it.turns.len() + it.signals.len())
            .sum()
    }

    pub fn saved(&mut self, id: SessionId, save: &Save) {
        self.check_redacted(save.whole);
        let verdict = self.of(id).saved(save);
        self.judge(verdict);

        let party = self.of(id).party();
        let sessions = self.sessions.iter().map(|(_, it)| it);
        let kept = sessions.filter(|it| it.had_origin && !it.is_deleted && it.party() == party);
        // Each apology for a failed text may have a session of its own.
        let kept = kept.filter(|it| it.last.address.is_none());
        let (keyed, plain): (Vec<_>, Vec<_>) = kept.partition(|it| it.last.keyed.is_some());
        let (live, begun) = (
            keyed.iter().filter(|it| it.last.is_running()).count(),
            plain.len(),
        );
        self.demand(live <= 1, "a key has two live sessions");
        self.demand(begun <= 1, "one first request stored two sessions");
    }

    pub fn delivered(&mut self, delivery: &Delivery) {
        let reply = delivery.reply();
        let session = self.of(reply.session());
        let verdict = session.delivered(delivery.id().to_string(), reply.text());
        self.judge(verdict);
    }

    pub fn is_finished(&mut self, session: SessionId, effect: &str) -> bool {
        self.of(session).has_finished(effect)
    }

    pub fn effect_ran(&mut self, session: SessionId, effect: &str, key: &str, was_finished: bool) {
        let violation = format!("effect {effect} ran after it was recorded as finished");
        self.demand(!was_finished, &violation);
        let keys = &mut self.of(session).idempotency_keys;
        let is_same = keys.entry(effect.into()).or_insert_with(|| key.into()) == key;
        self.demand(is_same, &format!("effect {effect} ran under two keys"));
    }

    pub fn consent_to(&mut self, calls: &[ToolCall]) {
        self.consents.extend(calls.iter().map(order_of));
    }

    pub fn consent_to_all_asked(&mut self) {
        let asked = self
            .sessions
            .iter()
            .flat_map(|(_, it)| &it.last.flow.approval);
        self.consents
            .extend(asked.flat_map(Approval::calls).map(order_of));
    }

    pub fn check_consent(&mut self, order: &str) {
        let violation = format!("{order} ran without the user's approval");
        self.demand(self.consents.contains(order), &violation);
    }

    pub fn check_approval_is_stored(&mut self, session: SessionId, id: ApprovalId) {
        let is_stored = self.of(session).approved.contains_key(&id.to_string());
        self.demand(is_stored, "an acknowledged decision was never stored");
    }

    pub fn check_history(&mut self, messages: &[Message]) {
        self.judge(saves::check_history(messages));
    }

    pub fn check_redacted(&mut self, text: &str) {
        self.demand(
            !text.contains(SECRET),
            "redacted text got past the middleware",
        );
    }
}
