//! The session: its document, and the saving of it.

pub(crate) mod document;
pub(crate) mod history;
pub(crate) mod ledger;
