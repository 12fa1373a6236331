//! What moves a session besides its user: signals, timers and staff. And the way out for the replies.

mod attend;
mod backlog;
mod delivery;
#[cfg(feature = "server")]
mod hurry;
mod knowledge;
mod parked;
mod sending;
mod staff;
mod worker;

pub(crate) use attend::Attendance;
pub(super) use attend::has_due_signal;
pub use backlog::{Backlog, Cursor};
pub(crate) use delivery::Courier;
pub use delivery::Delivery;
pub use parked::{Parked, Work};
pub use sending::{Address, Sending, Sent};
pub use staff::{Staff, StaffApproval};
pub use worker::Worker;
