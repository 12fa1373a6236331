//! What must hold once a depot has nothing left to do.

use std::collections::{BTreeMap, BTreeSet};

use picoflow::journal::{Consent, Fact};
use picoflow::signals::{Delivery, Work};
use picoflow::store::backend::Shelf;
use picoflow::store::{Filter, Page, Store};
use picoflow::{Engine, Message, Result, Role, Session, SessionId, Status};
use serde::{Deserialize, Serialize};

use super::Books;

/// One call of the delivery function that reached the user.
#[derive(Clone, Serialize, Deserialize)]
pub struct Delivered {
    session: SessionId,
    id: String,
    text: String,
}

impl From<&Delivery> for Delivered {
    fn from(delivery: &Delivery) -> Self {
        Self {
            session: delivery.reply().session(),
            id: delivery.id().to_string(),
            text: delivery.reply().text().into(),
        }
    }
}

/// What the world outside was told. Each list is in the order of that.
#[derive(Clone, Default)]
pub struct Seen {
    /// Names, which begin with their sender's and a dot.
    pub notes: Vec<(SessionId, String)>,
    pub messages: Vec<(SessionId, String)>,
    pub staff_messages: Vec<(SessionId, String)>,
    pub deliveries: Vec<Delivered>,
}

fn of(session: &Session, all: &[(SessionId, String)]) -> Vec<String> {
    let own = all.iter().filter(|(id, _)| *id == session.id());
    own.map(|(_, text)| text.clone()).collect()
}

fn demand(holds: bool, violation: impl FnOnce() -> String) -> Result<()> {
    holds.then_some(()).ok_or_else(|| violation().into())
}

impl Seen {
    /// Every session, or `None` while one has work left.
    pub async fn settled(engine: &Engine) -> Result<Option<Vec<Session>>> {
        let mut sessions = Vec::new();
        for summary in engine
            .store()
            .list(&Filter::all(), &Page::first(u32::MAX))
            .await?
        {
            let inbox = engine
                .store()
                .rows(summary.id(), Shelf::Inbox, 0..=u128::MAX, 1)
                .await?;
            let session = engine
                .session(summary.id())
                .await?
                .ok_or("a session is gone")?;
            if !inbox.is_empty() || picoflow::__private::working::next_due(&session).is_some() {
                return Ok(None);
            }
            sessions.push(session);
        }
        Ok(Some(sessions))
    }

    pub async fn check(&self, engine: &Engine, sessions: &[Session]) -> Result<()> {
        let mut handled = BTreeSet::new();
        let mut live = BTreeSet::new();
        for session in sessions {
            let books: Books = session.state()?;
            let entries = engine.journal(session.id()).entries().await?;
            let facts: Vec<_> = entries.into_iter().map(|entry| entry.into_fact()).collect();
            for name in &books.notes {
                demand(handled.insert(name.clone()), || {
                    format!("note {name} was handled twice")
                })?;
            }
            if let Some(key) = session
                .key()
                .filter(|_| session.status() == Status::Running)
            {
                demand(live.insert(key), || {
                    format!("key {key} has two live sessions")
                })?;
            }
            self.check_notes(session, &books)?;
            self.check_deliveries(session, &books, &facts)?;
            self.check_messages(session)?;
            check_timers(session, &books)?;
            check_refunds(&books, &facts)?;
        }
        Ok(())
    }

    fn check_notes(&self, session: &Session, books: &Books) -> Result<()> {
        let parked = parked_values(session, "name");
        let mut last_of_sender = BTreeMap::new();
        for name in of(session, &self.notes) {
            let place = books.notes.iter().position(|note| *note == name);
            demand(place.is_some() != parked.contains(&name), || {
                format!("note {name} is lost, or both handled and parked")
            })?;
            let sender = name.split('.').next().map(String::from);
            let earlier = place.and_then(|place| last_of_sender.insert(sender, place));
            demand(place.is_none() || earlier < place, || {
                format!("note {name} overtook an earlier one")
            })?;
        }
        Ok(())
    }

    fn check_deliveries(&self, session: &Session, books: &Books, facts: &[Fact]) -> Result<()> {
        let mut texts = BTreeMap::new();
        let mut firsts = Vec::new();
        for delivered in self
            .deliveries
            .iter()
            .filter(|it| it.session == session.id())
        {
            match texts.insert(&delivered.id, &delivered.text) {
                Some(text) => demand(*text == delivered.text, || "one id has two texts".into())?,
                None => firsts.push(&delivered.text),
            }
        }
        let replies = Vec::from_iter(facts.iter().filter_map(|fact| match fact {
            Fact::Replied { text, .. } if !text.is_empty() => Some(text),
            _ => None,
        }));
        // A reply that the model owed goes out ahead of those that were made while it was owed.
        let is_owed = |text: &&&String| text.starts_with("Answer ");
        let is_same = firsts
            .iter()
            .filter(is_owed)
            .eq(replies.iter().filter(is_owed))
            && firsts.len() == replies.len();
        demand(is_same, || {
            format!("{firsts:?} were delivered, and the replies are {replies:?}")
        })?;

        let is_handlers = |text: &&&String| text.starts_with("Heard ") || text.starts_with("Rang ");
        demand(
            firsts
                .iter()
                .filter(is_handlers)
                .copied()
                .eq(&books.replies),
            || {
                format!(
                    "{firsts:?} were delivered, and the handlers committed {:?}",
                    books.replies
                )
            },
        )?;
        let parked = parked_values(session, "text");
        for text in of(session, &self.staff_messages) {
            let copies = firsts.iter().filter(|first| ***first == text).count();
            demand(copies == 1 || copies == 0 && parked.contains(&text), || {
                format!("staff's '{text}' was delivered {copies} times")
            })?;
        }
        Ok(())
    }

    /// Each message, and each note for the model, is in one memory once, and is answered unless staff had it.
    fn check_messages(&self, session: &Session) -> Result<()> {
        let memory = session.messages_in("depot");
        let copies = |messages: &[Message], text: &str| {
            let said = messages.iter().filter(|it| it.role() == Role::User);
            said.flat_map(|it| it.text().lines())
                .filter(|line| *line == text)
                .count()
        };
        let last_answer = memory.iter().rposition(|it| it.role() == Role::Assistant);
        let (answered, unanswered) = memory.split_at(last_answer.unwrap_or(0));
        for text in of(session, &self.messages) {
            // What staff leave unanswered goes on to the model.
            let counts = [answered, session.messages_in("HandOver")].map(|it| copies(it, &text));
            demand(counts.iter().max() == Some(&1), || {
                format!("the model and staff have {counts:?} copies of message '{text}'")
            })?;
        }
        let untold = unanswered.iter().find(|it| it.text().ends_with(" told"));
        demand(untold.is_none(), || {
            format!("the model never answered {untold:?}")
        })
    }
}

/// A field of each parked signal. Only the end of a session may leave any.
fn parked_values(session: &Session, field: &str) -> Vec<String> {
    let value = |parked: picoflow::signals::Parked| match parked.work() {
        Work::Signal { data, .. } if session.status() != Status::Running => {
            Some(data[field].as_str()?.to_owned())
        }
        _ => None,
    };
    session.parked().into_iter().filter_map(value).collect()
}

fn check_timers(session: &Session, books: &Books) -> Result<()> {
    demand(books.stray_rings.is_empty(), || {
        format!("cancelled timers fired: {:?}", books.stray_rings)
    })?;
    let is_lost = session.status() == Status::Running && books.armed.is_some();
    demand(!is_lost, || {
        format!("the timer of {:?} never fired", books.armed)
    })
}

/// A refund runs at most once for each approval of it, and under the approver's name.
fn check_refunds(books: &Books, facts: &[Fact]) -> Result<()> {
    let mut approved = Vec::from_iter(facts.iter().filter_map(|fact| match fact {
        Fact::Reviewed {
            calls,
            consent: Consent::Approved,
            author,
            ..
        } => Some((calls[0].arguments(), author)),
        _ => None,
    }));
    for (order, approver) in &books.refunds {
        let quoted = format!("{order:?}");
        let place = (approved.iter())
            .position(|(call, author)| call.contains(&quoted) && *author == approver);
        approved.remove(place.ok_or_else(|| format!("refund {order} ran with no approval"))?);
    }
    Ok(())
}
