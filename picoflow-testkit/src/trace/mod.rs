//! A stored session as a file, which a conversation replays.

mod script;

use std::path::Path;
use std::{fs, io};

use picoflow::__private::replay::{Attempt, Replay, Start, capture};
use picoflow::journal::{Consent, TurnId};
use picoflow::store::backend::SessionRecord;
use picoflow::store::{SessionSummary, Store};
use picoflow::{ApprovalId, Engine, Session, SessionId, Status, Turn};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::conformance::new_id;
use crate::files::about;
pub(crate) use script::{Script, Traced};

/// What the user sent in a session and what the models answered, for
/// [`Conversation::replay`](crate::Conversation::replay). It holds the user's own words, so read
/// the file before you commit it.
///
/// ```no_run
/// # use picoflow::prelude::*;
/// # use picoflow_testkit::{Conversation, MockModel, Trace};
/// # #[flow(steps(EndSession))] struct Support;
/// # #[flow] impl Flow for Support { fn model(&self) -> Model { Model::new("openai", "gpt-6-luna") } }
/// # async fn test(production: Engine, session: picoflow::SessionId) -> Result<()> {
/// Trace::of(&production, session).await?.save("tests/refund.json")?;
///
/// let trace = Trace::load("tests/refund.json")?;
/// let mut chat = Conversation::new::<Support>(MockModel::new());
/// chat.replay(&trace).await.assert_reply("That order was already refunded.");
/// # Ok(()) }
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Trace(Replay);

impl Trace {
    /// Reads a session's [trace](picoflow::journal::Level::Trace). Turns that were rewound are left
    /// out. Where older turns have no trace, it starts from the state that they left.
    pub async fn of(engine: &Engine, session: SessionId) -> io::Result<Self> {
        let captured = capture(&engine.journal(session), session).await;
        captured
            .map(Self)
            .map_err(|cause| io::Error::other(cause.into_inner()))
    }

    /// Leaves out the turns after this one.
    #[must_use]
    pub fn until(mut self, turn: TurnId) -> Self {
        self.0.turns.retain(|attempt| attempt.turn <= turn);
        self
    }

    /// Writes it as JSON, and makes the folder if it is missing.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let write = || -> io::Result<()> {
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, serde_json::to_string_pretty(self)? + "\n")
        };
        write().map_err(|cause| about(path, cause))
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> io::Result<Self> {
        let read = || -> io::Result<Self> { Ok(serde_json::from_slice(&fs::read(&path)?)?) };
        read().map_err(|cause| about(path.as_ref(), cause))
    }

    pub(crate) fn first_turn(&self, flow: &str) -> Turn {
        let turn = self.0.owner.iter().fold(Turn::new(flow), Turn::owner);
        let turn = self.0.tenant.iter().fold(turn, Turn::tenant);
        match &self.0.start {
            Start::Context(context) => turn.context(context),
            Start::Session(_) => turn,
        }
    }

    /// Stores the session that it starts from, if it has one.
    pub(crate) async fn seed(&self, engine: &Engine) -> Option<Session> {
        let Start::Session(mut document) = self.0.start.clone() else {
            return None;
        };
        let id = new_id();
        document.insert("id".into(), json!(id));
        document.insert("revision".into(), json!(1));
        let summary =
            SessionSummary::new(id, "", "", Status::Running, std::time::SystemTime::now());
        let record = SessionRecord::new(summary, 1, Value::Object(document).to_string());
        engine
            .store()
            .commit(record)
            .await
            .expect("the trace's session is stored");
        engine
            .session(id)
            .await
            .expect("the trace's session is valid")
    }

    /// Each with whether it is the last.
    pub(crate) fn attempts(&self) -> impl Iterator<Item = (&Attempt, bool)> {
        let numbered = self.0.turns.iter().zip(1..);
        numbered.map(|(attempt, number)| (attempt, number == self.0.turns.len()))
    }
}

/// Gives `turn` what the user sent in `attempt`.
pub(crate) fn complete(attempt: &Attempt, turn: Turn, waiting: Option<ApprovalId>) -> Turn {
    let turn = turn.request_id(new_id().to_string());
    let turn = attempt.message.iter().cloned().fold(turn, Turn::message);
    let approval = || {
        waiting
            .unwrap_or_else(|| panic!("turn {} answers an approval, and none waits", attempt.turn))
    };
    match &attempt.consent {
        Some(Consent::Approved) => turn.approve(approval()),
        Some(Consent::Denied(reason)) => turn.deny(approval(), reason),
        _ => turn,
    }
}
