//! Edit and regenerate: the session goes back to where the client's history ends.

use super::Chat;
use super::ask::{Ask, Intent, Said};
use super::known::Known;
use super::label::Subject;
use super::recall::Heading;
use crate::journal::{Fact, TurnId};
use crate::{Error, ErrorCode};

/// A user's message that the session has.
struct Stop {
    id: String,
    /// Only a journal has it.
    turn: Option<TurnId>,
    /// A client knows nothing of what came through another channel.
    is_chats: bool,
}

#[derive(Default)]
struct Path {
    stops: Vec<Stop>,
    has_gap: bool,
}

impl Chat {
    /// For a message with no receipt. Most follow the last one, and then no journal is read.
    pub(super) fn may_leave_the_path(&self, ask: &Ask, known: &Known, said: &Said) -> bool {
        match (&said.follows, known.message_ids().next_back()) {
            (Some(follows), Some(last)) => follows != last,
            (Some(_), None) => false,
            // It may be the first message, edited after its receipt was dropped.
            (None, _) => {
                ask.intent != Intent::Send && known.requests.as_ref().is_some_and(|it| it.is_full)
            }
        }
    }

    /// Takes back `said`, if the session has it, and each later message.
    pub(super) async fn take_back(&self, known: &Known, said: &Said) -> Result<(), Error> {
        let Some(session) = known.session() else {
            return Ok(());
        };
        let path = self.path(known).await?;
        let unwanted = path.unwanted(known, said)?;
        let Some(first) = unwanted.first() else {
            return Ok(());
        };
        let rewound = match first.turn {
            _ if !self.api.allows_rewind => Err(refused(
                "The conversation has gone past this message, and this application allows no editing or regenerating",
            )),
            None => Err(refused(
                "Editing and regenerating need an engine that keeps a journal",
            )),
            Some(turn) => self.thread.journal(session).rewind(turn).await,
        };
        // Clients drop or change a message whose turn failed. It does no harm where it has to stay.
        let has_failed = |stop: &Stop| stop.is_chats && known.has_failed(&stop.id);
        match rewound {
            Err(error)
                if error.code() == ErrorCode::RewindRefused && unwanted.iter().all(has_failed) =>
            {
                Ok(())
            }
            rewound => rewound,
        }
    }

    async fn path(&self, known: &Known) -> Result<Path, Error> {
        let mut path = Path::default();
        let Some(session) = known.session().filter(|_| known.has_journal()) else {
            path.stops.extend(known.message_ids().map(|id| Stop {
                id: id.into(),
                turn: None,
                is_chats: true,
            }));
            return Ok(path);
        };
        let entries = self.thread.journal(session).transcript().entries().await?;
        for turn in entries.chunk_by(|one, next| one.turn() == next.turn()) {
            let first = &turn[0];
            path.has_gap |= turn.iter().any(|entry| *entry.fact() == Fact::Gap);
            if let Fact::Said { .. } | Fact::Refused = first.fact() {
                let Heading { tag, subject } = Heading::of(session, first);
                path.stops.push(Stop {
                    id: tag,
                    turn: first.turn(),
                    is_chats: matches!(subject, Some(Subject::Message(_))),
                });
            }
        }
        Ok(path)
    }
}

impl Path {
    fn unwanted(&self, known: &Known, said: &Said) -> Result<&[Stop], Error> {
        let place = |id: &str| self.stops.iter().rposition(|stop| stop.id == id);
        if let Some(own) = place(&said.id) {
            return Ok(&self.stops[own..]);
        }
        if self.has_gap && known.message(&said.id).is_some() {
            return Err(refused("No journal was kept of that message's turn"));
        }
        let Some(follows) = &said.follows else {
            return Ok(&[]);
        };
        match place(follows) {
            Some(followed) => {
                let later = &self.stops[followed + 1..];
                Ok(later
                    .iter()
                    .position(|stop| stop.is_chats)
                    .map_or(&[], |first| &later[first..]))
            }
            None if known.message(follows).is_some() && !self.has_gap => Err(refused(
                "The history has a message that was taken back. Load the conversation again",
            )),
            None => Ok(&[]),
        }
    }
}

fn refused(message: &str) -> Error {
    Error::new(ErrorCode::RewindRefused, message)
}
