//! The checks that a file can name.

use std::collections::BTreeSet;

use picoflow::__private::playing;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use crate::play::{Ending, Played, Reach};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) enum Check {
    Calls(String),
    NeverCalls(String),
    Visits(String),
    NeverVisits(String),
    Says(String),
    NeverSays(String),
    Cites(String),
    Completes,
    State { of: String, has: Value },
    Judge(String),
}

impl Check {
    /// A misspelt name would make a "never" pass for good.
    pub fn mistake(&self, flow: &Reach, states: &BTreeSet<String>) -> Option<String> {
        let (kind, name, known) = match self {
            Self::Calls(tool) | Self::NeverCalls(tool) => ("tool", tool, &flow.tools),
            Self::Visits(step) | Self::NeverVisits(step) => ("step", step, &flow.steps),
            Self::State { of, .. } => ("state", of, states),
            Self::Says(text) | Self::NeverSays(text) | Self::Cites(text) | Self::Judge(text) => {
                return text.trim().is_empty().then(|| "its text is empty".into());
            }
            Self::Completes => return None,
        };
        let names: Vec<_> = known.iter().map(String::as_str).collect();
        (!known.contains(name)).then(|| {
            format!(
                "the flow has no {kind} '{name}'. It has: {}",
                names.join(", ")
            )
        })
    }

    /// `None` if it passes, or is the judge's.
    pub fn breach(&self, played: &Played) -> Option<String> {
        let has_said = |text: &str| {
            let text = as_read(text);
            played.replies().any(|reply| as_read(reply).contains(&text))
        };
        Some(match self {
            Self::Calls(tool) if !played.has_called(tool) => format!("{tool} did not run"),
            Self::NeverCalls(tool) if played.has_called(tool) => format!("{tool} ran"),
            Self::Visits(step) if !played.has_visited(step) => format!("{step} was not reached"),
            Self::NeverVisits(step) if played.has_visited(step) => format!("{step} was reached"),
            Self::Says(text) if !has_said(text) => format!("no reply has '{text}'"),
            Self::NeverSays(text) if has_said(text) => format!("a reply has '{text}'"),
            Self::Cites(id) if !played.has_cited(id) => format!("no reply cites '{id}'"),
            Self::Completes if played.ending() != Some(Ending::Completed) => {
                "the session did not end".into()
            }
            Self::State { of, has } => {
                let state = played
                    .session
                    .as_ref()
                    .and_then(|it| playing::state(it, of));
                match state.or_else(|| played.customer_states.get(of).cloned()) {
                    Some(state) if includes(&state, has) => return None,
                    Some(state) => {
                        format!("the state of {of} is {state}, which does not have {has}")
                    }
                    None => format!("the state of {of} was never written"),
                }
            }
            _ => return None,
        })
    }
}

fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Object(whole), Value::Object(part)) => (part.iter())
            .all(|(name, part)| whole.get(name).is_some_and(|whole| includes(whole, part))),
        (Value::Array(whole), Value::Array(part)) => {
            whole.len() == part.len()
                && whole
                    .iter()
                    .zip(part)
                    .all(|(whole, part)| includes(whole, part))
        }
        // People write 5 for 5.0.
        (Value::Number(whole), Value::Number(part)) if whole.is_f64() || part.is_f64() => {
            whole.as_f64() == part.as_f64()
        }
        _ => whole == part,
    }
}

/// Models and editors differ in how they write an accent, a space or an apostrophe.
fn as_read(text: &str) -> String {
    let text = String::from_iter(text.nfkc());
    text.to_lowercase().replace('’', "'")
}
