//! The lists of a document, which are all of it that can grow. Parts and the journal both store a
//! document as an outline, and the items of each list.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::vec::IntoIter;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};

use super::{List, Mark};
use crate::data::{Attachment, Contents, Diagnostic, Message, PackedMessage, SequenceEntry};
use crate::error::BoxError;
use crate::json;

/// The stored name of one list.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Place(Cow<'static, str>);

impl Place {
    pub const WARNINGS: Self = Self(Cow::Borrowed("warnings"));
    pub const ERRORS: Self = Self(Cow::Borrowed("errors"));
    pub const REQUESTS: Self = Self(Cow::Borrowed("requests"));
    pub const EFFECTS: Self = Self(Cow::Borrowed("effects"));
    pub const EFFECT_USES: Self = Self(Cow::Borrowed("effectUses"));
    pub const CONTEXT: Self = Self(Cow::Borrowed("context"));
    pub const CROSSING: Self = Self(Cow::Borrowed("crossing"));
    pub const STEPS: Self = Self(Cow::Borrowed("steps"));
    pub const SEQUENCE: Self = Self(Cow::Borrowed("sequence"));
    pub const SIGNALS: Self = Self(Cow::Borrowed("signals"));
    pub const KNOWN_SIGNALS: Self = Self(Cow::Borrowed("known"));
    pub const HELD: Self = Self(Cow::Borrowed("held"));
    pub const OUTBOX: Self = Self(Cow::Borrowed("outbox"));
    /// Only in the journal: one item, which is the flow state with every list empty.
    pub const OUTLINE: Self = Self(Cow::Borrowed("flow"));
    const MEMORY: &str = "memory/";

    pub fn memory(namespace: &str) -> Self {
        Self([Self::MEMORY, namespace].concat().into())
    }

    /// Whether the sender of a signal must read it.
    pub fn is_for_senders(&self) -> bool {
        [Self::SIGNALS, Self::KNOWN_SIGNALS, Self::STEPS].contains(self)
    }

    pub fn holds_messages(&self) -> bool {
        *self == Self::CROSSING || *self == Self::HELD || self.0.starts_with(Self::MEMORY)
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What a list holds. Packed, it is a JSON object.
pub(crate) trait Item: Clone + Serialize + DeserializeOwned {
    fn pack(&self) -> serde_json::Result<Box<RawValue>> {
        to_raw_value(self)
    }

    fn unpack(packed: &RawValue, _: &Contents) -> Result<Self, BoxError> {
        json::strictly(packed.get())
    }

    fn files(&self) -> &[Attachment] {
        &[]
    }

    fn position_among(&self, _: &[PackedMessage<'_>]) -> Option<usize> {
        None
    }
}

impl Item for Diagnostic {}

impl Item for SequenceEntry {}

impl Item for Message {
    fn pack(&self) -> serde_json::Result<Box<RawValue>> {
        to_raw_value(&PackedMessage::of(self))
    }

    fn unpack(packed: &RawValue, contents: &Contents) -> Result<Self, BoxError> {
        json::strictly::<PackedMessage<'_>>(packed.get())?.unpack(contents)
    }

    fn files(&self) -> &[Attachment] {
        self.attachments()
    }

    fn position_among(&self, messages: &[PackedMessage<'_>]) -> Option<usize> {
        let packed = PackedMessage::of(self);
        messages.iter().position(|message| *message == packed)
    }
}

pub(crate) trait Visitor {
    fn visit<T: Item>(&mut self, place: Place, list: &mut List<T>) -> Result<(), BoxError>;
}

/// The fingerprints of the files that packed messages name.
pub(crate) fn files_of<'a>(
    messages: impl IntoIterator<Item = &'a RawValue>,
) -> Result<BTreeSet<u128>, BoxError> {
    let mut files = BTreeSet::new();
    for packed in messages {
        // Nearly all have none, and so are not parsed twice.
        if packed.get().contains(r#""files":"#) {
            let message: PackedMessage<'_> = serde_json::from_str(packed.get())?;
            files.extend(message.files.iter().map(|file| file.fingerprint));
        }
    }
    Ok(files)
}

/// Packed items, by their list.
#[derive(Default)]
pub(crate) struct Packed<'a>(pub BTreeMap<Place, Vec<&'a RawValue>>);

impl<'a> Packed<'a> {
    pub fn files(&self) -> Result<BTreeSet<u128>, BoxError> {
        let messages = self.0.iter().filter(|(place, _)| place.holds_messages());
        files_of(messages.flat_map(|(_, items)| items.iter().copied()))
    }

    pub fn with(self, contents: &'a Contents) -> Filler<'a> {
        Filler {
            packed: self,
            contents,
            filled: BTreeMap::new(),
        }
    }
}

/// Puts packed items in front of each list's own.
pub(crate) struct Filler<'a> {
    packed: Packed<'a>,
    contents: &'a Contents,
    filled: BTreeMap<Place, IntoIter<Unpacked>>,
}

/// What became of a packed item.
pub(crate) struct Unpacked {
    pub mark: Mark,
    pub files: Vec<Attachment>,
}

impl Filler<'_> {
    /// Fails if an item found no list.
    pub fn finish(self) -> Result<BTreeMap<Place, IntoIter<Unpacked>>, BoxError> {
        match self.packed.0.into_iter().find(|(_, left)| !left.is_empty()) {
            Some((place, _)) => Err(json::UnknownField(place.0.into()).into()),
            None => Ok(self.filled),
        }
    }
}

impl Visitor for Filler<'_> {
    fn visit<T: Item>(&mut self, place: Place, list: &mut List<T>) -> Result<(), BoxError> {
        let Some(packed) = self.packed.0.remove(&place) else {
            return Ok(());
        };
        let items = packed.iter().map(|item| T::unpack(item, self.contents));
        list.replace(0..0, items.collect::<Result<_, _>>()?);
        let unpacked = list.iter().zip(list.marks()).map(|(item, mark)| Unpacked {
            mark: *mark,
            files: item.files().to_vec(),
        });
        self.filled
            .insert(place, Vec::from_iter(unpacked).into_iter());
        Ok(())
    }
}
