use std::collections::HashSet;

use picoflow::{Message, Role};
use serde_json::Value;

/// Says why a strict provider would refuse these messages: an unanswered call, an orphan result, an
/// empty message, a repeated call id, or arguments that are not a JSON object.
pub fn check_transcript(messages: &[Message]) -> Result<(), String> {
    let mut open = Vec::new();
    let mut seen = HashSet::new();
    for (index, message) in messages.iter().enumerate() {
        if message.is_empty() {
            return Err(format!("message {index} is empty"));
        }
        if message.role() == Role::Tool {
            let answered = open.iter().position(|id| Some(*id) == message.call_id());
            open.remove(answered.ok_or_else(|| {
                format!("message {index} is a result that no open call asked for")
            })?);
        } else if let Some(id) = open.first() {
            return Err(format!("call '{id}' has no result before message {index}"));
        }
        for call in message.calls() {
            if call.id().is_empty() || !seen.insert(call.id()) {
                return Err(format!("call {call} has an empty or repeated id"));
            }
            if !serde_json::from_str(call.arguments())
                .is_ok_and(|arguments: Value| arguments.is_object())
            {
                return Err(format!("the arguments of {call} are not a JSON object"));
            }
            open.push(call.id());
        }
    }
    open.first()
        .map_or(Ok(()), |id| Err(format!("call '{id}' has no result")))
}
