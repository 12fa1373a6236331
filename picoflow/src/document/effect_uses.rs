//! Which effects the conversation has seen through, so that a retry is told from a new action.
//!
//! The results are never rolled back. This is, with the code that asked for them: after a failure,
//! a crash or a rewind, that code finds its effect as it did the first time.

use serde::{Deserialize, Serialize};

use super::{Item, List};
use crate::data::is_default;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct EffectUse {
    pub key: String,
    /// How many actions have had the key before this one.
    pub earlier: u32,
    /// Something else has been done since, which may have undone it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_past: bool,
}

impl Item for EffectUse {}

impl EffectUse {
    /// What its result is stored under, and its idempotency key is made of.
    pub fn name(&self) -> String {
        match self.earlier {
            0 => self.key.clone(),
            earlier => format!("{} (after {earlier})", self.key),
        }
    }
}

impl List<EffectUse> {
    pub fn of(&self, key: &str) -> Option<&EffectUse> {
        self.iter().rfind(|it| it.key == key)
    }

    /// Makes `used` the newest, and all others past.
    pub fn move_on_to(&mut self, used: Vec<EffectUse>) {
        let is_left = |it: &EffectUse| !it.is_past && !used.contains(it);
        while let Some(left) = self.edit_last(is_left) {
            left.is_past = true;
        }
        for newest in used {
            match self.iter().rposition(|it| it.key == newest.key) {
                Some(index) if self[index] == newest => {}
                Some(index) => *self.edit(index) = newest,
                None => self.push(newest),
            }
        }
    }
}
