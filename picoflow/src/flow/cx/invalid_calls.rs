//! Notices a model that sends the same invalid call again and again.

use std::collections::BTreeMap;

use crate::data::ToolCall;

/// By call and what the model was told about it, the number of responses in a row that had it.
#[derive(Default)]
pub(crate) struct InvalidCalls {
    earlier: BTreeMap<(String, String), u32>,
    current: BTreeMap<(String, String), u32>,
}

impl InvalidCalls {
    pub const LIMIT: u32 = 3;

    pub fn note(&mut self, call: &ToolCall, problem: &str) {
        let key = (call.to_string(), problem.to_owned());
        let count = self.earlier.get(&key).map_or(1, |count| count + 1);
        self.current.insert(key, count);
    }

    /// Closes a response. Gives the problem of a call that has now reached the limit, and then
    /// counts from zero, for an alternate model.
    pub fn end_response(&mut self) -> Option<String> {
        self.earlier = std::mem::take(&mut self.current);
        let ((_, problem), _) = self
            .earlier
            .iter()
            .find(|(_, count)| **count >= Self::LIMIT)?;
        let problem = problem.clone();
        self.earlier.clear();
        Some(problem)
    }
}
