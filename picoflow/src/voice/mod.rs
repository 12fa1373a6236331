//! Phone calls, through a gateway that turns speech into text and back. It needs the feature `voice`.
//!
//! [`Voice::call`] takes what the gateway [heard](Heard), and gives it what to [say](Say).

mod call;
mod speech;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::Stream;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::signals::Delivery;
use crate::{Engine, Reply, SessionId, Turn};

/// What a gateway reports of a call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Heard {
    /// The caller has said this.
    Speech(String),
    /// The caller has begun to speak, or has stopped.
    Speaking(bool),
    /// The caller has pressed a key. Keys make one message, at `#` or after a pause.
    Key(char),
    /// The caller has cut the speech off, after these words of it.
    Interruption(String),
}

/// What a gateway is to speak.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Say {
    /// Plain text, which may be empty.
    pub words: String,
    /// Whether nothing more follows for now.
    pub is_last: bool,
}

/// Why a call is over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallEnd {
    /// The caller has hung up.
    HungUp,
    /// Hang up: the session has ended, its turns keep failing, an interruption cannot be saved, or the caller stays silent.
    Finished,
    /// Transfer the call: this session is [handed over](crate::HandOver) to staff.
    HandedOver(SessionId),
}

/// A reply from the outbox, and whom to tell once it is spoken.
type Announcement = (Reply, oneshot::Sender<()>);

/// Holds calls. Clones know each other's.
#[derive(Clone, Debug)]
#[must_use]
pub struct Voice {
    filler: String,
    still_there: String,
    goodbye: String,
    apology: String,
    silence: Duration,
    calls: Arc<Mutex<HashMap<SessionId, mpsc::UnboundedSender<Announcement>>>>,
}

impl Default for Voice {
    fn default() -> Self {
        Self {
            filler: "One moment, please.".into(),
            still_there: "Are you still there?".into(),
            goodbye: "I cannot hear you, so I will hang up. Goodbye.".into(),
            apology: "Sorry, something went wrong.".into(),
            silence: Duration::from_secs(10),
            calls: Arc::default(),
        }
    }
}

impl Voice {
    /// One whose own phrases are in English. The memory and the transcript have none of those.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets what is said once a tool has run for 1.5 s, or the model has been silent for 4 s, and then every 10 s.
    pub fn filler(mut self, words: impl Into<String>) -> Self {
        self.filler = words.into();
        self
    }

    /// Sets how long the caller may be silent, what they are asked then, and what they are told after as long again. The
    /// default is 10 s, from when the speech is reckoned to end.
    pub fn silence(
        mut self,
        time: Duration,
        question: impl Into<String>,
        goodbye: impl Into<String>,
    ) -> Self {
        self.silence = time;
        self.still_there = question.into();
        self.goodbye = goodbye.into();
        self
    }

    /// Sets what is said when a turn fails. The third failure in a row ends the call.
    pub fn apology(mut self, words: impl Into<String>) -> Self {
        self.apology = words.into();
        self
    }

    /// Holds one call. `greeting` starts its session, and names the flow, the tenant and the owner for every turn.
    ///
    /// The end of `heard` is a hang-up. A turn that is running then finishes, so await this to its end.
    pub async fn call(
        &self,
        engine: &Engine,
        greeting: Turn,
        heard: impl Stream<Item = Heard>,
        say: mpsc::UnboundedSender<Say>,
    ) -> CallEnd {
        call::Call::new(self, engine, greeting, say)
            .run(heard)
            .await
    }

    /// Speaks a reply from the outbox if its session's call is in this process, and says whether it did.
    pub async fn deliver(&self, delivery: &Delivery) -> bool {
        let (tell, spoken) = oneshot::channel();
        let reply = delivery.reply().clone();
        let call = self.calls.lock().get(&reply.session()).cloned();
        call.is_some_and(|call| call.send((reply, tell)).is_ok()) && spoken.await.is_ok()
    }
}
