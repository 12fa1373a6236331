//! The session: what is stored, and the one way to change and save it. It knows no plan or hook.

mod commit;
mod document;
mod history;
mod ledger;
mod open;
mod progress;

pub(crate) use document::{Document, Receipt};
pub(crate) use history::History;
pub(crate) use ledger::{EffectStatus, Ledger, Spender};
pub(crate) use open::{BranchTrace, OpenSession, Savepoint};
pub(crate) use progress::{Arrival, Progress, Visit};
