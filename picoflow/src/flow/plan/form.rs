//! A form's tool, and how a call of it changes the values.

use serde_json::{Value, json};

use super::Plan;
use crate::document::Visit;
use crate::error::{Error, ErrorCode};
use crate::flow::directions::StepRef;
use crate::flow::form::{DraftOf, FormStep, not_open};
use crate::flow::tables::{FormHooks, FormInfo};
use crate::json;
use crate::provider::ToolSpec;
use crate::schema::fields::{self, Fields, Values};

const DESCRIPTION: &str = "Save the values that the user has given or corrected, even if others are still missing. \
     Leave out each field that they have not given: it keeps its value.";

pub(crate) struct FormPlan {
    pub hooks: &'static dyn FormHooks,
    pub fields: Fields,
    pub spec: ToolSpec,
    /// The names of the tool's own arguments, which no field has.
    pub clear: String,
    pub confirmed: String,
}

/// A form while the calls of one response change it.
pub(crate) struct Update {
    pub before: Values,
    pub values: Values,
    /// Why each value that was not taken was not, in words for the model.
    pub problems: Vec<String>,
    /// The user's answer to the confirmation, if the model reported one.
    pub confirmed: Option<bool>,
}

impl FormPlan {
    pub fn new(
        info: &FormInfo,
        hooks: &'static dyn FormHooks,
        may_confirm: bool,
    ) -> Result<Self, Error> {
        let fields = Fields::new(hooks.schema(), format_args!("form '{}'", info.type_name))?;
        let paths = fields.paths();
        let free_name = |wanted: &str| {
            let mut name = wanted.to_owned();
            while paths.contains(&name) {
                name.push('_');
            }
            name
        };
        let clear = free_name("clear");
        let confirmed = free_name("confirmed");
        let mut schema = fields.partial().json().clone();
        schema["properties"][&clear] = json!({
            "description": "Fields whose saved value the user has taken back, with no new one.",
            "type": "array",
            "items": { "type": "string", "enum": paths },
        });
        if may_confirm {
            schema["properties"][&confirmed] = json!({
                "description": "True only if the user has just agreed to the values that they were shown.",
                "type": "boolean",
            });
        }
        Ok(Self {
            spec: ToolSpec::new(info.tool.text, DESCRIPTION, schema)?,
            hooks,
            fields,
            clear,
            confirmed,
        })
    }

    /// The stored values that fit the form as it is today. The user is asked for the others again.
    pub fn recall(&self, visit: &Visit) -> Values {
        let mut update = Update::of(Values::new());
        let stored = visit.form.iter().flat_map(|filling| &filling.values);
        for (name, value) in stored {
            let field = json!({ name: value });
            let renamed =
                (!self.fields.partial().fits(&field)).then(|| self.hooks.respell(&field).ok());
            if let Value::Object(field) = renamed.flatten().unwrap_or(field) {
                self.fields.merge(&mut update.values, field);
            }
        }
        self.undo_misfits(&mut update);
        update.values
    }

    /// The stored values that the form has no field for, under any alias.
    pub fn unknown(&self, visit: &Visit) -> Values {
        let mut unknown = Values::new();
        for (name, value) in visit.form.iter().flat_map(|filling| &filling.values) {
            if !self.fields.paths().contains(name)
                && let Ok(Value::Object(draft)) = self.hooks.respell(&json!({ name: value }))
                && draft.values().all(Value::is_null)
            {
                unknown.insert(name.clone(), value.clone());
            }
        }
        unknown
    }

    /// Applies one call's arguments.
    pub fn apply(&self, update: &mut Update, mut arguments: Values) {
        let confirmed = match arguments.shift_remove(&self.confirmed) {
            Some(Value::Bool(answer)) => Some(answer),
            Some(Value::String(answer)) => answer.parse().ok(),
            _ => None,
        };
        update.confirmed = update.confirmed.max(confirmed);
        let cleared = match arguments.shift_remove(&self.clear).unwrap_or_default() {
            Value::Array(paths) => paths,
            path => vec![path],
        };
        for path in cleared.iter().filter(|path| !path.is_null() && *path != "") {
            match path.as_str() {
                Some(path) if self.fields.paths().iter().any(|known| known == path) => {
                    fields::set(&mut update.values, &fields::segments(path), None);
                }
                _ => {
                    let problem = format!("`{}`: {path} is not a field", self.clear);
                    update.problems.push(problem);
                }
            }
        }
        let saved = update.values.clone();
        self.fill(update, arguments);
        // Models pad a call with empty lists. One that has nothing else may be meant, so it is told how.
        let mut emptied = self.fields.emptied(&saved, &update.values);
        for path in &emptied {
            fields::set(&mut update.values, path, fields::get(&saved, path).cloned());
        }
        if update.values == update.before
            && update.confirmed != Some(true)
            && let Some(path) = emptied.pop()
        {
            let (path, clear) = (path.join("."), &self.clear);
            let problem =
                format!("`{path}` keeps its items. To empty it, also name it in `{clear}`");
            update.problems.push(problem);
        }
    }

    pub fn fill(&self, update: &mut Update, given: Values) {
        let problems = self.fields.merge(&mut update.values, given);
        update.problems.extend(problems);
        self.undo_misfits(update);
    }

    /// A type can refuse what its schema allows, as a date does.
    fn undo_misfits(&self, update: &mut Update) {
        let read = |values: &Values| self.hooks.respell(&self.fields.whole_fields(values).into());
        while let Err(misfit) = read(&update.values) {
            let segments = misfit.path().iter().map(ToString::to_string);
            let path = self.fields.value_along(segments);
            update.problems.push(json::explain(&misfit));
            if !update.undo(&path) {
                return;
            }
        }
    }
}

impl Update {
    pub fn of(values: Values) -> Self {
        Self {
            before: values.clone(),
            values,
            problems: Vec::new(),
            confirmed: None,
        }
    }

    /// Puts back the earlier value, or else removes it. Says whether there was one.
    pub fn undo(&mut self, path: &[String]) -> bool {
        let present = fields::get(&self.values, path);
        let earlier = fields::get(&self.before, path).filter(|earlier| Some(*earlier) != present);
        let had_value = present.is_some();
        fields::set(&mut self.values, path, earlier.cloned());
        had_value
    }
}

impl Plan {
    pub fn form_of<S: FormStep>(&self) -> Result<&FormPlan, Error> {
        let step = &self.steps[self.find(&StepRef::of::<S>())?];
        step.form.as_ref().ok_or_else(not_open::<S>)
    }

    pub fn draft<S: FormStep>(&self, visit: Option<&Visit>) -> Result<DraftOf<S>, Error> {
        let form = self.form_of::<S>()?;
        let values = form.recall(visit.ok_or_else(not_open::<S>)?);
        json::from_value(&form.fields.whole_fields(&values).into())
            .map_err(|problem| Error::new(ErrorCode::InvalidData, problem))
    }
}
