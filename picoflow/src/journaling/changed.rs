//! What a save changed of a session's flow state.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::pieces::{Piece, Raw, pieces_of};
use crate::data::{Attachment, PackedMessage};
use crate::document::{FlowState, Item, List, Mark, Place, StoredStep, Visitor};
use crate::error::BoxError;

/// What one save changed. [`Journal::state_before`](crate::journal::Journal::state_before) adds
/// these up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Changed(pub(super) BTreeMap<Place, Vec<Piece>>);

impl Changed {
    /// The id of each step whose state was written, with that state as JSON.
    pub fn states(&self) -> impl Iterator<Item = (String, serde_json::Value)> {
        self.new_items(|place| *place == Place::STEPS)
            .filter_map(|item| {
                let StoredStep { name, state, .. } = serde_json::from_str(item.0.get()).ok()?;
                Some((name, serde_json::from_str(state.get()).ok()?))
            })
    }

    /// Whether it changed the cursor, a state, a form, an input or the context.
    #[cfg(feature = "server")]
    pub(crate) fn touches_state(&self) -> bool {
        let places = [Place::OUTLINE, Place::STEPS, Place::CONTEXT];
        places.iter().any(|place| self.0.contains_key(place))
    }

    /// Each tool's result that was written.
    #[cfg(feature = "server")]
    pub(crate) fn results(&self) -> impl Iterator<Item = crate::data::Message> {
        let messages = self.new_items(Place::holds_messages);
        let messages = messages.filter_map(|item| Item::unpack(&item.0, &Default::default()).ok());
        messages.filter(|message: &crate::data::Message| message.call_id().is_some())
    }

    /// `None` if nothing changed.
    pub(super) fn if_any(self) -> Option<Self> {
        (!self.0.is_empty()).then_some(self)
    }

    pub(super) fn new_items(&self, is_wanted: fn(&Place) -> bool) -> impl Iterator<Item = &Raw> {
        let lists = self.0.iter().filter(move |(place, _)| is_wanted(place));
        lists
            .flat_map(|(_, pieces)| pieces)
            .filter_map(|piece| match piece {
                Piece::New(item) => Some(item),
                _ => None,
            })
    }
}

/// The names of what changed, and the new states.
impl fmt::Display for Changed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lists = self.0.keys().filter(|place| **place != Place::STEPS);
        let states = self
            .states()
            .map(|(step, state)| format!("{step} = {state}"));
        let all: Vec<_> = lists.map(Place::to_string).chain(states).collect();
        f.write_str(&all.join(", "))
    }
}

/// The flow state that the journal adds up to.
pub(crate) struct Baseline {
    outline: Option<String>,
    lists: BTreeMap<Place, Vec<Mark>>,
    /// Newer than each of its items.
    newest: Mark,
}

/// Empties each list that it visits, which leaves the outline.
pub(super) struct Comparison<'a> {
    before: Option<&'a Baseline>,
    spoken: &'a [PackedMessage<'a>],
    pub changed: Changed,
    /// Those of its new items.
    pub files: Vec<Attachment>,
    pub after: Baseline,
}

impl Baseline {
    pub(super) fn empty() -> Self {
        Self {
            outline: None,
            lists: BTreeMap::new(),
            newest: Mark::new(),
        }
    }

    pub(super) fn of(flow: &FlowState) -> Result<Self, BoxError> {
        Ok(Comparison::run(None, flow, &[])?.after)
    }

    pub(super) fn items(&self) -> usize {
        self.lists.values().map(Vec::len).sum()
    }

    pub(super) fn pieces(
        &self,
        place: &Place,
        list: &[Mark],
        new: impl FnMut(usize) -> Result<Piece, BoxError>,
    ) -> Result<Vec<Piece>, BoxError> {
        pieces_of(list, self.marks(place), self.newest, new)
    }

    fn marks(&self, place: &Place) -> &[Mark] {
        self.lists.get(place).map_or(&[], Vec::as_slice)
    }
}

impl<'a> Comparison<'a> {
    /// With nothing `before`, it only finds the baseline.
    pub fn run(
        before: Option<&'a Baseline>,
        flow: &FlowState,
        spoken: &'a [PackedMessage<'a>],
    ) -> Result<Self, BoxError> {
        let mut comparison = Self {
            before,
            spoken,
            changed: Changed::default(),
            files: Vec::new(),
            after: Baseline::empty(),
        };
        let mut emptied = flow.clone();
        emptied.visit_lists(&mut comparison)?;
        let outline = serde_json::to_string(&emptied)?;

        let Self { changed, after, .. } = &mut comparison;
        if let Some(before) = before {
            for place in before.lists.keys() {
                if !after.lists.contains_key(place) {
                    changed.0.insert(place.clone(), Vec::new());
                }
            }
            if before.outline.as_ref() != Some(&outline) {
                let new = Piece::New(RawValue::from_string(outline.clone())?.into());
                changed.0.insert(Place::OUTLINE, vec![new]);
            }
        }
        after.outline = Some(outline);
        // The visit itself may have made marks.
        after.newest = Mark::new();
        Ok(comparison)
    }
}

impl Visitor for Comparison<'_> {
    fn visit<T: Item>(&mut self, place: Place, list: &mut List<T>) -> Result<(), BoxError> {
        if list.is_empty() {
            return Ok(());
        }
        let list = std::mem::take(list);
        if let Some(before) = self
            .before
            .filter(|before| before.marks(&place) != list.marks())
        {
            let pieces = before.pieces(&place, list.marks(), |index| {
                self.files.extend_from_slice(list[index].files());
                Ok(match list[index].position_among(self.spoken) {
                    Some(position) => Piece::Shared(position),
                    None => Piece::New(list[index].pack()?.into()),
                })
            })?;
            self.changed.0.insert(place.clone(), pieces);
        }
        self.after.lists.insert(place, list.into_marks());
        Ok(())
    }
}
