use serde_json::{Map, Value, json};

/// What kind of answer a [`Question`] takes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum QuestionKind {
    /// One of these names.
    Choice(Vec<String>),
    /// A whole number in this range.
    Score(std::ops::RangeInclusive<i64>),
    /// The probability, from 0 to 1, that the answer is yes.
    Probability,
}

/// One field of a [`#[questions]`](macro@crate::questions) struct.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Question {
    name: String,
    text: String,
    kind: QuestionKind,
}

impl Question {
    /// The key of its answer.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The field's doc comment, followed by those of a choice's variants.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The kind of answer.
    pub fn kind(&self) -> &QuestionKind {
        &self.kind
    }

    /// Rewords the question.
    pub fn set_text(&mut self, text: impl Into<String>) {
        self.text = text.into();
    }

    /// Narrows a choice to the names that `keep` accepts. Any other answer is then invalid.
    pub fn retain_choices(&mut self, mut keep: impl FnMut(&str) -> bool) {
        if let QuestionKind::Choice(choices) = &mut self.kind {
            choices.retain(|choice| keep(choice));
        }
    }

    /// Reads the questions from their struct's schema, so that serde's renames hold.
    pub(crate) fn all_in(schema: &Value) -> Vec<Self> {
        let read = |(name, field): (&String, &Value)| {
            let kind = match (
                field["enum"].as_array(),
                field["minimum"].as_i64(),
                field["maximum"].as_i64(),
            ) {
                (Some(names), ..) => QuestionKind::Choice(
                    names
                        .iter()
                        .filter_map(Value::as_str)
                        .map(Into::into)
                        .collect(),
                ),
                (_, Some(min), Some(max)) if field["type"] == "integer" => {
                    QuestionKind::Score(min..=max)
                }
                _ => QuestionKind::Probability,
            };
            Self {
                name: name.clone(),
                text: field["description"].as_str().unwrap_or_default().into(),
                kind,
            }
        };
        schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(read)
            .collect()
    }

    pub(crate) fn schema_of(questions: &[Self]) -> Value {
        let property = |question: &Self| {
            let mut schema = match &question.kind {
                QuestionKind::Choice(names) => json!({ "type": "string", "enum": names }),
                QuestionKind::Score(range) => {
                    json!({ "type": "integer", "minimum": range.start(), "maximum": range.end() })
                }
                QuestionKind::Probability => {
                    json!({ "type": "number", "minimum": 0, "maximum": 1 })
                }
            };
            schema["description"] = question.text.as_str().into();
            (question.name.clone(), schema)
        };
        let properties: Map<_, _> = questions.iter().map(property).collect();
        let required: Vec<_> = questions.iter().map(Self::name).collect();
        json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
    }
}
