//! A session while it is worked on, and the one way to save it. It knows no plan or hook.

mod commit;
mod ledger;
mod open;
mod prepare;

pub(crate) use ledger::{EffectStatus, Ledger, Spender};
pub(crate) use open::{BranchTrace, OpenSession, Saved, Savepoint};
