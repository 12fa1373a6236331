//! A request, made ready for any API: how its output is asked for, its tools, and its turns.

use std::borrow::Cow;

use serde_json::{Map, Value, json};

use super::kept::Author;
use super::{Api, Piece, Turn, history};
use crate::data::{Message, Model, ToolCall};
use crate::json;
use crate::provider::{ModelRequest, ModelResponse, ProviderError};
use crate::schema::{WRAPPED, wrap};

const OUTPUT_TOOL: &str = "final_answer";

/// How a built-in provider asks for structured output and decisions. The engine checks the answer
/// in each case.
///
/// | `OutputMode` | How | The default for |
/// |---|---|---|
/// | `Native` | The API's field for a schema | All others |
/// | `Json` | The schema in the prompt, and JSON mode if the API has one | DeepSeek, and Claude before 4.5 |
/// | `Tool` | One more tool, `final_answer` | Anthropic's Chat Completions route; Groq and Gemini 2, if the step has tools |
///
/// - A rule that a server cannot enforce, such as a range at Anthropic, moves into the description. The engine checks
///   the whole schema in any case.
/// - A schema that a server cannot express goes as `Json`: a recursive type or a map with integer keys at Anthropic or
///   Gemini, and at Anthropic also any map, more than 24 optional fields or more than 16 unions.
/// - `strict_schemas` turns on OpenAI's strict mode for each schema that it can express, of tools too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OutputMode {
    /// The API's own field for a schema. One that it cannot express goes as in [`Json`](Self::Json).
    Native,
    /// The schema is in the prompt, and the API's JSON mode is on, if it has one.
    Json,
    /// The model answers by calling one more tool.
    Tool,
}

pub enum Output {
    Text,
    Native(Value),
    Json,
    Tool,
}

pub struct Tool<'a> {
    pub name: Cow<'a, str>,
    pub description: &'a str,
    pub schema: Cow<'a, Value>,
    is_wrapped: bool,
}

pub struct Outgoing<'a> {
    pub model: &'a Model,
    pub prompt: Option<Cow<'a, str>>,
    /// With [`Output::Tool`], that tool is the last.
    pub tools: Vec<Tool<'a>>,
    pub output: Output,
    pub turns: Vec<Turn<'a>>,
    /// Added context, for an API that [marks its cache](Api::marks_cache). Others have it in `turns`.
    pub context: Option<&'a str>,
    pub streams: bool,
    is_output_wrapped: bool,
}

impl<'a> Tool<'a> {
    /// OpenAI and Anthropic refuse a union at the root, so an enum goes inside an object.
    fn new(name: impl Into<Cow<'a, str>>, description: &'a str, schema: &'a Value) -> Self {
        let is_wrapped = ["anyOf", "oneOf", "allOf"]
            .iter()
            .any(|union| schema.get(union).is_some());
        let schema = if is_wrapped {
            Cow::Owned(wrap(schema.clone()))
        } else {
            Cow::Borrowed(schema)
        };
        Self {
            name: name.into(),
            description,
            schema,
            is_wrapped,
        }
    }
}

impl<'a> Outgoing<'a> {
    pub(in crate::provider) fn new(
        api: &impl Api,
        request: &'a ModelRequest,
        mode: Option<OutputMode>,
        author: Option<Author<'_>>,
        streams: bool,
    ) -> Result<Self, ProviderError> {
        let tools = request
            .tools()
            .iter()
            .map(|tool| Tool::new(tool.name(), tool.description(), tool.parameters()));
        let mut outgoing = Self {
            model: request.model(),
            prompt: Some(request.prompt().into()).filter(|_| !request.prompt().trim().is_empty()),
            tools: tools.collect(),
            output: Output::Text,
            turns: history::turns(api, request, author)?,
            context: request
                .added()
                .filter(|_| api.marks_cache(request))
                .map(Message::text),
            streams,
            is_output_wrapped: false,
        };
        outgoing.wrap_earlier_calls();
        if let Some(schema) = request.output_schema() {
            outgoing.ask_for_output(
                api,
                schema,
                mode.unwrap_or_else(|| api.output_mode(request)),
            );
        }
        Ok(outgoing)
    }

    pub(super) fn has_reasoning(&self) -> bool {
        self.turns
            .iter()
            .any(|turn| matches!(turn, Turn::Assistant(speech) if speech.has_reasoning()))
    }

    fn is_wrapped(tools: &[Tool<'_>], name: &str) -> bool {
        tools
            .iter()
            .any(|tool| tool.is_wrapped && tool.name == name)
    }

    /// A model copies the shape of its earlier calls.
    fn wrap_earlier_calls(&mut self) {
        for turn in &mut self.turns {
            let Turn::Assistant(speech) = turn else {
                continue;
            };
            for piece in &mut speech.pieces {
                if let Piece::Call(call) = piece
                    && Self::is_wrapped(&self.tools, call.name)
                {
                    call.arguments = json!({ WRAPPED: call.arguments_as_object() })
                        .to_string()
                        .into();
                }
            }
        }
    }

    fn ask_for_output(&mut self, api: &impl Api, schema: &'a Value, mode: OutputMode) {
        let mut name = OUTPUT_TOOL.to_owned();
        while self.tools.iter().any(|tool| tool.name == name) {
            name.push('_');
        }
        let tool = Tool::new(name, "Give your final answer.", schema);
        self.is_output_wrapped = tool.is_wrapped;

        if mode == OutputMode::Tool {
            self.add_to_prompt(format!("Give your final answer by calling {}.", tool.name));
            self.tools.push(tool);
            self.output = Output::Tool;
        } else if mode == OutputMode::Native
            && let Some(native) = api.native_schema(&tool.schema)
        {
            self.output = Output::Native(native);
        } else {
            self.add_to_prompt(Self::describe(&tool.schema));
            self.output = Output::Json;
        }
    }

    pub fn describe(schema: &Value) -> String {
        format!(
            "Give your final answer as one JSON object, and nothing else. It must fit this JSON Schema:\n{schema}"
        )
    }

    fn add_to_prompt(&mut self, instruction: String) {
        self.prompt = Some(match self.prompt.take() {
            Some(prompt) => format!("{prompt}\n\n{instruction}").into(),
            None => instruction.into(),
        });
    }

    pub(super) fn unwrap_arguments(&self, call: &mut ToolCall) {
        if Self::is_wrapped(&self.tools, &call.name) {
            unwrap(&mut call.arguments);
        }
    }

    /// Leaves structured output in the text, however it was asked for, and gives the position of the
    /// call that held it. An answer that comes beside other calls is early, and is dropped.
    pub(super) fn take_output(&self, response: &mut ModelResponse) -> Option<usize> {
        let tool = self
            .tools
            .last()
            .filter(|_| matches!(self.output, Output::Tool));
        let is_output = |call: &ToolCall| tool.is_some_and(|tool| tool.name == call.name);
        let Some(position) = response.calls.iter().position(is_output) else {
            if self.is_output_wrapped {
                unwrap(&mut response.text);
            }
            return None;
        };
        let output = response.calls.remove(position);
        response.calls.retain(|call| !is_output(call));
        if response.calls.is_empty() {
            response.text = output.arguments;
        }
        Some(position)
    }
}

/// Leaves alone what a model wrote without the wrapper.
fn unwrap(text: &mut String) {
    if let Ok(wrapper) = serde_json::from_str::<Map<String, Value>>(json::unfenced(text))
        && wrapper.len() == 1
        && let Some(inner @ Value::Object(_)) = wrapper.get(WRAPPED)
    {
        *text = inner.to_string();
    }
}
