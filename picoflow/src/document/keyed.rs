//! What a session keeps of its key.

use serde::{Deserialize, Serialize};

use super::Document;
use crate::data::{SessionId, WorkId, checksum};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Keyed {
    /// A key that a client chose is not kept, since the application might take it for an address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Newest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub earlier: Vec<Earlier>,
}

/// A session that had the key, with hints of the last requests and signals that it took.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Earlier {
    session: SessionId,
    hints: Vec<Hint>,
}

/// So short that two ids may share one. It only says which session to look in.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Hint(u32);

impl Hint {
    pub fn of_request(id: &str) -> Self {
        Self(checksum(0, id.as_bytes()))
    }

    pub fn of_signal(id: WorkId) -> Self {
        Self(checksum(id.0.as_u128(), &[]))
    }
}

#[cfg(feature = "server")]
impl Keyed {
    pub fn may_have_taken(&self, request: &str) -> bool {
        let hint = Hint::of_request(request);
        self.earlier
            .iter()
            .any(|earlier| earlier.hints.contains(&hint))
    }

    /// The session that had the key after `session`, if that is one of the earlier ones too.
    pub fn successor_of(&self, session: SessionId) -> Option<SessionId> {
        let pair = self
            .earlier
            .windows(2)
            .find(|pair| pair[1].session == session)?;
        Some(pair[0].session)
    }
}

impl Document {
    /// The earlier sessions of its key that may have taken this request or signal.
    pub fn earlier_with(&self, hint: Hint) -> Vec<SessionId> {
        let earlier = self.keyed.iter().flat_map(|keyed| &keyed.earlier);
        let with_hint = earlier.filter(|earlier| earlier.hints.contains(&hint));
        with_hint.map(|earlier| earlier.session).collect()
    }

    /// What the next session of its key remembers: its own ids, and older ones while there is room.
    pub fn bequest(&self, posted: impl Iterator<Item = WorkId>, kept_ids: usize) -> Vec<Earlier> {
        let requests = (self.receipts.iter()).map(|receipt| Hint::of_request(&receipt.id));
        let known = self.progress.mailbox().into_iter();
        let signals = known.flat_map(|mailbox| mailbox.known_ids()).chain(posted);
        let own = Earlier {
            session: self.id,
            hints: requests.chain(signals.map(Hint::of_signal)).collect(),
        };
        let older = self.keyed.iter().flat_map(|keyed| &keyed.earlier).cloned();

        let mut count = 0;
        let has_room = |earlier: &Earlier| {
            let has_room = count < kept_ids;
            count += earlier.hints.len();
            has_room
        };
        std::iter::once(own)
            .chain(older)
            .filter(|earlier| !earlier.hints.is_empty())
            .take_while(has_room)
            .collect()
    }
}
