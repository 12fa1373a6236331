//! A session while it is worked on, and the one way to save it. It knows no plan or hook.

mod commit;
mod customers;
mod jobs;
mod ledger;
mod open;
mod prepare;
mod runtime;
mod saved;
mod totals;
mod writer;

pub(crate) use customers::{QueuedRecord, decode_record, open_customer};
pub(crate) use jobs::{FailedJob, read_inbox};
pub(crate) use ledger::{Activity, EffectStatus, KeepLease, Ledger, Spender};
pub(crate) use open::{BranchTrace, OpenSession, Recipient, Savepoint};
pub(crate) use runtime::{Runtime, Services, WallClock};
pub(crate) use saved::Saved;
pub(crate) use writer::HeldLease;
