//! JSON conversions whose errors name the value and the field.

mod authorship;

use std::fmt::{self, Display};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use serde_path_to_error::Segment;

pub use authorship::{as_stored, require_stored};

use crate::error::{BoxError, Error, ErrorCode};

pub(crate) fn from_str<T: DeserializeOwned>(json: &str) -> Result<T, BoxError> {
    // Tracking the path costs time, so it is done only to explain a failure.
    serde_json::from_str(json).map_err(|plain| {
        let mut deserializer = serde_json::Deserializer::from_str(json);
        match serde_path_to_error::deserialize::<_, T>(&mut deserializer) {
            Err(located) => located.into(),
            Ok(_) => plain.into(),
        }
    })
}

/// As [`from_str`], for what may hold a proof.
pub(crate) fn from_stored<T: DeserializeOwned>(json: &str) -> Result<T, BoxError> {
    as_stored(|| from_str(json))
}

/// What a later picoflow may have written, and this one would lose.
#[derive(Debug)]
pub(crate) struct UnknownField(pub String);

impl Display for UnknownField {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`, which this picoflow does not know", self.0)
    }
}

impl std::error::Error for UnknownField {}

/// Tells `note` of each field that serde passes over. As a closure's own type, it would have every nested type compiled
/// again for each caller.
pub(crate) fn noting<'a, T: Deserialize<'a>>(
    json: &'a str,
    note: &mut dyn FnMut(serde_ignored::Path<'_>),
) -> serde_json::Result<T> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let value = serde_ignored::deserialize(&mut deserializer, note)?;
    deserializer.end()?;
    Ok(value)
}

/// Fails with [`UnknownField`] where serde would pass a field over.
pub(crate) fn strictly<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T, BoxError> {
    let mut unknown = None;
    let value = noting(json, &mut |path| {
        unknown.get_or_insert_with(|| path.to_string());
    });
    match unknown {
        Some(field) => Err(UnknownField(field).into()),
        None => Ok(value?),
    }
}

/// As [`from_str`], and also gives the JSON pointer of each field that serde passed over.
pub(crate) fn with_unknown<T: DeserializeOwned>(json: &str) -> Result<(T, Vec<String>), BoxError> {
    let mut unknown = Vec::new();
    match noting(json, &mut |path| unknown.push(pointer(&path))) {
        Ok(value) => Ok((value, unknown)),
        Err(plain) => Err(from_str::<T>(json).err().unwrap_or(plain.into())),
    }
}

fn pointer(path: &serde_ignored::Path<'_>) -> String {
    use serde_ignored::Path;
    match path {
        Path::Root => String::new(),
        Path::Seq { parent, index } => format!("{}/{index}", pointer(parent)),
        Path::Map { parent, key } => {
            let name = key.replace('~', "~0").replace('/', "~1");
            format!("{}/{name}", pointer(parent))
        }
        Path::Some { parent }
        | Path::NewtypeStruct { parent }
        | Path::NewtypeVariant { parent } => pointer(parent),
    }
}

/// The pointer of the object that has the field at `pointer`, and the field's name.
pub(crate) fn split_pointer(pointer: &str) -> Option<(&str, String)> {
    let (parent, name) = pointer.rsplit_once('/')?;
    Some((parent, name.replace("~1", "/").replace("~0", "~")))
}

pub(crate) fn take_field(json: &mut Value, pointer: &str) -> Option<Value> {
    let (parent, name) = split_pointer(pointer)?;
    let fields = json.pointer_mut(parent)?.as_object_mut()?;
    fields.shift_remove(&name)
}

pub(crate) fn decode<T: DeserializeOwned>(json: &str, what: impl Display) -> Result<T, Error> {
    from_str(json).map_err(|cause| {
        let wanted = std::any::type_name::<T>();
        let what = format_args!("{what} does not fit `{wanted}`");
        Error::caused_by(ErrorCode::InvalidData, what, cause)
    })
}

/// As [`decode`], for what may hold a proof.
pub(crate) fn decode_stored<T: DeserializeOwned>(
    json: &str,
    what: impl Display,
) -> Result<T, Error> {
    as_stored(|| decode(json, what))
}

pub(crate) fn encode<T: Serialize + ?Sized>(
    value: &T,
    what: impl Display,
) -> Result<Box<RawValue>, Error> {
    serde_json::value::to_raw_value(value).map_err(|cause| {
        let what = format_args!("{what} cannot be written as JSON");
        Error::caused_by(ErrorCode::InvalidData, what, cause)
    })
}

/// How many lists and objects lie within each other. What is too deep to parse has `usize::MAX`.
pub(crate) fn depth(json: &str) -> usize {
    fn of(value: &Value) -> usize {
        match value {
            Value::Array(items) => 1 + items.iter().map(of).max().unwrap_or(0),
            Value::Object(fields) => 1 + fields.values().map(of).max().unwrap_or(0),
            _ => 0,
        }
    }
    serde_json::from_str(json).map_or(usize::MAX, |value| of(&value))
}

/// Strips the Markdown fence that models put around JSON when a server does not enforce the schema.
pub(crate) fn unfenced(text: &str) -> &str {
    let fenced = text
        .trim()
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"));
    fenced.map_or(text, |inner| inner.strip_prefix("json").unwrap_or(inner))
}

/// Parses what a model wrote. JSON Schema counts `2.0` as an integer and serde does not, so whole
/// numbers lose their fraction.
pub(crate) fn from_model(text: &str) -> serde_json::Result<Value> {
    let mut value = serde_json::from_str(text)?;
    drop_zero_fractions(&mut value);
    Ok(value)
}

pub(crate) fn drop_zero_fractions(value: &mut Value) {
    const LARGEST_EXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        Value::Number(number) if number.is_f64() => {
            let is_whole = |float: &f64| float.fract() == 0.0 && float.abs() < LARGEST_EXACT;
            if let Some(whole) = number.as_f64().filter(is_whole) {
                *number = (whole as i64).into();
            }
        }
        _ => {}
    }
}

/// Converts what a model wrote, or says in words for that model which field is wrong.
pub(crate) fn from_value<T: DeserializeOwned>(value: &Value) -> Result<T, String> {
    from_value_located(value).map_err(|misfit| explain(&misfit))
}

pub(crate) type Misfit = serde_path_to_error::Error<serde_json::Error>;

pub(crate) fn from_value_located<T: DeserializeOwned>(value: &Value) -> Result<T, Misfit> {
    T::deserialize(value).or_else(|_| serde_path_to_error::deserialize(value))
}

pub(crate) fn explain(misfit: &Misfit) -> String {
    match misfit.path().iter().next() {
        Some(_) => format!("`{}`: {}", misfit.path(), misfit.inner()),
        None => misfit.inner().to_string(),
    }
}

/// For a misfit in the value of `field`.
pub(crate) fn explain_field(field: &str, misfit: &Misfit) -> String {
    let (path, problem) = (misfit.path(), misfit.inner());
    match path.iter().next() {
        None => format!("`{field}`: {problem}"),
        Some(Segment::Seq { .. }) => format!("`{field}{path}`: {problem}"),
        Some(_) => format!("`{field}.{path}`: {problem}"),
    }
}

/// A string as it is, and any other value as JSON.
pub(crate) fn to_text<T: Serialize + ?Sized>(
    value: &T,
    what: impl Display,
) -> Result<String, Error> {
    let json = encode(value, what)?;
    Ok(serde_json::from_str(json.get()).unwrap_or_else(|_| json.get().to_owned()))
}
