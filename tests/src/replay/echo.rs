//! A reply as a later request sends it back.

use serde_json::Value;

use super::expected::parsed;
use super::recording::Recording;
use crate::api::{Api, list, text};

/// What clients put where Gemini gave no signature: the placeholder, and the same in base64.
const NO_SIGNATURE: [&str; 2] = [
    "skip_thought_signature_validator",
    "c2tpcF90aG91Z2h0X3NpZ25hdHVyZV92YWxpZGF0b3I=",
];

#[derive(Debug, Default)]
pub struct Echo {
    text: String,
    calls: Vec<Call>,
    /// Each signature or piece of reasoning, after the place where it sits.
    pub reasoning: Vec<(String, String)>,
}

#[derive(Debug, PartialEq)]
struct Call {
    id: String,
    name: String,
    arguments: Value,
}

/// What the client made of `first`'s reply, if `second` carries on from it.
pub fn of_client(api: Api, first: &Recording, second: &Recording) -> Option<Echo> {
    let is_same_conversation =
        first.source == second.source && Api::of_url(&second.url) == Some(api);
    let earlier = api.history(&first.request);
    let later = api.history(&second.request);
    let carries_on =
        earlier.len() < later.len() && earlier.first().map(words) == later.first().map(words);
    if !is_same_conversation || !carries_on {
        return None;
    }
    let mut echo = Echo::read(api, &later[earlier.len()..]);
    // A client makes up the ids that a server leaves out.
    echo.calls
        .iter_mut()
        .filter(|call| !first.body.contains(&call.id))
        .for_each(|call| call.id.clear());
    Some(echo).filter(|echo| !echo.text.is_empty() || !echo.calls.is_empty())
}

impl Echo {
    /// Reads the entries at the start of `history` that are the model's.
    pub fn read(api: Api, history: &[Value]) -> Self {
        let is_models = |entry: &&Value| match entry["role"].as_str() {
            Some(role) => matches!(role, "assistant" | "model"),
            None => entry["type"] != "function_call_output",
        };
        let mut echo = Self::default();
        for entry in history.iter().take_while(is_models) {
            echo.text += &words(entry);
            match api {
                Api::Chat => echo.add_chat(entry),
                Api::Responses => echo.add_responses(entry),
                Api::Anthropic => list(&entry["content"])
                    .iter()
                    .for_each(|block| echo.add_anthropic(block)),
                Api::Gemini => list(&entry["parts"])
                    .iter()
                    .for_each(|part| echo.add_gemini(part)),
            }
        }
        echo
    }

    pub fn difference(&self, theirs: &Self) -> Option<String> {
        if self.calls != theirs.calls {
            return Some(format!(
                "the client sent the calls {:?}, and we send {:?}",
                theirs.calls, self.calls
            ));
        }
        let is_same_text = self
            .text
            .split_whitespace()
            .eq(theirs.text.split_whitespace());
        (!is_same_text).then(|| {
            format!(
                "the client sent the text {:?}, and we send {:?}",
                theirs.text, self.text
            )
        })
    }

    fn add_call(&mut self, id: &Value, name: &Value, arguments: &Value) {
        let arguments = arguments.as_str().map_or_else(|| arguments.clone(), parsed);
        self.calls.push(Call {
            id: text(id).into(),
            name: text(name).into(),
            arguments,
        });
    }

    fn add_reasoning(&mut self, place: &str, value: &Value) {
        if !text(value).is_empty() && !NO_SIGNATURE.contains(&text(value)) {
            self.reasoning.push((place.into(), text(value).into()));
        }
    }

    fn add_chat(&mut self, message: &Value) {
        // Some clients send one of these back under the other's name.
        for field in ["reasoning", "reasoning_content"] {
            self.add_reasoning("reasoning", &message[field]);
        }
        for detail in list(&message["reasoning_details"]) {
            for field in ["text", "summary", "signature", "data"] {
                self.add_reasoning(&format!("reasoning_details.{field}"), &detail[field]);
            }
        }
        for call in list(&message["tool_calls"]) {
            self.add_reasoning(
                "extra_content",
                &call["extra_content"]["google"]["thought_signature"],
            );
            self.add_call(
                &call["id"],
                &call["function"]["name"],
                &call["function"]["arguments"],
            );
        }
    }

    fn add_responses(&mut self, item: &Value) {
        self.add_reasoning(
            &format!("reasoning {}", item["id"]),
            &item["encrypted_content"],
        );
        if item["type"] == "function_call" {
            self.add_call(&item["call_id"], &item["name"], &item["arguments"]);
        }
    }

    fn add_anthropic(&mut self, block: &Value) {
        for field in ["thinking", "signature", "data"] {
            self.add_reasoning(
                &format!("{field} before call {}", self.calls.len()),
                &block[field],
            );
        }
        if block["type"] == "tool_use" {
            self.add_call(&block["id"], &block["name"], &block["input"]);
        }
    }

    fn add_gemini(&mut self, part: &Value) {
        // Google's SDK writes the same bytes in the other base64 alphabet.
        let signature = text(&part["thoughtSignature"])
            .replace('-', "+")
            .replace('_', "/");
        match part.get("functionCall") {
            Some(call) => {
                self.add_reasoning(&format!("call {}", self.calls.len()), &signature.into());
                self.add_call(&call["id"], &call["name"], &call["args"]);
            }
            None => self.add_reasoning("part", &signature.into()),
        }
    }
}

/// The text of a history's entry, in any API, without its reasoning.
fn words(entry: &Value) -> String {
    let parts = list(&entry["content"]).iter().chain(list(&entry["parts"]));
    let spoken = parts.filter(|part| part["thought"] != true && entry["type"] != "reasoning");
    std::iter::once(text(&entry["content"]))
        .chain(spoken.map(|part| text(&part["text"])))
        .collect()
}
