//! The events of one run. It keeps the messages that the client then has, for the next snapshot.

use std::collections::HashSet;

use axum::response::sse::Event;
use serde::Serialize;
use serde_json::{Value, json};

use super::input::RunName;
use super::messages::{Held, before_transcript, open_calls};
use crate::server::chat::outcomes::Outcomes;
use crate::server::chat::shown_turn::{Encoder, ShownTurn};
use crate::server::chat::update::{EventFilter, Outcome, Update};
use crate::server::events::Audience;
use crate::server::failure::Failure;
use crate::server::sse;
use crate::{ApprovalId, ContentType, Reply, ToolCall};

const PROTOCOL_VERSION: &str = "1.0";

#[derive(Serialize)]
#[serde(
    tag = "type",
    rename_all = "SCREAMING_SNAKE_CASE",
    rename_all_fields = "camelCase"
)]
pub(super) enum AgUiEvent<'a> {
    RunStarted {
        #[serde(flatten)]
        run: &'a RunName,
        protocol_version: &'a str,
    },
    MessagesSnapshot {
        messages: &'a [Held],
    },
    TextMessageStart {
        message_id: &'a str,
        role: &'a str,
    },
    TextMessageContent {
        message_id: &'a str,
        delta: &'a str,
    },
    TextMessageEnd {
        message_id: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        metadata: Option<&'a About>,
    },
    ToolCallStart {
        tool_call_id: &'a str,
        tool_call_name: &'a str,
        parent_message_id: &'a str,
    },
    ToolCallArgs {
        tool_call_id: &'a str,
        delta: &'a str,
    },
    ToolCallEnd {
        tool_call_id: &'a str,
    },
    ToolCallResult {
        message_id: &'a str,
        tool_call_id: &'a str,
        content: &'a str,
    },
    RunFinished {
        #[serde(flatten)]
        run: &'a RunName,
        outcome: Ending,
        #[serde(skip_serializing_if = "Option::is_none")]
        result: Option<About>,
    },
    RunError {
        code: &'a str,
        message: &'a str,
    },
}

impl<'a> AgUiEvent<'a> {
    pub fn error(failure: &'a Failure) -> Self {
        Self::RunError {
            code: failure.code(),
            message: &failure.envelope.message,
        }
    }
}

/// What a reply has besides its text.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct About {
    completed: bool,
    content_type: ContentType,
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    sources: Vec<crate::Source>,
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<String>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(super) enum Ending {
    Success,
    Interrupt { interrupts: Vec<Interrupt> },
    Cancelled,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Interrupt {
    id: ApprovalId,
    reason: &'static str,
    message: String,
    tool_call_id: String,
    response_schema: Value,
    metadata: Value,
}

pub(super) struct Writer {
    run: RunName,
    audience: Audience,
    frames: Vec<Event>,
    messages: Vec<Held>,
    tag: String,
    remarks: usize,
    /// The id of the text that is being written.
    writing: Option<String>,
    /// The calls that the client has with no result, by its ids for them.
    open: Vec<String>,
    /// Those of them that the turn before put to the user.
    asked: Vec<String>,
    verdict: Option<bool>,
    outcomes: Outcomes,
    /// It is the turn that the run ends with.
    is_last: bool,
}

impl Writer {
    pub fn new(run: RunName, messages: Vec<Held>, audience: Audience) -> Self {
        let started = AgUiEvent::RunStarted {
            run: &run,
            protocol_version: PROTOCOL_VERSION,
        };
        Self {
            frames: vec![sse::data(&started)],
            run,
            audience,
            messages,
            tag: String::new(),
            remarks: 0,
            writing: None,
            open: Vec::new(),
            asked: Vec::new(),
            verdict: None,
            outcomes: Outcomes::default(),
            is_last: false,
        }
    }

    pub fn end_with_no_turn(&mut self) {
        self.finish(Ending::Success, None);
    }

    /// Tells all that is saved. If `last` is too, that ends the run.
    pub fn catch_up(&mut self, earlier: &[ShownTurn], last: &ShownTurn, is_transcript: bool) {
        let turns = || earlier.iter().chain([last]);
        let had: Vec<_> = self
            .messages
            .iter()
            .map(|message| message.id.clone())
            .collect();
        let mut unsent = Vec::new();
        if is_transcript {
            let tags = turns().map(|turn| &*turn.tag).collect();
            unsent = before_transcript(&mut self.messages, &tags);
        } else {
            self.messages
                .retain(|message| !turns().any(|turn| message.is_of(&turn.tag)));
        }
        let kept = self.messages.len();
        self.open = open_calls(&self.messages);

        // What is saved goes in the snapshot.
        let started = std::mem::take(&mut self.frames);
        if self.audience == Audience::Users && last.verdict().is_some() {
            self.find_asked();
        }
        for turn in earlier {
            self.begin(turn);
            EventFilter::of_earlier(turn.saved()).for_each(|update| self.add(update));
        }
        self.is_last = true;
        self.begin(last);
        let saved = EventFilter::new(self.audience).updates(last.saved().to_vec());
        saved.into_iter().for_each(|update| self.add(update));
        let ending = self.frames.pop().filter(|_| !last.saved().is_empty());
        self.frames = started;
        if kept < had.len() || self.messages.len() > kept {
            self.messages.append(&mut unsent);
            self.take_back_misplaced(&had);
            self.snapshot();
        }
        self.frames.extend(ending);
    }

    /// With no activity, a client has a call only if it was asked about it. An answer is for the calls of
    /// the newest turn that has any. Older ones were settled where this client did not see.
    fn find_asked(&mut self) {
        let turn_of = |id: &str| id.rsplit_once(':').map(|(turn, _)| turn.to_owned());
        let newest = self.open.last().and_then(|id| turn_of(id));
        let (asked, stale): (Vec<_>, _) =
            (self.open.iter().cloned()).partition(|id| turn_of(id) == newest);
        self.asked = asked;
        for id in stale {
            self.close(&id, Outcome::NotRun(Some("No longer waiting.".into())));
        }
    }

    /// A snapshot leaves a client's messages where they are, and appends the others. So any that a
    /// new one belongs in front of must go first.
    fn take_back_misplaced(&mut self, had: &[String]) {
        let pairs = had.iter().zip(&self.messages);
        let common = pairs.take_while(|(id, message)| **id == message.id).count();
        let (messages, rest) = self.messages.split_at(common);
        let later: HashSet<_> = had[common..].iter().collect();
        if rest.iter().any(|message| later.contains(&message.id)) {
            let snapshot = AgUiEvent::MessagesSnapshot { messages };
            self.frames.push(sse::data(&snapshot));
        }
    }

    fn begin(&mut self, turn: &ShownTurn) {
        self.tag.clone_from(&turn.tag);
        self.remarks = 0;
        self.verdict = turn.verdict();
        self.outcomes.clone_from(&turn.outcomes);
        let said = turn
            .message
            .as_ref()
            .map(|message| Held::user(&turn.tag, message));
        self.messages.extend(said);
    }

    fn push(&mut self, event: AgUiEvent<'_>) {
        self.frames.push(sse::data(&event));
    }

    fn snapshot(&mut self) {
        let messages = &self.messages;
        self.frames
            .push(sse::data(&AgUiEvent::MessagesSnapshot { messages }));
    }

    fn start_text(&mut self, name: &str) -> String {
        if let Some(id) = &self.writing {
            return id.clone();
        }
        self.settle_asked();
        let id = format!("{}:{name}", self.tag);
        self.push(AgUiEvent::TextMessageStart {
            message_id: &id,
            role: "assistant",
        });
        self.messages.push(Held::assistant(&id, ""));
        self.writing.insert(id).clone()
    }

    fn text(&mut self, name: &str, delta: &str) {
        let message_id = &self.start_text(name);
        self.push(AgUiEvent::TextMessageContent { message_id, delta });
        let content = self.messages.last_mut().map(|it| &mut it.json["content"]);
        if let Some(Value::String(text)) = content {
            text.push_str(delta);
        }
    }

    fn end_text(&mut self, metadata: Option<&About>) {
        let Some(message_id) = &self.writing.take() else {
            return;
        };
        self.push(AgUiEvent::TextMessageEnd {
            message_id,
            metadata,
        });
        let message = self.messages.iter_mut().rfind(|it| it.id == *message_id);
        if let Some((message, metadata)) = message.zip(metadata) {
            message.json["metadata"] = json!(metadata);
        }
    }

    /// A model may use one id in many turns, and the client looks for it in all of them.
    fn open_id(&self, call: &ToolCall) -> Option<String> {
        let suffix = format!(":{}", call.id());
        self.open.iter().rfind(|id| id.ends_with(&suffix)).cloned()
    }

    fn show(&mut self, call: &ToolCall) -> String {
        let tool_call_id = &format!("{}:{}", self.tag, call.id());
        let parent_message_id = &format!("{}:call:{}", self.tag, call.id());
        self.push(AgUiEvent::ToolCallStart {
            tool_call_id,
            tool_call_name: call.name(),
            parent_message_id,
        });
        self.push(AgUiEvent::ToolCallArgs {
            tool_call_id,
            delta: call.arguments(),
        });
        self.push(AgUiEvent::ToolCallEnd { tool_call_id });
        self.messages
            .push(Held::call(parent_message_id, tool_call_id, call));
        self.open.push(tool_call_id.clone());
        tool_call_id.clone()
    }

    fn returned(&mut self, call: &ToolCall, outcome: Outcome) {
        let id = match self.open_id(call) {
            Some(id) => id,
            None if self.audience == Audience::Trusted => self.show(call),
            None => return,
        };
        self.close(&id, outcome);
    }

    fn close(&mut self, tool_call_id: &str, outcome: Outcome) {
        let content = &match outcome.into_result() {
            Ok(result) => result.unwrap_or_else(|| "Done.".into()),
            Err(why) => why,
        };
        // It belongs to the turn that made the call, so that it outlasts a retry of the next.
        let message_id = &format!("{tool_call_id}:result");
        self.push(AgUiEvent::ToolCallResult {
            message_id,
            tool_call_id,
            content,
        });
        self.messages
            .push(Held::result(message_id, tool_call_id, content));
        self.open.retain(|id| id != tool_call_id);
        self.asked.retain(|id| id != tool_call_id);
    }

    /// A saved turn has no events of its calls.
    fn settle_asked(&mut self) {
        let Some(approved) = self.verdict.take() else {
            return;
        };
        for id in std::mem::take(&mut self.asked) {
            let outcome = match id.rsplit_once(':').filter(|_| approved) {
                Some((_, call_id)) => self.outcomes.of(call_id),
                None => Outcome::NotRun(None),
            };
            self.close(&id, outcome);
        }
    }

    fn reply(&mut self, reply: &Reply) {
        let about = About {
            completed: reply.completed(),
            content_type: reply.content_type().clone(),
            data: reply.data().unwrap_or_default(),
            sources: reply.sources().to_vec(),
            author: reply.author().map(Into::into),
        };
        if about.data.is_some() {
            self.start_text("reply");
        }
        self.end_text(Some(&about));
        self.settle_asked();

        let calls = reply
            .approval()
            .map_or(&[][..], |approval| approval.calls());
        let asked = calls
            .iter()
            .map(|call| self.open_id(call).unwrap_or_else(|| self.show(call)));
        let asked: Vec<_> = asked.collect();
        for passed_over in std::mem::replace(&mut self.asked, asked.clone()) {
            if !asked.contains(&passed_over) {
                self.close(&passed_over, Outcome::NotRun(None));
            }
        }
        if self.is_last {
            self.finish(Ending::of(reply, asked), Some(about));
        }
    }

    fn finish(&mut self, outcome: Ending, result: Option<About>) {
        let run = &self.run;
        self.frames.push(sse::data(&AgUiEvent::RunFinished {
            run,
            outcome,
            result,
        }));
    }
}

impl Ending {
    fn of(reply: &Reply, calls: Vec<String>) -> Self {
        let Some((approval, first)) = reply.approval().zip(calls.first()) else {
            return Self::Success;
        };
        let properties =
            json!({ "approved": { "type": "boolean" }, "reason": { "type": "string" } });
        let interrupt = Interrupt {
            id: approval.id(),
            reason: "tool_call",
            message: reply.text().into(),
            tool_call_id: first.clone(),
            response_schema: json!({ "type": "object", "properties": properties, "required": ["approved"] }),
            metadata: json!({ "toolCallIds": calls }),
        };
        Self::Interrupt {
            interrupts: vec![interrupt],
        }
    }
}

impl Encoder for Writer {
    fn add(&mut self, update: Update) {
        match update {
            Update::Text { text, .. } => self.text("reply", &text),
            Update::Discard => {
                let discarded = self.writing.clone();
                self.end_text(None);
                self.messages
                    .retain(|message| Some(&message.id) != discarded.as_ref());
                self.snapshot();
            }
            Update::Remark(text) => {
                self.remarks += 1;
                self.text(&format!("remark:{}", self.remarks), &text);
                self.end_text(None);
            }
            Update::Called(call) => drop(self.show(&call)),
            Update::Returned(call, outcome) => self.returned(&call, outcome),
            Update::Reply(reply) => self.reply(&reply),
            Update::Stopped => self.finish(Ending::Cancelled, None),
            Update::Failed(failure) => self.push(AgUiEvent::error(&failure)),
        }
    }

    fn take_frames(&mut self) -> Vec<Event> {
        std::mem::take(&mut self.frames)
    }
}
