//! A rule-based stand-in for a model, so that the examples run with no key. It knows only them.

#[cfg(feature = "network")]
mod clinic;
mod hotel;
mod intake;
mod invoice;
#[cfg(feature = "knowledge")]
mod support;
mod words;

use picoflow::provider::{ModelRequest, ModelResponse, Provider, ProviderError, TextSink};
use picoflow::{Message, Role, ToolCall};
use serde_json::Value;

pub struct StandIn;

impl Provider for StandIn {
    async fn complete(
        &self,
        request: &ModelRequest,
        sink: TextSink<'_>,
    ) -> Result<ModelResponse, ProviderError> {
        let heard = Heard(request);
        let response = match request.step() {
            _ if request.prompt().starts_with("Summarise") => says(
                heard
                    .text()
                    .lines()
                    .filter(|line| line.starts_with("user:"))
                    .collect::<Vec<_>>()
                    .join("\n"),
            ),
            "Register" => intake::answer(&heard),
            "Explore" | "Present" | "Compare" | "Book" | "Payment" => hotel::answer(&heard),
            #[cfg(feature = "knowledge")]
            "Triage" | "AskCode" | "CheckSource" | "Resolve" | "ReadPassages" => {
                support::answer(&heard)
            }
            #[cfg(feature = "network")]
            "Verify" | "Desk" => clinic::answer(&heard),
            "Extract" => invoice::answer(&heard),
            _ => says("Thank you, and goodbye."),
        };
        response
            .text()
            .split_inclusive(' ')
            .for_each(|word| sink.push(word));
        Ok(response)
    }
}

struct Heard<'a>(&'a ModelRequest);

impl Heard<'_> {
    fn last(&self, role: Role) -> Option<&str> {
        self.0
            .history()
            .last()
            .filter(|last| last.role() == role)
            .map(Message::text)
    }

    /// What the user just said. It is empty after a tool result, and for the engine's own "Start".
    fn text(&self) -> &str {
        self.last(Role::User)
            .filter(|text| *text != "Start")
            .unwrap_or_default()
    }

    fn tool_result(&self) -> Option<&str> {
        self.last(Role::Tool)
    }

    /// The rest of the line of added context that begins with `label`.
    fn context_line(&self, label: &str) -> &str {
        let mut lines = self.0.added_context().unwrap_or_default().lines();
        lines
            .find_map(|line| line.strip_prefix(label))
            .unwrap_or_default()
    }

    fn mentions(&self, stems: &[&str]) -> bool {
        words::split(self.text())
            .iter()
            .any(|word| stems.iter().any(|stem| word.starts_with(stem)))
    }
}

fn says(text: impl Into<String>) -> ModelResponse {
    ModelResponse::new(text)
}

fn call(tool: &str, arguments: Value) -> ToolCall {
    ToolCall::new("", tool, arguments.to_string())
}

fn calls(tool: &str, arguments: Value) -> ModelResponse {
    ModelResponse::default().with_call(call(tool, arguments))
}
