//! A list, told by what it keeps of an earlier one.

use std::ops::Range;
use std::sync::Arc;

use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::document::{Mark, Positions};
use crate::error::BoxError;

/// JSON that is compared as text.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Raw(pub Arc<RawValue>);

impl PartialEq for Raw {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl From<Box<RawValue>> for Raw {
    fn from(json: Box<RawValue>) -> Self {
        Self(json.into())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Piece {
    /// These items of the earlier list. In JSON, `[start, end]`.
    Kept(Range<usize>),
    /// The item with this index among those that its row has anyway.
    Shared(usize),
    /// A packed item, which is an object.
    New(Raw),
}

/// Every item of `earlier` is older than `newest`.
pub(super) fn pieces_of(
    list: &[Mark],
    earlier: &[Mark],
    newest: Mark,
    mut new: impl FnMut(usize) -> Result<Piece, BoxError>,
) -> Result<Vec<Piece>, BoxError> {
    let common = if list.starts_with(earlier) {
        earlier.len()
    } else {
        0
    };
    let mut pieces = Vec::from_iter((common > 0).then_some(Piece::Kept(0..common)));
    let positions = Positions::new(earlier);
    let mut expected = common;
    for (index, mark) in list.iter().enumerate().skip(common) {
        let found = (*mark < newest).then(|| positions.of(*mark, expected));
        let Some(position) = found.flatten() else {
            pieces.push(new(index)?);
            continue;
        };
        expected = position + 1;
        match pieces.last_mut() {
            Some(Piece::Kept(run)) if run.end == position => run.end = expected,
            _ => pieces.push(Piece::Kept(position..expected)),
        }
    }
    Ok(pieces)
}

/// Turns the earlier list into the one that `pieces` tell.
pub(super) fn apply(list: &mut Vec<Raw>, pieces: &[Piece], shared: &[Raw]) -> Result<(), BoxError> {
    const MISFIT: &str = "an entry does not fit those before it";
    // Most only append, and copying the front each time would take quadratic time.
    let (front, rest) = match pieces {
        [Piece::Kept(run), rest @ ..] if run.start == 0 && run.end <= list.len() => (run.end, rest),
        _ => (0, pieces),
    };
    let mut added = Vec::new();
    for piece in rest {
        match piece {
            Piece::Kept(run) => added.extend_from_slice(list.get(run.clone()).ok_or(MISFIT)?),
            Piece::Shared(index) => added.push(shared.get(*index).ok_or(MISFIT)?.clone()),
            Piece::New(item) => added.push(item.clone()),
        }
    }
    list.truncate(front);
    list.append(&mut added);
    Ok(())
}

impl Serialize for Piece {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Kept(run) => (run.start, run.end).serialize(serializer),
            Self::Shared(index) => index.serialize(serializer),
            Self::New(item) => item.serialize(serializer),
        }
    }
}

// An untagged enum cannot hold raw JSON.
impl<'de> Deserialize<'de> for Piece {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let raw = Raw::deserialize(deserializer)?;
        let json = raw.0.get();
        match json.as_bytes().first() {
            Some(b'{') => Ok(Self::New(raw)),
            Some(b'[') => serde_json::from_str(json).map(|(start, end)| Self::Kept(start..end)),
            _ => serde_json::from_str(json).map(Self::Shared),
        }
        .map_err(Error::custom)
    }
}
