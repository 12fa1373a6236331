//! Knows whether the JSON that is being decoded is a model's, since a proof must refuse that.
//!
//! The lack of a schema stops a proof at compile time. This stops one that `#[schemars(with)]` or a
//! parallel branch's untyped output lets past.

use std::cell::Cell;

thread_local! {
    static IS_MODELS: Cell<bool> = const { Cell::new(false) };
}

/// Puts the mark back, also after a panic.
struct Restore(bool);

impl Drop for Restore {
    fn drop(&mut self) {
        IS_MODELS.set(self.0);
    }
}

pub(crate) fn as_models<T>(decode: impl FnOnce() -> T) -> T {
    let _restore = Restore(IS_MODELS.replace(true));
    decode()
}

/// A proof's `Deserialize` begins with this.
pub fn refuse_models<E: serde::de::Error>() -> Result<(), E> {
    match IS_MODELS.get() {
        true => Err(E::custom("a model cannot write a proof")),
        false => Ok(()),
    }
}
