//! Edit and regenerate: the session goes back to before a message that the client names.
//!
//! A history that merely lacks messages asks for nothing. A second tab sends one too.

use super::Chat;
use super::ask::Said;
use super::known::Known;
use super::recall::tag_of;
use crate::journal::{Fact, TurnId};
use crate::{Error, ErrorCode, SessionId};

/// A user's message that the session has.
struct Stop {
    id: String,
    /// Only a journal has it.
    turn: Option<TurnId>,
}

#[derive(Default)]
struct Path {
    stops: Vec<Stop>,
    /// The session has had messages that are not among them.
    is_partial: bool,
}

impl Chat {
    /// Takes back the message `target` and each later one. `revision` is what takes its place, if the
    /// client has said that it does, and did not merely send a message that may be new.
    pub(super) async fn take_back(
        &self,
        known: &Known,
        target: &str,
        revision: Option<&Said>,
    ) -> Result<(), Error> {
        let Some(session) = known.session() else {
            return Ok(());
        };
        let path = self.path(session, known).await?;
        let Some(place) = path.stops.iter().rposition(|stop| stop.id == target) else {
            return revision.map_or(Ok(()), |said| path.check_absent(known, target, said));
        };
        let rewound = match path.stops[place].turn {
            _ if !self.api.allows_rewind => Err(refused(
                "This application allows no editing or regenerating",
            )),
            None => Err(refused(
                "Editing and regenerating need an engine that keeps a journal",
            )),
            Some(turn) => self.thread.journal(session).rewind(turn).await,
        };
        // A message that got no answer does no harm where it has to stay.
        let have_failed = path.stops[place..]
            .iter()
            .all(|stop| known.has_failed(&stop.id));
        match rewound {
            Err(error) if error.code() == ErrorCode::RewindRefused && have_failed => Ok(()),
            rewound => rewound,
        }
    }

    async fn path(&self, session: SessionId, known: &Known) -> Result<Path, Error> {
        if !known.has_journal() {
            let stop = |id: &str| Stop {
                id: id.into(),
                turn: None,
            };
            return Ok(Path {
                stops: known.message_ids().map(stop).collect(),
                is_partial: known.is_full(),
            });
        }
        let mut path = Path::default();
        for entry in self.thread.journal(session).transcript().entries().await? {
            match entry.fact() {
                Fact::Gap => path.is_partial = true,
                Fact::Said { .. } | Fact::Refused => path.stops.push(Stop {
                    id: tag_of(session, &entry),
                    turn: entry.turn(),
                }),
                _ => {}
            }
        }
        Ok(path)
    }
}

impl Path {
    /// There is nothing to take back of a message that never arrived, or that was taken back already.
    fn check_absent(&self, known: &Known, target: &str, said: &Said) -> Result<(), Error> {
        if known.had_earlier(target) {
            return Err(refused("That message is of a conversation that has ended"));
        }
        let is_next = said.follows.as_deref() == self.stops.last().map(|stop| &*stop.id);
        let is_behind = self
            .stops
            .iter()
            .any(|stop| Some(&stop.id) == said.follows.as_ref());
        match !is_next && (self.is_partial || is_behind) {
            true => Err(refused(
                "The session cannot go back to that message. Load the conversation again",
            )),
            false => Ok(()),
        }
    }
}

fn refused(message: &str) -> Error {
    Error::new(ErrorCode::RewindRefused, message)
}
