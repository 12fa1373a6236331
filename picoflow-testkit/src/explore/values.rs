//! Makes JSON from a schema: what fits it, what only just does, and what does not.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::words::Words;

/// Past this, only what is required is made, which ends a recursive type.
const DEEPEST: usize = 5;
const ORDINARY_TEXTS: [&str; 4] = [
    "Ada Lovelace",
    "1 Mill Lane, Leeds",
    "ada@example.com",
    "yes",
];
const ODD_TEXTS: [&str; 8] = ["", " ", "é", "İ", "東京🙂", "0", "-1", "a\"b\\c\n<d>"];
const ORDINARY_DATES: [&str; 2] = ["2099-05-14", "1990-12-10"];
const ODD_DATES: [&str; 5] = [
    "0001-01-01",
    "9999-12-31",
    "2096-02-29",
    "2099-02-30",
    "1970-01-01",
];

pub(super) struct Maker<'a> {
    pub rng: &'a mut Rng,
    pub words: &'a Words,
    pub root: &'a Value,
    /// The chance that a value lies at an edge.
    pub oddity: f64,
}

impl<'a> Maker<'a> {
    pub fn make(&mut self) -> Value {
        self.value(self.root, 0)
    }

    /// `example`, with some of its fields made anew.
    pub fn vary(&mut self, example: &Value) -> Value {
        let mut varied = example.clone();
        for (name, schema) in self.root["properties"].as_object().into_iter().flatten() {
            if let Some(fields) = varied
                .as_object_mut()
                .filter(|_| self.rng.f64() < 0.15 + self.oddity / 2.0)
            {
                fields.insert(name.clone(), self.value(schema, 1));
            }
        }
        varied
    }

    fn value(&mut self, schema: &'a Value, depth: usize) -> Value {
        if depth > 4 * DEEPEST {
            return Value::Null;
        }
        if let Some(path) = schema["$ref"].as_str() {
            let target = self.root.pointer(path.trim_start_matches('#'));
            return self.value(target.unwrap_or(&Value::Null), depth + 1);
        }
        if let Some(only) = schema.get("const") {
            return only.clone();
        }
        if let Some(choice) = self.one_of(&schema["enum"]) {
            return choice.clone();
        }
        for keyword in ["anyOf", "oneOf", "allOf"] {
            if let Some(variant) = self.one_of(&schema[keyword]) {
                return self.value(variant, depth + 1);
            }
        }
        let is_odd = self.rng.f64() < self.oddity;
        match self
            .one_of(&schema["type"])
            .unwrap_or(&schema["type"])
            .as_str()
        {
            Some("object") => self.object(schema, depth),
            Some("array") => self.array(schema, depth, is_odd),
            Some("integer") => self.integer(schema, is_odd),
            Some("number") => self.number(schema, is_odd),
            Some("boolean") => self.rng.bool().into(),
            Some("null") => Value::Null,
            _ => self.text(schema, is_odd).into(),
        }
    }

    fn one_of(&mut self, list: &'a Value) -> Option<&'a Value> {
        self.rng.choice(list.as_array()?)
    }

    fn object(&mut self, schema: &'a Value, depth: usize) -> Value {
        let required = schema["required"].as_array().map_or(&[][..], Vec::as_slice);
        let mut fields = Map::new();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            // A form's tool requires nothing.
            let chance = if required.is_empty() { 0.7 } else { 0.3 };
            if required.iter().any(|it| it == name) || depth < DEEPEST && self.rng.f64() < chance {
                fields.insert(name.clone(), self.value(field, depth + 1));
            }
        }
        fields.into()
    }

    fn array(&mut self, schema: &'a Value, depth: usize, is_odd: bool) -> Value {
        if let Some(tuple) = schema["prefixItems"].as_array() {
            return tuple
                .iter()
                .map(|item| self.value(item, depth + 1))
                .collect();
        }
        let least = schema["minItems"].as_u64().unwrap_or(0);
        let most = schema["maxItems"]
            .as_u64()
            .unwrap_or(12)
            .clamp(least, least + 12);
        let count = match is_odd {
            _ if depth >= DEEPEST => least,
            true => [least, most][self.rng.usize(..2)],
            false => self.rng.u64(least..=most.min(least + 2)),
        };
        (0..count)
            .map(|_| self.value(&schema["items"], depth + 1))
            .collect()
    }

    fn integer(&mut self, schema: &Value, is_odd: bool) -> Value {
        let bound = |keyword: &str| schema[keyword].as_f64().map(|bound| bound as i128);
        let (lowest, highest) = range_of(schema["format"].as_str());
        let least = bound("minimum")
            .or(bound("exclusiveMinimum").map(|it| it + 1))
            .unwrap_or(lowest);
        let most = bound("maximum")
            .or(bound("exclusiveMaximum").map(|it| it - 1))
            .unwrap_or(highest);
        let named = self
            .rng
            .choice(&self.words.numbers)
            .map(|number| i128::from(*number));
        let chosen = match (is_odd, named) {
            (true, _) => [least, most, 0, -1, least + 1, most - 1][self.rng.usize(..6)],
            (false, Some(named)) if (least..=most).contains(&named) && self.rng.bool() => named,
            (false, _) => self.rng.i128(1..=4),
        };
        serde_json::Number::from_i128(chosen.min(most).max(least))
            .map_or(Value::Null, Value::Number)
    }

    fn number(&mut self, schema: &Value, is_odd: bool) -> Value {
        let least = schema["minimum"].as_f64().unwrap_or(f64::MIN);
        let most = schema["maximum"].as_f64().unwrap_or(f64::MAX);
        let chosen = match is_odd {
            true => [least, most, 0.0, -0.01, 1e-9][self.rng.usize(..5)],
            false => {
                least.max(0.0)
                    + (self.rng.f64() * 100.0).round() / 100.0 * (most - least).min(100.0)
            }
        };
        json!(chosen.min(most).max(least))
    }

    fn text(&mut self, schema: &Value, is_odd: bool) -> String {
        let says = |words| {
            schema["description"]
                .as_str()
                .is_some_and(|text| text.contains(words))
        };
        let dates = if is_odd {
            &ODD_DATES[..]
        } else {
            &ORDINARY_DATES
        };
        let date = dates[self.rng.usize(..dates.len())];
        match schema["format"].as_str() {
            Some("date") => return date.into(),
            Some("date-time") => return format!("{date}T12:00:00Z"),
            Some("uuid") => return format!("00000000-0000-4000-8000-{:012x}", self.rng.u8(..4)),
            None if says("YYYY-MM-DD") => return date.into(),
            _ => {}
        }
        let least = schema["minLength"].as_u64().unwrap_or(0) as usize;
        let most = schema["maxLength"]
            .as_u64()
            .map_or(usize::MAX, |most| most as usize);
        let named = self
            .rng
            .choice(&self.words.texts)
            .filter(|_| self.rng.f64() < 0.7);
        let chosen = match (is_odd, named) {
            (true, _) if self.rng.u8(..8) == 0 => "é".repeat(most.min(300)),
            (true, _) => ODD_TEXTS[self.rng.usize(..ODD_TEXTS.len())].into(),
            (false, Some(named)) => named.clone(),
            (false, None) => ORDINARY_TEXTS[self.rng.usize(..ORDINARY_TEXTS.len())].into(),
        };
        format!("{chosen:a<least$}", least = least.min(1000))
            .chars()
            .take(most)
            .collect()
    }
}

/// By the names that schemars gives Rust's integers.
fn range_of(format: Option<&str>) -> (i128, i128) {
    match format {
        Some("uint32") => (0, u32::MAX.into()),
        Some("uint64" | "uint") => (0, u64::MAX.into()),
        Some("int64" | "int") => (i64::MIN.into(), i64::MAX.into()),
        _ => (i32::MIN.into(), i32::MAX.into()),
    }
}

/// The text of `value`, with one of the mistakes that models make.
pub(super) fn spoilt(rng: &mut Rng, mut value: Value) -> String {
    let text = value.to_string();
    let Some(fields) = value.as_object_mut() else {
        return format!("[{text}");
    };
    let name = rng
        .choice(fields.keys())
        .cloned()
        .unwrap_or_else(|| "unknown".into());
    match rng.u8(..5) {
        0 => return text[..text.floor_char_boundary(text.len() / 2)].into(),
        1 => _ = fields.shift_remove(&name),
        2 => _ = fields.insert(name, Value::Null),
        3 => _ = fields.insert(name, json!(-1e30)),
        _ => _ = fields.insert(name, json!([{}])),
    }
    value.to_string()
}
