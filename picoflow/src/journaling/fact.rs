use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Changed, ModelCall};
use crate::data::{
    Answer, Approval, ApprovalId, ContentType, File, PackedMessage, Role, SessionId, ToolCall,
};
use crate::data::{is_default, millis};
use crate::document::Barrier;
use crate::event::{Event, TransitionKind};

/// What an [`Entry`](super::Entry) records. Those from [`ModelCalled`](Self::ModelCalled) on are the trace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Fact {
    /// The user sent a message.
    #[non_exhaustive]
    Said {
        /// Its text.
        text: String,
        /// Its files.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        files: Vec<File>,
        /// The turn's [author](crate::Turn::author).
        #[serde(default, skip_serializing_if = "Option::is_none")]
        author: Option<String>,
    },
    /// The user sent a message that [middleware](crate::Middleware) refused, or failed on. It is not kept.
    Refused,
    /// The user was shown what the model wrote beside a tool call.
    #[non_exhaustive]
    Remarked {
        /// Its text.
        text: String,
    },
    /// The turn ended with a reply. A transcript leaves out one that is [silent](crate::Reply::is_silent).
    #[non_exhaustive]
    Replied {
        /// Its text.
        text: String,
        /// The media type of the text.
        #[serde(default, skip_serializing_if = "is_default")]
        content_type: ContentType,
        /// Whether the conversation is over.
        #[serde(default, skip_serializing_if = "is_default")]
        completed: bool,
        /// The calls that it asked a person about.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        approval: Option<Approval>,
        /// Its [data](crate::Route::with_data).
        #[serde(default, skip_serializing_if = "Option::is_none")]
        data: Option<serde_json::Value>,
        /// The documents that it rests on.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        sources: Vec<crate::data::Source>,
        /// The person who [wrote it](crate::Route::with_author), if the assistant did not.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        author: Option<String>,
    },
    /// A person settled an approval.
    #[non_exhaustive]
    Answered {
        /// The approval.
        approval: ApprovalId,
        /// What they chose.
        consent: Consent,
        /// The turn's [author](crate::Turn::author).
        #[serde(default, skip_serializing_if = "Option::is_none")]
        author: Option<String>,
    },
    /// The turn failed. A repeat of its request may add to the same turn.
    #[non_exhaustive]
    Failed {
        /// The name of the [`ErrorCode`](crate::ErrorCode).
        code: String,
        /// The error's message, cut to 2,000 bytes. A transcript has none.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cause: Option<String>,
    },
    /// The turn left its answer to a newer message of its [burst](crate::Bursts).
    GaveWay,
    /// The user [cut off](crate::Engine::cut_off) the last reply, whose entry now has only what they heard.
    CutOff,
    /// The session ended, since it was [idle](crate::FlowConfig::end_after_idle).
    WentIdle,
    /// A [signal](crate::signals::Signal) was handled.
    #[non_exhaustive]
    Signalled {
        /// The signal's name.
        signal: String,
        /// Its value.
        data: serde_json::Value,
        /// The name of its timer, if a step scheduled it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        timer: Option<String>,
    },
    /// An approval that waited for staff was settled.
    #[non_exhaustive]
    Reviewed {
        /// The approval.
        approval: ApprovalId,
        /// Its calls, with any edits.
        calls: Vec<ToolCall>,
        /// How it was settled.
        consent: Consent,
        /// Who decided, if anyone did.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        author: Option<String>,
    },
    /// A worker's turn or a delivery failed. It is tried again, or was parked, or no retry can deliver the reply.
    #[non_exhaustive]
    SetBack {
        /// The name of the [`ErrorCode`](crate::ErrorCode).
        code: String,
        /// The error's message, cut to 2,000 bytes.
        cause: String,
    },
    /// The session went back. The entries from that turn's first up to this one no longer count.
    #[non_exhaustive]
    Rewound {
        /// The first turn that was taken back.
        to: TurnId,
    },
    /// Turns were taken while no journal was kept.
    Gap,
    /// The entries before this one are copies.
    #[non_exhaustive]
    Forked {
        /// The session that they are from.
        from: SessionId,
    },
    /// A rewind may not pass this entry.
    Barrier(Barrier),
    /// A save changed the cursor, the states or the memory.
    Changed(Changed),

    /// An attempt to call a model ended.
    ModelCalled(Box<ModelCall>),
    /// The step did not accept the model's answer.
    #[non_exhaustive]
    Rejected {
        /// Why not.
        reason: String,
    },
    /// The model called a tool.
    ToolCalled(ToolCall),
    /// A tool's handler ended.
    #[non_exhaustive]
    ToolRan {
        /// The tool's name.
        tool: String,
        /// The id of the call, or of a group's first.
        call_id: String,
        /// How long it took.
        #[serde(with = "millis")]
        elapsed: Duration,
        /// Its error, if it failed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    /// A call got its result.
    #[non_exhaustive]
    ToolReturned {
        /// The tool's name.
        tool: String,
        /// The id of the call.
        call_id: String,
        /// What the model is told.
        result: String,
    },
    /// The cursor moved.
    #[non_exhaustive]
    Transition {
        /// The step that was left.
        from: String,
        /// The step that is now current.
        to: String,
        /// Which route it was.
        #[serde(default, skip_serializing_if = "TransitionKind::is_go")]
        kind: TransitionKind,
    },
    /// The entry's step began as a child.
    ChildStarted,
    /// The entry's step ended as a child.
    #[non_exhaustive]
    ChildFinished {
        /// Whether it returned a result.
        succeeded: bool,
    },
    /// An [effect](crate::Cx::once) is about to run.
    #[non_exhaustive]
    EffectStarted {
        /// Its key.
        key: String,
        /// Whether an earlier attempt left no result.
        is_retry: bool,
    },
    /// An effect succeeded.
    #[non_exhaustive]
    EffectFinished {
        /// Its key.
        key: String,
    },
    /// Documents were [searched](crate::Cx::trace_search).
    #[non_exhaustive]
    Searched {
        /// What for.
        query: String,
        /// The source of each passage that was found, with its score, best first.
        hits: Vec<(crate::data::Source, f32)>,
    },
    /// The session recorded a warning.
    #[non_exhaustive]
    Warning {
        /// What happened.
        message: String,
    },
    /// Trace entries that stood here have [expired](crate::store::AnyStore::expire_traces).
    TraceExpired,
}

/// How a person settled an [`Approval`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Consent {
    /// The calls may run.
    Approved,
    /// They may not, for this reason.
    Denied(String),
    /// The person sent a message instead.
    PassedOver,
    /// Its step was left first.
    Cancelled,
    /// Staff did not decide in time.
    Expired,
}

impl fmt::Display for Consent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approved => write!(f, "approved"),
            Self::Denied(reason) => write!(f, "denied: {reason}"),
            Self::PassedOver => write!(f, "approval passed over"),
            Self::Cancelled => write!(f, "approval cancelled"),
            Self::Expired => write!(f, "approval expired"),
        }
    }
}

impl Fact {
    pub(crate) fn of_answer(answer: &Answer) -> Self {
        Self::Replied {
            text: answer.text.clone(),
            content_type: answer.content_type.clone(),
            completed: answer.completed,
            approval: answer.approval.clone(),
            data: answer.data().cloned(),
            sources: answer.sources().to_vec(),
            author: answer.author().map(Into::into),
        }
    }

    pub(crate) fn reviewed(
        approval: ApprovalId,
        calls: Vec<ToolCall>,
        consent: Consent,
        author: Option<String>,
    ) -> Self {
        Self::Reviewed {
            approval,
            calls,
            consent,
            author,
        }
    }

    /// What the trace keeps of an event, and under which step.
    pub(crate) fn of_event(event: &Event) -> Option<(&'static str, Self)> {
        Some(match event.clone() {
            Event::ToolCalled { step, call } => (step, Self::ToolCalled(call)),
            Event::ToolReturned {
                step, call, result, ..
            } => {
                let returned = Self::ToolReturned {
                    tool: call.name,
                    call_id: call.id,
                    result,
                };
                (step, returned)
            }
            Event::Transition { from, to, kind } => {
                let transition = Self::Transition {
                    from: from.into(),
                    to: to.into(),
                    kind,
                };
                (from, transition)
            }
            Event::ChildStarted { step, .. } => (step, Self::ChildStarted),
            Event::ChildFinished {
                step, succeeded, ..
            } => (step, Self::ChildFinished { succeeded }),
            _ => return None,
        })
    }

    /// What a customer may see of it. This is an allow-list, so a new fact starts out hidden.
    pub(super) fn for_customer(self) -> Option<Self> {
        match self {
            Self::Replied {
                text,
                data: None,
                completed: false,
                ..
            } if text.is_empty() => None,
            Self::Remarked { text } if text.is_empty() => None,
            Self::Said { .. }
            | Self::Refused
            | Self::Remarked { .. }
            | Self::Replied { .. }
            | Self::Answered { .. }
            | Self::Rewound { .. }
            | Self::Gap => Some(self),
            Self::Failed { code, .. } => Some(Self::Failed { code, cause: None }),
            _ => None,
        }
    }
}

/// One line of a transcript or trace, such as `user: Hello`.
impl fmt::Display for Fact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Said { text, files, .. } => {
                write!(f, "user: {text}")?;
                let mut names = files
                    .iter()
                    .map(|file| file.name().unwrap_or(file.media_type()));
                names.try_for_each(|name| write!(f, " [{name}]"))
            }
            Self::Refused => write!(f, "a message was refused"),
            Self::Replied {
                text,
                author: Some(author),
                ..
            } => write!(f, "{author}: {text}"),
            Self::Replied {
                text,
                data: Some(data),
                ..
            } => write!(f, "assistant: {text} {data}"),
            Self::Remarked { text } | Self::Replied { text, .. } => write!(f, "assistant: {text}"),
            Self::Answered { consent, .. } => consent.fmt(f),
            Self::WentIdle => write!(f, "ended, since it was idle"),
            Self::CutOff => write!(f, "the reply was cut off"),
            Self::GaveWay => write!(f, "gave way to a newer message"),
            Self::Signalled { signal, data, .. } => write!(f, "signal: {signal} {data}"),
            Self::Reviewed {
                consent, author, ..
            } => {
                write!(f, "{}: {consent}", author.as_deref().unwrap_or("staff"))
            }
            Self::SetBack { code, cause } => write!(f, "set back: {code}: {cause}"),
            Self::Failed { code, cause: None } => write!(f, "failed: {code}"),
            Self::Failed {
                code,
                cause: Some(cause),
            } => write!(f, "failed: {code}: {cause}"),
            Self::Rewound { to } => write!(f, "rewound to before turn {to}"),
            Self::Gap => write!(f, "no journal was kept of some turns"),
            Self::Forked { from } => write!(f, "forked from {from}"),
            Self::Barrier(barrier) => write!(f, "barrier: {barrier}"),
            Self::Changed(changed) => write!(f, "changed: {changed}"),
            Self::ModelCalled(call) => call.fmt(f),
            Self::Rejected { reason } => write!(f, "rejected: {reason}"),
            Self::ToolCalled(call) => write!(f, "called {call}"),
            Self::ToolRan {
                tool,
                elapsed,
                error: None,
                ..
            } => write!(f, "{tool} ran for {elapsed:?}"),
            Self::ToolRan {
                error: Some(error), ..
            } => f.write_str(error),
            Self::ToolReturned { tool, result, .. } => write!(f, "{tool} returned: {result}"),
            Self::Transition { from, to, kind } => match kind {
                TransitionKind::Go => write!(f, "{from} -> {to}"),
                TransitionKind::Detour => write!(f, "{from} -> {to} (detour)"),
                TransitionKind::Back => write!(f, "{from} -> {to} (back)"),
            },
            Self::ChildStarted => write!(f, "child started"),
            Self::ChildFinished { succeeded: true } => write!(f, "child finished"),
            Self::ChildFinished { succeeded: false } => write!(f, "child failed"),
            Self::EffectStarted { key, .. } => write!(f, "effect started: {key}"),
            Self::EffectFinished { key } => write!(f, "effect finished: {key}"),
            Self::Searched { query, hits } => {
                write!(f, "searched {query:?}:")?;
                hits.iter()
                    .try_for_each(|(source, score)| write!(f, " {} ({score:.2})", source.id()))
            }
            Self::Warning { message } => write!(f, "warning: {message}"),
            Self::TraceExpired => write!(f, "the trace has expired"),
        }
    }
}

/// The messages that a row's facts hold, which its [`Changed`] then need not repeat.
pub(super) fn spoken<'a>(facts: impl Iterator<Item = &'a Fact>) -> Vec<PackedMessage<'a>> {
    let messages = facts.filter_map(|fact| match fact {
        Fact::Said { text, files, .. } => Some(PackedMessage::plain(Role::User, text, files)),
        Fact::Replied { text, .. } => Some(PackedMessage::plain(Role::Assistant, text, &[])),
        _ => None,
    });
    messages.collect()
}

/// Names one turn of a session. It is the [number](super::Entry::number) of that turn's first entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct TurnId(pub(crate) u64);

impl From<u64> for TurnId {
    fn from(number: u64) -> Self {
        Self(number)
    }
}

impl From<TurnId> for u64 {
    fn from(turn: TurnId) -> Self {
        turn.0
    }
}

impl fmt::Display for TurnId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
