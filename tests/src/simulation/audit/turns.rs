//! Every acknowledged message is stored, once and in order, with its reply.

use super::document::said;
use super::{Audit, SessionAudit, Verdict, demand};
use crate::simulation::actors::channels::APOLOGY;

/// With no fault, a message has its place among those of other replicas after so many milliseconds.
const TIME_TO_QUEUE: u64 = 150;

/// A turn whose reply reached its client.
pub struct Acknowledged {
    pub request: Option<String>,
    pub text: Option<String>,
    pub reply: String,
    pub sent: u64,
    pub answered: u64,
    /// It got through at its first try, in a world with no faults.
    pub went_smoothly: bool,
}

impl Acknowledged {
    pub fn must_precede(&self, later: &Self) -> bool {
        self.answered < later.sent || self.went_smoothly && self.sent + TIME_TO_QUEUE < later.sent
    }
}

impl SessionAudit {
    pub fn check_turns(&self) -> Verdict {
        self.turns.iter().try_for_each(|turn| {
            self.check_receipt(turn)?;
            self.check_message(turn)
        })
    }

    /// Call it once no job is due, and before any further message.
    pub fn check_bursts_are_answered(&self) -> Verdict {
        let document = &self.last;
        let is_excused = !document.is_running() || !document.journal.rewound.is_empty();
        let is_acknowledged =
            |held: &&str| self.turns.iter().any(|it| it.text.as_deref() == Some(held));
        let left = said(&document.flow.mailbox.held).find(is_acknowledged);
        demand(
            left.is_none() || is_excused || !document.setbacks.is_empty(),
            || format!("{left:?} gave way, and was never answered"),
        )
    }

    fn check_receipt(&self, turn: &Acknowledged) -> Verdict {
        let Some(request) = &turn.request else {
            return Ok(());
        };
        let receipts = &self.last.requests;
        let place = |id: &String| receipts.iter().position(|receipt| receipt.id == *id);
        let stored = place(request).and_then(|place| receipts[place].reply.as_ref());
        demand(stored.is_some_and(|reply| reply.text == turn.reply), || {
            format!("the reply to {request} is not stored")
        })?;
        let earlier = self.turns.iter().filter(|it| it.must_precede(turn));
        let overtaken = earlier
            .flat_map(|it| &it.request)
            .find(|id| place(id) > place(request));
        demand(overtaken.is_none(), || {
            format!("{request} overtook {overtaken:?}")
        })
    }

    fn check_message(&self, turn: &Acknowledged) -> Verdict {
        let Some(text) = turn.text.as_deref() else {
            return Ok(());
        };
        // The flow's recovery hook answers a blocked message, and a note stands in for that.
        let may_be_gone = self.taken_back.contains(text) || turn.reply == "Not that";
        demand(may_be_gone || self.last.said().contains(text), || {
            format!("the acknowledged message '{text}' is not stored")
        })?;
        let is_earlier = |line: &str| {
            let mut turns = self.turns.iter();
            turns.any(|it| it.text.as_deref() == Some(line) && it.must_precede(turn))
        };
        self.last.flow.memory.values().try_for_each(|history| {
            let lines = Vec::from_iter(said(&history.messages));
            let place = lines.iter().position(|line| *line == text);
            let (before, later) = lines.split_at(place.map_or(lines.len(), |place| place + 1));
            let overtaken = later
                .iter()
                .find(|line| is_earlier(line) && !before.contains(line));
            demand(overtaken.is_none(), || {
                format!("'{text}' overtook {overtaken:?}: {lines:?}")
            })?;
            // A detour has a copy of its message, which an interruption merges with the next.
            demand(!later.contains(&text) || turn.reply.is_empty(), || {
                format!("the acknowledged message '{text}' is stored twice: {lines:?}")
            })
        })
    }
}

impl Audit {
    /// Each message that was enqueued has had its turn, or an apology, and in order.
    pub fn check_texts(&self, ids: &[String]) -> Verdict {
        let receipts = self.sessions.iter().flat_map(|(_, it)| &it.last.requests);
        let own = Vec::from_iter(receipts.filter(|it| ids.contains(&it.id)));
        let lost = ids.iter().find(|id| own.iter().all(|it| it.id != **id));
        demand(lost.is_none() || self.has_deleted(), || {
            format!("the enqueued message {lost:?} never ran")
        })?;
        let ran = own
            .iter()
            .filter(|it| it.reply.as_ref().is_some_and(|reply| reply.text != APOLOGY));
        let order = Vec::from_iter(ran.map(|it| &it.id));
        let is_in_order = order.is_sorted() || self.has_deleted();
        demand(is_in_order, || {
            format!("enqueued messages ran as {order:?}")
        })
    }
}
