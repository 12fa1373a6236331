use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::data::{Message, Model};
use crate::schema::Schema;

/// Everything that a model is given for one call. Its `Display` is a readable transcript.
#[derive(Clone, Debug)]
pub struct ModelRequest {
    pub(crate) model: Model,
    pub(crate) step: &'static str,
    pub(crate) prompt: String,
    pub(crate) messages: Arc<Vec<Message>>,
    pub(crate) tools: Arc<[ToolSpec]>,
    pub(crate) output: Option<Schema>,
}

impl ModelRequest {
    /// A request with one message and no tools, for the engine's own calls.
    pub(crate) fn single(model: Model, step: &'static str, prompt: String, message: Message) -> Self {
        Self { model, step, prompt, messages: Arc::new(vec![message]), tools: Arc::default(), output: None }
    }

    /// The model to call.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The id of the step that asks.
    pub fn step(&self) -> &str {
        self.step
    }

    /// The system prompt. It may be empty.
    pub fn prompt(&self) -> &str {
        &self.prompt
    }

    /// The history. Each tool call in it is followed by exactly one result.
    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// The tools on offer.
    pub fn tools(&self) -> &[ToolSpec] {
        &self.tools
    }

    /// The JSON Schema, always of an object, that the answer's text must fit.
    pub fn output_schema(&self) -> Option<&Value> {
        self.output.as_ref().map(Schema::json)
    }
}

impl fmt::Display for ModelRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tools: Vec<_> = self.tools.iter().map(ToolSpec::name).collect();
        writeln!(f, "step: {}\nmodel: {}\ntools: [{}]", self.step, self.model, tools.join(", "))?;
        write!(f, "system: {}", self.prompt)?;
        self.messages.iter().try_for_each(|message| write!(f, "\n{message}"))
    }
}

/// A tool, as a model sees it.
#[derive(Clone, Debug)]
pub struct ToolSpec {
    pub(crate) name: Arc<str>,
    pub(crate) description: Arc<str>,
    pub(crate) schema: Schema,
}

impl ToolSpec {
    /// The name, which matches `[A-Za-z0-9_-]{1,64}`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the tool does.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments.
    pub fn parameters(&self) -> &Value {
        self.schema.json()
    }

    /// The nearest name to `name` that every provider takes.
    pub(crate) fn valid_name(name: &str) -> String {
        let allowed =
            |character: char| if character.is_ascii_alphanumeric() || character == '-' { character } else { '_' };
        match name.trim() {
            "" => "unnamed".into(),
            name => name.chars().map(allowed).take(64).collect(),
        }
    }
}
