//! A session while it is worked on, and the one way to save it. It knows no plan or hook.

mod commit;
mod ledger;
mod open;
mod prepare;
mod timing;
mod work;

pub(crate) use ledger::{EffectStatus, Ledger, Setting, Spender};
pub(crate) use open::{BranchTrace, FailedWork, OpenSession, Recipient, Saved, Savepoint};
pub(crate) use timing::{Timing, WallClock};
pub(crate) use work::read_inbox;
