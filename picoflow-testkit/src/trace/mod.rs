//! A stored session as a file, which a conversation replays.

mod capture;
mod script;

use std::path::Path;
use std::{fs, io};

use picoflow::journal::{Consent, TurnId};
use picoflow::store::{SessionRecord, SessionSummary, Store};
use picoflow::{ApprovalId, Engine, Message, Session, SessionId, Status, Turn};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::store_suite::new_id;
use script::Call;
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
#[serde(deny_unknown_fields)]
pub struct Trace {
    owner: Option<String>,
    start: Start,
    turns: Vec<Attempt>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Start {
    /// A new session.
    Context(Value),
    /// The document of one whose earlier turns have no trace.
    Session(Map<String, Value>),
}

/// A turn, up to its reply or a failure. Repeats of one request share their `turn`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Attempt {
    pub turn: TurnId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    message: Option<Message>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    consent: Option<Consent>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
    pub calls: Vec<Call>,
    pub replied: bool,
}

/// What a turn acted on, besides its user.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Cause {
    Signal {
        signal: String,
        data: Value,
    },
    Timer(String),
    Staff {
        consent: Consent,
        arguments: Vec<Value>,
    },
}

impl Trace {
    /// Reads a session's [trace](picoflow::journal::Level::Trace). Turns that were rewound are left
    /// out. Where older turns have no trace, it starts from the state that they left.
    pub async fn of(engine: &Engine, session: SessionId) -> io::Result<Self> {
        let captured = capture::capture(&engine.journal(session), session).await;
        captured.map_err(|cause| io::Error::other(cause.into_inner()))
    }

    /// Leaves out the turns after this one.
    #[must_use]
    pub fn until(mut self, turn: TurnId) -> Self {
        self.turns.retain(|attempt| attempt.turn <= turn);
        self
    }

    /// Writes it as JSON, and makes the folder if it is missing.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = path.as_ref();
        let write = || {
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, serde_json::to_string_pretty(self)? + "\n")
        };
        write().map_err(|cause| about(path, cause))
    }

    /// Reads what [`save`](Self::save) wrote.
    pub fn load(path: impl AsRef<Path>) -> io::Result<Self> {
        let read = || Ok(serde_json::from_slice(&fs::read(&path)?)?);
        read().map_err(|cause| about(path.as_ref(), cause))
    }

    pub(crate) fn first_turn(&self, flow: &str) -> Turn {
        let turn = self.owner.iter().fold(Turn::new(flow), Turn::owner);
        match &self.start {
            Start::Context(context) => turn.context(context),
            Start::Session(_) => turn,
        }
    }

    /// Stores the session that it starts from, if it has one.
    pub(crate) async fn seed(&self, engine: &Engine) -> Option<Session> {
        let Start::Session(mut document) = self.start.clone() else {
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
            .save(record)
            .await
            .expect("the trace's session is stored");
        engine
            .session(id)
            .await
            .expect("the trace's session is valid")
    }

    /// Each with whether it is the last.
    pub(crate) fn attempts(&self) -> impl Iterator<Item = (&Attempt, bool)> {
        let numbered = self.turns.iter().zip(1..);
        numbered.map(|(attempt, number)| (attempt, number == self.turns.len()))
    }
}

impl Attempt {
    pub fn is_users(&self) -> bool {
        self.message.is_some() || self.consent.is_some()
    }

    pub fn complete(&self, turn: Turn, waiting: Option<ApprovalId>) -> Turn {
        let turn = turn.request_id(new_id().to_string());
        let turn = self.message.iter().cloned().fold(turn, Turn::message);
        let approval = || {
            waiting
                .unwrap_or_else(|| panic!("turn {} answers an approval, and none waits", self.turn))
        };
        match &self.consent {
            Some(Consent::Approved) => turn.approve(approval()),
            Some(Consent::Denied(reason)) => turn.deny(approval(), reason),
            _ => turn,
        }
    }
}

fn about(path: &Path, cause: io::Error) -> io::Error {
    io::Error::new(
        cause.kind(),
        format!("the trace {}: {cause}", path.display()),
    )
}
