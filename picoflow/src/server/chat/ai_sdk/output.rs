//! The chunks of one assistant's message.
//!
//! `reset-step` removes all of the current step, so text that may be discarded begins a step. The
//! client sends an answer only if the last step has no open call besides those that it answers, so a
//! call is shown only when its turn has come.

use std::collections::VecDeque;

use axum::response::sse::Event;
use serde::Serialize;
use serde_json::Value;

use super::Version;
use super::source::SourcePart;
use crate::server::chat::outcomes::Outcomes;
use crate::server::chat::shown_turn::{Encoder, ShownTurn};
use crate::server::chat::update::{EventFilter, Outcome, Update};
use crate::server::events::Audience;
use crate::server::failure::Failure;
use crate::server::sse;
use crate::{Approval, ContentType, Reply, ToolCall};

const TEXT: &str = "text";
const CUT_OFF: &str = "The turn ended before this call did.";

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
enum Chunk<'a> {
    Start {
        #[serde(skip_serializing_if = "Option::is_none")]
        message_id: Option<String>,
    },
    StartStep,
    ResetStep,
    FinishStep,
    TextStart {
        id: &'a str,
    },
    TextDelta {
        id: &'a str,
        delta: &'a str,
    },
    TextEnd {
        id: &'a str,
    },
    ToolInputAvailable {
        tool_call_id: &'a str,
        tool_name: &'a str,
        input: Value,
        provider_executed: bool,
    },
    ToolApprovalRequest {
        tool_call_id: &'a str,
        approval_id: &'a str,
    },
    ToolApprovalResponse {
        approval_id: &'a str,
        approved: bool,
    },
    ToolOutputAvailable {
        tool_call_id: &'a str,
        output: Option<String>,
    },
    ToolOutputError {
        tool_call_id: &'a str,
        error_text: &'a str,
    },
    ToolOutputDenied {
        tool_call_id: &'a str,
    },
    DataReply {
        data: Value,
    },
    Finish {
        finish_reason: &'a str,
        message_metadata: Metadata,
    },
    Abort,
    Error {
        error_text: String,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Metadata {
    completed: bool,
    content_type: ContentType,
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<String>,
}

impl From<&Reply> for Metadata {
    fn from(reply: &Reply) -> Self {
        Self {
            completed: reply.completed(),
            content_type: reply.content_type().clone(),
            author: reply.author().map(Into::into),
        }
    }
}

pub(super) fn error_text(failure: &Failure) -> String {
    format!("{}: {}", failure.code(), failure.envelope.message)
}

pub(super) fn late_failure(failure: Failure) -> Event {
    let error_text = error_text(&failure);
    sse::data(&Chunk::Error { error_text })
}

pub(super) fn message_id(first: &ShownTurn) -> String {
    format!("{}:reply", first.tag)
}

/// A question can be put again in a later message, and the client answers the first with its id.
pub(super) fn approval_id(approval: &Approval, tag: &str) -> String {
    format!("{}:{tag}", approval.id())
}

pub(super) fn input_of(call: &ToolCall) -> Value {
    call.arguments().parse().unwrap_or_default()
}

pub(super) struct Writer {
    version: Version,
    audience: Audience,
    frames: Vec<Event>,
    tag: String,
    /// It is the turn that the stream ends with.
    is_last: bool,
    has_open_text: bool,
    step_has_parts: bool,
    waiting: VecDeque<ToolCall>,
    /// The calls that this turn has shown, and that have no outcome.
    running: Vec<String>,
    /// The approval that the turn before asked for, if this stream told of it.
    asked: Option<String>,
    /// The calls that were put to the user, and have no outcome.
    answered: Vec<String>,
    is_approved: bool,
    outcomes: Outcomes,
}

impl Writer {
    pub fn new(version: Version, audience: Audience) -> Self {
        Self {
            version,
            audience,
            frames: Vec::new(),
            tag: String::new(),
            is_last: false,
            has_open_text: false,
            step_has_parts: false,
            waiting: VecDeque::new(),
            running: Vec::new(),
            asked: None,
            answered: Vec::new(),
            is_approved: false,
            outcomes: Outcomes::default(),
        }
    }

    pub fn filter(&self) -> EventFilter {
        let mut filter = EventFilter::new(self.audience);
        filter.holds_text = self.version == Version::V6;
        filter
    }

    /// Begins a message with the `earlier` turns of its exchange. `last` is left to be streamed.
    pub fn retell(&mut self, earlier: &[ShownTurn], last: &ShownTurn) {
        let message_id = Some(message_id(earlier.first().unwrap_or(last)));
        self.push(Chunk::Start { message_id });
        for turn in earlier {
            self.begin(turn);
            EventFilter::of_earlier(turn.saved()).for_each(|update| self.add(update));
        }
        self.is_last = true;
        self.begin(last);
    }

    /// Adds to the message that the client has.
    pub fn go_on(&mut self, turn: &ShownTurn, answered: Vec<String>) {
        self.push(Chunk::Start { message_id: None });
        self.answered = answered;
        self.is_last = true;
        self.begin(turn);
    }

    fn begin(&mut self, turn: &ShownTurn) {
        self.tag.clone_from(&turn.tag);
        self.outcomes.clone_from(&turn.outcomes);
        self.is_approved = turn.verdict() == Some(true);
        if let Some(approval_id) = &self.asked.take().filter(|_| self.version == Version::V7) {
            let approved = self.is_approved;
            self.push(Chunk::ToolApprovalResponse {
                approval_id,
                approved,
            });
        }
        self.start_step();
    }

    fn push(&mut self, chunk: Chunk<'_>) {
        self.frames.push(sse::data(&chunk));
    }

    fn start_step(&mut self) {
        self.push(Chunk::StartStep);
        self.step_has_parts = false;
    }

    fn text(&mut self, delta: &str, is_final: bool) {
        self.settle_answered();
        if !std::mem::replace(&mut self.has_open_text, true) {
            if self.step_has_parts && !is_final {
                self.push(Chunk::FinishStep);
                self.start_step();
            }
            self.push(Chunk::TextStart { id: TEXT });
        }
        self.push(Chunk::TextDelta { id: TEXT, delta });
    }

    fn end_text(&mut self) {
        if std::mem::take(&mut self.has_open_text) {
            self.push(Chunk::TextEnd { id: TEXT });
            self.step_has_parts = true;
        }
    }

    fn show(&mut self, call: &ToolCall) {
        self.waiting.retain(|waiting| waiting.id() != call.id());
        if self.running.iter().any(|id| id == call.id()) {
            return;
        }
        self.push(Chunk::ToolInputAvailable {
            tool_call_id: call.id(),
            tool_name: call.name(),
            input: input_of(call),
            provider_executed: true,
        });
        self.running.push(call.id().into());
        self.step_has_parts = true;
    }

    fn show_next(&mut self) {
        if self.running.is_empty()
            && let Some(next) = self.waiting.pop_front()
        {
            self.show(&next);
        }
    }

    fn returned(&mut self, call: &ToolCall, outcome: Outcome) {
        let tool_call_id = call.id();
        if self.answered.iter().any(|id| id == tool_call_id) {
            self.answered.retain(|id| id != tool_call_id);
            return self.settle(tool_call_id, outcome);
        }
        if self.audience == Audience::Trusted {
            self.show(call);
            self.running.retain(|id| id != tool_call_id);
            self.report(tool_call_id, outcome);
            self.show_next();
        }
    }

    /// A saved turn has no events of its calls.
    fn settle_answered(&mut self) {
        for id in std::mem::take(&mut self.answered) {
            self.settle(&id, self.outcomes.of(&id));
        }
    }

    fn settle(&mut self, tool_call_id: &str, outcome: Outcome) {
        match self.is_approved {
            true => self.report(tool_call_id, outcome),
            false => self.push(Chunk::ToolOutputDenied { tool_call_id }),
        }
    }

    fn report(&mut self, tool_call_id: &str, outcome: Outcome) {
        match outcome.into_result() {
            Ok(output) => self.push(Chunk::ToolOutputAvailable {
                tool_call_id,
                output,
            }),
            Err(ref error_text) => self.push(Chunk::ToolOutputError {
                tool_call_id,
                error_text,
            }),
        }
    }

    fn reply(&mut self, reply: &Reply) {
        self.settle_answered();
        self.end_text();
        let sources = reply.sources().iter().map(SourcePart::from);
        self.frames.extend(sources.map(|source| sse::data(&source)));
        if let Ok(Some(data)) = reply.data() {
            self.push(Chunk::DataReply { data });
        }
        if let Some(approval) = reply.approval() {
            let approval_id = &approval_id(approval, &self.tag);
            for call in approval.calls() {
                self.show(call);
                let tool_call_id = call.id();
                self.push(Chunk::ToolApprovalRequest {
                    tool_call_id,
                    approval_id,
                });
                self.answered.push(tool_call_id.into());
            }
            self.asked = Some(approval_id.clone());
        }
        self.running.clear();
        self.push(Chunk::FinishStep);
        if self.is_last {
            self.end(Chunk::Finish {
                finish_reason: reply.approval().map_or("stop", |_| "tool-calls"),
                message_metadata: reply.into(),
            });
        }
    }

    fn end(&mut self, last: Chunk<'_>) {
        self.push(last);
        self.frames.push(Event::default().data("[DONE]"));
    }

    /// Or the client would show them as running for good.
    fn cut_off_calls(&mut self) {
        for tool_call_id in &std::mem::take(&mut self.running) {
            self.push(Chunk::ToolOutputError {
                tool_call_id,
                error_text: CUT_OFF,
            });
        }
    }
}

impl Encoder for Writer {
    fn add(&mut self, update: Update) {
        match update {
            Update::Text { text, is_final } => self.text(&text, is_final),
            Update::Discard => {
                self.has_open_text = false;
                self.running.clear();
                self.push(Chunk::ResetStep);
            }
            Update::Remark(text) => {
                self.text(&text, true);
                self.end_text();
            }
            Update::Called(call) => {
                self.waiting.push_back(call);
                self.show_next();
            }
            Update::Returned(call, outcome) => self.returned(&call, outcome),
            Update::Reply(reply) => self.reply(&reply),
            Update::Stopped => {
                // A client sends an answer again by itself, for as long as its call has no outcome.
                for id in std::mem::take(&mut self.answered) {
                    self.settle(&id, Outcome::NotRun(Some(CUT_OFF.into())));
                }
                self.cut_off_calls();
                self.end(Chunk::Abort);
            }
            Update::Failed(failure) => {
                self.cut_off_calls();
                self.end(Chunk::Error {
                    error_text: error_text(&failure),
                });
            }
        }
    }

    fn take_frames(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.frames)
    }
}
